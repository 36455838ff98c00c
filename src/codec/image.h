/* Files of single images. */
#ifndef RF_CODEC_IMAGE_H
#define RF_CODEC_IMAGE_H

#include "base/checked.h"
#include "base/digest.h"
#include "codec/compress.h"
#include "codec/region.h"

typedef enum rf_image_format {
    RF_IMAGE_NONE,
    RF_IMAGE_JPEG,
    RF_IMAGE_PNG,
    RF_IMAGE_TIFF,
    RF_IMAGE_WEBP,
} rf_image_format;

typedef struct rf_image_info {
    rf_image_format format;
    uint32_t height, width;
    uint32_t channels; /* 1 or 3: a palette is looked up and alpha is dropped */
    rf_dtype dtype;
    bool is_bgr;            /* wanted only: red and blue were swapped when it was written */
    bool has_packed_floats; /* wanted only: the four bytes of an RGBA pixel are one float32 */
    /* Wanted only, and heeded only by JPEG. Zeros ask for all. */
    rf_region region;
    uint32_t shrink; /* 2, 4 or 8, which divides both sides */
} rf_image_info;

static inline uint64_t rf_image_bytes(rf_image_info info)
{
    return rf_mul((uint64_t)info.height * info.width, info.channels * rf_dtype_size(info.dtype));
}

const char *rf_image_format_name(rf_image_format format);
/* By its suffix. */
bool rf_image_has_name(const char *name);
/* By the first bytes, of which it needs so many. */
#define RF_IMAGE_SIGNATURE_BYTES 12
rf_image_format rf_image_format_of(rf_bytes file);
/* Whether decoding heeds a region and a shrink, as it does for any JPEG but a lossless one. */
bool rf_image_decodes_in_part(rf_bytes file);
rf_status rf_image_describe(rf_codecs *codecs, rf_bytes file, rf_image_info *out, rf_error *err);
/* Writes (H, W, C) in native byte order. The file may be of any format, and grey where three
 * channels are wanted, but must otherwise be as `wanted`. */
rf_status rf_image_decode(rf_codecs *codecs, rf_bytes file, rf_image_info wanted, uint8_t *out,
                          rf_error *err);

/* Adds the versions of the libraries, which may round differently in another. */
void rf_image_identify_decoders(rf_digest *digest);

/* What each format implements. Without `out`, it only fills in `info`. With it, `info` is what is
 * wanted, and rf_image_check says whether the file will do. */
typedef rf_status rf_image_fn(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                              rf_error *err);
rf_image_fn rf_jpeg_read, rf_png_read, rf_tiff_read, rf_webp_read;
rf_status rf_image_check(rf_image_info found, rf_image_info wanted, rf_error *err);
/* Of an 8-bit RGB file that is not interlaced, and has this size. False if it is for the library.
 */
bool rf_png_decode_plain(rf_codecs *codecs, rf_bytes file, rf_image_info info, uint8_t *out);
/* As it was built: libjpeg has no call that tells. */
uint32_t rf_jpeg_version(void);
const char *rf_png_version(void);
const char *rf_tiff_version(void);
uint32_t rf_webp_version(void);
/* From pixels of `from` channels to those that are wanted: grey is repeated, and alpha dropped. */
void rf_image_keep_channels(uint8_t *out, const uint8_t *in, size_t pixels, uint32_t from,
                            rf_image_info wanted);
void rf_jpeg_free(struct rf_jpeg *jpeg);

#endif
