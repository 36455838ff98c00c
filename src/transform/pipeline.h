/* A recipe, fitted to images of one form. */
#ifndef RF_TRANSFORM_PIPELINE_H
#define RF_TRANSFORM_PIPELINE_H

#include "codec/region.h"
#include "transform/levels.h"

typedef struct rf_form {
    rf_dtype dtype;
    uint32_t height, width, channels;
} rf_form;

static inline uint64_t rf_form_bytes(rf_form form)
{
    return (uint64_t)form.height * form.width * form.channels * rf_dtype_size(form.dtype);
}

/* Between passes, an image is levels or float32. */
static inline rf_form rf_form_between(rf_form form)
{
    form.dtype = form.dtype == RF_UINT8 ? RF_UINT8 : RF_FLOAT32;
    return form;
}

/* Its first steps, up to one that is random or that widens levels, are *fixed*: their result can be
 * kept and used again. Stopping there changes no bit of the end result. */
typedef struct rf_pipeline {
    const rf_recipe *recipe;
    rf_form in, fixed, out;
    size_t fixed_steps;
    bool is_worth_sharing; /* the fixed steps cost more than another pass does */
    uint32_t shrink;       /* the input may come smaller by this factor */
    uint32_t most_side;
    uint64_t most_bytes, scratch_bytes;
    rf_pixel_range
        range; /* that the steps rely on, and so each input must keep to; else unsettled */
} rf_pipeline;

rf_status rf_pipeline_fit(const rf_recipe *recipe, rf_form in, rf_pipeline *out, rf_error *err);

/* Of a step that fits. */
rf_form rf_form_after(const rf_step *step, rf_form form);

typedef enum rf_part {
    RF_ALL_STEPS,
    RF_FIXED_STEPS, /* gives planes, of rf_form_between(fixed) */
    RF_LATER_STEPS, /* takes those */
} rf_part;

typedef struct rf_frame {
    const uint8_t *in; /* aligned for its type */
    uint8_t *out;
    uint64_t luck, number; /* the sample's, and the frame's in that */
    bool is_planar, is_shrunk, streams;
} rf_frame;

/* The scratch is 64-byte aligned. */
void rf_pipeline_run(const rf_pipeline *pipeline, rf_part part, const rf_frame *frame,
                     uint8_t *scratch);

/* All of the input that it will read. */
rf_region rf_pipeline_region(const rf_pipeline *pipeline, uint64_t luck);

#endif
