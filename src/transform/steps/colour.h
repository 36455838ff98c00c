/* What the transforms of colour share. */
#ifndef RF_TRANSFORM_STEPS_COLOUR_H
#define RF_TRANSFORM_STEPS_COLOUR_H

#include "transform/options.h"
#include "transform/pass.h"

/* From black to white. */
static inline rf_bounds rf_colour_bounds(const rf_image_run *run)
{
    bool is_levels = run->form.dtype == RF_UINT8;
    return (rf_bounds){.low = 0, .high = is_levels ? 255 : 1, .cuts = is_levels};
}

/* Of those that draw a factor, with which 1 changes nothing. */
typedef struct rf_factor_step {
    rf_step step;
    double amount[2];
} rf_factor_step;

static const rf_option_spec rf_factor_options[] = {
    {RF_OPTION(rf_factor_step, amount), .read = rf_option_around_1, .is_required = true,
     .most = RF_LARGEST_OPTION},
    RF_CHANCE_OPTION,
    {0},
};

static inline double rf_draw_factor(const rf_step *step, rf_rng *rng)
{
    return rf_draw_between(rng, ((const rf_factor_step *)step)->amount);
}

#endif
