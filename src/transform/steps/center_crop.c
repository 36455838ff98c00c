#include "transform/options.h"

typedef struct center_crop_step {
    rf_step step;
    uint32_t size[2];
} center_crop_step;

static const rf_option_spec options[] = {
    RF_SIZE_OPTION(center_crop_step),
    {0},
};

static void resize_form(const rf_step *step, rf_form *form)
{
    rf_form_set_size(form, ((const center_crop_step *)step)->size);
}

static rf_crop crop(const rf_step *step, rf_form from, rf_rng *rng)
{
    return (rf_crop){.box = rf_centred_box(from, rf_form_after(step, from))};
}

const rf_transform rf_center_crop_transform = {
    .name = "center_crop",
    .options = options,
    RF_STEP_DEFAULTS(center_crop_step, .step = {0}),
    .resize_form = resize_form,
    .crop = crop,
};
