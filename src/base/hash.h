#ifndef RF_BASE_HASH_H
#define RF_BASE_HASH_H

#include <stdint.h>

/* A bijection in which every input bit affects every output bit (SplitMix64's finaliser). The
 * order that a seed gives depends on it, so it can never change. */
static inline uint64_t rf_mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

static inline uint64_t rf_hash_text(uint64_t seed, const char *text)
{
    for (seed = rf_mix64(seed); *text; text++)
        seed = rf_mix64(seed + (uint8_t)*text);
    return seed;
}

#define RF_GOLDEN_RATIO 0x9e3779b97f4a7c15u

#endif
