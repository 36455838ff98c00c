/* The set of clips that each rank has, with any partition but round robin. */
#ifndef RF_ORDER_PARTITION_H
#define RF_ORDER_PARTITION_H

#include <reelfeed/order.h>

#include "order/strata.h"

typedef struct rf_partition {
    rf_partition_kind kind;
    uint64_t clips;
    uint32_t rank, world_size;
    uint64_t fewest, most; /* clips of any rank */
    uint64_t digest;       /* of what decides it, beyond the above */
    uint64_t num_partitions, hash_seed;
    uint64_t first, count; /* this rank's, of a range; a custom one has only the count */
    RF_VEC(uint64_t) own;  /* custom */
    rf_strata strata;
} rf_partition;

/* `count` things in `parts` blocks, of which the first have one more. */
uint64_t rf_even_share(uint64_t count, uint64_t parts, uint64_t part);
uint64_t rf_even_start(uint64_t count, uint64_t parts, uint64_t part);
uint64_t rf_even_owner(uint64_t count, uint64_t parts, uint64_t thing);

/* Set clips, rank and world_size first, and for a stratified one add its strata. Free it also if
 * this fails. */
rf_status rf_partition_set_up(rf_partition *p, const rf_partition_opts *opts, rf_error *err);
void rf_partition_free(rf_partition *p);

/* Range and custom partitions know only their own rank. */
uint64_t rf_partition_count(const rf_partition *p, uint32_t rank);

/* With no draw, in the dataset's order. */
uint64_t rf_partition_clip(const rf_partition *p, uint32_t rank, uint64_t index,
                           const rf_draw *draw);

#endif
