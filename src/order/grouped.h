/* The grouped shuffle. The clips are lined up so that neighbours share frames: by episode, and in
 * each first those whose rows are 0, stride, 2 * stride..., then 1, stride + 1... The line is cut
 * into runs, which are permuted and played in *rounds* of one run in each lane. Position p comes
 * from lane p % lanes. */
#ifndef RF_ORDER_GROUPED_H
#define RF_ORDER_GROUPED_H

#include <stddef.h>

#include "order/permutation.h"

typedef struct rf_grouping {
    const uint64_t *ends; /* the number after each episode's last clip */
    size_t episodes;
    uint64_t stride, run_length, lanes;
} rf_grouping;

/* `runs` permutes the whole runs. */
uint64_t rf_grouped_clip(const rf_grouping *grouping, const rf_permutation *runs, uint64_t lanes,
                         uint64_t position);

#endif
