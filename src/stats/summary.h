/* The moments and quantiles of a stream of numbers, in bounded memory. */
#ifndef RF_STATS_SUMMARY_H
#define RF_STATS_SUMMARY_H

#include "base/error.h"

#define RF_SUMMARY_LEVELS 52

/* Zero it to begin. */
typedef struct rf_summary {
    uint64_t count, merged; /* the second leaves out what is in `fresh` */
    double mean, squares, least, most;
    double *fresh;
    size_t fresh_capacity;
    double *levels[RF_SUMMARY_LEVELS]; /* sorted; each value of level n stands for 2^(n + 1) */
    uint64_t *histogram;               /* in place of those, for bytes */
} rf_summary;

/* Each is false if memory ran out. A summary takes either kind, and not both. */
bool rf_summary_add(rf_summary *summary, double value);
bool rf_summary_add_bytes(rf_summary *summary, const uint8_t *bytes, size_t stride, size_t count);

/* The most that a summary holds, itself included, for so many values of each kind. */
uint64_t rf_summary_bytes(uint64_t values);
#define RF_SUMMARY_OF_BYTES_BYTES (sizeof(rf_summary) + 256 * sizeof(uint64_t) + 64)

/* Writes the rows of rf_stats_row, `stride` apart, each divided by `unit`. */
bool rf_summary_finish(rf_summary *summary, const double *quantiles, size_t count, double unit,
                       double *out, size_t stride);
void rf_summary_free(rf_summary *summary);

#endif
