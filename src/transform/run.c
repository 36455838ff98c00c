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
    } else if (is_applied && !(transform->changes_colour && run->first_channel)) {
        transform->add(step, run, &rng);
    }
    run->form = to;
    RF_ASSERT(run->pass.dtype == to.dtype);
}

/* One or three channels of one image. */
typedef struct planes {
    const uint8_t *in;
    uint8_t *out;
    bool is_planar;
    uint32_t image, first, count;
} planes;

/* The form in which the input of this part lies. */
static rf_form input_form(const rf_pipeline *p, rf_part part, const rf_frame *frame)
{
    rf_form form = part == RF_LATER_STEPS ? rf_form_between(p->fixed) : p->in;
    if (frame->is_shrunk && part != RF_LATER_STEPS) {
        form.height /= p->shrink;
        form.width /= p->shrink;
    }
    return form;
}

static void run_planes(const rf_pipeline *p, rf_part part, const rf_frame *frame, planes own,
                       uint8_t *scratch)
{
    const rf_recipe *recipe = p->recipe;
    bool is_later = part == RF_LATER_STEPS, is_fixed = part == RF_FIXED_STEPS;
    rf_form stored = input_form(p, part, frame);
    rf_image_run r; /* not zeroed: it is large */
    r.frame = frame;
    r.form = is_later ? p->fixed : p->in;
    r.first_channel = own.first;
    r.number = frame->number * (p->in.stacked + (uint64_t)1) + own.image;
    r.form.channels = stored.channels = own.count;
    r.form.stacked = stored.stacked = 0;
    rf_pass_begin(&r.pass, p, scratch, rf_picture_of(own.in, stored, own.is_planar));
    r.pass.dtype = r.form.dtype;
    size_t end = is_fixed ? p->fixed_steps : recipe->steps.count;
    for (size_t i = is_later ? p->fixed_steps : 0; i < end; i += 1 + recipe->steps.items[i]->inner)
        rf_run_step(&r, recipe->steps.items[i]);
    rf_picture out = rf_picture_of(own.out, is_fixed ? rf_form_between(r.form) : r.form,
                                   is_fixed || !recipe->is_channels_last);
    rf_pass_render(&r.pass, &out, frame->streams, NULL);
}

void rf_pipeline_run(const rf_pipeline *p, rf_part part, const rf_frame *frame, uint8_t *scratch)
{
    uint32_t images = p->in.stacked + 1, channels = p->in.channels;
    size_t in_plane = rf_form_bytes(input_form(p, part, frame)) / images / channels;
    size_t out_plane = rf_form_bytes(part == RF_FIXED_STEPS ? rf_form_between(p->fixed) : p->out) /
                       images / channels;
    planes own = {.in = frame->in,
                  .out = frame->out,
                  .is_planar = part == RF_LATER_STEPS || frame->is_planar || p->has_planar_input};
    if (channels == 4 && !own.is_planar) {
        uint8_t *split = scratch + rf_pass_scratch_bytes(p);
        rf_split_channels(split, own.in, images, (size_t)p->in.height * p->in.width, channels,
                          rf_dtype_size(p->in.dtype));
        own.in = split;
        own.is_planar = true;
    }
    for (; own.image < images; own.image++) {
        for (own.first = 0; own.first < channels; own.first += own.count) {
            own.count = channels - own.first >= 3 ? 3 : 1;
            run_planes(p, part, frame, own, scratch);
            own.in += own.count * in_plane;
            own.out += own.count * out_plane;
        }
    }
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
