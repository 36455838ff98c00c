/* What each step adds to a pass. */
#include <math.h>

#include "base/hash.h"
#include "base/number.h"
#include "transform/draws.h"
#include "transform/numbers.h"
#include "transform/pass.h"

typedef struct run {
    const rf_frame *frame;
    rf_form form; /* of the image so far; a shrunk one counts at its full size */
    rf_pass pass;
} run;

static rf_tint tint_of(rf_tint_kind kind, double factor, double term, rf_bounds bounds)
{
    float f = (float)factor, t = (float)term;
    return (rf_tint){kind, {f, f, f}, {t, t, t}, {bounds, bounds, bounds}};
}

static void add_tint(run *r, rf_tint tint)
{
    rf_pass_tint(&r->pass, &tint);
}

static void crop(run *r, rf_box box, bool repeats_edge)
{
    rf_pass_crop(&r->pass, box.top, box.left, box.height, box.width, repeats_edge);
}

static void resize(run *r, const rf_step *step, rf_form to)
{
    rf_pass_sample(&r->pass, (rf_sampler){RF_SAMPLE_RESIZE, step->interpolation}, to.height,
                   to.width);
}

rf_form rf_form_inside(const rf_step *step, rf_form from)
{
    rf_form to = rf_form_after(step, from);
    if (step->pads) {
        uint64_t height = to.height, width = to.width;
        to.height = (uint32_t)rf_max(rf_min(height, width * from.height / from.width), 1);
        to.width = (uint32_t)rf_max(rf_min(width, height * from.width / from.height), 1);
    }
    return to;
}

/* What the type makes of it. */
static double as_stored(rf_dtype dtype, double value)
{
    uint64_t stored;
    rf_set_number(dtype, &stored, 0, value);
    return rf_number_at(dtype, &stored, 0);
}

static void rescale(run *r, const rf_step *step, rf_dtype to)
{
    rf_dtype from = r->form.dtype;
    rf_tint tint = {RF_TINT_SCALE};
    for (size_t c = 0; c < 3; c++) {
        rf_scaling s = rf_step_scaling(step, from, c);
        tint.factors[c] = (float)s.factor;
        tint.terms[c] = (float)(s.term - s.origin * s.factor);
        tint.bounds[c] = (rf_bounds){(float)s.low, (float)s.high};
    }
    if (step->kind != RF_STEP_CAST || *tint.factors != 1)
        add_tint(r, tint);
    if (!rf_dtype_is_float(to) && from != to) {
        rf_bounds range = {(float)as_stored(to, -INFINITY), (float)as_stored(to, INFINITY)};
        range.low = to == RF_BOOL ? -1 : range.low;
        add_tint(r, tint_of(RF_TINT_REPLACE_NAN, 0, 0, range));
        add_tint(r, tint_of(RF_TINT_SCALE, 1, 0, range));
        add_tint(r, tint_of(RF_TINT_ROUND, 0, 0, range));
    }
    r->pass.dtype = to;
}

static void add_noise(run *r, const rf_step *step, rf_dice dice, rf_bounds bounds)
{
    rf_bounds own = step->clips || bounds.cuts ? bounds : (rf_bounds){-INFINITY, INFINITY};
    rf_tint tint = tint_of(RF_TINT_NOISE, step->sigma * bounds.high, 0, own);
    for (size_t c = 0; c < 3; c++) /* with the half, cutting is rounding */
        tint.terms[c] = (float)(rf_figure_for(step->first, c) * bounds.high + bounds.cuts * 0.5);
    tint.luck = rf_hash_add(dice.state, r->frame->number);
    add_tint(r, tint);
}

static void change_colour(run *r, const rf_step *step, rf_dice dice)
{
    bool is_levels = r->form.dtype == RF_UINT8;
    rf_bounds bounds = {0, is_levels ? 255 : 1, is_levels};
    double amount = rf_draw_between(&dice, step->amount);
    if (step->kind == RF_STEP_NOISE)
        add_noise(r, step, dice, bounds);
    else if (amount == (step->kind != RF_STEP_HUE))
        return;
    else if (step->kind == RF_STEP_BRIGHTNESS)
        add_tint(r, tint_of(RF_TINT_SCALE, amount, 0, bounds));
    else if (step->kind == RF_STEP_CONTRAST)
        add_tint(
            r, tint_of(RF_TINT_SCALE, amount, (1 - amount) * rf_pass_mean_grey(&r->pass), bounds));
    else if (step->kind == RF_STEP_SHARPNESS)
        rf_pass_sample(&r->pass, (rf_sampler){RF_SAMPLE_SHARPEN, .factor = (float)amount},
                       r->form.height, r->form.width);
    else if (r->form.channels == 3)
        add_tint(r, tint_of(step->kind == RF_STEP_HUE ? RF_TINT_HUE : RF_TINT_SATURATE, amount, 0,
                            bounds));
}

