#include "transform/options.h"
#include "transform/pass.h"

static const rf_option_spec options[] = {
    RF_CHANCE_OPTION,
    {0},
};

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    rf_pass_flip(&run->pass, true);
}

const rf_transform rf_random_horizontal_flip_transform = {
    .name = "random_horizontal_flip",
    .options = options,
    RF_STEP_DEFAULTS(rf_step, .p = 0.5),
    .is_random = true,
    .add = add,
};
