#include "codec/image.h"

#include <string.h>

#include "base/limits.h"

rf_image_format rf_image_format_of(rf_bytes file)
{
    if (file.size >= 3 && memcmp(file.data, "\xff\xd8\xff", 3) == 0)
        return RF_IMAGE_JPEG;
    if (file.size >= 8 && memcmp(file.data, "\x89PNG\r\n\x1a\n", 8) == 0)
        return RF_IMAGE_PNG;
    return RF_IMAGE_NONE;
}

static rf_status read_image(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                            rf_error *err)
{
    rf_image_format format = rf_image_format_of(file);
    if (format == RF_IMAGE_NONE)
        return rf_fail(err, RF_ERR_CORRUPT, "its %zu bytes are neither a JPEG nor a PNG",
                       file.size);
    return (format == RF_IMAGE_JPEG ? rf_jpeg_read : rf_png_read)(codecs, file, info, out, err);
}

rf_status rf_image_describe(rf_codecs *codecs, rf_bytes file, rf_image_info *out, rf_error *err)
{
    RF_TRY(read_image(codecs, file, out, NULL, err));
    if (rf_mul((uint64_t)out->height * out->width, 3 * out->bits / 8) > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "an image of %ux%u is over the limit of 1 GiB",
                       out->width, out->height);
    return RF_OK;
}

rf_status rf_image_decode(rf_codecs *codecs, rf_bytes file, rf_image_info wanted, uint8_t *out,
                          rf_error *err)
{
    RF_TRY(read_image(codecs, file, &wanted, out, err));
    if (!wanted.is_bgr || wanted.channels != 3 || rf_image_format_of(file) == RF_IMAGE_JPEG)
        return RF_OK;
    size_t width = wanted.bits / 8, size = (size_t)wanted.height * wanted.width * 3 * width;
    for (uint8_t *pixel = out; pixel < out + size; pixel += 3 * width) {
        for (size_t i = 0; i < width; i++) {
            uint8_t red = pixel[i];
            pixel[i] = pixel[2 * width + i];
            pixel[2 * width + i] = red;
        }
    }
    return RF_OK;
}

rf_status rf_image_check(rf_image_info found, rf_image_info wanted, rf_error *err)
{
    bool can_repeat = found.channels == 1 && found.bits == 8;
    if (found.height == wanted.height && found.width == wanted.width && found.bits == wanted.bits &&
        (found.channels == wanted.channels || can_repeat))
        return RF_OK;
    return rf_fail(err, RF_ERR_CORRUPT,
                   "the image is %ux%u with %u channels of %u bits, but the column's first is "
                   "%ux%u with %u of %u",
                   found.width, found.height, found.channels, found.bits, wanted.width,
                   wanted.height, wanted.channels, wanted.bits);
}

void rf_image_identify_decoders(rf_digest *digest)
{
    rf_digest_number(digest, rf_jpeg_version());
    rf_digest_text(digest, rf_png_version());
}