static void add_step(run *r, const rf_step *step);

/* Those that keep the form, and so may be left out. */
static void add_optional(run *r, const rf_step *step, rf_dice dice)
{
    rf_tint tint =
        tint_of(RF_TINT_REPLACE_NAN, 0, as_stored(r->form.dtype, step->value), (rf_bounds){0});
    rf_sampler affine = {RF_SAMPLE_AFFINE, step->interpolation};
    const rf_step *chosen[RF_MOST_CHOICES];
    switch (step->kind) {
    case RF_STEP_REPLACE_NAN:
        add_tint(r, tint);
        break;
    case RF_STEP_SWAP:
        if (r->form.channels == 3)
            add_tint(r, (rf_tint){RF_TINT_SWAP});
        break;
    case RF_STEP_ERASE:
        tint.kind = RF_TINT_ERASE;
        tint.region = rf_draw_erasure(step, r->form, &dice);
        add_tint(r, tint);
        break;
    case RF_STEP_HORIZONTAL_FLIP:
    case RF_STEP_VERTICAL_FLIP:
        rf_pass_flip(&r->pass, step->kind == RF_STEP_HORIZONTAL_FLIP);
        break;
    case RF_STEP_AFFINE:
        rf_draw_affine(step, r->form, &dice, affine.matrix);
        rf_pass_sample(&r->pass, affine, r->form.height, r->form.width);
        break;
    case RF_STEP_CHOICE:
        for (size_t i = 0, count = rf_draw_choices(step, &dice, chosen); i < count; i++)
            add_step(r, chosen[i]);
        break;
    default:
        change_colour(r, step, dice);
    }
}

static bool is_crop(const rf_step *step)
{
    return step->kind == RF_STEP_CENTER_CROP || step->kind == RF_STEP_RANDOM_CROP ||
           step->kind == RF_STEP_RESIZED_CROP || step->kind == RF_STEP_SHIFT;
}

static void add_step(run *r, const rf_step *step)
{
    rf_form to = rf_form_after(step, r->form);
    rf_dice dice;
    if (is_crop(step)) {
        crop(r, rf_draw_crop(step, r->form, r->frame->luck), step->repeats_edge);
        resize(r, step, to);
    } else if (step->kind == RF_STEP_RESIZE) {
        rf_form inside = rf_form_inside(step, r->form);
        resize(r, step, inside);
        if (step->pads)
            crop(r, rf_centred_box(inside, to), false);
    } else if (step->kind <= RF_STEP_NORMALIZE && step->kind != RF_STEP_REPLACE_NAN) {
        rescale(r, step, to.dtype);
    } else if (rf_dice_begin(&dice, step, r->frame->luck)) {
        add_optional(r, step, dice);
    }
    r->form = to;
}

void rf_pipeline_run(const rf_pipeline *p, rf_part part, const rf_frame *frame, uint8_t *scratch)
{
    const rf_recipe *recipe = p->recipe;
    bool is_later = part == RF_LATER_STEPS, is_fixed = part == RF_FIXED_STEPS;
    run r; /* not zeroed: it is large */
    r.frame = frame;
    r.form = is_later ? p->fixed : p->in;
    rf_form stored = is_later ? rf_form_between(r.form) : r.form;
    if (frame->is_shrunk && !is_later) {
        stored.height /= p->shrink;
        stored.width /= p->shrink;
    }
    rf_pass_begin(&r.pass, p, scratch,
                  rf_picture_of(frame->in, stored, is_later || frame->is_planar));
    r.pass.dtype = r.form.dtype;
    size_t end = is_fixed ? p->fixed_steps : recipe->steps.count;
    for (size_t i = is_later ? p->fixed_steps : 0; i < end; i += 1 + recipe->steps.items[i].inner)
        add_step(&r, &recipe->steps.items[i]);
    rf_picture out = rf_picture_of(frame->out, is_fixed ? rf_form_between(r.form) : r.form,
                                   is_fixed || !recipe->is_channels_last);
    rf_pass_render(&r.pass, &out, frame->streams, NULL);
}

rf_region rf_pipeline_region(const rf_pipeline *p, uint64_t luck)
{
    const rf_step *step = p->recipe->steps.items;
    if (!p->recipe->steps.count || !is_crop(step))
        return RF_WHOLE_IMAGE;
    rf_box box = rf_draw_crop(step, p->in, luck);
    return (rf_region){box.top > 0 ? (uint32_t)box.top : 0, box.left > 0 ? (uint32_t)box.left : 0,
                       (uint32_t)(box.top + box.height), (uint32_t)(box.left + box.width)};
}
