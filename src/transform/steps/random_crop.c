#include "base/checked.h"
#include "transform/options.h"

typedef struct crop_step {
    rf_step step;
    uint32_t size[2], padding;
    bool edge;
} crop_step;

static const rf_option_spec options[] = {
    RF_SIZE_OPTION(crop_step),
    {RF_OPTION(crop_step, padding), .read = rf_option_whole, .most = RF_MOST_SIDE},
    {RF_OPTION(crop_step, edge), .read = rf_option_flag},
    RF_CHANCE_OPTION,
    {0},
};

static void resize_form(const rf_step *step, rf_form *form)
{
    rf_form_set_size(form, ((const crop_step *)step)->size);
}

static rf_status check_sizes(const rf_step *step, rf_form from, rf_form to, rf_error *err)
{
    uint32_t padding = ((const crop_step *)step)->padding;
    if (padding >= rf_min(rf_min(from.height, from.width), rf_min(to.height, to.width)))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the padding of random_crop must be less than each side");
    if (to.height > from.height + 2 * padding || to.width > from.width + 2 * padding)
        return rf_fail(err, RF_ERR_ARGUMENT, "a random_crop of %ux%u does not fit in %ux%u",
                       to.height, to.width, from.height, from.width);
    return RF_OK;
}

static rf_crop crop(const rf_step *step, rf_form from, rf_rng *rng)
{
    const crop_step *own = (const crop_step *)step;
    rf_form to = rf_form_after(step, from);
    return (rf_crop){.box = rng ? rf_draw_box(rng, from, to.height, to.width, own->padding)
                                : rf_centred_box(from, to),
                     .repeats_edge = own->edge};
}

const rf_transform rf_random_crop_transform = {
    .name = "random_crop",
    .options = options,
    RF_STEP_DEFAULTS(crop_step, .step.p = 1),
    .is_random = true,
    .resize_form = resize_form,
    .check_sizes = check_sizes,
    .crop = crop,
};
