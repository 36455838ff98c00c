/* Pixel kernels, chosen for the CPU at run time. Every one has a scalar twin with equal results. */
#ifndef RF_TRANSFORM_KERNELS_H
#define RF_TRANSFORM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* Splits `pixels` triples of bytes into three planes that begin `stride` bytes apart. */
typedef void rf_planar3_fn(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels);

typedef struct rf_kernels {
    rf_planar3_fn *planar3;
    /* The same, but may write past the CPU's caches: for output too large to stay in them. */
    rf_planar3_fn *planar3_streaming;
} rf_kernels;

/* The best that these rf_cpu_flags allow; 0 gives the scalar twins. */
rf_kernels rf_kernels_for(unsigned cpu_flags);

/* The same for elements of any width, with the planes end to end. */
void rf_planar3_wide(uint8_t *out, const uint8_t *in, size_t pixels, size_t width);

rf_planar3_fn rf_planar3_scalar, rf_planar3_avx2, rf_planar3_streaming_avx2, rf_planar3_neon;

#endif
