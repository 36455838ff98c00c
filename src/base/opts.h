/* Structs that cross the API and can grow. Each begins with a uint64_t that holds its size. */
#ifndef RF_BASE_OPTS_H
#define RF_BASE_OPTS_H

#include "base/error.h"

/* Copies the caller's options, which may be NULL, older or newer, into `ours`. */
rf_status rf_opts_read(void *ours, size_t our_size, const void *theirs, rf_error *err);

/* Fills as much of the caller's report as both sides know. */
void rf_report_write(void *theirs, const void *ours, size_t our_size);

#endif
