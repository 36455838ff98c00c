#ifndef RF_CODEC_FLETCHER_H
#define RF_CODEC_FLETCHER_H

#include <stddef.h>
#include <stdint.h>

/* HDF5's variant: big-endian words, and sums in 1..65535 unless every word is zero. */
uint32_t rf_fletcher32(const uint8_t *data, size_t size);

#endif
