#include "codec/image.h"

#include <spng.h>

#include "base/alloc.h"

static rf_status fail(int code, rf_error *err)
{
    return code == SPNG_EMEM
               ? rf_no_memory(err)
               : rf_fail(err, RF_ERR_CORRUPT, "the PNG is damaged: %s", spng_strerror(code));
}

/* The library drops alpha only from 8 bits. */
static rf_status decode_without_alpha(spng_ctx *png, uint32_t channels, rf_image_info info,
                                      uint8_t *out, rf_error *err)
{
    size_t pixels = (size_t)info.height * info.width, bytes = pixels * channels * sizeof(uint16_t);
    uint8_t *all = rf_malloc(bytes);
    int code = all ? spng_decode_image(png, all, bytes, SPNG_FMT_PNG, 0) : SPNG_EMEM;
    if (!code)
        rf_image_keep_channels(out, all, pixels, channels, info);
    rf_free(all);
    return code ? fail(code, err) : RF_OK;
}

static rf_status run(rf_codecs *codecs, spng_ctx *png, rf_bytes file, rf_image_info *info,
                     uint8_t *out, rf_error *err)
{
    struct spng_ihdr header;
    int code = spng_set_png_buffer(png, file.data, file.size);
    /* Text and profiles are compressed too, and could be made to fill the memory. */
    code = code ? code : spng_set_chunk_limits(png, 64 << 20, 64 << 20);
    code = code ? code : spng_get_ihdr(png, &header);
    if (code)
        return fail(code, err);
    bool is_wide = header.bit_depth == 16;
    bool is_grey = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE ||
                   (is_wide && header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA);
    rf_image_info found = {.format = RF_IMAGE_PNG,
                           .height = header.height,
                           .width = header.width,
                           .channels = is_grey ? 1 : 3,
                           .dtype = is_wide ? RF_UINT16 : RF_UINT8};
    if (!out) {
        *info = found;
        return RF_OK;
    }
    bool has_floats =
        info->has_packed_floats && !is_wide && header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
    if (has_floats) {
        found.channels = 1;
        found.dtype = RF_FLOAT32;
    }
    RF_TRY(rf_image_check(found, *info, err));
    bool is_plain =
        !is_wide && header.color_type == SPNG_COLOR_TYPE_TRUECOLOR && !header.interlace_method;
    if (is_plain && rf_png_decode_plain(codecs, file, *info, out))
        return RF_OK;
    if (is_wide && header.color_type >= SPNG_COLOR_TYPE_GRAYSCALE_ALPHA)
        return decode_without_alpha(png, found.channels + 1, *info, out, err);
    int format = is_wide || has_floats ? SPNG_FMT_PNG
                 : info->channels == 1 ? SPNG_FMT_G8
                                       : SPNG_FMT_RGB8;
    code = spng_decode_image(png, out, rf_image_bytes(*info), format, 0);
    return code ? fail(code, err) : RF_OK;
}

rf_status rf_png_read(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                      rf_error *err)
{
    spng_ctx *png = spng_ctx_new(0);
    if (!png)
        return rf_no_memory(err);
    rf_status status = run(codecs, png, file, info, out, err);
    spng_ctx_free(png);
    return status;
}

const char *rf_png_version(void)
{
    return spng_version_string();
}
