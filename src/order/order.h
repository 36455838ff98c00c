/* Which clip a rank takes when. An epoch is one sequence for all ranks, dealt out in turn, so
 * whatever the ranks have consumed together is a prefix of it. */
#ifndef RF_ORDER_ORDER_H
#define RF_ORDER_ORDER_H

#include <stdbool.h>

#include "order/permutation.h"

typedef struct rf_order {
    uint64_t clips, seed;
    uint32_t rank, world_size, batch_size;
    bool shuffle, even, drop_last;
} rf_order;

typedef struct rf_epoch_order {
    const rf_order *order;
    rf_permutation permutation;
} rf_epoch_order;

typedef struct rf_pick {
    uint64_t clip;
    bool is_repeat; /* it is only there to keep the ranks level */
} rf_pick;

/* This rank's samples in an epoch. */
uint64_t rf_order_samples(const rf_order *order);
rf_epoch_order rf_order_of_epoch(const rf_order *order, uint64_t epoch);
rf_pick rf_order_pick(const rf_epoch_order *epoch, uint64_t sample);

#endif
