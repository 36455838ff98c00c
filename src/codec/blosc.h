/* Blosc 1 frames: a header, a table of block offsets, and blocks that each decode alone. */
#ifndef RF_CODEC_BLOSC_H
#define RF_CODEC_BLOSC_H

#include "base/cursor.h"
#include "codec/compress.h"

#define RF_BLOSC_HEADER_BYTES 16
#define RF_BLOSC_VERSION 2

typedef struct rf_blosc {
    uint8_t version, codec_version, flags, width;
    uint32_t bytes, block_bytes, stored_bytes;
} rf_blosc;

/* `available` is the size of the space that holds the frame. */
rf_status rf_blosc_parse(rf_cursor header, uint64_t available, rf_blosc *out, rf_error *err);

/* The data follows the header as it is, with no table and no blocks. */
bool rf_blosc_is_verbatim(const rf_blosc *frame);
/* Of the table, which follows the header. */
uint64_t rf_blosc_table_bytes(const rf_blosc *frame);

/* A span of the frame that begins with the block and holds all of it. */
rf_status rf_blosc_locate(const rf_blosc *frame, const uint8_t *table, uint64_t block,
                          uint64_t *offset, uint64_t *size, rf_error *err);

/* The scratch that rf_blosc_decode_block needs for a span of this size. */
uint64_t rf_blosc_scratch_bytes(const rf_blosc *frame, uint64_t span_size);

/* Decodes at least the first `wanted` bytes of a block. `out` has space for all of it. */
rf_status rf_blosc_decode_block(const rf_blosc *frame, uint64_t block, rf_bytes span, uint8_t *out,
                                size_t wanted, uint8_t *scratch, rf_error *err);

/* Decodes a whole frame. `*size` is the capacity of `out`, and then what was written. */
rf_status rf_blosc_decode(rf_bytes in, uint8_t *out, size_t *size, rf_error *err);

#endif
