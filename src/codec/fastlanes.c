#include "codec/fastlanes.h"

#include <string.h>

/* Inlined with a constant width, so that the copies become loads and the lanes a vector loop. */
static inline void unpack(uint8_t *out, const uint8_t *in, size_t width, size_t bits)
{
    static const uint8_t order[] = {0, 4, 2, 6, 1, 5, 3, 7};
    const size_t word_bits = 8 * width, lanes = RF_LANES_GROUP / word_bits;
    const uint64_t mask = bits < 64 ? ~(UINT64_MAX << bits) : UINT64_MAX;
    for (size_t field = 0; field < word_bits; field++) {
        size_t word = field * bits / word_bits, shift = field * bits % word_bits;
        uint8_t *to = out + ((size_t)16 * order[field / 8] + 128 * (field % 8)) * width;
        for (size_t lane = 0; lane < lanes; lane++) {
            uint64_t low = 0, high = 0;
            memcpy(&low, in + (word * lanes + lane) * width, width);
            uint64_t value = low >> shift;
            if (shift && shift + bits > word_bits) {
                memcpy(&high, in + ((word + 1) * lanes + lane) * width, width);
                value |= high << (word_bits - shift);
            }
            value &= mask;
            memcpy(to + lane * width, &value, width);
        }
    }
}

void rf_fastlanes_unpack(uint8_t *out, const uint8_t *in, size_t width, size_t bits)
{
    if (!bits)
        memset(out, 0, RF_LANES_GROUP * width);
    else if (width == 1)
        unpack(out, in, 1, bits);
    else if (width == 2)
        unpack(out, in, 2, bits);
    else if (width == 4)
        unpack(out, in, 4, bits);
    else
        unpack(out, in, 8, bits);
}
