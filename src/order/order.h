/* Which clip a rank takes when. Users resume runs by it, so none of it can ever change.
 *
 * A *position* counts what all ranks together have taken of an epoch. With round robin the epoch is
 * one sequence, dealt out in turn, so the position is the length of a prefix, whatever the number
 * of ranks. With the other partitions, each rank is at position / world_size in a sequence of its
 * own. */
#ifndef RF_ORDER_ORDER_H
#define RF_ORDER_ORDER_H

#include "order/block.h"
#include "order/grouped.h"
#include "order/partition.h"

typedef struct rf_order {
    rf_partition partition;
    rf_grouping grouping; /* its lanes are a block shuffle's too */
    uint64_t block_size;
    uint64_t seed;
    uint32_t batch_size;
    rf_shuffle shuffle;
    bool even, drop_last;
    bool is_given; /* the clips come as numbered, since a mix or a sampler has shuffled them */
    bool rotates; /* the ranks take their turns in a changing order, or each might get one source of
                     a mix */
} rf_order;

/* Where a rank begins in an epoch, and with what that epoch is played. */
typedef struct rf_origin {
    uint64_t epoch, position;
    uint64_t lanes;         /* of a grouped or a block shuffle; 0: the order's */
    const uint32_t *shares; /* the ranks' batch sizes; NULL: equal */
} rf_origin;

/* This rank's part of an epoch, from an origin on. */
typedef struct rf_epoch_order {
    const rf_order *order;
    uint64_t epoch, position, lanes;
    uint64_t batch_size, shares_before;
    bool is_rebalanced;
    uint64_t clips;   /* that are its own */
    uint64_t samples; /* that it takes: with repeats, or less what is dropped */
    uint64_t steps;
    rf_permutation permutation;
} rf_epoch_order;

typedef struct rf_pick {
    uint64_t clip;  /* with a block shuffle, a place in the line-up */
    bool is_repeat; /* it is only there to keep the ranks level */
} rf_pick;

static inline uint64_t rf_order_global_batch(const rf_order *order)
{
    return (uint64_t)order->batch_size * order->partition.world_size;
}

rf_epoch_order rf_order_of_epoch(const rf_order *order, rf_origin origin);
rf_pick rf_order_pick(const rf_epoch_order *epoch, uint64_t sample);
uint64_t rf_order_position_after(const rf_epoch_order *epoch, uint64_t steps);

/* Whether no rank has anything left. */
bool rf_order_is_spent(const rf_epoch_order *epoch);

/* Where all ranks are once they have taken this many samples together, repeats included. False if
 * that cannot be told. */
bool rf_order_seek(const rf_order *order, uint64_t samples, rf_origin *out);

#endif
