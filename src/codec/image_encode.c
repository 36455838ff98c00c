#include "codec/image_encode.h"
#include "os/system.h"

#include <setjmp.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>
#include <spng.h>

#define GROWTH_BYTES RF_KIB(16)

typedef struct jpeg_writer {
    struct jpeg_compress_struct encoder;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf escape;
    rf_byte_vec *out;
} jpeg_writer;

static void on_error(j_common_ptr encoder)
{
    longjmp(((jpeg_writer *)encoder)->escape, 1);
}

static void on_message(j_common_ptr encoder, int level)
{
}

static boolean grow_output(j_compress_ptr encoder)
{
    rf_byte_vec *out = ((jpeg_writer *)encoder)->out;
    if (!RF_VEC_APPEND(*out, NULL, GROWTH_BYTES))
        ERREXIT1(encoder, JERR_OUT_OF_MEMORY, 0);
    encoder->dest->next_output_byte = out->items + out->count - GROWTH_BYTES;
    encoder->dest->free_in_buffer = GROWTH_BYTES;
    return TRUE;
}

static void begin_output(j_compress_ptr encoder)
{
    grow_output(encoder);
}

static void end_output(j_compress_ptr encoder)
{
    ((jpeg_writer *)encoder)->out->count -= encoder->dest->free_in_buffer;
}

static bool write_jpeg(jpeg_writer *jpeg, const rf_image_info *info, int quality,
                       const uint8_t *pixels)
{
    if (setjmp(jpeg->escape))
        return false;
    struct jpeg_compress_struct *encoder = &jpeg->encoder;
    jpeg_create_compress(encoder);
    encoder->dest = &jpeg->destination;
    encoder->image_width = info->width;
    encoder->image_height = info->height;
    encoder->input_components = (int)info->channels;
    encoder->in_color_space = info->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(encoder);
    jpeg_set_quality(encoder, quality, TRUE);
    jpeg_start_compress(encoder, TRUE);
    while (encoder->next_scanline < info->height) {
        JSAMPROW line =
            (uint8_t *)pixels + (size_t)encoder->next_scanline * info->width * info->channels;
        jpeg_write_scanlines(encoder, &line, 1);
    }
    jpeg_finish_compress(encoder);
    return true;
}

static rf_status encode_jpeg(rf_image_info info, int quality, const uint8_t *pixels,
                             rf_byte_vec *out, rf_error *err)
{
    jpeg_writer jpeg = {.destination = {NULL, 0, begin_output, grow_output, end_output},
                        .out = out};
    jpeg.encoder.err = jpeg_std_error(&jpeg.errors);
    jpeg.errors.error_exit = on_error;
    jpeg.errors.emit_message = on_message;
    rf_status status = RF_OK;
    if (!write_jpeg(&jpeg, &info, quality, pixels)) {
        char message[JMSG_LENGTH_MAX];
        jpeg.errors.format_message((j_common_ptr)&jpeg.encoder, message);
        status = jpeg.errors.msg_code == JERR_OUT_OF_MEMORY
                     ? rf_no_memory(err)
                     : rf_fail(err, RF_ERR_UNSUPPORTED, "cannot make a JPEG: %s", message);
    }
    jpeg_destroy_compress(&jpeg.encoder);
    return status;
}

/* libspng does not always pass its stream's error on. */
typedef struct png_stream {
    rf_byte_vec *out;
    bool has_failed;
} png_stream;

static int on_png_bytes(spng_ctx *png, void *user, void *data, size_t size)
{
    png_stream *stream = user;
    stream->has_failed |= !RF_VEC_APPEND(*stream->out, data, size);
    return stream->has_failed ? SPNG_IO_ERROR : 0;
}

static rf_status encode_png(rf_image_info info, const uint8_t *pixels, rf_byte_vec *out,
                            rf_error *err)
{
    struct spng_ihdr header = {.width = info.width,
                               .height = info.height,
                               .bit_depth = 8,
                               .color_type = info.channels == 1 ? SPNG_COLOR_TYPE_GRAYSCALE
                                                                : SPNG_COLOR_TYPE_TRUECOLOR};
    spng_ctx *png = spng_ctx_new(SPNG_CTX_ENCODER);
    png_stream stream = {.out = out};
    int code = png ? spng_set_png_stream(png, on_png_bytes, &stream) : SPNG_EMEM;
    code = code ? code : spng_set_ihdr(png, &header);
    code = code ? code
                : spng_encode_image(png, pixels, (size_t)info.height * info.width * info.channels,
                                    SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
    spng_ctx_free(png);
    if (code == SPNG_EMEM || stream.has_failed)
        return rf_no_memory(err);
    return code ? rf_fail(err, RF_ERR_UNSUPPORTED, "cannot make a PNG: %s", spng_strerror(code))
                : RF_OK;
}

rf_status rf_image_encode(rf_image_info info, int quality, const uint8_t *pixels, rf_byte_vec *out,
                          rf_error *err)
{
    return info.format == RF_IMAGE_PNG ? encode_png(info, pixels, out, err)
                                       : encode_jpeg(info, quality, pixels, out, err);
}

rf_status rf_jpeg_quality_of(rf_bytes file, uint32_t *out, rf_error *err)
{
    static const char table_header[] = "\xff\xdb\x00\x43";
    const size_t header_bytes = sizeof table_header - 1, table_bytes = 65;
    rf_byte_vec trial = {0};
    rf_status status = RF_OK;
    for (*out = 100; *out; --*out) {
        trial.count = 0;
        status = rf_image_encode(
            (rf_image_info){
                .format = RF_IMAGE_JPEG, .height = 1, .width = 1, .channels = 1, .dtype = RF_UINT8},
            (int)*out, &(uint8_t){0}, &trial, err);
        const uint8_t *header =
            status == RF_OK ? rf_os_search(trial.items, trial.count, table_header, header_bytes)
                            : NULL;
        if (!header || rf_os_search(file.data, rf_min(file.size, RF_KIB(64)), header + header_bytes,
                                    table_bytes))
            break;
    }
    rf_free(trial.items);
    return status;
}
