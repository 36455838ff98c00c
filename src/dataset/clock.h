/* When a dataset's rows are. An episode goes by its timestamps, or else by its video's times, or
 * else by the fps; a view goes by the dataset that the episode came from. */
#ifndef RF_DATASET_CLOCK_H
#define RF_DATASET_CLOCK_H

#include <reelfeed/views.h>

#include "column/ticks.h"
#include "dataset/dataset.h"

/* Zero all but the first two to begin. */
typedef struct rf_clock_reader {
    const rf_dataset *dataset;
    const rf_resample_opts *opts;
    /* Some rows of a column of times, which serve the episodes that lie end to end there. */
    const rf_column *column;
    const rf_array *stamps;
    uint64_t first;
    RF_VEC(double) times;
} rf_clock_reader;

/* The clock lasts until the next call. `zero` gets the first row's timestamp in seconds, or NaN. */
rf_status rf_clock_read(rf_clock_reader *reader, uint64_t episode, rf_clock *out, double *zero,
                        rf_error *err);
void rf_clock_reader_free(rf_clock_reader *reader);

/* Whether a column of this name would be taken for the timestamps. */
bool rf_is_clock_name(const char *name, const rf_resample_opts *opts);

#endif
