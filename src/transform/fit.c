/* Checks a recipe against the images that it will get, and works out its forms and its memory. */
#include "base/number.h"
#include "transform/numbers.h"
#include "transform/pass.h"

#define MOST_PIXELS ((uint64_t)1 << 28)

/* One number is a resize's shorter side, and otherwise both sides of a square. */
rf_form rf_form_after(const rf_step *step, rf_form form)
{
    uint64_t side = step->size[0], height = form.height, width = form.width;
    form.dtype = rf_step_dtype(step, form.dtype);
    if (step->kind == RF_STEP_RESIZE && !step->size[1] && !step->pads) {
        form.height = (uint32_t)rf_min(side * height / rf_min(height, width), UINT32_MAX);
        form.width = (uint32_t)rf_min(side * width / rf_min(height, width), UINT32_MAX);
    } else if (side) {
        form.height = step->size[0];
        form.width = step->size[step->size[1] != 0];
    }
    return form;
}

static rf_status check_form(rf_form form, rf_error *err)
{
    uint64_t pixels = (uint64_t)form.height * form.width;
    if (!pixels || pixels > MOST_PIXELS || rf_max(form.height, form.width) > RF_MOST_SIDE)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "an image of %ux%u is empty, or too large to transform", form.height,
                       form.width);
    return RF_OK;
}

static rf_status check_step(const rf_step *step, rf_form from, rf_form to, rf_error *err)
{
    uint32_t margins = 2 * step->padding;
    if (step->kind >= RF_STEP_BRIGHTNESS && from.dtype != RF_UINT8 &&
        !rf_dtype_is_float(from.dtype))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s needs uint8 or floats, not %s", step->name,
                       rf_dtype_name(from.dtype));
    if (step->padding >= rf_min(rf_min(from.height, from.width), rf_min(to.height, to.width)))
        return rf_fail(err, RF_ERR_ARGUMENT, "the padding of %s must be less than each side",
                       step->name);
    if (step->kind == RF_STEP_RANDOM_CROP &&
        (to.height > from.height + margins || to.width > from.width + margins))
        return rf_fail(err, RF_ERR_ARGUMENT, "a random_crop of %ux%u does not fit in %ux%u",
                       to.height, to.width, from.height, from.width);
    return rf_step_check_values(step, from.channels, from.channels, err);
}

static void make_room(rf_pipeline *p, rf_form form)
{
    p->most_side = (uint32_t)rf_max(p->most_side, rf_max(form.height, form.width));
    p->most_bytes = rf_max(p->most_bytes, rf_round_up(rf_form_bytes(rf_form_between(form)), 64));
}

/* Only by what divides the sides, so that the picture stays where it is. */
static uint32_t shrink_for(const rf_step *step, rf_form from)
{
    rf_form to = rf_form_inside(step, from);
    uint32_t shrink = step->is_approximate ? 8 : 1;
    while (shrink > 1 && (from.height % shrink || from.width % shrink ||
                          from.height / shrink < to.height || from.width / shrink < to.width))
        shrink /= 2;
    return shrink;
}

rf_status rf_pipeline_fit(const rf_recipe *recipe, rf_form in, rf_pipeline *p, rf_error *err)
{
    const rf_step *steps = recipe->steps.items;
    RF_TRY(check_form(in, err));
    *p = (rf_pipeline){recipe, in, in, in, .shrink = 1};
    make_room(p, in);
    for (size_t i = 0, choice_end = 0; i < recipe->steps.count; i++) {
        rf_form from = p->out, to = p->out = rf_form_after(&steps[i], from);
        RF_TRY(check_form(to, err));
        RF_TRY(check_step(&steps[i], from, to, err));
        if (i < choice_end && memcmp(&from, &to, sizeof to) != 0)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%s changes the size or the type, so it cannot be in a choice",
                           steps[i].name);
        choice_end = rf_max(choice_end, i + 1 + steps[i].inner);
        make_room(p, to);
        if (p->fixed_steps == i && !rf_step_is_random(&steps[i]) &&
            (from.dtype != RF_UINT8 || to.dtype == RF_UINT8)) {
            p->fixed_steps++;
            p->fixed = to;
            p->is_worth_sharing |= steps[i].kind == RF_STEP_RESIZE;
        }
        p->shrink = i ? p->shrink : shrink_for(steps, in);
    }
    p->scratch_bytes = rf_pass_scratch_bytes(p);
    return RF_OK;
}
