/* The kernels on floats, written once for any number of lanes. The file that includes this has
 * defined what differs between instruction sets:
 *
 *   lesser, greater    which give their second argument if either is NaN
 *   root               the square root
 *   reversed           the lanes in the other order
 *   load_bytes         uint8 to floats
 *   store_bytes, store_shorts, store_halves    ints to 8 and 16 bits, and floats to float16
 *
 * Each operation rounds alone, so all give the same bits. */
#ifndef RF_TRANSFORM_LINE_KERNELS_H
#define RF_TRANSFORM_LINE_KERNELS_H

#include "transform/lanes.h"

KERNEL floats cut(floats values, bool cuts)
{
    return cuts ? floats_of(ints_of(values)) : values;
}

KERNEL floats bound(floats values, rf_bounds bounds)
{
    return cut(lesser(all(bounds.high), greater(all(bounds.low), values)), bounds.cuts);
}

KERNEL void widen(float *out, const uint8_t *in, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, load_bytes(in + i));
    for (; i < count; i++)
        out[i] = in[i];
}

KERNEL void to_bytes(void *out, const float *in, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store_bytes((uint8_t *)out + i, ints_of(load(in + i)));
}

KERNEL void to_float16(void *out, const float *in, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store_halves((uint16_t *)out + i, load(in + i));
}

KERNEL void to_bfloat16(void *out, const float *in, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        words bits = (words)load(in + i), is_nan = (words)((bits & 0x7fffffff) > 0x7f800000);
        bits = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        store_shorts((uint16_t *)out + i, (ints)((bits & ~is_nan) | (0x7fc0 & is_nan)));
    }
}

KERNEL void reverse(float *out, const float *in, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, reversed(load(in + count - i - LANES)));
    for (; i < count; i++)
        out[i] = in[count - 1 - i];
}

KERNEL void scale(float *values, size_t count, float factor, float term, rf_bounds bounds)
{
    for (size_t i = 0; i < count; i += LANES)
        store(values + i, bound(load(values + i) * factor + term, bounds));
}

KERNEL floats grey_of(floats red, floats green, floats blue, bool cuts)
{
    return cut(red * 0.2989f + green * 0.587f + blue * 0.114f, cuts);
}

KERNEL void grey(float *out, const rf_line *line, bool cuts)
{
    const rf_line l = *line;
    for (size_t i = 0; i < l.count; i += LANES)
        store(out + i, grey_of(load(l.of[0] + i), load(l.of[1] + i), load(l.of[2] + i), cuts));
}

KERNEL void saturate(const rf_line *line, float factor, rf_bounds bounds)
{
    const rf_line l = *line;
    for (size_t i = 0; i < l.count; i += LANES) {
        floats red = load(l.of[0] + i), green = load(l.of[1] + i), blue = load(l.of[2] + i);
        floats base = grey_of(red, green, blue, bounds.cuts) * (1 - factor);
        store(l.of[0] + i, bound(red * factor + base, bounds));
        store(l.of[1] + i, bound(green * factor + base, bounds));
        store(l.of[2] + i, bound(blue * factor + base, bounds));
    }
}

/* How far a channel falls from the largest towards the smallest, so many sixths from its peak. */
KERNEL floats fall(floats sixths)
{
    floats distance = (floats)((words)sixths & 0x7fffffff);
    return lesser(all(1), greater(all(0), lesser(distance, 6 - distance) - 1));
}

KERNEL void turn_hue(const rf_line *line, float turns, bool cuts)
{
    const rf_line l = *line;
    const float gain = cuts ? 255.999f / 255 : 1; /* torchvision's way back to levels */
    for (size_t i = 0; i < l.count; i += LANES) {
        floats red = load(l.of[0] + i), green = load(l.of[1] + i), blue = load(l.of[2] + i);
        floats most = greater(red, greater(green, blue));
        floats range = most - lesser(red, lesser(green, blue));
        floats hue = either(most == red, green - blue,
                            either(most == green, blue - red + 2 * range, red - green + 4 * range));
        hue = hue / greater(range, all(1e-30f)) + 6 * turns;
        hue += either(hue < 0, all(6), either(hue >= 6, all(-6), all(0)));
        store(l.of[0] + i, cut((most - range * fall(hue)) * gain, cuts));
        store(l.of[1] + i, cut((most - range * fall(hue - 2)) * gain, cuts));
        store(l.of[2] + i, cut((most - range * fall(hue - 4)) * gain, cuts));
    }
}

KERNEL void sharpen(float *out, const float *const rows[3], size_t count, float factor,
                    rf_bounds bounds)
{
    const float *above = rows[0], *own = rows[1], *below = rows[2];
    for (size_t i = 0; i < count; i += LANES) {
        floats middle = load(own + i + 1), sum = 4 * middle;
        for (size_t x = i; x < i + 3; x++)
            sum += load(above + x) + load(own + x) + load(below + x);
        floats blurred = cut(sum * (1.0f / 13) + (bounds.cuts ? 0.5f : 0), bounds.cuts);
        store(out + i, bound(middle + (blurred - middle) * (1 - factor), bounds));
    }
}

KERNEL words scramble(words bits)
{
    bits = (bits ^ bits >> 16) * 0x7feb352d;
    bits = (bits ^ bits >> 15) * 0x846ca68b;
    return bits ^ bits >> 16;
}

/* Box and Muller's method, with series in place of the logarithm and the sine. */
KERNEL floats gaussians(words first, words second)
{
    words bits = (words)floats_of((ints)(first >> 8) + 1);
    floats mantissa = (floats)((bits & 0x7fffff) | 0x3f800000);
    floats t = (mantissa - 1) / (mantissa + 1), t2 = t * t;
    floats logarithm = floats_of((ints)(bits >> 23) - 127 - 24) * 0.6931472f +
                       t * (2 + t2 * (2.0f / 3 + t2 * (2.0f / 5 + t2 * (2.0f / 7))));
    floats angle = floats_of((ints)second) * (3.1415927f * 0x1p-32f), a2 = angle * angle;
    return root(-2 * logarithm) * angle *
           (1 - a2 * (1.0f / 6 - a2 * (1.0f / 120 - a2 * (1.0f / 5040))));
}

KERNEL void add_noise(float *values, size_t count, uint64_t seed, float mean, float sigma,
                      rf_bounds bounds)
{
    words places = {0};
    for (uint32_t lane = 0; lane < LANES; lane++)
        places[lane] = (uint32_t)seed + lane;
    for (size_t i = 0; i < count; i += LANES, places += LANES) {
        words first = scramble(places);
        floats noise = gaussians(first, scramble(first ^ (uint32_t)(seed >> 32)));
        store(values + i, bound(load(values + i) + (noise * sigma + mean), bounds));
    }
}

#define LINE_KERNELS                                                                               \
    .widen = widen, .to_bytes = to_bytes, .to_float16 = to_float16, .to_bfloat16 = to_bfloat16,    \
    .reverse = reverse, .scale = scale, .grey = grey, .saturate = saturate, .turn_hue = turn_hue,  \
    .sharpen = sharpen, .add_noise = add_noise

#endif
