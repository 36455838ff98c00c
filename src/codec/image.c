#include "codec/image.h"

#include <string.h>

#include "base/limits.h"
#include "os/path.h"

static const struct {
    const char *name, *suffixes[2];
    rf_image_fn *read;
} formats[] = {
    [RF_IMAGE_JPEG] = {.name = "JPEG", .suffixes = {".jpg", ".jpeg"}, .read = rf_jpeg_read},
    [RF_IMAGE_PNG] = {.name = "PNG", .suffixes = {".png"}, .read = rf_png_read},
    [RF_IMAGE_TIFF] = {.name = "TIFF", .suffixes = {".tif", ".tiff"}, .read = rf_tiff_read},
    [RF_IMAGE_WEBP] = {.name = "WebP", .suffixes = {".webp"}, .read = rf_webp_read},
};

const char *rf_image_format_name(rf_image_format format)
{
    return formats[format].name;
}

bool rf_image_has_name(const char *name)
{
    for (size_t f = 0; f < RF_COUNT_OF(formats); f++)
        for (size_t i = 0; i < RF_COUNT_OF(formats[f].suffixes) && formats[f].suffixes[i]; i++)
            if (rf_path_has_suffix(name, formats[f].suffixes[i]))
                return true;
    return false;
}

static bool has_at(rf_bytes file, size_t at, const char *magic, size_t size)
{
    return rf_within(at, size, file.size) && memcmp(file.data + at, magic, size) == 0;
}

rf_image_format rf_image_format_of(rf_bytes file)
{
    if (has_at(file, 0, "\xff\xd8\xff", 3))
        return RF_IMAGE_JPEG;
    if (has_at(file, 0, "\x89PNG\r\n\x1a\n", 8))
        return RF_IMAGE_PNG;
    if (has_at(file, 0, "II*\0", 4) || has_at(file, 0, "MM\0*", 4))
        return RF_IMAGE_TIFF;
    return has_at(file, 0, "RIFF", 4) && has_at(file, 8, "WEBP", 4) ? RF_IMAGE_WEBP : RF_IMAGE_NONE;
}

static rf_status read_image(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                            rf_error *err)
{
    rf_image_format format = rf_image_format_of(file);
    if (format == RF_IMAGE_NONE)
        return rf_fail(err, RF_ERR_CORRUPT, "its %zu bytes are no JPEG, PNG, TIFF or WebP",
                       file.size);
    return formats[format].read(codecs, file, info, out, err);
}

rf_status rf_image_describe(rf_codecs *codecs, rf_bytes file, rf_image_info *out, rf_error *err)
{
    RF_TRY(read_image(codecs, file, out, NULL, err));
    if (rf_mul(rf_image_bytes(*out) / out->channels, 3) > RF_MAX_ROW_BYTES)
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
    size_t width = rf_dtype_size(wanted.dtype), size = rf_image_bytes(wanted);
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
    bool can_repeat = found.channels == 1 && found.dtype == RF_UINT8;
    if (found.height == wanted.height && found.width == wanted.width &&
        found.dtype == wanted.dtype && (found.channels == wanted.channels || can_repeat))
        return RF_OK;
    return rf_fail(err, RF_ERR_CORRUPT,
                   "the image is %ux%u with %u channels of %s, but the column's first is "
                   "%ux%u with %u of %s",
                   found.width, found.height, found.channels, rf_dtype_name(found.dtype),
                   wanted.width, wanted.height, wanted.channels, rf_dtype_name(wanted.dtype));
}

void rf_image_keep_channels(uint8_t *out, const uint8_t *in, size_t pixels, uint32_t from,
                            rf_image_info wanted)
{
    size_t width = rf_dtype_size(wanted.dtype);
    if (from == wanted.channels) {
        memcpy(out, in, pixels * from * width);
        return;
    }
    for (; pixels; pixels--, in += from * width)
        for (uint32_t c = 0; c < wanted.channels; c++, out += width)
            memcpy(out, in + (from < 3 ? 0 : c) * width, width);
}

void rf_image_identify_decoders(rf_digest *digest)
{
    rf_digest_number(digest, rf_jpeg_version());
    rf_digest_text(digest, rf_png_version());
    rf_digest_text(digest, rf_tiff_version());
    rf_digest_number(digest, rf_webp_version());
}
