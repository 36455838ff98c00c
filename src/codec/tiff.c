/* A TIFF's first page. Plain grey and RGB keep their type, as depth must. All else, such as a
 * palette or YCbCr, is what libtiff makes of it in 8-bit RGB. */
#include "codec/image.h"

#include <stdio.h>
#include <string.h>

#include <tiffio.h>

#include "base/alloc.h"
#include "base/limits.h"
#include "base/number.h"

#define MOST_ALLOCATED RF_MIB(512)

typedef struct input {
    rf_bytes file;
    uint64_t at;
    char complaint[200]; /* the library's first */
} input;

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t wanted)
{
    input *in = handle;
    size_t size = rf_min((size_t)wanted, rf_sub(in->file.size, in->at));
    if (size)
        memcpy(out, in->file.data + in->at, size);
    in->at += size;
    return (tmsize_t)size;
}

static tmsize_t on_write(thandle_t handle, void *data, tmsize_t size)
{
    return -1;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence)
{
    input *in = handle;
    return in->at = offset + (whence == SEEK_CUR ? in->at : whence == SEEK_END ? in->file.size : 0);
}

static int on_close(thandle_t handle)
{
    return 0;
}

static toff_t on_size(thandle_t handle)
{
    return ((input *)handle)->file.size;
}

/* Without `user` it is a warning. The result keeps the library from printing. */
RF_PRINTF_LIST(4)
static int on_message(TIFF *tiff, void *user, const char *module, const char *format, va_list args)
{
    input *in = user;
    if (in && !*in->complaint)
        vsnprintf(in->complaint, sizeof in->complaint, format, args);
    return 1;
}

static rf_status damaged(const input *in, rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the TIFF is damaged: %s",
                   *in->complaint ? in->complaint : "its pixels do not fit its header");
}

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* 0 unless its samples can be taken as they are. */
static rf_dtype plain_dtype(TIFF *tiff)
{
    uint16_t colours = short_field(tiff, TIFFTAG_PHOTOMETRIC),
             samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL),
             bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
             format = short_field(tiff, TIFFTAG_SAMPLEFORMAT);
    bool is_plain = colours == PHOTOMETRIC_MINISBLACK ? samples == 1 || samples == 2
                                                      : colours == PHOTOMETRIC_RGB && samples >= 3;
    if (!is_plain || bits % 8 ||
        (samples > 1 && short_field(tiff, TIFFTAG_PLANARCONFIG) != PLANARCONFIG_CONTIG))
        return 0;
    char kind = 'u';
    if (format == SAMPLEFORMAT_IEEEFP)
        kind = 'f';
    else if (format == SAMPLEFORMAT_INT)
        kind = 'i';
    return rf_dtype_of_numpy(kind, bits / 8);
}

/* A strip is a tile that is as wide as the image. */
static rf_status read_plain(TIFF *tiff, const input *in, rf_image_info info, uint8_t *out,
                            rf_error *err)
{
    uint32_t width = info.width, height = 0, samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    bool is_tiled = TIFFIsTiled(tiff);
    if (is_tiled)
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    TIFFGetFieldDefaulted(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &height);
    height = (uint32_t)rf_min(height, info.height);
    size_t size = rf_dtype_size(info.dtype), line = rf_mul(width, samples * size);
    if (!line || !height || rf_mul(line, height) > MOST_ALLOCATED)
        return damaged(in, err);
    uint8_t *tile = rf_malloc(line * height);
    rf_status status = tile ? RF_OK : rf_no_memory(err);
    for (uint64_t top = 0, number = 0; status == RF_OK && top < info.height; top += height) {
        size_t lines = rf_min(height, info.height - top);
        tmsize_t bytes = (tmsize_t)(line * lines);
        for (uint64_t left = 0; status == RF_OK && left < info.width; left += width, number++) {
            if ((is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, (uint32_t)number,
                                                                        tile, bytes) != bytes)
                status = damaged(in, err);
            for (size_t y = 0; status == RF_OK && y < lines; y++)
                rf_image_keep_channels(out + ((top + y) * info.width + left) * info.channels * size,
                                       tile + y * line, rf_min(width, info.width - left), samples,
                                       info);
        }
    }
    rf_free(tile);
    return status;
}

static rf_status read_as_rgb(TIFF *tiff, const input *in, rf_image_info info, uint8_t *out,
                             rf_error *err)
{
    size_t pixels = (size_t)info.height * info.width;
    uint32_t *rgba = rf_calloc(pixels, sizeof *rgba);
    if (!rgba)
        return rf_no_memory(err);
    bool ok =
        TIFFReadRGBAImageOriented(tiff, info.width, info.height, rgba, ORIENTATION_TOPLEFT, 1);
    if (ok)
        rf_image_keep_channels(out, (const uint8_t *)rgba, pixels, 4, info);
    rf_free(rgba);
    return ok ? RF_OK : damaged(in, err);
}

static rf_status run(TIFF *tiff, const input *in, rf_image_info *info, uint8_t *out, rf_error *err)
{
    rf_dtype plain = plain_dtype(tiff);
    if (!plain && short_field(tiff, TIFFTAG_BITSPERSAMPLE) > 8)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a TIFF of over 8 bits must be grey, or RGB that is not in planes");
    bool is_grey = plain && short_field(tiff, TIFFTAG_SAMPLESPERPIXEL) < 3;
    rf_image_info found = {
        .format = RF_IMAGE_TIFF, .channels = is_grey ? 1 : 3, .dtype = plain ? plain : RF_UINT8};
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &found.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &found.width);
    if (!found.height || !found.width)
        return damaged(in, err);
    if (!out) {
        *info = found;
        return RF_OK;
    }
    RF_TRY(rf_image_check(found, *info, err));
    return (plain ? read_plain : read_as_rgb)(tiff, in, *info, out, err);
}

rf_status rf_tiff_read(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                       rf_error *err)
{
    input in = {.file = file};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return rf_no_memory(err);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MOST_ALLOCATED);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &in);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    TIFF *tiff = TIFFClientOpenExt("image", "rm", &in, on_read, on_write, on_seek, on_close,
                                   on_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        return damaged(&in, err);
    rf_status status = run(tiff, &in, info, out, err);
    TIFFClose(tiff);
    return status;
}

const char *rf_tiff_version(void)
{
    return TIFFGetVersion();
}
