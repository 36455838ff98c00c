/* Pixel kernels, chosen for the CPU at run time. Every one has a scalar twin with equal results. */
#ifndef RF_TRANSFORM_KERNELS_H
#define RF_TRANSFORM_KERNELS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The buffers of floats and of int16 have space for this many more, which kernels may read and
 * overwrite. Other memory is touched exactly. */
#define RF_KERNEL_SLACK 16

/* Weights of a resize add up to 2^14, and what lies between its two directions has 7 more bits. */
#define RF_WEIGHT_BITS 14
#define RF_BLEND_BITS 7

/* One row of an image, as planes of floats. */
typedef struct rf_line {
    float *of[3];
    uint32_t channels;
    size_t count;
} rf_line;

/* Results are held inside these, and for uint8 cut to whole numbers, as torchvision cuts them. */
typedef struct rf_bounds {
    float low, high;
    bool cuts;
} rf_bounds;

/* Where a line's first pixel lies in the source, and the way to the next, with 24 bits after the
 * point. */
typedef struct rf_source_walk {
    int64_t y, x, down, right;
} rf_source_walk;

/* One line of an affine transform of bytes. */
typedef struct rf_warp {
    const uint8_t *data;
    uint32_t height, width;
    size_t pixel_bytes, line_bytes, channel_bytes;
    rf_source_walk walk;
    bool is_nearest;
} rf_warp;

/* Whether a line's places fit in 32 bits, and the image has the four bytes that are fetched at
 * once. */
static inline bool rf_warp_fits_lanes(const rf_warp *w, size_t count)
{
    double steps = (double)(count + RF_KERNEL_SLACK);
    return w->width >= 4 && fabs((double)w->walk.y) + steps * fabs((double)w->walk.down) < 0x1p53 &&
           fabs((double)w->walk.x) + steps * fabs((double)w->walk.right) < 0x1p53;
}

/* Splits `pixels` triples of bytes into three planes that begin `stride` bytes apart. */
typedef void rf_planar3_fn(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels);
typedef void rf_narrow_fn(void *out, const float *in, size_t count);

typedef struct rf_kernels {
    rf_planar3_fn *planar3;
    /* These two may write past the CPU's caches: for output too large to stay in them. What the
     * second has written is seen by other threads only after `publish`. */
    rf_planar3_fn *planar3_streaming;
    void (*copy_streaming)(uint8_t *out, const uint8_t *in, size_t bytes);
    void (*publish)(void);

    /* Resizing bytes: down, into planes, and then across. */
    void (*blend_rows)(int16_t *out, const uint8_t *in, size_t stride, const int16_t *weights,
                       size_t taps, size_t count);
    void (*split_blends)(int16_t *out, size_t stride, const int16_t *in, size_t pixels);
    /* `taps` is a multiple of 8, and the tables are filled up to a multiple of 8 columns. */
    void (*blend_columns)(float *out, const int16_t *in, const uint32_t *starts,
                          const int16_t *weights, size_t taps, size_t count);

    /* NULL where there is no instruction to gather with. Its scalar twin is in sample.c. */
    void (*warp_bytes)(const rf_warp *warp, const rf_line *out);

    void (*widen)(float *out, const uint8_t *in, size_t count);
    rf_narrow_fn *to_bytes, *to_float16, *to_bfloat16; /* the first takes whole levels */
    void (*reverse)(float *out, const float *in, size_t count);
    void (*scale)(float *values, size_t count, float factor, float term, rf_bounds bounds);
    void (*grey)(float *out, const rf_line *line, bool cuts);
    void (*saturate)(const rf_line *line, float factor, rf_bounds bounds);
    void (*turn_hue)(const rf_line *line, float turns, bool cuts);
    /* Each of `rows` begins a pixel before `out`. */
    void (*sharpen)(float *out, const float *const rows[3], size_t count, float factor,
                    rf_bounds bounds);
    void (*add_noise)(float *values, size_t count, uint64_t seed, float mean, float sigma,
                      rf_bounds bounds);
} rf_kernels;

/* Where blend_columns has a weight: eight taps of eight columns lie together. */
static inline size_t rf_weight_index(size_t column, size_t tap, size_t taps)
{
    return column / 8 * 8 * taps + tap / 8 * 64 + column % 8 * 8 + tap % 8;
}

/* The best that these rf_cpu_flags allow; 0 gives the scalar twins. */
const rf_kernels *rf_kernels_for(unsigned cpu_flags);

/* planar3 for elements of any width, with the planes end to end. */
void rf_planar3_wide(uint8_t *out, const uint8_t *in, size_t pixels, size_t width);
/* The same for so many images, end to end, of any number of channels. */
void rf_split_channels(uint8_t *out, const uint8_t *in, size_t images, size_t pixels,
                       size_t channels, size_t width);

extern const rf_kernels rf_kernels_scalar, rf_kernels_avx2, rf_kernels_neon;

#endif
