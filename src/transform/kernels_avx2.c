#include "transform/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define LINE 64

typedef struct planes {
    __m256i of[3];
} planes;

AVX2 static inline __m256i both_lanes(__m128i lane)
{
    return _mm256_broadcastsi128_si256(lane);
}

/* 32 pixels, 16 in each lane. In a lane's three vectors, a channel's bytes fall at positions that
 * differ modulo 3. So two blends gather a channel in one vector, and a shuffle puts it in order. */
AVX2 static inline planes split32(const uint8_t *in)
{
    const __m256i at0 =
        both_lanes(_mm_setr_epi8(-1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1));
    const __m256i at1 = _mm256_slli_si256(at0, 1), at2 = _mm256_slli_si256(at0, 2);
    const __m256i order =
        both_lanes(_mm_setr_epi8(0, 3, 6, 9, 12, 15, 2, 5, 8, 11, 14, 1, 4, 7, 10, 13));
    const __m128i *from = (const __m128i *)in;
    __m256i a = _mm256_loadu2_m128i(from + 3, from);
    __m256i b = _mm256_loadu2_m128i(from + 4, from + 1);
    __m256i c = _mm256_loadu2_m128i(from + 5, from + 2);
    __m256i red = _mm256_blendv_epi8(_mm256_blendv_epi8(a, b, at2), c, at1);
    __m256i green = _mm256_blendv_epi8(_mm256_blendv_epi8(a, b, at0), c, at2);
    __m256i blue = _mm256_blendv_epi8(_mm256_blendv_epi8(a, b, at1), c, at0);
    /* The shuffle takes its indexes modulo 16. */
    return (planes){{_mm256_shuffle_epi8(red, order),
                     _mm256_shuffle_epi8(green, _mm256_add_epi8(order, _mm256_set1_epi8(1))),
                     _mm256_shuffle_epi8(blue, _mm256_add_epi8(order, _mm256_set1_epi8(2)))}};
}

AVX2 void rf_planar3_avx2(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    size_t i = 0;
    for (; i + 32 <= pixels; i += 32) {
        planes p = split32(in + 3 * i);
        for (size_t channel = 0; channel < 3; channel++)
            _mm256_storeu_si256((__m256i *)(out + channel * stride + i), p.of[channel]);
    }
    rf_planar3_scalar(out + i, stride, in + 3 * i, pixels - i);
}

/* An ordinary store first reads the line that it overwrites, and evicts the decoder's data. This
 * avoids both, but only pays for whole lines, so all three planes must line up. */
AVX2 void rf_planar3_streaming_avx2(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    size_t i = 0;
    if (stride % LINE == 0 && (uintptr_t)out % LINE == 0) {
        for (; i + LINE <= pixels; i += LINE) {
            planes low = split32(in + 3 * i), high = split32(in + 3 * (i + 32));
            for (size_t channel = 0; channel < 3; channel++) {
                __m256i *line = (__m256i *)(out + channel * stride + i);
                _mm256_stream_si256(line, low.of[channel]);
                _mm256_stream_si256(line + 1, high.of[channel]);
            }
        }
        _mm_sfence(); /* a lock alone does not publish these stores */
    }
    rf_planar3_avx2(out + i, stride, in + 3 * i, pixels - i);
}
#endif
