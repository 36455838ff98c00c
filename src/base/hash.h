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

#define RF_GOLDEN_RATIO 0x9e3779b97f4a7c15u

/* Saved states and orders depend on these two as well. */
static inline uint64_t rf_hash_add(uint64_t hash, uint64_t value)
{
    return rf_mix64(rf_mix64(hash + RF_GOLDEN_RATIO) + value);
}

static inline uint64_t rf_hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = rf_hash_add(hash, (uint8_t)*text++);
    return hash;
}

#endif
