/* One thread's decoders, each made when first needed. */
#ifndef RF_CODEC_CODECS_H
#define RF_CODEC_CODECS_H

#include "base/error.h"

typedef struct rf_bytes {
    const uint8_t *data;
    size_t size;
} rf_bytes;

/* Zero it to begin. */
typedef struct rf_codecs {
    struct libdeflate_decompressor *deflate;
    struct ZSTD_DCtx_s *zstd;
    struct rf_jpeg *jpeg;
    struct rf_video_decoders *video;
    struct rf_video_converters *converters;
    uint8_t *spill, *transform_scratch;
    size_t spill_bytes, transform_scratch_bytes;
} rf_codecs;

/* What the libraries allocate for one rf_codecs, video aside, rounded up. */
#define RF_CODECS_BYTES ((uint64_t)256 << 10)

void rf_codecs_destroy(rf_codecs *codecs);

/* Room for one value whose size is only known once its bytes are read. It lasts until the next
 * call. NULL if memory ran out. */
uint8_t *rf_codecs_spill(rf_codecs *codecs, size_t bytes);

/* For transforms, in the same way, and 64-byte aligned. */
uint8_t *rf_codecs_transform_scratch(rf_codecs *codecs, size_t bytes);

#endif
