/* libjpeg-turbo with its defaults (the exact DCT, smooth upsampling), as Pillow and torchvision
 * use it. */
#include "codec/image.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/alloc.h"
#include "base/checked.h"

/* Each costs a pass over the image, and encoders write about ten. */
#define MOST_SCANS 256

/* libjpeg-turbo leaves its fast Huffman loop this far before the input's end, which is much of a
 * small file. So those are copied in front of some zeros. */
#define SLOW_TAIL_BYTES 5120
#define SMALL_FILE_BYTES (48 << 10)

/* At the edge of a crop, colours would be smoothed as at the edge of an image. */
#define CROP_MARGIN 8

typedef struct rf_jpeg {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    uint8_t padded[SMALL_FILE_BYTES + SLOW_TAIL_BYTES];
} rf_jpeg;

static void on_error(j_common_ptr decoder)
{
    longjmp(((rf_jpeg *)decoder)->escape, 1);
}

/* After most warnings libjpeg goes on with grey or shifted blocks. These are only about labels, and
 * about the bytes that webcams leave before a marker. */
static void on_message(j_common_ptr decoder, int level)
{
    int code = decoder->err->msg_code;
    if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL && code != JWRN_EXTRANEOUS_DATA)
        on_error(decoder);
}

static void on_progress(j_common_ptr decoder)
{
    if (((j_decompress_ptr)decoder)->input_scan_number > MOST_SCANS)
        ERREXIT1(decoder, JERR_BAD_SCAN_SCRIPT, MOST_SCANS);
}

void rf_jpeg_free(rf_jpeg *jpeg)
{
    if (jpeg)
        jpeg_destroy_decompress(&jpeg->decoder);
    rf_free(jpeg);
}

/* Outside the region, only the entropy code is decoded, which is where damage shows. */
static void read_lines(struct jpeg_decompress_struct *decoder, rf_region region, uint8_t *out)
{
    JDIMENSION height = decoder->output_height, width = decoder->output_width;
    size_t channels = (size_t)decoder->output_components;
    region = region.bottom ? region : RF_WHOLE_IMAGE;
    JDIMENSION left = (JDIMENSION)rf_sub(region.left, CROP_MARGIN);
    JDIMENSION part = (JDIMENSION)rf_min((uint64_t)region.right + CROP_MARGIN, width) - left;
    if (part < width)
        jpeg_crop_scanline(decoder, &left, &part);
    if (region.top)
        jpeg_skip_scanlines(decoder, region.top);
    for (size_t end = rf_min(region.bottom, height); decoder->output_scanline < height;) {
        if (decoder->output_scanline == end) {
            jpeg_skip_scanlines(decoder, height - 1 - decoder->output_scanline);
            end = height;
        }
        JSAMPROW lines[16];
        size_t first = decoder->output_scanline, count = rf_min(RF_COUNT_OF(lines), end - first);
        for (size_t i = 0; i < count; i++)
            lines[i] = out + ((first + i) * width + left) * channels;
        jpeg_read_scanlines(decoder, lines, (JDIMENSION)count);
    }
}

/* Inks are stored inverted, as Adobe's programs and Pillow take them. */
static void read_inks(struct jpeg_decompress_struct *decoder, bool is_bgr, uint8_t *out)
{
    JSAMPARRAY line = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE,
                                                 decoder->output_width * 4, 1);
    while (decoder->output_scanline < decoder->output_height) {
        jpeg_read_scanlines(decoder, line, 1);
        const uint8_t *inks = *line;
        for (size_t x = 0; x < decoder->output_width; x++, inks += 4, out += 3)
            for (size_t c = 0; c < 3; c++)
                out[is_bgr ? 2 - c : c] = (uint8_t)((inks[c] * inks[3] + 127) / 255);
    }
}

