#include "transform/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

void rf_planar3_neon(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    size_t i = 0;
    for (; i + 16 <= pixels; i += 16) {
        uint8x16x3_t planes = vld3q_u8(in + 3 * i);
        vst1q_u8(out + i, planes.val[0]);
        vst1q_u8(out + stride + i, planes.val[1]);
        vst1q_u8(out + 2 * stride + i, planes.val[2]);
    }
    rf_planar3_scalar(out + i, stride, in + 3 * i, pixels - i);
}
#endif
