/* A recipe, fitted to images of one form. */
#ifndef RF_TRANSFORM_PIPELINE_H
#define RF_TRANSFORM_PIPELINE_H

#include "codec/region.h"
#include "transform/levels.h"

/* Its first steps, up to one that is random or that widens levels, are *fixed*: their result can be
 * cached and used again. Stopping there changes no bit of the end result. */
typedef struct rf_pipeline {
    const rf_recipe *recipe;
    rf_form in, fixed, out;
    bool has_planar_input; /* whatever a frame says; set it after the fit */
    size_t fixed_steps;
    bool is_worth_sharing; /* the fixed steps cost more than another pass does */
    uint32_t shrink;       /* the input may come smaller by this factor */
    uint32_t most_side;
    uint64_t most_bytes, scratch_bytes;
    /* That the steps rely on, and so each input must keep to; else unsettled. */
    rf_pixel_range range;
} rf_pipeline;

rf_status rf_pipeline_fit(const rf_recipe *recipe, rf_form in, rf_pipeline *out, rf_error *err);

/* Adds all that the result of the fixed steps depends on, but for the image itself. */
void rf_pipeline_identify(const rf_pipeline *pipeline, rf_digest *digest);

typedef enum rf_part {
    RF_ALL_STEPS,
    RF_FIXED_STEPS, /* gives planes, of rf_form_between(fixed) */
    RF_LATER_STEPS, /* takes those */
} rf_part;

typedef struct rf_frame {
    const uint8_t *in; /* aligned for its type */
    uint8_t *out;
    uint64_t seed, number; /* the sample's, and the frame's in that */
    bool is_planar, is_shrunk, streams;
} rf_frame;

/* The scratch is 64-byte aligned. */
void rf_pipeline_run(const rf_pipeline *pipeline, rf_part part, const rf_frame *frame,
                     uint8_t *scratch);

/* All of the input that it will read. */
rf_region rf_pipeline_region(const rf_pipeline *pipeline, uint64_t seed);

#endif
