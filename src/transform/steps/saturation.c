#include "transform/steps/colour.h"

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    double factor = rf_draw_factor(step, rng);
    if (factor != 1 && run->form.channels == 3)
        rf_pass_add_op(&run->pass,
                       rf_pixel_op_of(RF_PIXEL_SATURATE, factor, 0, rf_colour_bounds(run)));
}

const rf_transform rf_saturation_transform = {
    .name = "saturation",
    .options = rf_factor_options,
    RF_STEP_DEFAULTS(rf_factor_step, .step.p = 1),
    .is_random = true,
    .changes_colour = true,
    .add = add,
};
