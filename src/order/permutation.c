/* A Feistel network permutes the numbers of just enough bits. A result that is too large is fed
 * back in until one fits, which permutes the numbers that do; that takes under two tries on
 * average, but for the smallest sizes. */
#include "order/permutation.h"

#include "base/checked.h"
#include "base/hash.h"

/* Narrower halves mix too slowly for the rounds that there are. */
#define LEAST_BITS 8

rf_permutation rf_permutation_make(uint64_t size, uint64_t seed, uint64_t stream)
{
    unsigned bits = (unsigned)rf_max(rf_log2(rf_sub(size, 1)) + 1, LEAST_BITS);
    rf_permutation permutation = {size, bits / 2, bits - bits / 2, {0}};
    uint64_t state = rf_mix64(rf_mix64(seed + RF_GOLDEN_RATIO) + stream);
    for (unsigned round = 0; round < RF_PERMUTATION_ROUNDS; round++)
        permutation.keys[round] = rf_mix64(state += RF_GOLDEN_RATIO);
    return permutation;
}

uint64_t rf_permute(const rf_permutation *p, uint64_t position)
{
    uint64_t low_mask = ((uint64_t)1 << p->low_bits) - 1,
             high_mask = ((uint64_t)1 << p->high_bits) - 1;
    uint64_t low = position & low_mask, high = position >> p->low_bits;
    do {
        /* Sums, since with XOR only even permutations could come out. */
        for (unsigned round = 0; round < RF_PERMUTATION_ROUNDS; round += 2) {
            low = (low + rf_mix64(high ^ p->keys[round])) & low_mask;
            high = (high + rf_mix64(low ^ p->keys[round + 1])) & high_mask;
        }
        position = high << p->low_bits | low;
    } while (position >= p->size);
    return position;
}

uint64_t rf_draw_one(rf_draw draw, uint64_t purpose, uint64_t size, uint64_t position)
{
    rf_permutation p = rf_permutation_make(size, rf_hash_add(draw.seed, purpose), draw.epoch);
    return rf_permute(&p, position);
}
