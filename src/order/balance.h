/* From the ranks' rates to their health and their batch sizes. Every rank works out the same from
 * the same figures. A rate that is not above 0 is that of a silent rank. */
#ifndef RF_ORDER_BALANCE_H
#define RF_ORDER_BALANCE_H

#include <reelfeed/order.h>

#include "base/error.h"

rf_status rf_judge_health(const double *rates, uint32_t ranks, rf_health *out, rf_error *err);

/* Changes the shares, but not their sum, if a step takes over `threshold` longer than it need.
 * Each stays from 1 to `most`, and a silent rank keeps its own. */
void rf_balance(const double *rates, uint32_t ranks, double threshold, uint32_t most,
                uint32_t *shares);

#endif
