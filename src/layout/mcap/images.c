/* Topics of images: ROS's and Foxglove's, raw or compressed. */
#include <math.h>

#include "base/half.h"
#include "format/wire/protobuf.h"
#include "layout/mcap/mcap.h"

/* Before the PNG of "compressedDepth": a format's number, and the two floats of its scale. */
#define DEPTH_HEADER_BYTES 12

typedef struct pixel_encoding {
    const char *name;
    rf_dtype dtype;
    uint32_t channels; /* as stored */
    bool is_bgr;
} pixel_encoding;

static const pixel_encoding encodings[] = {
    {"rgb8", RF_UINT8, 3, false},   {"bgr8", RF_UINT8, 3, true},     {"8UC3", RF_UINT8, 3, true},
    {"rgba8", RF_UINT8, 4, false},  {"bgra8", RF_UINT8, 4, true},    {"mono8", RF_UINT8, 1, false},
    {"8UC1", RF_UINT8, 1, false},   {"mono16", RF_UINT16, 1, false}, {"16UC1", RF_UINT16, 1, false},
    {"32FC1", RF_FLOAT32, 1, false}};

typedef struct raw_image {
    const pixel_encoding *encoding;
    uint64_t height, width, step;
    bool is_big_endian;
    rf_bytes data;
} raw_image;

static const rf_message_schema *schema_of(const rf_decode *work)
{
    return &((const rf_topic_column *)work->unit->column)->topic->schema;
}

static rf_cursor message_of(const rf_decode *work)
{
    return rf_cursor_over(work->ranges->data, work->ranges->size);
}

static rf_status read_raw(const rf_message_schema *schema, rf_cursor message, raw_image *out,
                          rf_error *err)
{
    rf_bytes name;
    uint64_t is_big_endian = 0;
    *out = (raw_image){0};
    RF_TRY(rf_message_bytes(schema, message, "encoding", &name, err));
    RF_TRY(rf_message_bytes(schema, message, "data", &out->data, err));
    RF_TRY(rf_message_integer(schema, message, "height", &out->height, err));
    RF_TRY(rf_message_integer(schema, message, "width", &out->width, err));
    RF_TRY(rf_message_integer(schema, message, "step", &out->step, err));
    rf_status status = rf_message_integer(schema, message, "is_bigendian", &is_big_endian, err);
    RF_TRY(status == RF_ERR_UNSUPPORTED ? RF_OK : status); /* Foxglove's has none */
    out->is_big_endian = is_big_endian;
    for (size_t i = 0; i < RF_COUNT_OF(encodings); i++)
        if (rf_pb_equals(rf_cursor_over(name.data, name.size), encodings[i].name))
            out->encoding = &encodings[i];
    if (!out->encoding)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its images are '%.*s', and not RGB, BGR, grey or depth",
                       (int)rf_min(name.size, 32), name.size ? (const char *)name.data : "");
    uint64_t line =
        rf_mul(out->width, out->encoding->channels * rf_dtype_size(out->encoding->dtype));
    if (!out->height || !line || out->step < line ||
        rf_mul(out->step, out->height) > out->data.size)
        return rf_fail(err, RF_ERR_CORRUPT, "an image has fewer bytes than its size needs");
    return RF_OK;
}

static uint32_t delivered_channels(const pixel_encoding *encoding)
{
    return encoding->channels == 1 ? 1 : 3;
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

static rf_status decode_raw(const rf_decode *work, rf_error *err)
{
    const rf_column *column = work->unit->column;
    raw_image image;
    RF_TRY(read_raw(schema_of(work), message_of(work), &image, err));
    if (image.height != column->shape[0] || image.width != column->shape[1] ||
        delivered_channels(image.encoding) != column->shape[2] ||
        image.encoding->dtype != column->dtype)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "the image has another size or type than its topic's first");
    size_t line = column->row_bytes / image.height;
    bool is_as_delivered = image.step == line && !image.encoding->is_bgr;
    for (size_t y = 0; !is_as_delivered && y < image.height; y++)
        copy_line(&image, image.data.data + y * image.step, work->scratch + y * line, line);
    rf_decoded row = {.data = is_as_delivered ? image.data.data : work->scratch,
                      .is_swapped = image.is_big_endian && column->dtype != RF_UINT8};
    work->sink->ops->row(work->sink, work->unit->rows.ids, row);
    return RF_OK;
}

/* The image's file, and the header before it if it is depth. */
static rf_status read_compressed(const rf_message_schema *schema, rf_cursor message, rf_bytes *file,
                                 rf_cursor *header, rf_error *err)
{
    RF_TRY(rf_message_bytes(schema, message, "data", file, err));
    rf_cursor rest = rf_cursor_over(file->data, file->size);
    *header = rf_take_cursor(&rest, DEPTH_HEADER_BYTES);
    rf_bytes after = {rest.at, rest.left};
    if (rf_image_format_of(*file) == RF_IMAGE_NONE && rf_image_format_of(after) == RF_IMAGE_PNG)
        *file = after;
    else
        *header = (rf_cursor){.failed = true};
    return RF_OK;
}

