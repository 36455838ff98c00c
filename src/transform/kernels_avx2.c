#include "transform/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,f16c"))) static inline
#define LANES 8
#include "transform/lanes.h"

#define LINE 64

typedef struct planes {
    __m256i of[3];
} planes;

KERNEL __m256i both_lanes(__m128i lane)
{
    return _mm256_broadcastsi128_si256(lane);
}

/* 32 pixels, 16 in each lane. In a lane's three vectors, a channel's bytes fall at positions that
 * differ modulo 3. So two blends gather a channel in one vector, and a shuffle puts it in order. */
KERNEL planes split32(const uint8_t *in)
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

KERNEL void planar3(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
{
    size_t i = 0;
    for (; i + 32 <= pixels; i += 32) {
        planes p = split32(in + 3 * i);
        for (size_t channel = 0; channel < 3; channel++)
            _mm256_storeu_si256((__m256i *)(out + channel * stride + i), p.of[channel]);
    }
    rf_kernels_scalar.planar3(out + i, stride, in + 3 * i, pixels - i);
}

/* An ordinary store first reads the line that it overwrites, and evicts the decoder's data. This
 * avoids both, but only pays for whole lines, so all three planes must line up. */
KERNEL void planar3_streaming(uint8_t *out, size_t stride, const uint8_t *in, size_t pixels)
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
    planar3(out + i, stride, in + 3 * i, pixels - i);
}

KERNEL void copy_streaming(uint8_t *out, const uint8_t *in, size_t bytes)
{
    size_t i = 0;
    for (; (uintptr_t)out % 32 == 0 && i + 32 <= bytes; i += 32)
        _mm256_stream_si256((__m256i *)(out + i), _mm256_loadu_si256((const __m256i *)(in + i)));
    if (i < bytes)
        memcpy(out + i, in + i, bytes - i);
}

KERNEL void publish(void)
{
    _mm_sfence();
}

/* Two rows at a time, with their bytes paired up for one multiplication. */
KERNEL void blend_rows(int16_t *out, const uint8_t *in, size_t stride, const int16_t *weights,
                       size_t taps, size_t count)
{
    const int shift = RF_WEIGHT_BITS - RF_BLEND_BITS;
    const __m256i zero = _mm256_setzero_si256(), half = _mm256_set1_epi32(1 << (shift - 1));
    if (count < 32)
        rf_kernels_scalar.blend_rows(out, in, stride, weights, taps, count);
    for (size_t next = 0; count >= 32 && next < count; next += 32) {
        size_t i = next + 32 <= count ? next : count - 32;
        __m256i s0 = half, s1 = half, s2 = half, s3 = half;
        for (size_t tap = 0; tap < taps; tap += 2) {
            const uint8_t *row = in + tap * stride + i;
            int32_t pair = weights[tap];
            __m256i a = _mm256_loadu_si256((const __m256i *)row), b = zero;
            if (tap + 1 < taps) {
                memcpy(&pair, weights + tap, sizeof pair);
                b = _mm256_loadu_si256((const __m256i *)(row + stride));
            }
            __m256i both = _mm256_set1_epi32(pair);
            __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
            s0 = _mm256_add_epi32(s0, _mm256_madd_epi16(_mm256_unpacklo_epi8(low, zero), both));
            s1 = _mm256_add_epi32(s1, _mm256_madd_epi16(_mm256_unpackhi_epi8(low, zero), both));
            s2 = _mm256_add_epi32(s2, _mm256_madd_epi16(_mm256_unpacklo_epi8(high, zero), both));
            s3 = _mm256_add_epi32(s3, _mm256_madd_epi16(_mm256_unpackhi_epi8(high, zero), both));
        }
        __m256i low =
            _mm256_packs_epi32(_mm256_srai_epi32(s0, shift), _mm256_srai_epi32(s1, shift));
        __m256i high =
            _mm256_packs_epi32(_mm256_srai_epi32(s2, shift), _mm256_srai_epi32(s3, shift));
        _mm256_storeu_si256((__m256i *)(out + i), _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)(out + i + 16), _mm256_permute2x128_si256(low, high, 0x31));
    }
}

/* As split32 does. */
KERNEL void split_blends(int16_t *out, size_t stride, const int16_t *in, size_t pixels)
{
    const __m256i order =
        both_lanes(_mm_setr_epi8(0, 1, 6, 7, 12, 13, 2, 3, 8, 9, 14, 15, 4, 5, 10, 11));
    for (size_t i = 0; i < pixels; i += 16) {
        const __m128i *from = (const __m128i *)(in + 3 * i);
        __m256i a = _mm256_loadu2_m128i(from + 3, from);
        __m256i b = _mm256_loadu2_m128i(from + 4, from + 1);
        __m256i c = _mm256_loadu2_m128i(from + 5, from + 2);
        planes p = {{_mm256_blend_epi16(_mm256_blend_epi16(a, b, 0x92), c, 0x24),
                     _mm256_blend_epi16(_mm256_blend_epi16(a, b, 0x24), c, 0x49),
                     _mm256_blend_epi16(_mm256_blend_epi16(a, b, 0x49), c, 0x92)}};
        for (size_t channel = 0; channel < 3; channel++)
            _mm256_storeu_si256(
                (__m256i *)(out + channel * stride + i),
                _mm256_shuffle_epi8(p.of[channel],
                                    _mm256_add_epi8(order, _mm256_set1_epi8((char)(2 * channel)))));
    }
}

/* Eight taps of two columns. */
KERNEL __m256i products(const int16_t *in, const uint32_t *starts, const int16_t *weights)
{
    return _mm256_madd_epi16(
        _mm256_loadu2_m128i((const __m128i *)(in + starts[1]), (const __m128i *)(in + starts[0])),
        _mm256_loadu_si256((const __m256i *)weights));
}

