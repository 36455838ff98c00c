/* Layouts of named arrays, in any container. */
#ifndef RF_DATASET_LEAVES_H
#define RF_DATASET_LEAVES_H

#include "column/arrays.h"
#include "dataset/opener.h"

/* An array, or something that a user might take for one. It owns nothing. */
typedef struct rf_leaf {
    const char *name;
    const char *problem; /* why it has no column */
    rf_column *column;
    bool has_rows; /* it is no scalar */
    uint64_t rows;
    bool is_group; /* it only shows that an episode's group is there, if empty */
} rf_leaf;

typedef RF_VEC(rf_leaf) rf_leaves;

/* leaves.c */

/* Detects the layout, unless one is asked for. */
rf_status rf_leaves_build(const rf_opener *o, const rf_leaves *leaves);
rf_status rf_leaves_build_arrays(const rf_opener *o, const rf_stored_arrays *arrays);

/* NULL if there is none. */
const rf_leaf *rf_leaves_find(const rf_leaves *leaves, const char *name);

/* Fails with the names there are. */
rf_status rf_leaves_get(const rf_leaves *leaves, const char *name, const rf_leaf **out,
                        rf_error *err);

/* The length that most of the arrays have, if one is that common; else UINT64_MAX. */
uint64_t rf_leaves_majority_rows(const rf_leaves *leaves);

/* boundaries.c: each sets the episodes, and gives the rows that a column then needs. */

/* With no `starts`, they lie end to end. */
rf_status rf_episodes_from_lengths(const rf_opener *o, const rf_leaves *leaves,
                                   const rf_leaf *lengths, const rf_leaf *starts, uint64_t *rows);
rf_status rf_episodes_from_ends(const rf_opener *o, const rf_leaf *ends, uint64_t *rows);

/* An episode ends on a row where any flag is set, and at the last row. */
rf_status rf_episodes_from_flags(const rf_opener *o, const rf_leaf *const *flags, size_t count,
                                 uint64_t *rows);
rf_status rf_episodes_from_ids(const rf_opener *o, const rf_leaf *ids, uint64_t *rows);

/* groups.c: RF_ABSENT if no group is an episode. */
rf_status rf_groups_build(const rf_opener *o, const rf_leaves *leaves);

#endif
