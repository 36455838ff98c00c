/* The block shuffle. An epoch's clips stand in a *line-up*: stretches of episodes in a random
 * order, each with its clips in theirs. The line-up is cut into equal lanes and each lane into
 * blocks, whose clips are shuffled exactly. Position p comes from lane p % lanes, so ranks whose
 * number divides the lanes share no stretch but at a lane's ends. Like every order, it can never
 * change. */
#ifndef RF_ORDER_BLOCK_H
#define RF_ORDER_BLOCK_H

#include "base/error.h"
#include "order/permutation.h"

#define RF_DEFAULT_BLOCK_SIZE 4096

/* As many for 1, 2, 4 and 8 ranks as the size allows, so that all those have one order. */
uint64_t rf_block_lanes(uint64_t size, uint32_t world_size);

/* From a position in the epoch to a place in its line-up. */
uint64_t rf_block_place(uint64_t clips, uint64_t size, uint64_t lanes, rf_draw draw,
                        uint64_t position);

/* Members that are numbered one after another, and share frames. */
typedef struct rf_stretch {
    uint64_t first, count;
    double turns; /* that it has in an epoch, on average; its count unless there are weights */
} rf_stretch;

typedef struct rf_lineup {
    struct rf_visit *visits;
    size_t count;
    uint64_t turns;
} rf_lineup;

/* The stretches' turns add up to `turns`. rf_free its visits, also if this fails. */
rf_status rf_lineup_init(rf_lineup *lineup, const rf_stretch *stretches, size_t count,
                         uint64_t turns, uint64_t seed, rf_error *err);
/* The member at a place in an epoch's line-up. */
uint64_t rf_lineup_member(const rf_lineup *lineup, rf_draw draw, uint64_t place);

#endif
