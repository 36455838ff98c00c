/* What a layout fills in, and what clips and loaders read. */
#ifndef RF_DATASET_DATASET_H
#define RF_DATASET_DATASET_H

#include <reelfeed/dataset.h>

#include "config/json.h"
#include "engine/engine.h"
#include "format/format.h"
#include "io/mirror.h"
#include "os/files.h"
#include "os/path.h"
#include "transform/levels.h"

typedef struct rf_named_column {
    rf_column_info info;
    rf_column *column;
    bool is_task_index;   /* its numbers are places in the dataset's "tasks" */
    bool drops_lone_axis; /* a window of one row has no time axis */
    bool is_attribute;   /* an episode column of attributes or scalars, which may be lost quietly */
    bool is_alias;       /* it is read only where it is named. Once sealed, those come last */
    bool is_always_kept; /* beside the columns that a layout lists */
    _Atomic rf_pixel_range range;      /* as declared, or once it is settled */
    size_t first_origin, origin_count; /* in a view's `origins` */
} rf_named_column;

/* What a view's column is made of: one column, or several end to end in a concat, or parts of
 * their last axes side by side. */
typedef struct rf_column_origin {
    size_t part;
    const rf_named_column *named;
    uint64_t start, width; /* a width of 0 is the whole column as it is */
} rf_column_origin;

typedef RF_VEC(rf_named_column) rf_named_columns;

typedef enum rf_skip_kind {
    RF_SKIP_INDEX,       /* it marks the episodes, or holds no data of its own */
    RF_SKIP_EXPECTED,    /* the layout has such things */
    RF_SKIP_MISFIT,      /* it does not line up with the episodes: warn */
    RF_SKIP_UNSUPPORTED, /* warn */
} rf_skip_kind;

typedef struct rf_skipped {
    rf_skipped_info info;
    rf_skip_kind kind;
} rf_skipped;

/* The times of an episode's video. */
typedef struct rf_video_clock {
    double fps;
    rf_column *times; /* of each row, in seconds, if it has no steady rate */
} rf_video_clock;

/* Episode e is rows starts[e] up to starts[e] + lengths[e] of every column. */
struct rf_dataset {
    rf_refs refs;
    rf_dataset_info info;
    rf_source *source;
    RF_VEC(rf_source *) storage; /* its files and folders, if they are not just the source */
    uint64_t *starts, *lengths;
    rf_named_columns columns, episode_columns;
    uint64_t *episode_rows; /* each episode's in the episode columns, or UINT64_MAX */
    RF_VEC(rf_skipped) skipped;
    rf_error warning, notes; /* of what was left out, and of anything else until it is sealed */
    uint64_t *numbers; /* the info's source_episodes. While a dataset is opened, they ascend */
    RF_VEC(rf_video_clock) video_clocks; /* by those numbers; none unless videos have given them */
    char *pattern;                       /* the info's path, if that has wildcards */
    json_t *metadata;
    json_t *_Atomic stats; /* once they have been asked for; a null if there are none */
    /* A layout's way to them, if they are stored apart. It gives NULL if there are none. */
    rf_status (*read_stats)(rf_dataset *dataset, json_t **out, rf_error *err);
    json_t *stored;          /* its RF_METADATA_NAME, as it is in the file */
    uint64_t begun_episodes; /* of a folder: with those of an append that was cut short */
    RF_VEC(int64_t) ids; /* of its stored episodes, if they were found by ids that are numbers */
    bool has_deferred_marks; /* of a part: whoever joins it to the others finds the episodes */
    /* Entries of a layout under which it is read as it was when states had no "reading", and
     * whether nothing in such a state would show the difference. */
    rf_names former_layout;
    bool has_changed_unseen;

    /* For attributes. */
    rf_container *container;    /* NULL unless its format has any */
    rf_names groups;            /* each stored episode's, if the layout has them */
    RF_VEC(rf_dataset *) files; /* of a dataset of several, whose formats have attributes */
    bool is_one_episode;        /* by its layout, so the root's are that episode's */
    bool has_foreign_metadata;  /* of a kind that is no attribute */

    /* Of a view. */
    RF_VEC(rf_dataset *) parts;
    RF_VEC(rf_column_origin) origins;
    uint64_t *picked; /* each episode's place in the only part; NULL if it has not moved */
    bool is_concat, is_resampled;
    bool borrows_column;          /* its second part gives it that, and nothing else */
    bool is_remote, is_in_memory; /* some of its parts; all of it */
};

rf_status rf_named_columns_add(rf_named_columns *columns, const char *name, rf_column *column,
                               rf_error *err);
