#include "transform/kernels.h"

#include <math.h>

#include "base/half.h"
#include "os/machine.h"

#define KERNEL static inline
#define LANES 1
#include "transform/lanes.h"

static inline void split(uint8_t *restrict out, size_t stride, const uint8_t *restrict in,
                         size_t pixels, size_t width)
{
    for (size_t i = 0; i < pixels; i++)
        for (size_t channel = 0; channel < 3; channel++)
            memcpy(out + channel * stride + i * width, in + (i * 3 + channel) * width, width);
}

void rf_planar3_wide(uint8_t *out, const uint8_t *in, size_t pixels, size_t width)
{
    if (width == 2)
        split(out, pixels * 2, in, pixels, 2);
    else if (width == 4)
        split(out, pixels * 4, in, pixels, 4);
    else
        split(out, pixels * width, in, pixels, width);
}

void rf_split_channels(uint8_t *out, const uint8_t *in, size_t images, size_t pixels,
                       size_t channels, size_t width)
{
    for (; images; images--, in += pixels * channels * width) {
        for (size_t c = 0; c < channels; c++, out += pixels * width) {
            for (size_t i = 0; width == 1 && i < pixels; i++)
                out[i] = in[i * channels + c];
            for (size_t i = 0; width > 1 && i < pixels; i++)
                memcpy(out + i * width, in + (i * channels + c) * width, width);
        }
    }
}

static void planar3(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    split(out, stride, in, pixels, 1);
}

static void copy(uint8_t *out, const uint8_t *in, size_t bytes)
{
    memcpy(out, in, bytes);
}

static void publish(void)
{
}

static void blend_rows(int16_t *out, const uint8_t *in, size_t stride, const int16_t *weights,
                       size_t taps, size_t count)
{
    const int shift = RF_WEIGHT_BITS - RF_BLEND_BITS;
    for (size_t i = 0; i < count; i++) {
        int32_t sum = 1 << (shift - 1);
        for (size_t tap = 0; tap < taps; tap++)
            sum += in[tap * stride + i] * weights[tap];
        out[i] = (int16_t)(sum >> shift > INT16_MAX ? INT16_MAX : sum >> shift);
    }
}

static void split_blends(int16_t *out, size_t stride, const int16_t *in, size_t pixels)
{
    split((uint8_t *)out, 2 * stride, (const uint8_t *)in, pixels, 2);
}

static void blend_columns(float *out, const int16_t *in, const uint32_t *starts,
                          const int16_t *weights, size_t taps, size_t count)
{
    const int shift = RF_WEIGHT_BITS + RF_BLEND_BITS;
    for (size_t i = 0; i < count; i++) {
        int32_t sum = 1 << (shift - 1);
        for (size_t tap = 0; tap < taps; tap++)
            sum += in[starts[i] + tap] * weights[rf_weight_index(i, tap, taps)];
        out[i] = (float)(sum >> shift);
    }
}

KERNEL floats lesser(floats a, floats b)
{
    return a[0] < b[0] ? a : b;
}

KERNEL floats greater(floats a, floats b)
{
    return a[0] > b[0] ? a : b;
}

KERNEL floats root(floats values)
{
    return all(sqrtf(values[0]));
}

KERNEL floats reversed(floats values)
{
    return values;
}

KERNEL floats load_bytes(const uint8_t *from)
{
    return all(*from);
}

KERNEL void store_bytes(uint8_t *to, ints values)
{
    *to = (uint8_t)values[0];
}

KERNEL void store_shorts(uint16_t *to, ints values)
{
    *to = (uint16_t)values[0];
}

KERNEL void store_halves(uint16_t *to, floats values)
{
    *to = rf_to_float16(values[0]);
}

#include "transform/line_kernels.h"

const rf_kernels rf_kernels_scalar = {.planar3 = planar3,
                                      .planar3_streaming = planar3,
                                      .copy_streaming = copy,
                                      .publish = publish,
                                      .blend_rows = blend_rows,
                                      .split_blends = split_blends,
                                      .blend_columns = blend_columns,
                                      LINE_KERNELS};

const rf_kernels *rf_kernels_for(unsigned cpu_flags)
{
#if defined(__x86_64__)
    if (cpu_flags & RF_CPU_AVX2)
        return &rf_kernels_avx2;
#elif defined(__aarch64__)
    if (cpu_flags & RF_CPU_NEON)
        return &rf_kernels_neon;
#endif
    return &rf_kernels_scalar;
}
