#ifndef RF_CODEC_CRC32C_H
#define RF_CODEC_CRC32C_H

#include "codec/codecs.h"

uint32_t rf_crc32c(const uint8_t *data, size_t size);

/* Whether the last four bytes are the CRC-32C of the others. `unused` is for rf_checksum. */
bool rf_crc32c_passes(const uint8_t *data, size_t size, size_t unused);

#endif
