/* Steps do no work when they are met. They add to a *pass*, which later makes the image a line at a
 * time: a sampler reads the source, a window crops, pads and flips that, and pixel ops change the
 * line while it is in the first cache. A step that does not fit this order has the pass so far
 * written out as the source of the next. */
#ifndef RF_TRANSFORM_PASS_H
#define RF_TRANSFORM_PASS_H

#include "transform/kernels.h"
#include "transform/pipeline.h"

#define RF_MOST_PIXEL_OPS 12

typedef struct rf_picture {
    const uint8_t *data;
    rf_form form;
    size_t pixel_bytes, line_bytes, channel_bytes; /* from each to the next */
} rf_picture;

typedef enum rf_sampler_kind {
    RF_SAMPLE_PLAIN,
    RF_SAMPLE_RESIZE,
    RF_SAMPLE_SHARPEN,
    RF_SAMPLE_AFFINE,
} rf_sampler_kind;

typedef struct rf_sampler {
    rf_sampler_kind kind;
    rf_interpolation interpolation;
    bool is_whole;    /* its results are integers */
    float factor;     /* of sharpness */
    double matrix[6]; /* from a pixel to its place in the source */
} rf_sampler;

/* Of the sampler's `size` pixels along an axis, these; some may lie outside. */
typedef struct rf_span {
    int64_t first;
    uint32_t count, size;
    bool is_reversed;
} rf_span;

typedef enum rf_pixel_op_kind {
    RF_PIXEL_SCALE,
    RF_PIXEL_SATURATE,
    RF_PIXEL_HUE,
    RF_PIXEL_SWAP,
    RF_PIXEL_REPLACE_NAN,
    RF_PIXEL_ROUND,
    RF_PIXEL_NOISE,
    RF_PIXEL_ERASE,
} rf_pixel_op_kind;

typedef struct rf_pixel_op {
    rf_pixel_op_kind kind;
    float factors[3], terms[3];
    rf_bounds bounds[3];
    uint64_t seed;
    rf_region region;
} rf_pixel_op;

/* Parts of the scratch. */
typedef struct rf_buffers {
    uint8_t *images[2];
    size_t pitch; /* of all planes of floats */
    float *lines; /* four, of three planes each */
    float *joined, *row_weights, *column_weights;
    uint8_t *packed;
    int16_t *blends, *planes, *row_levels;
    uint32_t *starts, *counts;
} rf_buffers;

typedef struct rf_pass {
    const rf_kernels *kernels;
    rf_buffers buffers;
    rf_picture source;
    rf_sampler sampler;
    rf_span down, across;
    bool repeats_edge;
    rf_dtype dtype; /* of the result */
    size_t op_count;
    rf_pixel_op ops[RF_MOST_PIXEL_OPS];
} rf_pass;

struct rf_image_run {
    const rf_frame *frame;
    rf_form form;           /* of the image so far; a shrunk one counts at its full size */
    uint32_t first_channel; /* 3 for the fourth, which goes through by itself */
    uint64_t number;        /* of the image in its sample */
    rf_pass pass;
};

/* run.c: draws whether a step is applied, and adds it. */
void rf_run_step(rf_image_run *run, const rf_step *step);

/* pass.c */
uint64_t rf_pass_scratch_bytes(const rf_pipeline *pipeline);
rf_picture rf_picture_of(const uint8_t *data, rf_form form, bool is_planar);
void rf_pass_begin(rf_pass *pass, const rf_pipeline *pipeline, uint8_t *scratch, rf_picture source);
/* Each adds to the pass. Outside the image, a crop has zeros or repeats the edge. */
void rf_pass_crop(rf_pass *pass, rf_box box, bool repeats_edge);
void rf_pass_resize(rf_pass *pass, rf_interpolation interpolation, rf_form to);
void rf_pass_flip(rf_pass *pass, bool is_horizontal);
void rf_pass_sample(rf_pass *pass, rf_sampler sampler, uint32_t height, uint32_t width);
void rf_pass_add_op(rf_pass *pass, rf_pixel_op op);
double rf_pass_mean_grey(rf_pass *pass);

/* With the same figures for every channel. */
static inline rf_pixel_op rf_pixel_op_of(rf_pixel_op_kind kind, double factor, double term,
                                         rf_bounds bounds)
{
    float f = (float)factor, t = (float)term;
    return (rf_pixel_op){
        .kind = kind, .factors = {f, f, f}, .terms = {t, t, t}, .bounds = {bounds, bounds, bounds}};
}

/* render.c: makes the image. Without `out` it writes nothing; with `grey` it adds that up. */
void rf_pass_render(const rf_pass *pass, const rf_picture *out, bool streams, double *grey);

/* sample.c */
static inline rf_line rf_buffer_line(const rf_pass *pass, size_t number, size_t count)
{
    size_t pitch = pass->buffers.pitch;
    float *first = pass->buffers.lines + 3 * number * pitch;
    return (rf_line){{first, first + pitch, first + 2 * pitch}, pass->source.form.channels, count};
}

/* Pixels of the sampler's, or of the source's, from (y, x) on. */
void rf_sample_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out);
void rf_load_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out);

/* resize.c: the tables are for the columns that every line will have. */
void rf_resize_prepare(const rf_pass *pass, uint32_t x, size_t count);
void rf_resize_line(const rf_pass *pass, uint32_t y, const rf_line *out);

#endif
