/* What `reelfeed bench` prints. */
#ifndef RF_CLI_BENCH_REPORT_H
#define RF_CLI_BENCH_REPORT_H

#include "cli/bench_run.h"

typedef struct bench_report {
    bench_settings settings;
    json_t *results, *skipped;
    uint64_t threads;
    bool has_offsets;
} bench_report;

typedef struct bench_row {
    const char *format, *cache;
    uint64_t stored_bytes;
    bench_result result, shuffled; /* the second is zeros unless it was measured too */
    double psnr;                   /* as bench_measure_loss gives it */
} bench_row;

void bench_add_row(bench_report *r, const bench_entry *entry, const bench_row *row);
/* It is told at once. `cache` may be NULL. */
void bench_add_skipped(bench_report *r, const bench_entry *entry, const char *cache,
                       const rf_error *err);
void bench_print(const bench_report *r, bool as_json);

#endif
