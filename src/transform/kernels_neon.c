#include "transform/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define KERNEL static inline
#define LANES 4
#include "transform/lanes.h"

KERNEL void planar3(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    size_t i = 0;
    for (; i + 16 <= pixels; i += 16) {
        uint8x16x3_t planes = vld3q_u8(in + 3 * i);
        vst1q_u8(out + i, planes.val[0]);
        vst1q_u8(out + stride + i, planes.val[1]);
        vst1q_u8(out + 2 * stride + i, planes.val[2]);
    }
    rf_kernels_scalar.planar3(out + i, stride, in + 3 * i, pixels - i);
}

KERNEL void copy(uint8_t *out, const uint8_t *in, size_t bytes)
{
    memcpy(out, in, bytes);
}

KERNEL void publish(void)
{
}

KERNEL void blend_rows(int16_t *out, const uint8_t *in, size_t stride, const int16_t *weights,
                       size_t taps, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        int32x4_t low = vdupq_n_s32(0), high = low;
        for (size_t tap = 0; tap < taps; tap++) {
            int16x8_t row = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(in + tap * stride + i)));
            low = vmlal_n_s16(low, vget_low_s16(row), weights[tap]);
            high = vmlal_high_n_s16(high, row, weights[tap]);
        }
        vst1q_s16(out + i, vcombine_s16(vqrshrn_n_s32(low, RF_WEIGHT_BITS - RF_BLEND_BITS),
                                        vqrshrn_n_s32(high, RF_WEIGHT_BITS - RF_BLEND_BITS)));
    }
    rf_kernels_scalar.blend_rows(out + i, in + i, stride, weights, taps, count - i);
}

KERNEL void split_blends(int16_t *out, size_t stride, const int16_t *in, size_t pixels)
{
    for (size_t i = 0; i < pixels; i += 8) {
        int16x8x3_t planes = vld3q_s16(in + 3 * i);
        vst1q_s16(out + i, planes.val[0]);
        vst1q_s16(out + stride + i, planes.val[1]);
        vst1q_s16(out + 2 * stride + i, planes.val[2]);
    }
}

KERNEL int32x4_t products(const int16_t *in, const uint32_t *starts, const int16_t *weights,
                          size_t taps, size_t column)
{
    int32x4_t sums = vdupq_n_s32(0);
    for (size_t tap = 0; tap < taps; tap += 8) {
        int16x8_t values = vld1q_s16(in + starts[column] + tap);
        int16x8_t own = vld1q_s16(weights + rf_weight_index(column, tap, taps));
        sums =
            vmlal_high_s16(vmlal_s16(sums, vget_low_s16(values), vget_low_s16(own)), values, own);
    }
    return sums;
}

KERNEL void blend_columns(float *out, const int16_t *in, const uint32_t *starts,
                          const int16_t *weights, size_t taps, size_t count)
{
    for (size_t i = 0; i < count; i += 4) {
        int32x4_t of[4];
        for (size_t j = 0; j < 4; j++)
            of[j] = products(in, starts, weights, taps, i + j);
        int32x4_t sums = vpaddq_s32(vpaddq_s32(of[0], of[1]), vpaddq_s32(of[2], of[3]));
        vst1q_f32(out + i, vcvtq_f32_s32(vrshrq_n_s32(sums, RF_WEIGHT_BITS + RF_BLEND_BITS)));
    }
}

KERNEL floats lesser(floats a, floats b)
{
    return either(a < b, a, b);
}

KERNEL floats greater(floats a, floats b)
{
    return either(a > b, a, b);
}

KERNEL floats root(floats values)
{
    return (floats)vsqrtq_f32((float32x4_t)values);
}

KERNEL floats reversed(floats values)
{
    float32x4_t pairs = vrev64q_f32((float32x4_t)values);
    return (floats)vextq_f32(pairs, pairs, 2);
}

KERNEL floats load_bytes(const uint8_t *from)
{
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (floats)vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))));
}

KERNEL void store_bytes(uint8_t *to, ints values)
{
    uint16x4_t shorts = vmovn_u32((uint32x4_t)values);
    uint8x8_t bytes = vmovn_u16(vcombine_u16(shorts, shorts));
    memcpy(to, &bytes, LANES);
}

KERNEL void store_shorts(uint16_t *to, ints values)
{
    vst1_u16(to, vmovn_u32((uint32x4_t)values));
}

KERNEL void store_halves(uint16_t *to, floats values)
{
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)values)));
}

#include "transform/line_kernels.h"

const rf_kernels rf_kernels_neon = {.planar3 = planar3,
                                    .planar3_streaming = planar3,
                                    .copy_streaming = copy,
                                    .publish = publish,
                                    .blend_rows = blend_rows,
                                    .split_blends = split_blends,
                                    .blend_columns = blend_columns,
                                    LINE_KERNELS};
#endif
