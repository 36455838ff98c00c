#include "transform/pass.h"

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    if (run->form.channels == 3)
        rf_pass_add_op(&run->pass, (rf_pixel_op){.kind = RF_PIXEL_SWAP});
}

const rf_transform rf_swap_red_blue_transform = {
    .name = "swap_red_blue",
    RF_STEP_DEFAULTS(rf_step, 0),
    .add = add,
};
