#include "base/checked.h"
#include "transform/options.h"

typedef struct shift_step {
    rf_step step;
    uint32_t padding;
} shift_step;

static const rf_option_spec options[] = {
    {RF_OPTION(shift_step, padding), .read = rf_option_whole, .is_required = true,
     .most = RF_MOST_SIDE},
    RF_CHANCE_OPTION,
    {0},
};

static rf_status check_sizes(const rf_step *step, rf_form from, rf_form to, rf_error *err)
{
    if (((const shift_step *)step)->padding >= rf_min(from.height, from.width))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the padding of random_shift must be less than each side");
    return RF_OK;
}

static rf_crop crop(const rf_step *step, rf_form from, rf_rng *rng)
{
    const shift_step *own = (const shift_step *)step;
    return (rf_crop){.box = rng ? rf_draw_box(rng, from, from.height, from.width, own->padding)
                                : rf_centred_box(from, from),
                     .repeats_edge = true};
}

const rf_transform rf_random_shift_transform = {
    .name = "random_shift",
    .options = options,
    RF_STEP_DEFAULTS(shift_step, .step.p = 1),
    .is_random = true,
    .check_sizes = check_sizes,
    .crop = crop,
};
