/* What a lossy copy of a dataset has lost. */
#ifndef RF_CLI_BENCH_LOSS_H
#define RF_CLI_BENCH_LOSS_H

#include "cli/cli.h"

/* The PSNR in decibels of the uint8 cameras that both have, in one size, over up to 64 rows from
 * all through them. It is infinite if those are equal, and NaN if the episodes differ in length or
 * there is no such camera. */
bool bench_measure_loss(rf_dataset *original, rf_dataset *copy, double *out, rf_error *err);

#endif
