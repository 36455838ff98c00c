#include <math.h>

#include "base/number.h"
#include "transform/options.h"
#include "transform/pass.h"

typedef struct erasing_step {
    rf_step step;
    double scale[2], ratio[2], value;
} erasing_step;

static const rf_option_spec options[] = {
    RF_RATIO_OPTION(erasing_step, scale),
    RF_RATIO_OPTION(erasing_step, ratio),
    {RF_OPTION(erasing_step, value), .read = rf_option_number, .least = -INFINITY,
     .most = INFINITY},
    RF_CHANCE_OPTION,
    {0},
};

/* Empty if none is found that fits. */
static rf_region draw_region(const erasing_step *own, rf_form form, rf_rng *rng)
{
    for (int attempt = 0; attempt < RF_SIDES_ATTEMPTS; attempt++) {
        double sides[2];
        rf_draw_sides(rng, form, own->scale, own->ratio, sides);
        if (sides[0] >= form.height || sides[1] >= form.width)
            continue;
        rf_box box = rf_draw_box(rng, form, (uint32_t)sides[0], (uint32_t)sides[1], 0);
        uint32_t top = (uint32_t)box.top, left = (uint32_t)box.left;
        return (rf_region){
            .top = top, .left = left, .bottom = top + box.height, .right = left + box.width};
    }
    return (rf_region){0};
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const erasing_step *own = (const erasing_step *)step;
    rf_pixel_op op = rf_pixel_op_of(RF_PIXEL_ERASE, 0, rf_number_as(run->form.dtype, own->value),
                                    (rf_bounds){0});
    op.region = draw_region(own, run->form, rng);
    rf_pass_add_op(&run->pass, op);
}

const rf_transform rf_random_erasing_transform = {
    .name = "random_erasing",
    .options = options,
    RF_STEP_DEFAULTS(erasing_step, .step.p = 0.5, .scale = {0.02, 0.33}, .ratio = {0.3, 3.3}),
    .is_random = true,
    .add = add,
};
