/* Clips: the samples of a dataset, numbered by episode and then by row. */
#ifndef REELFEED_CLIPS_H
#define REELFEED_CLIPS_H

#include <reelfeed/dataset.h>

typedef struct rf_clips rf_clips;

/* The rows of one key, relative to the sample's own row. Rows outside the episode repeat its
 * edge, and are true in the extra array "<key>_is_pad". */
typedef struct rf_key_offsets {
    const char *key;
    const int64_t *offsets;
    size_t count;
    const double *seconds; /* in place of the offsets; each must be a whole number of rows */
} rf_key_offsets;

/* With num_steps, a clip spans num_steps * frameskip rows and every start that fits in its episode
 * is a clip. Keys take every frameskip-th row; "action" takes all rows and has the shape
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
} rf_clips_opts;

#define RF_CLIPS_OPTS(...) ((rf_clips_opts){.struct_size = sizeof(rf_clips_opts), __VA_ARGS__})

RF_API rf_status rf_clips_create(rf_dataset *dataset, const rf_clips_opts *opts, rf_clips **out,
                                 rf_error *err);
RF_API rf_clips *rf_clips_retain(rf_clips *clips);
RF_API void rf_clips_release(rf_clips *clips);

RF_API uint64_t rf_clips_count(const rf_clips *clips);

/* Reads these clips as one batch, on the calling thread. Each array's first axis has `count`. */
RF_API rf_status rf_clips_read(rf_clips *clips, const uint64_t *ids, size_t count, rf_batch **out,
                               rf_error *err);

#endif
