#include <math.h>

#include <reelfeed/views.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "order/blend.h"
#include "order/permutation.h"

/* No epoch's, so a split says nothing of a shuffle with the same seed. */
#define STREAM UINT64_MAX

/* Turns the running totals of the weights into the parts' sizes. */
static void round_sizes(uint64_t *sizes, uint32_t parts, uint64_t count)
{
    double total = (double)sizes[parts - 1];
    for (uint64_t part = 0, before = 0; part < parts; before += sizes[part++])
        sizes[part] =
            rf_min((uint64_t)floor((double)sizes[part] / total * (double)count + 0.5), count) -
            before;
}

/* A part that rounding has left empty takes one from the largest, while that has one to spare. */
static void fill_empty(uint64_t *sizes, const double *fractions, uint32_t parts)
{
    for (uint32_t part = 0; part < parts; part++) {
        if (sizes[part] || fractions[part] == 0)
            continue;
        uint32_t largest = 0;
        for (uint32_t other = 0; other < parts; other++)
            largest = sizes[other] > sizes[largest] ? other : largest;
        if (sizes[largest] < 2)
            return;
        sizes[largest]--;
        sizes[part]++;
    }
}

rf_status rf_split(uint64_t count, const double *fractions, uint32_t parts, uint64_t seed,
                   uint32_t *out, rf_error *err)
{
    rf_blend blend;
    RF_TRY(rf_blend_init(&blend, fractions, NULL, parts, err));
    uint64_t *sizes = blend.ends, place = 0;
    round_sizes(sizes, parts, count);
    fill_empty(sizes, fractions, parts);
    rf_permutation permutation = rf_permutation_make(count, seed, STREAM);
    for (uint32_t part = 0; part < parts; part++)
        for (uint64_t i = 0; i < sizes[part]; i++)
            out[rf_permute(&permutation, place++)] = part;
    rf_free(sizes);
    return RF_OK;
}
