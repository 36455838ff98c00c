/* Undoes the rearrangements that make numbers compress better. Buffers never overlap. */
#ifndef RF_CODEC_SHUFFLE_H
#define RF_CODEC_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

/* Byte j of element i is at in[j * count + i]. Bytes after the last whole element are copied. */
void rf_unshuffle_bytes(uint8_t *out, const uint8_t *in, size_t bytes, size_t width);

/* Bit k of element i is bit i of the kth row of `count` bits. `count` is a multiple of 8. */
void rf_unshuffle_bits(uint8_t *out, const uint8_t *in, size_t count, size_t width);

/* Reverses the bytes of each element, in place. */
void rf_swap_bytes(uint8_t *data, size_t bytes, size_t width);

#endif
