/* Statistics of clips' keys, without NaNs and padding. They stay inside the default budget, and so
 * take several passes if the keys are very wide. */
#ifndef REELFEED_STATS_H
#define REELFEED_STATS_H

#include <reelfeed/clips.h>

typedef struct rf_stats_opts {
    uint64_t struct_size;
    const double *quantiles; /* each from 0 to 1 */
    size_t quantile_count;
    uint64_t most_samples; /* of more, so many are taken at random; 0: all */
    uint64_t seed;
    int32_t threads; /* as a loader's */
    uint32_t reserved;
    /* Called between batches, with the samples of all passes. Returning false ends it with
     * RF_ERR_CANCELLED. */
    bool (*on_progress)(void *user, uint64_t done, uint64_t total);
    void *user;
} rf_stats_opts;

#define RF_STATS_OPTS(...) ((rf_stats_opts){.struct_size = sizeof(rf_stats_opts), __VA_ARGS__})

/* Has an array of float64 for each key of numbers, with a column for each element of the key's last
 * axis, or each channel of an image, and these rows. Images from 0 to 255 count from 0 to 1. */
enum rf_stats_row {
    RF_STATS_COUNT,
    RF_STATS_MEAN,
    RF_STATS_STD, /* of the population */
    RF_STATS_MIN,
    RF_STATS_MAX,
    RF_STATS_QUANTILES, /* and on, in their order */
};

/* It reads. End `out` with rf_batch_release. */
RF_API rf_status rf_clips_stats(rf_clips *clips, const rf_stats_opts *opts, rf_batch **out,
                                rf_error *err);

#endif
