/* Checks a recipe against the images that it will get, and works out its forms and its memory. */
#include "base/number.h"
#include "transform/pass.h"

#define MOST_PIXELS ((uint64_t)1 << 28)

static rf_status check_form(rf_form form, rf_error *err)
{
    uint64_t pixels = rf_mul((uint64_t)form.height * form.width, form.stacked + (uint64_t)1);
    if (!pixels || pixels > MOST_PIXELS || rf_max(form.height, form.width) > RF_MOST_SIDE)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "an image of %ux%u is empty, or too large to transform", form.height,
                       form.width);
    return RF_OK;
}

static rf_status check_step(const rf_step *step, rf_form from, rf_form to, rf_error *err)
{
    const rf_transform *transform = step->transform;
    if (!transform->crop && !transform->add)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "%s is for numbers: images are padded by center_crop, or by resize with pad",
                       transform->name);
    if (transform->changes_colour && from.dtype != RF_UINT8 && !rf_dtype_is_float(from.dtype))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s needs uint8 or floats, not %s", transform->name,
                       rf_dtype_name(from.dtype));
    if (transform->check_sizes)
        RF_TRY(transform->check_sizes(step, from, to, err));
    if (transform->check_lists)
        RF_TRY(transform->check_lists(step, from.channels, from.channels, err));
    return RF_OK;
}

static void allow_for(rf_pipeline *p, rf_form form)
{
    p->most_side = (uint32_t)rf_max(p->most_side, rf_max(form.height, form.width));
    p->most_bytes = rf_max(p->most_bytes, rf_round_up(rf_form_bytes(rf_form_between(form)), 64));
}

rf_status rf_pipeline_fit(const rf_recipe *recipe, rf_form in, rf_pipeline *p, rf_error *err)
{
    RF_TRY(check_form(in, err));
    *p = (rf_pipeline){.recipe = recipe, .in = in, .fixed = in, .out = in, .shrink = 1};
    allow_for(p, in);
    for (size_t i = 0, choice_end = 0; i < recipe->steps.count; i++) {
        const rf_step *step = recipe->steps.items[i];
        const rf_transform *transform = step->transform;
        rf_form from = p->out, to = p->out = rf_form_after(step, from);
        RF_TRY(check_form(to, err));
        RF_TRY(check_step(step, from, to, err));
        if (i < choice_end && memcmp(&from, &to, sizeof to) != 0)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%s changes the size or the type, so it cannot be in a choice",
                           transform->name);
        choice_end = rf_max(choice_end, i + 1 + step->inner);
        allow_for(p, to);
        /* A resize may change one side before the other. */
        allow_for(p, (rf_form){to.dtype, from.height, to.width, to.channels, to.stacked});
        if (p->fixed_steps == i && !transform->is_random &&
            (from.dtype != RF_UINT8 || to.dtype == RF_UINT8)) {
            p->fixed_steps++;
            p->fixed = to;
            p->is_worth_sharing |= transform->is_costly;
        }
        if (i == 0 && transform->shrink)
            p->shrink = transform->shrink(step, in);
    }
    if (in.channels == 4 && recipe->is_channels_last)
        return rf_fail(err, RF_ERR_ARGUMENT, "images of four channels cannot have them last");
    /* Four channels are split into planes first, behind the pass's own scratch. */
    p->scratch_bytes =
        rf_pass_scratch_bytes(p) + (in.channels == 4 ? rf_round_up(rf_form_bytes(in), 64) : 0);
    return RF_OK;
}

void rf_pipeline_identify(const rf_pipeline *p, rf_digest *digest)
{
    const uint64_t numbers[] = {p->in.dtype, p->in.height,   p->in.width,   p->in.channels,
                                p->range,    p->fixed_steps, p->in.stacked, p->has_planar_input};
    rf_digest_text(digest, RF_VERSION); /* for the defaults and the kernels */
    rf_digest_bytes(digest, numbers, sizeof numbers);
    for (size_t i = 0; i < p->fixed_steps; i++) {
        const rf_step *step = p->recipe->steps.items[i];
        rf_digest_bytes(digest, &step->identity, sizeof step->identity);
        rf_digest_number(digest, step->takes_levels);
    }
}
