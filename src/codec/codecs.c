#include "codec/codecs.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "codec/image.h"
#include "codec/video.h"

void rf_codecs_destroy(rf_codecs *codecs)
{
    libdeflate_free_decompressor(codecs->deflate);
    ZSTD_freeDCtx(codecs->zstd);
    rf_jpeg_free(codecs->jpeg);
    rf_video_decoders_free(codecs->video);
    rf_video_converters_free(codecs->converters);
    rf_free(codecs->spill);
    rf_free(codecs->transform_scratch);
    *codecs = (rf_codecs){0};
}

uint8_t *rf_codecs_spill(rf_codecs *codecs, size_t bytes)
{
    /* One large value must not be paid for ever after. */
    bool is_wasteful = codecs->spill_bytes > RF_MIB(4) && codecs->spill_bytes / 4 > bytes;
    if (!codecs->spill || bytes > codecs->spill_bytes || is_wasteful) {
        rf_free(codecs->spill);
        codecs->spill_bytes = rf_add(bytes, bytes / 4);
        codecs->spill = rf_malloc_for(RF_PURPOSE_SCRATCH, codecs->spill_bytes);
    }
    return codecs->spill;
}

uint8_t *rf_codecs_transform_scratch(rf_codecs *codecs, size_t bytes)
{
    if (!codecs->transform_scratch || bytes > codecs->transform_scratch_bytes) {
        rf_free(codecs->transform_scratch);
        codecs->transform_scratch_bytes = bytes;
        codecs->transform_scratch = rf_malloc_for(RF_PURPOSE_SCRATCH, rf_add(bytes, 64));
    }
    return codecs->transform_scratch
               ? codecs->transform_scratch + -(uintptr_t)codecs->transform_scratch % 64
               : NULL;
}
