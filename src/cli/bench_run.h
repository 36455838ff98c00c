/* Times one dataset. */
#ifndef RF_CLI_BENCH_RUN_H
#define RF_CLI_BENCH_RUN_H

#include "cli/bench_config.h"

typedef struct bench_result {
    uint64_t samples, threads;
    double seconds;
    uint64_t requests, bytes_read; /* with those for batches that were made ahead */
} bench_result;

/* Also looks for a relative path under $STABLEWM_HOME/datasets. */
bool bench_open(const bench_entry *entry, rf_dataset **out, rf_error *err);
bool bench_measure(rf_dataset *dataset, const bench_settings *settings, const bench_entry *entry,
                   bool cached, bench_result *out, rf_error *err);

#endif