/* As a column that has the values of `like`, and keeps what is known about them. */
rf_status rf_named_columns_add_like(rf_named_columns *columns, const char *name, rf_column *column,
                                    const rf_named_column *like, rf_error *err);
/* Takes over a view of its column, which is stored in the same way. */
void rf_named_column_replace(rf_named_column *named, rf_column *view);
/* NULL if there is none. */
rf_named_column *rf_named_columns_find(const rf_named_columns *columns, const char *name);
void rf_named_columns_free(rf_named_columns *columns);

/* These two take over the source, which is NULL if memory ran out. */
rf_dataset *rf_dataset_create(rf_source *source);
rf_status rf_dataset_add_storage(rf_dataset *dataset, rf_source *source, rf_error *err);
/* Allocates starts and lengths, which are zeroed. */
rf_status rf_dataset_set_episodes(rf_dataset *dataset, uint64_t count, rf_error *err);
rf_status rf_dataset_set_one_episode(rf_dataset *dataset, uint64_t rows, rf_error *err);
/* Before it is sealed: leaves only these, which ascend, or with NULL the first so many. */
rf_status rf_dataset_keep_episodes(rf_dataset *dataset, const uint64_t *episodes, uint64_t count,
                                   rf_error *err);
/* Sets the starts so that the episodes lie end to end. */
void rf_dataset_pack_episodes(rf_dataset *dataset);
rf_status rf_dataset_add_episode_column(rf_dataset *dataset, const char *name, rf_column *column,
                                        rf_error *err);
rf_status rf_dataset_add_column(rf_dataset *dataset, const char *name, rf_column *column,
                                rf_error *err);

/* For episode columns that have their rows in the episodes' order. */
rf_status rf_dataset_number_episode_rows(rf_dataset *dataset, rf_error *err);

rf_status rf_dataset_skip(rf_dataset *dataset, const char *name, rf_skip_kind kind,
                          const char *reason, rf_error *err);
bool rf_dataset_has_skipped(const rf_dataset *dataset, const char *name);
/* Adds to the warning. */
void rf_dataset_note(rf_dataset *dataset, const char *format, ...) RF_PRINTF(2);
/* Adds an entry, such as "\"bgr\": False", to its former layout. It is only advice, so it is left
 * out if memory has run out. */
void rf_dataset_note_former(rf_dataset *dataset, bool is_unseen, const char *entry);
void rf_dataset_inherit_former(rf_dataset *dataset, const rf_dataset *part);
/* The row after the last of any episode. */
uint64_t rf_dataset_extent(const rf_dataset *dataset);
/* Ends the building: keeps only the `wanted` columns, if given, and fills in the info. */
rf_status rf_dataset_seal(rf_dataset *dataset, const char *const *wanted, rf_error *err);

static inline uint64_t rf_dataset_number_of(const rf_dataset *dataset, uint64_t episode)
{
    return dataset->numbers ? dataset->numbers[episode] : episode;
}

static inline bool rf_dataset_is_remote(const rf_dataset *dataset)
{
    return dataset->is_remote || rf_source_is_remote(dataset->source);
}

/* NULL if there is none. */
rf_column *rf_dataset_column_named(const rf_dataset *dataset, const char *name, bool per_episode);
/* Fails with why there is no such column, or with the names there are. */
rf_status rf_dataset_find(const rf_dataset *dataset, const char *name, const rf_named_column **out,
                          rf_error *err);
/* Begins the message with the dataset's path and, with `blame`, the column, episode and row. */
void rf_dataset_blame(const rf_dataset *dataset, const rf_blame *blame, rf_error *err);

/* metadata.c. The first two take over the value, which is NULL if memory ran out. */
rf_status rf_dataset_set_metadata(rf_dataset *dataset, const char *name, json_t *value,
                                  rf_error *err);
rf_status rf_dataset_add_split(rf_dataset *dataset, const char *name, json_t *episodes,
                               rf_error *err);
/* Adds a part's splits, for episodes from `first` on that are these `count` of the part's (NULL:
 * its first so many). */
rf_status rf_dataset_add_splits_of(rf_dataset *dataset, uint64_t first, json_t *splits,
                                   const uint64_t *episodes, uint64_t count, rf_error *err);

/* tasks.c: several datasets' lists of tasks as one, in which a text has one number. */
typedef struct rf_task_list {
    json_t *texts, *numbers; /* the second by text; both are NULL while no part has tasks */
} rf_task_list;

