#ifndef RF_CODEC_JPEGXL_H
#define RF_CODEC_JPEGXL_H

#include "codec/codecs.h"

/* All frames, end to end, as (H, W, C) of 1-byte or 2-byte integers or 4-byte floats. `*size` is
 * the capacity of `out`, and then what was written. */
rf_status rf_jpegxl_decode(rf_bytes file, size_t width, uint8_t *out, size_t *size, rf_error *err);

uint32_t rf_jpegxl_version(void);

#endif
