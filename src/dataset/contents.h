/* A sample of what datasets hold, which tells them from others whose episodes are equally long. It
 * does not depend on paths, times, formats or the order of the columns. Saved states depend on it,
 * so it can never change. */
#ifndef RF_DATASET_CONTENTS_H
#define RF_DATASET_CONTENTS_H

#include "dataset/dataset.h"

/* Zero it to begin. */
typedef struct rf_contents {
    uint64_t values; /* a digest of numbers and strings */
    /* Frames give their mean, since a decoder's last bits differ from one version to the next. */
    RF_VEC(double) means;
    bool has_encoded_frames;
} rf_contents;

#define RF_MOST_SAMPLED_EPISODES 64

/* Whether only a column's means are taken. */
bool rf_contents_takes_means(const rf_column *column);

/* Reads these columns in at most so many episodes, and the frames in an eighth of those. */
rf_status rf_contents_add(rf_contents *contents, const rf_dataset *dataset,
                          const rf_named_column *const *columns, size_t count, uint64_t episodes,
                          rf_error *err);

/* Frees it. If `status` says that rows could not be read, `out` is a null and this succeeds: saving
 * a run matters more than knowing it again. */
rf_status rf_contents_end(rf_contents *contents, rf_status status, json_t **out, rf_error *err);

/* False unless both are known. */
bool rf_contents_differ(const json_t *a, const json_t *b);

#endif
