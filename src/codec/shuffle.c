#include "codec/shuffle.h"

#include <string.h>

/* Inlined with a constant width, these loops vectorise. */
static inline void gather(uint8_t *restrict out, const uint8_t *restrict in, size_t count,
                          size_t width)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < width; j++)
            out[i * width + j] = in[j * count + i];
}

void rf_unshuffle_bytes(uint8_t *out, const uint8_t *in, size_t bytes, size_t width)
{
    size_t count = width > 1 ? bytes / width : 0;
    if (width == 2)
        gather(out, in, count, 2);
    else if (width == 4)
        gather(out, in, count, 4);
    else if (width == 8)
        gather(out, in, count, 8);
    else
        gather(out, in, count, width);
    memcpy(out + count * width, in + count * width, bytes - count * width);
}

/* Swaps bit c of byte r with bit r of byte c, by exchanging ever larger off-diagonal squares. */
static uint64_t transpose_8x8(uint64_t x)
{
    static const uint64_t masks[] = {0x00aa00aa00aa00aau, 0x0000cccc0000ccccu, 0x00000000f0f0f0f0u};
    for (unsigned level = 0; level < 3; level++) {
        unsigned distance = 7u << level;
        uint64_t differing = (x ^ (x >> distance)) & masks[level];
        x ^= differing | differing << distance;
    }
    return x;
}

void rf_unshuffle_bits(uint8_t *out, const uint8_t *in, size_t count, size_t width)
{
    size_t row_bytes = count / 8;
    for (size_t byte = 0; byte < width; byte++) {
        const uint8_t *rows = in + byte * count;
        for (size_t group = 0; group < row_bytes; group++) {
            uint64_t square = 0;
            for (size_t bit = 0; bit < 8; bit++)
                square |= (uint64_t)rows[bit * row_bytes + group] << (8 * bit);
            square = transpose_8x8(square);
            for (size_t i = 0; i < 8; i++)
                out[(group * 8 + i) * width + byte] = (uint8_t)(square >> (8 * i));
        }
    }
}

static inline void reverse_each(uint8_t *data, size_t bytes, size_t width)
{
    for (size_t at = 0; at + width <= bytes; at += width) {
        uint64_t value = 0;
        memcpy(&value, data + at, width);
        value = __builtin_bswap64(value) >> (64 - 8 * width);
        memcpy(data + at, &value, width);
    }
}

void rf_swap_bytes(uint8_t *data, size_t bytes, size_t width)
{
    if (width == 2)
        reverse_each(data, bytes, 2);
    else if (width == 4)
        reverse_each(data, bytes, 4);
    else if (width == 8)
        reverse_each(data, bytes, 8);
}
