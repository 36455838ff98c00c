#include "transform/options.h"
#include "transform/pass.h"

typedef struct resize_step {
    rf_step step;
    uint32_t size[2];
    rf_interpolation interpolation;
    bool pad, approximate;
} resize_step;

static const rf_option_spec options[] = {
    RF_SIZE_OPTION(resize_step),
    RF_INTERPOLATION_OPTION(resize_step),
    {RF_OPTION(resize_step, pad), .read = rf_option_flag},
    {RF_OPTION(resize_step, approximate), .read = rf_option_flag},
    {0},
};

/* One number is the shorter side, or with padding both sides of a square. */
static void resize_form(const rf_step *step, rf_form *form)
{
    const resize_step *own = (const resize_step *)step;
    if (own->size[1] || own->pad) {
        rf_form_set_size(form, own->size);
        return;
    }
    uint64_t side = own->size[0], height = form->height, width = form->width;
    form->height = (uint32_t)rf_min(side * height / rf_min(height, width), UINT32_MAX);
    form->width = (uint32_t)rf_min(side * width / rf_min(height, width), UINT32_MAX);
}

/* What becomes of the image, before any padding. */
static rf_form form_inside(const rf_step *step, rf_form from)
{
    rf_form to = rf_form_after(step, from);
    if (((const resize_step *)step)->pad) {
        uint64_t height = to.height, width = to.width;
        to.height = (uint32_t)rf_max(rf_min(height, width * from.height / from.width), 1);
        to.width = (uint32_t)rf_max(rf_min(width, height * from.width / from.height), 1);
    }
    return to;
}

/* Only by what divides the sides, so that the picture stays where it is. */
static uint32_t shrink(const rf_step *step, rf_form from)
{
    rf_form to = form_inside(step, from);
    uint32_t factor = ((const resize_step *)step)->approximate ? 8 : 1;
    while (factor > 1 && (from.height % factor || from.width % factor ||
                          from.height / factor < to.height || from.width / factor < to.width))
        factor /= 2;
    return factor;
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const resize_step *own = (const resize_step *)step;
    rf_form inside = form_inside(step, run->form);
    rf_pass_resize(&run->pass, own->interpolation, inside);
    if (own->pad)
        rf_pass_crop(&run->pass, rf_centred_box(inside, rf_form_after(step, run->form)), false);
}

const rf_transform rf_resize_transform = {
    .name = "resize",
    .options = options,
    RF_STEP_DEFAULTS(resize_step, .step = {0}),
    .rounds_levels = true,
    .is_costly = true,
    .resize_form = resize_form,
    .shrink = shrink,
    .add = add,
};
