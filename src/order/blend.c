#include "order/blend.h"

#include <math.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/search.h"

#define MOST_TOTAL 0x1p52

__extension__ typedef unsigned __int128 wide;

rf_status rf_blend_init(rf_blend *blend, const double *weights, const uint64_t *sizes, size_t count,
                        rf_error *err)
{
    double total = 0;
    bool are_whole = true;
    for (size_t i = 0; i < count; i++) {
        double weight = (weights ? weights[i] : 1) * (sizes ? (double)sizes[i] : 1);
        total += weight >= 0 ? weight : NAN;
        are_whole &= weight == floor(weight);
    }
    if (!(total > 0 && total < INFINITY))
        return rf_fail(err, RF_ERR_ARGUMENT, "weights must be finite, none below 0, and not all 0");
    *blend = (rf_blend){rf_calloc(count, sizeof *blend->ends), count};
    if (!blend->ends)
        return rf_no_memory(err);
    for (uint64_t i = 0, end = 0; i < count; i++) {
        double weight = (weights ? weights[i] : 1) * (sizes ? (double)sizes[i] : 1);
        blend->ends[i] = end +=
            (uint64_t)ceil(are_whole && total <= MOST_TOTAL ? weight : weight / total * MOST_TOTAL);
    }
    return RF_OK;
}

size_t rf_blend_at(const rf_blend *blend, uint64_t place, uint64_t *turns)
{
    const uint64_t *ends = blend->ends;
    size_t low = 0;
    for (size_t high = blend->count; high - low > 1;) {
        uint64_t before = low ? ends[low - 1] : 0, total = ends[high - 1] - before;
        size_t middle = low + rf_first_above(ends + low, high - low, before + total / 2);
        uint64_t start = middle ? ends[middle - 1] : 0;
        /* The stream across the middle goes to the side that has more of it. */
        middle += middle == low || (middle + 1 < high && start + ends[middle] < 2 * before + total);
        uint64_t left = ends[middle - 1] - before;
        wide line = (wide)place * left + total / 2;
        bool is_left = (uint64_t)(line % total) + left >= total;
        place = is_left ? (uint64_t)(line / total) : place - (uint64_t)(line / total);
        *(is_left ? &high : &low) = middle;
    }
    *turns = place;
    return low;
}
