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
/* The first with rows that is named as actions are, or is in a group that is. NULL if none is. */
const rf_stored_array *rf_arrays_actions(const rf_stored_arrays *arrays);
/* The length that most of the arrays have, if one is that common; else UINT64_MAX. */
uint64_t rf_arrays_majority_rows(const rf_stored_arrays *arrays);
/* The same, but where observations have a row more it is the length of the rest. */
uint64_t rf_arrays_step_rows(const rf_stored_arrays *arrays);

/* Which arrays line up with the episodes. */
typedef struct rf_array_fit {
    const rf_stored_array *marks[2]; /* these say where the episodes are */
    bool may_be_longer;  /* a writer adds an episode's rows before it marks the episode */
    bool has_fixed_rows; /* so no array is taken to have a row more, or one, for each episode */
    bool expects_others; /* so those that do not fit are no cause for a warning */
    const char *home;    /* the columns are in this group, and are named from there */
    bool is_bgr;
} rf_array_fit;

/* Once the episodes are set: adds each array as a column or as episode data, or notes why it is
 * skipped. */
rf_status rf_arrays_add_fitting(const rf_opener *o, const rf_stored_arrays *arrays,
                                rf_array_fit fit);
/* For a file that a writer has open: drops the last episodes, if some array lacks their rows. */
void rf_arrays_drop_unfinished(rf_dataset *dataset, const rf_stored_arrays *arrays);

/* boundaries.c */

/* Fails unless it has one number a row, or if that is allowed one text, and can be scanned. */
rf_status rf_check_marks(const rf_opener *o, const rf_stored_array *array, bool may_be_text);
/* Rows of such an array that are held at once. */
#define RF_MARK_WINDOW_ROWS ((uint64_t)1 << 18)

/* These two set the episodes. With no `starts`, they lie end to end. */
rf_status rf_episodes_from_lengths(const rf_opener *o, const rf_stored_array *lengths,
                                   const rf_stored_array *starts);
rf_status rf_episodes_from_ends(const rf_opener *o, const rf_stored_array *ends);

/* Episodes that have been found. Zero it to begin, and free it whatever has happened. */
typedef struct rf_cutting {
    RF_VEC(uint64_t) lengths;
    RF_VEC(int64_t) ids;               /* if there are any, and they are integers */
    RF_VEC(uint64_t) starts, run_rows; /* of the stored rows in their order, if any have to move */
} rf_cutting;

void rf_cutting_free(rf_cutting *cutting);
rf_status rf_cutting_set_episodes(const rf_opener *o, const rf_cutting *cutting);
/* Afterwards, once the dataset has its columns. */
rf_status rf_cutting_move_rows(const rf_opener *o, const rf_cutting *cutting);

#define RF_MOST_FLAGS 24

typedef struct rf_flags {
    struct {
        const rf_stored_array *array;
        bool is_first; /* it is set on an episode's first row, and not on its last */
    } items[RF_MOST_FLAGS];
    size_t count;
    bool are_guessed; /* so one that is set on consecutive rows is an error */
} rf_flags;

/* An episode ends wherever any flag says so, and at the last row. */
rf_status rf_cut_by_flags(const rf_opener *o, const rf_flags *flags, rf_cutting *out);

/* ids.c */
typedef struct rf_ids {
    const rf_stored_array *ids, *steps; /* the second may be NULL */
    bool sorts;                         /* by id, even if no row has to move */
    const uint64_t *file_ends;          /* if the rows are those of several files */
    size_t files;
    bool files_are_parts;
} rf_ids;

rf_status rf_cut_by_ids(const rf_opener *o, rf_ids rule, rf_cutting *out);

/* marks.c */

/* The array of step numbers that goes with these ids, by the description or by its name. */
rf_status rf_arrays_find_steps(const rf_opener *o, const rf_stored_arrays *arrays,
                               const rf_stored_array *ids, const rf_stored_array **out);
/* Sets the episodes by these ids, and adds the arrays. */
rf_status rf_arrays_add_by_ids(const rf_opener *o, const rf_stored_arrays *arrays,
                               const rf_stored_array *ids);
/* For a dataset that has its columns, and each of its files as one episode: finds the episodes anew
 * by the ids or flags among the columns. RF_DECLINED if that changes nothing. `first_rows`, which
 * is optional and for rf_free, gets the stored row at which each begins. */
rf_status rf_opener_cut_by_marks(const rf_opener *o, bool files_are_parts, uint64_t **first_rows);

/* episode_groups.c: RF_DECLINED if no group is an episode. */
rf_status rf_episodes_from_groups(const rf_opener *o, const rf_stored_arrays *arrays);

/* group_columns.c */
typedef struct rf_group {
    char *name;
    rf_stored_arrays arrays; /* named from the group. It owns only the list */
} rf_group;

typedef RF_VEC(rf_group) rf_groups;

/* Sorts them, makes each an episode, and joins their arrays into columns and episode data. */
rf_status rf_groups_add(const rf_opener *o, rf_groups *groups);
void rf_groups_free(rf_groups *groups);

/* group_filter.c: opens a container, with only the arrays of its groups that are wanted if that
 * saves anything. */
rf_status rf_open_wanted_arrays(const rf_opener *o, rf_container wanted, rf_container **out);

#endif
