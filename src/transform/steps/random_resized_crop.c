#include <math.h>

#include "transform/options.h"

typedef struct resized_crop_step {
    rf_step step;
    uint32_t size[2];
    double scale[2], ratio[2];
    rf_interpolation interpolation;
} resized_crop_step;

static const rf_option_spec options[] = {
    RF_SIZE_OPTION(resized_crop_step),
    RF_RATIO_OPTION(resized_crop_step, scale),
    RF_RATIO_OPTION(resized_crop_step, ratio),
    RF_INTERPOLATION_OPTION(resized_crop_step),
    RF_CHANCE_OPTION,
    {0},
};

static void resize_form(const rf_step *step, rf_form *form)
{
    rf_form_set_size(form, ((const resized_crop_step *)step)->size);
}

static rf_box draw_box(const resized_crop_step *own, rf_form form, rf_rng *rng)
{
    for (int attempt = 0; attempt < RF_SIDES_ATTEMPTS; attempt++) {
        double sides[2];
        rf_draw_sides(rng, form, own->scale, own->ratio, sides);
        if (sides[0] > 0 && sides[0] <= form.width && sides[1] > 0 && sides[1] <= form.height)
            return rf_draw_box(rng, form, (uint32_t)sides[1], (uint32_t)sides[0], 0);
    }
    uint32_t height = (uint32_t)fmax(fmin(rint(form.width / own->ratio[0]), form.height), 1);
    uint32_t width = (uint32_t)fmax(fmin(rint(form.height * own->ratio[1]), form.width), 1);
    return (rf_box){.top = (form.height - height) / 2,
                    .left = (form.width - width) / 2,
                    .height = height,
                    .width = width};
}

static rf_crop crop(const rf_step *step, rf_form from, rf_rng *rng)
{
    const resized_crop_step *own = (const resized_crop_step *)step;
    return (rf_crop){.box = rng ? draw_box(own, from, rng) : rf_centred_box(from, from),
                     .interpolation = own->interpolation};
}

const rf_transform rf_random_resized_crop_transform = {
    .name = "random_resized_crop",
    .options = options,
    RF_STEP_DEFAULTS(resized_crop_step, .step.p = 1, .scale = {0.08, 1},
                     .ratio = {3.0 / 4, 4.0 / 3}),
    .is_random = true,
    .rounds_levels = true,
    .resize_form = resize_form,
    .crop = crop,
};