rf_status rf_task_list_add(rf_task_list *list, const rf_dataset *part, rf_error *err);
/* The text's number, which is a new one if it had none. */
rf_status rf_task_list_number(rf_task_list *list, rf_bytes text, int64_t *out, rf_error *err);
/* Leaves only the first so many. */
void rf_task_list_cut(rf_task_list *list, size_t count);
/* A new reference to the part's column, which if it is a task_index now refers to the list. */
rf_status rf_task_list_renumber(const rf_task_list *list, const rf_dataset *part,
                                const rf_named_column *named, rf_column **out, rf_error *err);
/* Whether a part's task_index means the same in the dataset. */
bool rf_dataset_keeps_tasks_of(const rf_dataset *dataset, const rf_dataset *part);
/* Gives the list to the dataset if `status` is RF_OK, and frees it. */
rf_status rf_task_list_end(rf_task_list *list, rf_dataset *dataset, rf_status status,
                           rf_error *err);

/* stats.c: the stored statistics by column, or a null. The dataset holds them. */
rf_status rf_dataset_stats(rf_dataset *dataset, const json_t **out, rf_error *err);

/* The statistics of one column over several runs of rows, end to end. NULL if memory ran out. */
json_t *rf_stats_pool(json_t *const *stats, const uint64_t *rows, size_t count);

/* attributes.c: each attribute's whole value. */
rf_status rf_dataset_read_attributes(const rf_dataset *dataset, const rf_stored_array *attributes,
                                     size_t count, rf_batch **out, rf_error *err);

/* Whether its files have attributes beside those of its episodes. */
rf_status rf_dataset_has_other_attributes(const rf_dataset *dataset, bool *out, rf_error *err);

/* snapshot.c: takes the dataset back to what it was, before it is sealed. */
rf_status rf_dataset_restore(rf_dataset *dataset, const char *snapshot, rf_error *err);

/* missing.c: fails if a quick look finds that a chunk is missing which may not be. */
rf_status rf_dataset_check_chunks(const rf_dataset *dataset, const rf_named_column *named,
                                  struct rf_missing_search *search, rf_error *err);

/* range.c: of a column of the dataset. The first call may read a few rows. */
rf_status rf_dataset_range(const rf_dataset *dataset, const rf_named_column *named,
                           rf_pixel_range *out, rf_error *err);

/* views.c */
bool rf_dataset_has_all_episode_rows(const rf_dataset *dataset);
/* One of its columns with just the episodes' rows, end to end. */
rf_status rf_dataset_pack_column(const rf_dataset *dataset, rf_column *column, bool per_episode,
                                 rf_column **out, rf_error *err);

/* A view without these episode columns. */
rf_status rf_dataset_without_episode_columns(rf_dataset *dataset, const rf_names *names,
                                             rf_dataset **out, rf_error *err);
/* A view that has these tasks, among which are all of its own. */
rf_status rf_dataset_with_tasks(rf_dataset *dataset, const rf_task_list *tasks, rf_dataset **out,
                                rf_error *err);

/* transform.c: the text maps columns to lists, in which nothing is random. Images come with their
 * channels last, so this is for writers. */
rf_status rf_dataset_transformed(rf_dataset *dataset, const char *transforms, rf_dataset **out,
                                 rf_error *err);

/* concat.c */
rf_status rf_dataset_fill_end_to_end(rf_dataset *whole, rf_dataset *const *parts, size_t count,
                                     rf_error *err);

/* inputs.c: one episode, with its data. The arrays must outlast it. */
rf_status rf_dataset_of_inputs(const rf_input *columns, const rf_input *data, rf_dataset **out,
                               rf_error *err);

/* read.c */
/* An output of `rows` rows of a column a sample, with or without an axis for them. With `planar`,
 * images become (C, H, W). */
rf_output rf_output_of(const char *name, const rf_column *column, uint64_t rows, bool has_axis,
                       bool planar);
/* Reads each output's rows from `first` on, as one batch with no batch axis. */
rf_status rf_dataset_read(const rf_dataset *dataset, const rf_output *outputs, size_t count,
                          uint64_t first, rf_batch **out, rf_error *err);
/* Rows of one column, as stored. The caller releases the array. */
rf_status rf_dataset_read_rows(const rf_dataset *dataset, const char *name, const rf_column *column,
                               uint64_t first, uint64_t count, const rf_array **out, rf_error *err);
/* The same, of rows that are listed. Images that differ in size can be read only one by one. */
rf_status rf_dataset_read_listed(const rf_dataset *dataset, const rf_named_column *named,
                                 const uint64_t *rows, size_t count, const rf_array **out,
                                 rf_error *err);
/* An element of an array of integers. Those above INT64_MAX wrap. */
int64_t rf_array_integer(const rf_array *array, size_t index);
/* An element of an array of numbers, or NaN for text. Integers above 2^53 are rounded. */
double rf_array_number(const rf_array *array, size_t index);

#endif
