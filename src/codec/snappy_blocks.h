/* Snappy's writers compress each 64 KiB alone, so a part of a stream can be had without the rest.
 */
#ifndef RF_CODEC_SNAPPY_BLOCKS_H
#define RF_CODEC_SNAPPY_BLOCKS_H

#include "codec/compress.h"

#define RF_SNAPPY_BLOCK ((uint64_t)1 << 16)
/* Beside a copy of the blocks, in the scratch. */
#define RF_SNAPPY_PREFIX 5

/* Where each block of a stream of `size` plain bytes begins, and then where the last ends. False if
 * the blocks do not stand alone. */
bool rf_snappy_find_blocks(rf_bytes stream, uint64_t size, uint32_t *starts);

rf_status rf_snappy_decode_blocks(rf_bytes blocks, uint8_t *out, size_t size, uint8_t *scratch,
                                  rf_error *err);

#endif
