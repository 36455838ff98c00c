/* The general-purpose decompressors, behind one call. */
#ifndef RF_CODEC_COMPRESS_H
#define RF_CODEC_COMPRESS_H

#include "codec/codecs.h"

typedef enum rf_compression {
    RF_ZLIB,
    RF_LZ4_BLOCK,
    RF_LZF,
    RF_ZSTD,
    RF_GZIP,
    RF_DEFLATE,
    RF_SNAPPY,
    RF_BROTLI,
    RF_LZ4_FRAME,
} rf_compression;

/* `*size` is the capacity of `out`, and then what was written. LZ4, LZF and Snappy need no codecs.
 */
rf_status rf_decompress(rf_codecs *codecs, rf_compression compression, rf_bytes in, uint8_t *out,
                        size_t *size, rf_error *err);
/* Fails unless exactly `size` bytes come out. */
rf_status rf_decompress_exact(rf_codecs *codecs, rf_compression compression, rf_bytes in,
                              uint8_t *out, size_t size, rf_error *err);

/* What a zstd frame says that it holds, or UINT64_MAX. */
uint64_t rf_zstd_size(rf_bytes frame);

#endif
