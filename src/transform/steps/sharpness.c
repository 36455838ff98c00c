#include "transform/steps/colour.h"

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    double factor = rf_draw_factor(step, rng);
    rf_sampler sampler = {.kind = RF_SAMPLE_SHARPEN, .factor = (float)factor};
    if (factor != 1)
        rf_pass_sample(&run->pass, sampler, run->form.height, run->form.width);
}

const rf_transform rf_sharpness_transform = {
    .name = "sharpness",
    .options = rf_factor_options,
    RF_STEP_DEFAULTS(rf_factor_step, .step.p = 1),
    .is_random = true,
    .changes_colour = true,
    .add = add,
};
