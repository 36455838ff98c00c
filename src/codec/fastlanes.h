/* FastLanes bit packing, in groups of 1,024 values. */
#ifndef RF_CODEC_FASTLANES_H
#define RF_CODEC_FASTLANES_H

#include <stddef.h>
#include <stdint.h>

#define RF_LANES_GROUP 1024

/* Unpacks 128 * `bits` bytes to 1,024 values of `width` bytes: 1, 2, 4 or 8, and at least as many
 * as `bits` fill. Neither buffer need be aligned. */
void rf_fastlanes_unpack(uint8_t *out, const uint8_t *in, size_t width, size_t bits);

#endif
