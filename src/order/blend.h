/* Interleaves streams by their weights, evenly. The streams are halved by weight, again and again,
 * and each pair of halves takes turns as the pixels of a slanted line do. So any place in the
 * sequence is found in a few steps, with nothing stored. Like every order, it can never change. */
#ifndef RF_ORDER_BLEND_H
#define RF_ORDER_BLEND_H

#include "base/error.h"

typedef struct rf_blend {
    uint64_t *ends; /* running totals of whole weights */
    size_t count;
} rf_blend;

/* Each weight is multiplied by its size, if there are sizes. rf_free its ends. */
rf_status rf_blend_init(rf_blend *blend, const double *weights, const uint64_t *sizes, size_t count,
                        rf_error *err);

/* The stream whose turn it is at this place, and how many turns it has had before. */
size_t rf_blend_at(const rf_blend *blend, uint64_t place, uint64_t *turns);

#endif
