/* Clips: the samples of a dataset, numbered by episode and then by row. */
#ifndef REELFEED_CLIPS_H
#define REELFEED_CLIPS_H

#include <reelfeed/dataset.h>
#include <reelfeed/geometry.h>

typedef struct rf_clips rf_clips;

/* What a window has for rows outside the episode. */
typedef enum rf_pad {
    RF_PAD_EDGE = 0,
    RF_PAD_ZEROS = 1,  /* nulls, for strings, bytes and lists */
    RF_PAD_DROP = 2,   /* there is no such sample */
    RF_PAD_REPEAT = 3, /* the nearest of the window's own rows that is inside, or else the edge */
} rf_pad;

/* The extra array that marks those rows. */
typedef enum rf_mask {
    RF_MASK_IS_PAD = 0,  /* "<key>_is_pad" */
    RF_MASK_IS_REAL = 1, /* "<key>_is_real", its opposite */
    RF_MASK_NONE = 2,
} rf_mask;

/* The row that is offset 0. */
typedef enum rf_zero {
    RF_ZERO_AT_ANCHOR = 0,
    RF_ZERO_AT_START = 1, /* the episode's first */
    RF_ZERO_AT_END = 2,   /* its last */
} rf_zero;

/* The rarer choices of a window. */
typedef struct rf_window_opts {
    uint64_t struct_size;
    const double *rows; /* in place of the offsets */
    /* Without one, or a pose or angles, each offset must be a whole number of rows. Sums need
     * offsets in equal steps. */
    rf_between between;
    rf_zero zero;
    const rf_geometry_opts *geometry;
    /* Where the row of `relative_to` is, in the unit of the offsets. */
    double relative_offset;
    rf_zero relative_zero;
    bool has_no_axis; /* if there is one offset */

    /* In place of the column: one of these, drawn for each sample. Ends with NULL. Windows with the
     * same group, or with none and the same columns, draw alike. */
    const char *const *one_of;
    const double *weights; /* NULL: equal ones */
    const char *group;
    double dropout; /* the chance that the key is zeros or nulls, and false in "<key>_mask" */
} rf_window_opts;

#define RF_WINDOW_OPTS(...) ((rf_window_opts){.struct_size = sizeof(rf_window_opts), __VA_ARGS__})

/* A window: the rows of one key, relative to the sample's own row, its *anchor*. */
typedef struct rf_key_offsets {
    const char *key;
    const int64_t *offsets;
    size_t count;
    const double *seconds; /* in place of the offsets */
    const char *column;    /* NULL: the key. An episode column has its one row at every offset */
    rf_pad pad;
    rf_mask mask;
    bool slides; /* a window that would begin before the episode begins with it instead */
    /* This column's row at the anchor is taken from each row, which must be a vector of floats. */
    const char *relative_to;
    const uint64_t *relative_dims; /* only these; NULL: all, and the two must be equally wide */
    size_t relative_dim_count;
    const rf_window_opts *more; /* may be NULL */
    uint64_t reserved[3];       /* zeros */
} rf_key_offsets;

/* The rows of an episode from `start` up to `stop`. */
typedef struct rf_row_range {
    uint64_t episode, start, stop;
} rf_row_range;

/* Each sample gets a goal: one more row of some columns, drawn anew in each epoch. */
typedef struct rf_goal_opts {
    uint64_t struct_size;
    const rf_option *keys; /* a column and its goal's key; ends with a NULL name */
    /* The chances of any row of the dataset; of a step that is geometrically or evenly spread over
     * the episode's rest; and of the current step. They add up to 1. */
    double random, geometric, uniform, current;
    double gamma;           /* the chance that a geometric goal lies yet a step further */
    uint32_t current_steps; /* the current step is the last of so many; 0: of the clip's */
    uint64_t seed;
} rf_goal_opts;

#define RF_GOAL_OPTS(...) ((rf_goal_opts){.struct_size = sizeof(rf_goal_opts), __VA_ARGS__})

/* With num_steps, a clip spans num_steps * frameskip rows and every start that fits in its episode
 * is a clip. Keys take every frameskip-th row; `dense` ones take all rows and have the shape
 * (num_steps, the rest); strings and bytes give the first row alone.
 *
 * Without it, every row is a sample, and only keys in `offsets` have a time axis. */
typedef struct rf_clips_opts {
    uint64_t struct_size;
    uint32_t num_steps;
    uint32_t frameskip;               /* 0: 1 */
    const char *const *keys_to_load;  /* ends with NULL; NULL: every column */
    const char *const *keys_to_cache; /* ends with NULL; read whole now and kept in memory */
    const rf_key_offsets *offsets;    /* ends with a NULL key; these keys are always loaded */
    /* Anchors to leave out of each episode. Below 0, drop_last adds some past its end. */
    uint32_t drop_first;
    int32_t drop_last;
    const rf_goal_opts *goals;
    const char *transforms; /* YAML or JSON, with a list for each key; see docs/transforms.md */
    /* Ends with NULL. NULL: "action", and under a frameskip "actions" and the numbers whose names
     * begin with either and "." or "/". */
    const char *const *dense;
    const char *const *summed; /* ends with NULL; each step of these is the sum of its rows */
    /* Only the rows at which this column is not 0 are anchors, or only those in these ranges. */
    const char *where;
    const rf_row_range *ranges;
    size_t range_count;
} rf_clips_opts;