static rf_status decode_file(const rf_decode *work, rf_error *err)
{
    rf_bytes file;
    rf_cursor header;
    RF_TRY(read_compressed(schema_of(work), message_of(work), &file, &header, err));
    return rf_sink_value(work->sink, work->unit->rows.ids, 0, rf_value_of(file.data, file.size),
                         err);
}

/* Depth in floats is stored as its inverse, in 16 bits, of which 0 means that there is none. */
static rf_status decode_inverse_depth(const rf_decode *work, rf_error *err)
{
    const uint64_t *shape = work->unit->column->shape;
    rf_bytes file;
    rf_cursor header;
    RF_TRY(read_compressed(schema_of(work), message_of(work), &file, &header, err));
    rf_take_u32(&header);
    float factor = rf_float_of_bits(rf_take_u32(&header)),
          shift = rf_float_of_bits(rf_take_u32(&header));
    if (header.failed)
        return rf_fail(err, RF_ERR_CORRUPT, "the depth image has no header");
    rf_image_info stored = {.height = (uint32_t)shape[0],
                            .width = (uint32_t)shape[1],
                            .channels = 1,
                            .dtype = RF_UINT16};
    RF_TRY(rf_image_decode(work->codecs, file, stored, work->scratch, err));
    for (size_t i = shape[0] * shape[1]; i--;) { /* in place, so from the end */
        uint16_t inverse;
        memcpy(&inverse, work->scratch + i * sizeof inverse, sizeof inverse);
        float depth = inverse ? factor / ((float)inverse - shift) : NAN;
        memcpy(work->scratch + i * sizeof depth, &depth, sizeof depth);
    }
    rf_sink_row(work->sink, work->unit->rows.ids, work->scratch);
    return RF_OK;
}

#define OPS(own)                                                                                   \
    {                                                                                              \
        .locate = rf_topic_locate, .decode = (own), .describe = rf_topic_describe,                 \
        .destroy = rf_topic_column_destroy, .identify = rf_topic_identify                          \
    }

/* With no form, of bytes. */
static rf_status create(rf_topic *topic, const rf_column_ops *ops, const rf_image_info *form,
                        rf_column **out, rf_error *err)
{
    rf_topic_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    if (form)
        rf_topic_column_init(c, ops, topic, form->dtype,
                             (uint64_t[]){form->height, form->width, form->channels}, 3);
    else
        rf_topic_column_init(c, ops, topic, RF_BYTES, NULL, 0);
    rf_column_declare_image(&c->column);
    c->column.is_frames = true;
    *out = &c->column;
    return RF_OK;
}

static rf_status create_raw(const rf_opener *o, rf_topic *topic, rf_cursor example, rf_column **out)
{
    static const rf_column_ops ops = OPS(decode_raw);
    raw_image image;
    RF_TRY(read_raw(&topic->schema, example, &image, o->err));
    rf_image_info form = {.height = (uint32_t)image.height,
                          .width = (uint32_t)image.width,
                          .channels = delivered_channels(image.encoding),
                          .dtype = image.encoding->dtype};
    return create(topic, &ops, &form, out, o->err);
}

/* Whatever "format" says of BGR, the file is an ordinary one. */
static rf_status create_compressed(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                   rf_column **out)
{
    static const rf_column_ops file_ops = OPS(decode_file), depth_ops = OPS(decode_inverse_depth);
    rf_bytes file, format = {0};
    rf_cursor header;
    rf_image_info form;
    if (rf_opener_is_raw(o, topic->name))
        return create(topic, &file_ops, NULL, out, o->err);
    RF_TRY(read_compressed(&topic->schema, example, &file, &header, o->err));
    if (!header.failed)
        RF_TRY(rf_message_bytes(&topic->schema, example, "format", &format, o->err));
    RF_TRY(rf_image_describe(o->plan->codecs, file, &form, o->err));
    if (!header.failed &&
        rf_take_magic(&(rf_cursor){.at = format.data, .left = format.size}, "32FC1")) {
        form.dtype = RF_FLOAT32;
        form.channels = 1;
        return create(topic, &depth_ops, &form, out, o->err);
    }
    form.is_bgr = rf_description_is_bgr(o->described, topic->name, false);
    rf_column *files;
    RF_TRY(create(topic, &file_ops, NULL, &files, o->err));
    rf_status status = rf_opener_decode(files, form, out, o->err);
    rf_column_release(files);
    return status;
}

bool rf_topic_is_camera(const rf_topic *topic)
{
    return rf_topic_is(topic, "Image") || rf_topic_is(topic, "RawImage") ||
           rf_topic_is(topic, "CompressedImage") || rf_topic_is(topic, "CompressedVideo");
}

rf_status rf_camera_column_create(const rf_opener *o, rf_topic *topic, rf_cursor example,
                                  rf_column **out)
{
    if (!rf_topic_is_camera(topic))
        return RF_DECLINED;
    if (rf_topic_is(topic, "CompressedVideo"))
        return rf_packets_column_create(o, topic, example, out);
    /* Some labs' own "Image" holds a file. */
    rf_status as_raw =
        rf_message_bytes(&topic->schema, example, "encoding", &(rf_bytes){0}, o->err);
    if (as_raw == RF_ERR_UNSUPPORTED)
        return create_compressed(o, topic, example, out);
    return as_raw == RF_OK ? create_raw(o, topic, example, out) : as_raw;
}