static rf_status run(rf_jpeg *jpeg, rf_bytes file, rf_image_info *info, uint8_t *out, rf_error *err)
{
    struct jpeg_decompress_struct *decoder = &jpeg->decoder;
    if (!decoder->mem) {
        decoder->err = jpeg_std_error(&jpeg->errors);
        jpeg->errors.error_exit = on_error;
        jpeg->errors.emit_message = on_message;
        jpeg_create_decompress(decoder);
        jpeg->progress.progress_monitor = on_progress;
        decoder->progress = &jpeg->progress;
    }
    if (out && file.size <= SMALL_FILE_BYTES) {
        memset(jpeg->padded + file.size, 0, SLOW_TAIL_BYTES);
        file = (rf_bytes){memcpy(jpeg->padded, file.data, file.size), file.size + SLOW_TAIL_BYTES};
    }
    jpeg_mem_src(decoder, file.data, file.size);
    jpeg_read_header(decoder, TRUE);
    bool is_cmyk = decoder->num_components == 4;
    rf_image_info found = {.format = RF_IMAGE_JPEG,
                           .height = decoder->image_height,
                           .width = decoder->image_width,
                           .channels = is_cmyk ? 3 : (uint32_t)decoder->num_components,
                           .dtype = RF_UINT8};
    if (found.channels != 1 && found.channels != 3)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "a JPEG of %u channels is not supported",
                       found.channels);
    if (!out) {
        *info = found;
        return RF_OK;
    }
    RF_TRY(rf_image_check(found, *info, err));
    decoder->out_color_space = is_cmyk               ? JCS_CMYK
                               : info->channels == 1 ? JCS_GRAYSCALE
                               : info->is_bgr        ? JCS_EXT_BGR
                                                     : JCS_RGB;
    decoder->scale_denom = (unsigned)rf_max(info->shrink, 1);
    jpeg_start_decompress(decoder);
    if (is_cmyk)
        read_inks(decoder, info->is_bgr, out);
    else
        read_lines(decoder, info->region, out);
    jpeg_finish_decompress(decoder);
    return RF_OK;
}

/* Apart from its caller, so that no variable is live across the jump. */
static rf_status run_guarded(rf_jpeg *jpeg, rf_bytes file, rf_image_info *info, uint8_t *out,
                             rf_error *err)
{
    if (!setjmp(jpeg->escape))
        return run(jpeg, file, info, out, err);
    if (jpeg->errors.msg_code == JERR_OUT_OF_MEMORY)
        return rf_no_memory(err);
    char message[JMSG_LENGTH_MAX];
    jpeg->errors.format_message((j_common_ptr)&jpeg->decoder, message);
    return rf_fail(err, RF_ERR_CORRUPT, "the JPEG is damaged: %s", message);
}

bool rf_image_decodes_in_part(rf_bytes file)
{
    if (rf_image_format_of(file) != RF_IMAGE_JPEG)
        return false;
    for (size_t at = 2; at + 4 < file.size && file.data[at] == 0xff && file.data[at + 1] != 0xda;) {
        uint8_t marker = file.data[at + 1];
        if (marker == 0xc3 || marker == 0xcb)
            return false;
        at += marker == 0xff ? 1 : 2 + (size_t)(file.data[at + 2] << 8 | file.data[at + 3]);
    }
    return true;
}

/* A decoder remembers tables, which a file that lacks its own would then be decoded with: its
 * pixels would depend on what the thread decoded before. */
static bool has_own_tables(rf_bytes file)
{
    unsigned quantisers = 0, codes = 0;
    for (size_t at = 2; at + 4 < file.size && file.data[at] == 0xff;) {
        uint8_t marker = file.data[at + 1];
        if (marker == 0xda)
            return quantisers && codes;
        quantisers += marker == 0xdb;
        codes += marker == 0xc4;
        at += 2 + (size_t)(file.data[at + 2] << 8 | file.data[at + 3]);
    }
    return false;
}

rf_status rf_jpeg_read(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                       rf_error *err)
{
    if (!has_own_tables(file)) {
        rf_jpeg_free(codecs->jpeg);
        codecs->jpeg = NULL;
    }
    if (!codecs->jpeg)
        codecs->jpeg = rf_calloc(1, sizeof(rf_jpeg));
    if (!codecs->jpeg)
        return rf_no_memory(err);
    rf_status status = run_guarded(codecs->jpeg, file, info, out, err);
    jpeg_abort_decompress(&codecs->jpeg->decoder);
    return status;
}

uint32_t rf_jpeg_version(void)
{
    return LIBJPEG_TURBO_VERSION_NUMBER;
}
