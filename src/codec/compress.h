/* The general-purpose decompressors, behind one call. */
#ifndef RF_CODEC_COMPRESS_H
#define RF_CODEC_COMPRESS_H

#include "base/error.h"

typedef enum rf_compression {
    RF_ZLIB,
    RF_LZ4_BLOCK,
    RF_LZF,
    RF_ZSTD,
} rf_compression;

/* One thread's decoders, each made when first needed. Zero it to begin. */
typedef struct rf_codecs {
    struct libdeflate_decompressor *deflate;
    struct ZSTD_DCtx_s *zstd;
} rf_codecs;

/* What the libraries allocate for one rf_codecs, rounded up. */
#define RF_CODECS_BYTES ((uint64_t)256 << 10)

void rf_codecs_destroy(rf_codecs *codecs);

typedef struct rf_bytes {
    const uint8_t *data;
    size_t size;
} rf_bytes;

/* `*size` is the room in `out`, and then what was written. */
rf_status rf_decompress(rf_codecs *codecs, rf_compression compression, rf_bytes in, uint8_t *out,
                        size_t *size, rf_error *err);
/* Fails unless exactly `size` bytes come out. */
rf_status rf_decompress_exact(rf_codecs *codecs, rf_compression compression, rf_bytes in,
                              uint8_t *out, size_t size, rf_error *err);

#endif
