#include "transform/kernels.h"

#include <string.h>

#include "base/machine.h"

static inline void split(uint8_t *restrict out, size_t stride, const uint8_t *restrict in,
                         size_t pixels, size_t width)
{
    for (size_t i = 0; i < pixels; i++)
        for (size_t channel = 0; channel < 3; channel++)
            memcpy(out + channel * stride + i * width, in + (i * 3 + channel) * width, width);
}

void rf_planar3_scalar(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    split(out, stride, in, pixels, 1);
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

rf_kernels rf_kernels_for(unsigned cpu_flags)
{
    rf_kernels kernels = {rf_planar3_scalar, rf_planar3_scalar};
#if defined(__x86_64__)
    if (cpu_flags & RF_CPU_AVX2)
        kernels = (rf_kernels){rf_planar3_avx2, rf_planar3_streaming_avx2};
#elif defined(__aarch64__)
    if (cpu_flags & RF_CPU_NEON)
        kernels = (rf_kernels){rf_planar3_neon, rf_planar3_neon};
#endif
    return kernels;
}
