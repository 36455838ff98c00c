/* A keyed permutation of 0..size-1 that is computed on demand, in constant memory.
 *
 * Users resume runs and compare results by it, so what it returns can never change. A better one
 * must come as a new choice beside it. */
#ifndef RF_ORDER_PERMUTATION_H
#define RF_ORDER_PERMUTATION_H

#include <stdint.h>

#define RF_PERMUTATION_ROUNDS 12

typedef struct rf_permutation {
    uint64_t size;
    unsigned low_bits, high_bits;
    uint64_t keys[RF_PERMUTATION_ROUNDS];
} rf_permutation;

/* Each seed and stream gives an unrelated permutation. */
rf_permutation rf_permutation_make(uint64_t size, uint64_t seed, uint64_t stream);
uint64_t rf_permute(const rf_permutation *permutation, uint64_t position);

typedef struct rf_draw {
    uint64_t seed, epoch;
} rf_draw;

/* A position in one of an epoch's many permutations, which `purpose` tells apart. */
uint64_t rf_draw_one(rf_draw draw, uint64_t purpose, uint64_t size, uint64_t position);

#endif