KERNEL void blend_columns(float *out, const int16_t *in, const uint32_t *starts,
                          const int16_t *weights, size_t taps, size_t count)
{
    const int shift = RF_WEIGHT_BITS + RF_BLEND_BITS;
    for (size_t i = 0; i < count; i += 8, starts += 8) {
        __m256i sums = _mm256_set1_epi32(1 << (shift - 1));
        for (const int16_t *at = in; at < in + taps; at += 8, weights += 64) {
            __m256i first = _mm256_hadd_epi32(products(at, starts, weights),
                                              products(at, starts + 2, weights + 16));
            __m256i second = _mm256_hadd_epi32(products(at, starts + 4, weights + 32),
                                               products(at, starts + 6, weights + 48));
            sums = _mm256_add_epi32(sums, _mm256_hadd_epi32(first, second));
        }
        sums = _mm256_permutevar8x32_epi32(sums, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        _mm256_storeu_ps(out + i, _mm256_cvtepi32_ps(_mm256_srai_epi32(sums, shift)));
    }
}

#define lesser _mm256_min_ps
#define greater _mm256_max_ps
#define root _mm256_sqrt_ps

KERNEL floats reversed(floats values)
{
    return _mm256_permutevar8x32_ps(values, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
}

KERNEL floats load_bytes(const uint8_t *from)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

KERNEL __m128i shorts_of(ints values)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)values),
                            _mm256_extracti128_si256((__m256i)values, 1));
}

KERNEL void store_bytes(uint8_t *to, ints values)
{
    _mm_storel_epi64((__m128i *)to, _mm_packus_epi16(shorts_of(values), shorts_of(values)));
}

KERNEL void store_shorts(uint16_t *to, ints values)
{
    _mm_storeu_si128((__m128i *)to, shorts_of(values));
}

KERNEL void store_halves(uint16_t *to, floats values)
{
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

/* Eight places along one axis. */
typedef struct axis_places {
    ints whole;
    floats fraction;
} axis_places;

KERNEL axis_places places_from(int64_t first, int64_t step)
{
    const ints lane = {0, 1, 2, 3, 4, 5, 6, 7};
    ints fraction = (int32_t)(first & 0xffffff) + lane * (int32_t)(step & 0xffffff);
    return (axis_places){(int32_t)(first >> 24) + lane * (int32_t)(step >> 24) + (fraction >> 24),
                         floats_of(fraction & 0xffffff) * 0x1p-24f};
}

KERNEL ints is_within(ints values, uint32_t size)
{
    return (values >= 0) & (values < (int32_t)size);
}

/* The bytes from each offset on, up to four. It never reads past the image, whose last word is at
 * `last`. */
KERNEL words fetch(const uint8_t *data, ints offsets, int32_t last)
{
    ints safe = (ints)_mm256_min_epi32((__m256i)offsets, _mm256_set1_epi32(last));
    return (words)_mm256_srlv_epi32(_mm256_i32gather_epi32((const int *)data, (__m256i)safe, 1),
                                    (__m256i)((offsets - safe) * 8));
}

/* Of eight pixels, each channel, with zeros outside the image. */
KERNEL void fetch_pixels(const rf_warp *w, uint32_t channels, ints y, ints x, floats *out)
{
    ints is_inside = is_within(y, w->height) & is_within(x, w->width);
    ints offsets =
        (y & is_inside) * (int32_t)w->line_bytes + (x & is_inside) * (int32_t)w->pixel_bytes;
    int32_t last = (int32_t)((w->height - 1) * w->line_bytes + w->width * w->pixel_bytes - 4);
    words bytes = {0};
    for (uint32_t c = 0; c < channels; c++, bytes >>= 8) {
        if (!c || w->pixel_bytes == 1)
            bytes = fetch(w->data + c * w->channel_bytes, offsets, last) & (words)is_inside;
        out[c] = floats_of((ints)(bytes & 0xff));
    }
}

__attribute__((always_inline)) KERNEL void warp_channels(rf_warp w, uint32_t channels, rf_line out)
{
    for (size_t i = 0; i < out.count;
         i += LANES, w.walk.y += LANES * w.walk.down, w.walk.x += LANES * w.walk.right) {
        axis_places y = places_from(w.walk.y, w.walk.down), x = places_from(w.walk.x, w.walk.right);
        floats sums[3] = {0}, values[3];
        if (w.is_nearest)
            fetch_pixels(&w, channels, y.whole, x.whole, sums);
#pragma GCC unroll 4
        for (int corner = 0; corner < 4; corner++) {
            if (w.is_nearest)
                break;
            floats weight = (corner / 2 ? y.fraction : 1 - y.fraction) *
                            (corner % 2 ? x.fraction : 1 - x.fraction);
            fetch_pixels(&w, channels, y.whole + corner / 2, x.whole + corner % 2, values);
            for (uint32_t c = 0; c < channels; c++)
                sums[c] += weight * values[c];
        }
        for (uint32_t c = 0; c < channels; c++)
            store(out.of[c] + i, sums[c]);
    }
}

KERNEL void warp_bytes(const rf_warp *warp, const rf_line *out)
{
    if (out->channels == 3)
        warp_channels(*warp, 3, *out);
    else
        warp_channels(*warp, 1, *out);
}

#include "transform/line_kernels.h"

const rf_kernels rf_kernels_avx2 = {.planar3 = planar3,
                                    .planar3_streaming = planar3_streaming,
                                    .copy_streaming = copy_streaming,
                                    .publish = publish,
                                    .blend_rows = blend_rows,
                                    .split_blends = split_blends,
                                    .blend_columns = blend_columns,
                                    .warp_bytes = warp_bytes,
                                    LINE_KERNELS};
#endif
