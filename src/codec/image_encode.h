#ifndef RF_CODEC_IMAGE_ENCODE_H
#define RF_CODEC_IMAGE_ENCODE_H

#include "base/vec.h"
#include "codec/image.h"

/* Adds a file made of 8-bit (H, W, C) pixels. A JPEG is as Pillow writes it at this quality. */
rf_status rf_image_encode(rf_image_info info, int quality, const uint8_t *pixels, rf_byte_vec *out,
                          rf_error *err);

/* The quality at which libjpeg wrote this file, or 0 if its table is none of libjpeg's. */
rf_status rf_jpeg_quality_of(rf_bytes file, uint32_t *out, rf_error *err);

#endif
