#include "order/balance.h"

#include <stdlib.h>

#include "base/alloc.h"

#define SLOW_SHARE 0.75

static bool is_heard(double rate)
{
    return rate > 0 && rate < 1e300;
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

rf_status rf_judge_health(const double *rates, uint32_t ranks, rf_health *out, rf_error *err)
{
    double *sorted = rf_calloc(ranks, sizeof *sorted);
    size_t heard = 0;
    if (!sorted)
        return rf_no_memory(err);
    for (uint32_t r = 0; r < ranks; r++)
        if (is_heard(rates[r]))
            sorted[heard++] = rates[r];
    qsort(sorted, heard, sizeof *sorted, by_value);
    for (uint32_t r = 0; r < ranks; r++)
        out[r] = !is_heard(rates[r])                         ? RF_RANK_SILENT
                 : rates[r] < SLOW_SHARE * sorted[heard / 2] ? RF_RANK_SLOW
                                                             : RF_RANK_HEALTHY;
    rf_free(sorted);
    return RF_OK;
}

void rf_balance(const double *rates, uint32_t ranks, double threshold, uint32_t most,
                uint32_t *shares)
{
    double total_rate = 0, longest = 0;
    uint64_t total = 0;
    for (uint32_t r = 0; r < ranks; r++) {
        if (!is_heard(rates[r]))
            continue;
        total += shares[r];
        total_rate += rates[r];
        longest = shares[r] / rates[r] > longest ? shares[r] / rates[r] : longest;
    }
    if (!total || longest * total_rate <= (1 + threshold) * (double)total)
        return;
    /* Move one sample at a time from the rank that finishes last to the one that would be done with
     * it first, for as long as that helps. */
    for (;;) {
        uint32_t from = ranks, to = ranks;
        for (uint32_t r = 0; r < ranks; r++) {
            if (!is_heard(rates[r]))
                continue;
            if (shares[r] > 1 &&
                (from == ranks || shares[r] / rates[r] > shares[from] / rates[from]))
                from = r;
            if (shares[r] < most &&
                (to == ranks || (shares[r] + 1) / rates[r] < (shares[to] + 1) / rates[to]))
                to = r;
        }
        if (from == ranks || to == ranks ||
            (shares[to] + 1) / rates[to] >= shares[from] / rates[from])
            return;
        shares[from]--;
        shares[to]++;
    }
}
