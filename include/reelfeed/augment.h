/* Transforms for arrays of the caller's own. It may be used from many threads at once. */
#ifndef REELFEED_AUGMENT_H
#define REELFEED_AUGMENT_H

#include <reelfeed/batch.h>

typedef struct rf_augmenter rf_augmenter;

typedef struct rf_augmenter_opts {
    uint64_t struct_size;
    uint64_t seed;          /* each call draws anew from it, and a forked child differently */
    uint64_t cache_entries; /* the most results that are kept by their keys */
} rf_augmenter_opts;

#define RF_AUGMENTER_OPTS(...)                                                                     \
    ((rf_augmenter_opts){.struct_size = sizeof(rf_augmenter_opts), __VA_ARGS__})

/* `transforms` is a list in YAML or JSON; see docs/transforms.md.
 * End `out` with rf_augmenter_free, once no thread is using it. */
RF_API rf_status rf_augmenter_create(const char *transforms, const rf_augmenter_opts *opts,
                                     rf_augmenter **out, rf_error *err);
RF_API void rf_augmenter_free(rf_augmenter *augmenter);

/* With any transform that is for images, the array's last axes are (H, W, 1 or 3), or else
 * (1 or 3, H, W), or else (H, W), and all its images share a draw. The input's name is not used.
 * With a key that is in the cache, the result is a copy of the earlier one.
 * End `out` with rf_array_release. */
RF_API rf_status rf_augmenter_apply(rf_augmenter *augmenter, const rf_input *input, const char *key,
                                    const rf_array **out, rf_error *err);

typedef struct rf_augmenter_stats {
    uint64_t calls, hits, misses; /* a call with no key is a miss */
    double seconds;
} rf_augmenter_stats;

RF_API rf_augmenter_stats rf_augmenter_get_stats(const rf_augmenter *augmenter);

#endif
