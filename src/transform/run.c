/* Takes an image through a pipeline's steps. */
#include "base/hash.h"
#include "transform/pass.h"

/* Returns whether the step is applied. */
static bool begin_draws(const rf_step *step, uint64_t seed, rf_rng *rng)
{
    rng->state = rf_hash_add(seed, step->salt);
    return !step->transform->is_random || rf_draw_fraction(rng) < step->p;
}

void rf_run_step(rf_image_run *run, const rf_step *step)
{
    const rf_transform *transform = step->transform;
    rf_form to = rf_form_after(step, run->form);
    rf_rng rng;
    bool is_applied = begin_draws(step, run->frame->seed, &rng);
    if (transform->crop) {
        rf_crop crop = transform->crop(step, run->form, is_applied ? &rng : NULL);
        rf_pass_crop(&run->pass, crop.box, crop.repeats_edge);
        rf_pass_resize(&run->pass, crop.interpolation, to);
    } else if (is_applied) {
        transform->add(step, run, &rng);
    }
    run->form = to;
    RF_ASSERT(run->pass.dtype == to.dtype);
}

void rf_pipeline_run(const rf_pipeline *p, rf_part part, const rf_frame *frame, uint8_t *scratch)
{
    const rf_recipe *recipe = p->recipe;
    bool is_later = part == RF_LATER_STEPS, is_fixed = part == RF_FIXED_STEPS;
    rf_image_run r; /* not zeroed: it is large */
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
    for (size_t i = is_later ? p->fixed_steps : 0; i < end; i += 1 + recipe->steps.items[i]->inner)
        rf_run_step(&r, recipe->steps.items[i]);
    rf_picture out = rf_picture_of(frame->out, is_fixed ? rf_form_between(r.form) : r.form,
                                   is_fixed || !recipe->is_channels_last);
    rf_pass_render(&r.pass, &out, frame->streams, NULL);
}

rf_region rf_pipeline_region(const rf_pipeline *p, uint64_t seed)
{
    const rf_step *step = p->recipe->steps.count ? p->recipe->steps.items[0] : NULL;
    if (!step || !step->transform->crop)
        return RF_WHOLE_IMAGE;
    rf_rng rng;
    rf_box box =
        step->transform->crop(step, p->in, begin_draws(step, seed, &rng) ? &rng : NULL).box;
    return (rf_region){box.top > 0 ? (uint32_t)box.top : 0, box.left > 0 ? (uint32_t)box.left : 0,
                       (uint32_t)(box.top + box.height), (uint32_t)(box.left + box.width)};
}
