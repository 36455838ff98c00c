#include "transform/steps/colour.h"

typedef struct hue_step {
    rf_step step;
    double amount[2]; /* of a turn round the circle of hues */
} hue_step;

static const rf_option_spec options[] = {
    {RF_OPTION(hue_step, amount), .read = rf_option_around_0, .is_required = true, .least = -0.5,
     .most = 0.5},
    RF_CHANCE_OPTION,
    {0},
};

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    double turn = rf_draw_between(rng, ((const hue_step *)step)->amount);
    if (turn != 0 && run->form.channels == 3)
        rf_pass_add_op(&run->pass, rf_pixel_op_of(RF_PIXEL_HUE, turn, 0, rf_colour_bounds(run)));
}

const rf_transform rf_hue_transform = {
    .name = "hue",
    .options = options,
    RF_STEP_DEFAULTS(hue_step, .step.p = 1),
    .is_random = true,
    .changes_colour = true,
    .add = add,
};
