/* What the layouts share in which each column is one array that holds all episodes. */
#ifndef RF_LAYOUT_ARRAYS_H
#define RF_LAYOUT_ARRAYS_H

#include "layout/layout.h"

/* arrays.c. These pass over groups. */

/* NULL if there is none. */
const rf_stored_array *rf_arrays_find(const rf_stored_arrays *arrays, const char *name);
/* Or if it is a scalar. */
const rf_stored_array *rf_arrays_with_rows(const rf_stored_arrays *arrays, const char *name);
/* Fails with the names there are. */
rf_status rf_arrays_get(const rf_stored_arrays *arrays, const char *name,
                        const rf_stored_array **out, rf_error *err);
/* The length that most of the arrays have, if one is that common; else UINT64_MAX. */
uint64_t rf_arrays_majority_rows(const rf_stored_arrays *arrays);

/* Which arrays line up with the episodes. */
typedef struct rf_array_fit {
    const rf_stored_array *marks[2]; /* these say where the episodes are */
    bool may_be_longer;  /* a writer adds an episode's rows before it marks the episode */
    bool expects_others; /* so those that do not fit are no cause for a warning */
    const char *home;    /* the columns are in this group, and are named from there */
    bool is_bgr;
} rf_array_fit;

/* Once the episodes are set: adds each array as a column, or notes why it is skipped. */
rf_status rf_arrays_add_fitting(const rf_opener *o, const rf_stored_arrays *arrays,
                                rf_array_fit fit);
/* For a file that a writer has open: drops the last episodes, if some array lacks their rows. */
void rf_arrays_drop_unfinished(rf_dataset *dataset, const rf_stored_arrays *arrays);

/* boundaries.c: each sets the episodes. */

/* With no `starts`, they lie end to end. */
rf_status rf_episodes_from_lengths(const rf_opener *o, const rf_stored_array *lengths,
                                   const rf_stored_array *starts);
rf_status rf_episodes_from_ends(const rf_opener *o, const rf_stored_array *ends);
/* An episode ends on a row where any flag is set, and at the last row. */
rf_status rf_episodes_from_flags(const rf_opener *o, const rf_stored_array *const *flags,
                                 size_t count);
rf_status rf_episodes_from_ids(const rf_opener *o, const rf_stored_array *ids);

/* episode_groups.c: RF_DECLINED if no group is an episode. */
rf_status rf_episodes_from_groups(const rf_opener *o, const rf_stored_arrays *arrays);

#endif
