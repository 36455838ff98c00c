#ifndef RF_TRANSFORM_STEPS_RANDOM_CHOICE_H
#define RF_TRANSFORM_STEPS_RANDOM_CHOICE_H

#include "transform/options.h"
#include "transform/pass.h"

/* Draws up to `k` of the steps, by their weights if there are any, and adds them in the order in
 * which they were drawn, or unless it `shuffles` in their own. */
void rf_run_chosen(rf_image_run *run, rf_rng *rng, const rf_inner_steps *steps, rf_figures weights,
                   uint32_t k, bool shuffles);

#endif
