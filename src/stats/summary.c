/* Quantiles are Munro and Paterson's: a full buffer is sorted and every other value goes up a
 * level, where two buffers meet to be halved again. Each level shifts a rank by at most 1 / BUFFER
 * of the count, and the shifts mostly cancel. */
#include "stats/summary.h"

#include <math.h>
#include <reelfeed/stats.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/vec.h"

#define BUFFER 8192
#define HALF (BUFFER / 2)

typedef struct weighed {
    double value;
    uint64_t weight;
} weighed;

static int by_value(const void *a, const void *b) /* of a double or a weighed */
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void merge(double *out, const double *a, const double *a_end, const double *b,
                  const double *b_end)
{
    while (a < a_end && b < b_end) {
        bool is_first = *a <= *b;
        *out++ = is_first ? *a : *b;
        a += is_first;
        b += !is_first;
    }
    memcpy(out, a < a_end ? a : b, (size_t)(a_end - a + (b_end - b)) * sizeof *out);
}

/* Several times as fast as qsort. The number of rounds is odd, so the result is in `spare`. */
static void sort_buffer(double *values, double *spare)
{
    _Static_assert(BUFFER == 1 << 13, "");
    for (size_t run = 1; run < BUFFER; run *= 2) {
        for (const double *a = values; a < values + BUFFER; a += 2 * run)
            merge(spare + (a - values), a, a + run, a + run, a + 2 * run);
        double *sorted = spare;
        spare = values;
        values = sorted;
    }
}

/* Chan's update, which loses nothing to a large mean. */
static void add_moments(rf_summary *s, uint64_t count, double mean, double squares)
{
    double share = (double)count / (double)(s->merged + count), step = mean - s->mean;
    s->squares += squares + (s->merged ? step * step * (double)s->merged * share : 0);
    s->mean += step * share;
    s->merged += count;
}

static void merge_fresh(rf_summary *s)
{
    size_t count = s->count - s->merged;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += s->fresh[i];
    for (size_t i = 0; i < count; i++)
        squares += (s->fresh[i] - sum / (double)count) * (s->fresh[i] - sum / (double)count);
    if (count)
        add_moments(s, count, sum / (double)count, squares);
}

static bool compact(rf_summary *s)
{
    double *full = rf_malloc(BUFFER * sizeof *full);
    if (!full)
        return false;
    merge_fresh(s);
    sort_buffer(s->fresh, full);
    size_t level = 0;
    for (;; level++) {
        size_t odd = rf_mix64(s->count + level) % 2;
        for (size_t i = 0; i < HALF; i++)
            s->fresh[i] = full[2 * i + odd];
        if (!s->levels[level])
            break;
        merge(full, s->fresh, s->fresh + HALF, s->levels[level], s->levels[level] + HALF);
        rf_free(s->levels[level]);
        s->levels[level] = NULL;
    }
    rf_free(full);
    s->levels[level] = rf_malloc(HALF * sizeof(double));
    return s->levels[level] && memcpy(s->levels[level], s->fresh, HALF * sizeof(double));
}

static void add_extremes(rf_summary *s, double value)
{
    s->least = !s->count || value < s->least ? value : s->least;
    s->most = !s->count || value > s->most ? value : s->most;
}

bool rf_summary_add(rf_summary *s, double value)
{
    size_t held = s->count - s->merged;
    if (isnan(value))
        return true;
    if (held == s->fresh_capacity && !rf_vec_grow(&s->fresh, &s->fresh_capacity, sizeof value, 0))
        return false;
    add_extremes(s, s->fresh[held] = value);
    s->count++;
    return held + 1 < BUFFER || compact(s);
}

bool rf_summary_add_bytes(rf_summary *s, const uint8_t *bytes, size_t stride, size_t count)
{
    if (!s->histogram && !(s->histogram = rf_calloc(256, sizeof *s->histogram)))
        return false;
    for (size_t i = 0; i < count; i++)
        s->histogram[bytes[i * stride]]++;
    return true;
}

uint64_t rf_summary_bytes(uint64_t values)
{
    const uint64_t overhead = 64;                                  /* of an allocation */
    uint64_t fresh = rf_min(rf_max(rf_mul(values, 2), 8), BUFFER); /* it grows by doubling */
    uint64_t levels = values < BUFFER ? 0 : rf_log2(values / BUFFER) + 1;
    return sizeof(rf_summary) + (fresh + levels * HALF) * sizeof(double) + (1 + levels) * overhead;
}

/* Gives their count. */
static size_t gather(rf_summary *s, weighed *all)
{
    size_t count = 0;
    for (size_t i = 0; i < s->count - s->merged; i++)
        all[count++] = (weighed){s->fresh[i], 1};
    merge_fresh(s);
    for (size_t level = 0; level < RF_SUMMARY_LEVELS; level++)
        for (size_t i = 0; s->levels[level] && i < HALF; i++)
            all[count++] = (weighed){s->levels[level][i], (uint64_t)2 << level};
    for (unsigned value = 0; s->histogram && value < 256; value++) {
        if (!s->histogram[value])
            continue;
        all[count++] = (weighed){value, s->histogram[value]};
        add_extremes(s, value);
        add_moments(s, s->histogram[value], value, 0);
        s->count = s->merged;
    }
    qsort(all, count, sizeof *all, by_value);
    return count;
}

static double value_at(const rf_summary *s, const weighed *all, size_t count, uint64_t rank)
{
    if (!rank || rank + 1 >= s->count)
        return rank ? s->most : s->least;
    size_t i = 0;
    for (; i + 1 < count && rank >= all[i].weight; i++)
        rank -= all[i].weight;
    return all[i].value;
}

bool rf_summary_finish(rf_summary *s, const double *quantiles, size_t quantile_count, double unit,
                       double *out, size_t stride)
{
    weighed *all = rf_malloc((BUFFER + rf_log2(s->count) * (size_t)HALF) * sizeof *all);
    if (!all)
        return false;
    size_t count = gather(s, all);
    unit = count ? unit : NAN;
    if (s->least == s->most &&
        isfinite(s->least)) { /* rounding in the sums must not make it vary */
        s->mean = s->least;
        s->squares = 0;
    }
    out[RF_STATS_COUNT * stride] = (double)s->count;
    out[RF_STATS_MEAN * stride] = s->mean / unit;
    out[RF_STATS_STD * stride] = sqrt(s->squares / (double)rf_max(s->count, 1)) / unit;
    out[RF_STATS_MIN * stride] = s->least / unit;
    out[RF_STATS_MAX * stride] = s->most / unit;
    for (size_t q = 0; q < quantile_count; q++) { /* between two values, as NumPy's */
        double rank = quantiles[q] * (double)rf_sub(s->count, 1), rest = rank - floor(rank);
        double low = value_at(s, all, count, (uint64_t)rank),
               high = value_at(s, all, count, (uint64_t)rank + 1);
        out[(RF_STATS_QUANTILES + q) * stride] =
            (rest > 0 && low < high ? low + (high - low) * rest : low) / unit;
    }
    rf_free(all);
    return true;
}

void rf_summary_free(rf_summary *s)
{
    for (size_t level = 0; level < RF_SUMMARY_LEVELS; level++)
        rf_free(s->levels[level]);
    rf_free(s->fresh);
    rf_free(s->histogram);
}
