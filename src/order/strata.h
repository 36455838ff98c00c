/* The stratified partition. The clips are lined up class by class and dealt out in turn, with no
 * fresh start for each class, so that both the classes' shares and the totals are level. */
#ifndef RF_ORDER_STRATA_H
#define RF_ORDER_STRATA_H

#include "base/error.h"
#include "base/vec.h"
#include "order/permutation.h"

/* Consecutive clips of one class. */
typedef struct rf_stratum {
    uint64_t label, first, count;
    uint64_t place; /* of its first in the line */
} rf_stratum;

typedef struct rf_strata {
    RF_VEC(rf_stratum) runs; /* in the dataset's order */
    uint32_t rank, world_size;
    bool serves_all_ranks; /* and so, unshuffled, goes by the line and not the dataset */
    uint64_t *lined_up;    /* the runs' numbers, in the line's order */
    uint64_t *line_ends;   /* of those */
    uint64_t *own_ends;    /* how many clips this rank has, up to the end of each run */
    RF_VEC(uint64_t) class_ends;
} rf_strata;

/* The next clips. Any number will do as a label. */
rf_status rf_strata_add(rf_strata *strata, uint64_t label, uint64_t count, rf_error *err);
rf_status rf_strata_seal(rf_strata *strata, uint32_t rank, uint32_t world_size, uint64_t *digest,
                         rf_error *err);
uint64_t rf_strata_clip(const rf_strata *strata, uint32_t rank, uint64_t index,
                        const rf_draw *draw);
void rf_strata_free(rf_strata *strata);

#endif