#define RF_CLIPS_OPTS(...) ((rf_clips_opts){.struct_size = sizeof(rf_clips_opts), __VA_ARGS__})

/* It reads the keys to cache and `where`; RF_ERR_KEY if a column is unknown. End `out` with
 * rf_clips_release.
 */
RF_API rf_status rf_clips_create(rf_dataset *dataset, const rf_clips_opts *opts, rf_clips **out,
                                 rf_error *err);
RF_API rf_clips *rf_clips_retain(rf_clips *clips);
RF_API void rf_clips_release(rf_clips *clips);

/* The samples of one epoch. */
RF_API uint64_t rf_clips_count(const rf_clips *clips);

/* In a mix and in weighted clips, an id below the count is a turn, whose clip changes with the
 * epoch and the seed. Their clips also have *fixed* ids, from this one on, through the sources in
 * their order. Whatever takes ids takes both kinds, and a loader's "clip_id" is of the second. */
#define RF_FIRST_FIXED_ID UINT64_C(1000000000000000)

/* How many there are to choose from: the count, but for a mix and for weighted clips. */
RF_API uint64_t rf_clips_total(const rf_clips *clips);

/* Whether what an id gives may change with the epoch: they take turns, or draw goals,
 * columns, dropouts or transforms. */
RF_API bool rf_clips_draw(const rf_clips *clips);

/* For each id, the one that names in all epochs the clip that it gives in epoch 0.
 * `out` has `count` items. RF_ERR_RANGE if an id is unknown. */
RF_API rf_status rf_clips_fix_ids(const rf_clips *clips, const uint64_t *ids, size_t count,
                                  uint64_t *out, rf_error *err);

/* How many of the total each episode of their dataset has. Not for a mix. */
RF_API rf_status rf_clips_count_by_episode(const rf_clips *clips, uint64_t *counts, size_t episodes,
                                           rf_error *err);

/* Reads these clips as one batch, on the calling thread. Each array's first axis has `count`. What
 * is drawn at random is as in epoch 0 of a loader with seed 0.
 * RF_ERR_RANGE if an id is unknown. End `out` with rf_batch_release. */
RF_API rf_status rf_clips_read(rf_clips *clips, const uint64_t *ids, size_t count, rf_batch **out,
                               rf_error *err);

/* Reads in the same way, with a seed and a cache of its own. It may be used from many threads. */
typedef struct rf_reader rf_reader;

typedef struct rf_reader_opts {
    uint64_t struct_size;
    uint64_t seed;
    /* The rows of the first so many clips that are read stay in memory: decoded, and transformed up
     * to the first random step. Strings, bytes and lists do not. */
    uint64_t cache_entries;
} rf_reader_opts;

#define RF_READER_OPTS(...) ((rf_reader_opts){.struct_size = sizeof(rf_reader_opts), __VA_ARGS__})

typedef struct rf_cache_stats {
    uint64_t hits, misses; /* of rows */
    uint64_t bytes;
} rf_cache_stats;

/* End `out` with rf_reader_free, once no thread is using it. */
RF_API rf_status rf_reader_create(rf_clips *clips, const rf_reader_opts *opts, rf_reader **out,
                                  rf_error *err);
RF_API void rf_reader_free(rf_reader *reader);
/* As rf_clips_read, with the draws of this epoch. */
RF_API rf_status rf_reader_read(rf_reader *reader, uint64_t epoch, const uint64_t *ids,
                                size_t count, rf_batch **out, rf_error *err);
RF_API rf_cache_stats rf_reader_cache_stats(const rf_reader *reader);

/* These clips, in this order. Turns stand for their clips of epoch 0, in every epoch.
 * RF_ERR_RANGE if an id is unknown. End `out`, and that of the next three, with rf_clips_release.
 */
RF_API rf_status rf_clips_select(rf_clips *clips, const uint64_t *ids, size_t count, rf_clips **out,
                                 rf_error *err);

/* With a weight for each episode: the clips of one with twice the weight come twice as often. Each
 * episode goes through its own clips from epoch to epoch. A length of 0 keeps their count. Clips
 * that were selected must be in the order of their episodes. */
RF_API rf_status rf_clips_weight(rf_clips *clips, const double *weights, uint64_t epoch_length,
                                 rf_clips **out, rf_error *err);

/* An epoch has one clip of each episode that has any, at random. Each episode goes through all its
 * clips before one comes again. */
RF_API rf_status rf_clips_one_per_episode(rf_clips *clips, rf_clips **out, rf_error *err);

/* One sequence in which the sources take turns by their weights (NULL: their counts), each going
 * through its own epochs. A length of 0 is the sum of their counts. Samples have all sources' keys,
 * padded with zeros where "<key>_mask" is false, and "source_id". */
RF_API rf_status rf_clips_mix(rf_clips *const *sources, const double *weights, size_t count,
                              uint64_t epoch_length, rf_clips **out, rf_error *err);

#endif
