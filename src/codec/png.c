#include "codec/image.h"

#include <spng.h>

static rf_status fail(int code, rf_error *err)
{
    return code == SPNG_EMEM
               ? rf_no_memory(err)
               : rf_fail(err, RF_ERR_CORRUPT, "the PNG is damaged: %s", spng_strerror(code));
}

static rf_status run(spng_ctx *png, rf_bytes file, rf_image_info *info, uint8_t *out, rf_error *err)
{
    struct spng_ihdr header;
    int code = spng_set_png_buffer(png, file.data, file.size);
    /* Text and profiles are compressed too, and could be made to fill the memory. */
    code = code ? code : spng_set_chunk_limits(png, 64 << 20, 64 << 20);
    code = code ? code : spng_get_ihdr(png, &header);
    if (code)
        return fail(code, err);
    bool is_grey = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE;
    rf_image_info found = {.format = RF_IMAGE_PNG,
                           .height = header.height,
                           .width = header.width,
                           .channels = is_grey ? 1 : 3,
                           .bits = header.bit_depth == 16 ? 16 : 8};
    if (found.bits == 16 && !is_grey && header.color_type != SPNG_COLOR_TYPE_TRUECOLOR)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "a 16-bit PNG with alpha is not supported");
    if (!out) {
        *info = found;
        return RF_OK;
    }
    RF_TRY(rf_image_check(found, *info, err));
    int format = found.bits == 16      ? SPNG_FMT_PNG
                 : info->channels == 1 ? SPNG_FMT_G8
                                       : SPNG_FMT_RGB8;
    size_t bytes = (size_t)found.height * found.width * info->channels * found.bits / 8;
    code = spng_decode_image(png, out, bytes, format, 0);
    return code ? fail(code, err) : RF_OK;
}

rf_status rf_png_read(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                      rf_error *err)
{
    spng_ctx *png = spng_ctx_new(0);
    if (!png)
        return rf_no_memory(err);
    rf_status status = run(png, file, info, out, err);
    spng_ctx_free(png);
    return status;
}

const char *rf_png_version(void)
{
    return spng_version_string();
}
