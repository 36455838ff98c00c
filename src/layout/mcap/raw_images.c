/* Images whose messages hold their pixels. YUV is BT.601 of limited range, as cv_bridge takes it.
 */
#include <libavutil/pixfmt.h>

#include "format/wire/protobuf.h"
#include "layout/mcap/images.h"

#define MOST_CONVERTED_SIDE 16384
#define LINE_PADDING 64

typedef struct pixel_encoding {
    const char *name;
    rf_dtype dtype;
    uint32_t channels; /* as stored */
    bool is_bgr;
    enum AVPixelFormat converted; /* 0 unless libswscale makes it RGB */
} pixel_encoding;

static const pixel_encoding encodings[] = {
    {"rgb8", RF_UINT8, 3, false, 0},
    {"bgr8", RF_UINT8, 3, true, 0},
    {"8UC3", RF_UINT8, 3, true, 0},
    {"rgba8", RF_UINT8, 4, false, 0},
    {"bgra8", RF_UINT8, 4, true, 0},
    {"mono8", RF_UINT8, 1, false, 0},
    {"8UC1", RF_UINT8, 1, false, 0},
    {"mono16", RF_UINT16, 1, false, 0},
    {"16UC1", RF_UINT16, 1, false, 0},
    {"32FC1", RF_FLOAT32, 1, false, 0},
    {"yuv422", RF_UINT8, 2, false, AV_PIX_FMT_UYVY422},
    {"uyvy", RF_UINT8, 2, false, AV_PIX_FMT_UYVY422},
    {"yuv422_yuy2", RF_UINT8, 2, false, AV_PIX_FMT_YUYV422},
    {"yuyv", RF_UINT8, 2, false, AV_PIX_FMT_YUYV422},
    {"nv12", RF_UINT8, 1, false, AV_PIX_FMT_NV12},
    {"nv21", RF_UINT8, 1, false, AV_PIX_FMT_NV21},
    {"bayer_rggb8", RF_UINT8, 1, false, AV_PIX_FMT_BAYER_RGGB8},
    {"bayer_bggr8", RF_UINT8, 1, false, AV_PIX_FMT_BAYER_BGGR8},
    {"bayer_gbrg8", RF_UINT8, 1, false, AV_PIX_FMT_BAYER_GBRG8},
    {"bayer_grbg8", RF_UINT8, 1, false, AV_PIX_FMT_BAYER_GRBG8},
};

typedef struct raw_image {
    const pixel_encoding *encoding;
    uint64_t height, width, step;
    bool is_big_endian;
    rf_bytes data;
} raw_image;

static uint64_t stored_lines(const raw_image *image)
{
    enum AVPixelFormat format = image->encoding->converted;
    bool has_colour_plane = format == AV_PIX_FMT_NV12 || format == AV_PIX_FMT_NV21;
    return rf_add(image->height, has_colour_plane ? image->height / 2 : 0);
}

static rf_status read_raw(rf_image_message *m, raw_image *out, rf_error *err)
{
    rf_bytes name;
    uint64_t is_big_endian = 0;
    *out = (raw_image){0};
    RF_TRY(rf_image_message_field(m, "encoding", &name, err));
    RF_TRY(rf_image_message_field(m, "data", &out->data, err));
    RF_TRY(rf_message_integer(m->schema, m->bytes, "height", &out->height, err));
    RF_TRY(rf_message_integer(m->schema, m->bytes, "width", &out->width, err));
    RF_TRY(rf_message_integer(m->schema, m->bytes, "step", &out->step, err));
    rf_status status = rf_message_integer(m->schema, m->bytes, "is_bigendian", &is_big_endian, err);
    RF_TRY(status == RF_ERR_UNSUPPORTED ? RF_OK : status); /* Foxglove's has none */
    out->is_big_endian = is_big_endian;
    for (size_t i = 0; i < RF_COUNT_OF(encodings); i++)
        if (rf_pb_equals(rf_cursor_over(name.data, name.size), encodings[i].name))
            out->encoding = &encodings[i];
    if (!out->encoding)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its images are '%.*s', and not RGB, BGR, YUV, 8-bit Bayer, grey or depth",
                       (int)rf_min(name.size, 32), name.size ? (const char *)name.data : "");
    uint64_t line =
        rf_mul(out->width, out->encoding->channels * rf_dtype_size(out->encoding->dtype));
    if (!out->height || !line || out->step < line ||
        rf_mul(out->step, stored_lines(out)) > out->data.size)
        return rf_fail(err, RF_ERR_CORRUPT, "an image has fewer bytes than its size needs");
    if (out->encoding->converted && (out->width % 2 || out->height % 2 ||
                                     rf_max(out->width, out->height) > MOST_CONVERTED_SIDE))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the sides of a YUV or Bayer image must be even, and at most 16,384");
    return RF_OK;
}

