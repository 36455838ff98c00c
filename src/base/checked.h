/* Arithmetic on numbers that come from files. Sums and products saturate, so an overflow anywhere
 * in an expression fails the one bounds check at its end. */
#ifndef RF_BASE_CHECKED_H
#define RF_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

#define RF_KIB(n) ((uint64_t)(n) << 10)
#define RF_MIB(n) ((uint64_t)(n) << 20)
#define RF_GIB(n) ((uint64_t)(n) << 30)
#define RF_COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

static inline uint64_t rf_add(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t rf_mul(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t rf_sub(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t rf_product(const uint64_t *factors, uint32_t count)
{
    uint64_t product = 1;
    for (uint32_t i = 0; i < count; i++)
        product = rf_mul(product, factors[i]);
    return product;
}

static inline uint64_t rf_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t rf_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t rf_ceil_div(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

static inline uint64_t rf_round_up(uint64_t a, uint64_t multiple)
{
    return rf_mul(rf_ceil_div(a, multiple), multiple);
}

/* Rounded down; 0 for 0. */
static inline unsigned rf_log2(uint64_t a)
{
    return 63u - (unsigned)__builtin_clzll(a | 1);
}

static inline bool rf_is_power_of_two(uint64_t a)
{
    return a && !(a & (a - 1));
}

/* Whether [offset, offset + size) lies inside [0, limit). */
static inline bool rf_within(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

#endif
