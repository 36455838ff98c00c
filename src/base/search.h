#ifndef RF_BASE_SEARCH_H
#define RF_BASE_SEARCH_H

#include <stddef.h>
#include <stdint.h>

/* The position of the first of these ascending numbers that is above `value`, or `count`. With
 * running totals, that is the part which item number `value` falls in. */
static inline size_t rf_first_above(const uint64_t *numbers, size_t count, uint64_t value)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        low += numbers[low + half] <= value ? count - half : 0;
        count = half;
    }
    return low;
}

#endif