static uint32_t delivered_channels(const pixel_encoding *encoding)
{
    return encoding->channels == 1 && !encoding->converted ? 1 : 3;
}

static void copy_line(const raw_image *image, const uint8_t *in, uint8_t *out, size_t bytes)
{
    const pixel_encoding *encoding = image->encoding;
    if (!encoding->is_bgr && encoding->channels != 4) {
        memcpy(out, in, bytes);
        return;
    }
    size_t red = encoding->is_bgr ? 2 : 0, step = encoding->channels;
    for (const uint8_t *end = out + bytes; out < end; out += 3, in += step) {
        out[0] = in[red];
        out[1] = in[1];
        out[2] = in[2 - red];
    }
}

static size_t padded_line(const raw_image *image)
{
    return rf_round_up(image->width * image->encoding->channels + LINE_PADDING, LINE_PADDING);
}

/* Beyond a row. */
static uint64_t scratch_bytes(const raw_image *image)
{
    return image->encoding->converted
               ? rf_video_rgb_bytes((uint32_t)image->width, (uint32_t)image->height, 0) +
                     padded_line(image) * stored_lines(image) - 3 * image->width * image->height
               : 0;
}

/* The scratch has the result, and then a copy whose lines libswscale may read past. */
static rf_status convert(const rf_decode *work, const raw_image *image, rf_error *err)
{
    uint32_t width = (uint32_t)image->width, height = (uint32_t)image->height;
    uint8_t *copy = work->scratch + rf_video_rgb_bytes(width, height, 0);
    size_t stride = padded_line(image), line = (size_t)width * image->encoding->channels;
    for (size_t y = 0; y < stored_lines(image); y++)
        memcpy(copy + y * stride, image->data.data + y * image->step, line);
    rf_video_frame frame = {.form = {width, height, 0, image->encoding->converted,
                                     AVCOL_SPC_SMPTE170M, AVCOL_RANGE_MPEG},
                            .planes = {copy, copy + height * stride},
                            .strides = {(int)stride, (int)stride}};
    RF_TRY(rf_video_to_rgb(work->codecs, &frame, RF_WHOLE_IMAGE, work->scratch, err));
    rf_sink_row(work->sink, work->unit->rows.ids, work->scratch);
    return RF_OK;
}

static rf_status decode_raw(const rf_decode *work, rf_image_message *message, rf_error *err)
{
    const rf_column *column = work->unit->column;
    raw_image image;
    RF_TRY(read_raw(message, &image, err));
    if (image.height != column->shape[0] || image.width != column->shape[1] ||
        delivered_channels(image.encoding) != column->shape[2] ||
        image.encoding->dtype != column->dtype ||
        scratch_bytes(&image) > ((const rf_topic_column *)column)->more_scratch)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "the image has another size or type than its topic's first");
    if (image.encoding->converted)
        return convert(work, &image, err);
    size_t line = column->row_bytes / image.height;
    bool is_as_delivered = image.step == line && !image.encoding->is_bgr;
    for (size_t y = 0; !is_as_delivered && y < image.height; y++)
        copy_line(&image, image.data.data + y * image.step, work->scratch + y * line, line);
    rf_decoded row = {.data = is_as_delivered ? image.data.data : work->scratch,
                      .is_swapped = image.is_big_endian && column->dtype != RF_UINT8};
    work->sink->ops->row(work->sink, work->unit->rows.ids, row);
    return RF_OK;
}

rf_status rf_raw_images_column_create(rf_topic *topic, rf_image_message *example, rf_column **out,
                                      rf_error *err)
{
    raw_image image;
    RF_TRY(read_raw(example, &image, err));
    rf_image_info form = {.height = (uint32_t)image.height,
                          .width = (uint32_t)image.width,
                          .channels = delivered_channels(image.encoding),
                          .dtype = image.encoding->dtype};
    RF_TRY(rf_images_column_create(topic, decode_raw, &form, out, err));
    ((rf_topic_column *)*out)->more_scratch = scratch_bytes(&image);
    (*out)->unit_bytes += scratch_bytes(&image);
    return RF_OK;
}
