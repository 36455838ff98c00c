/* Topics of images: ROS's and Foxglove's. */
#include <math.h>

#include "base/half.h"
#include "codec/video.h"
#include "layout/mcap/images.h"

/* Before the PNG of "compressedDepth": a format's number, and the two floats of its scale. */
#define DEPTH_HEADER_BYTES 12

/* The image's file, and the header before it if it is depth. */
static rf_status read_compressed(rf_image_message *message, rf_bytes *file, rf_cursor *header,
                                 rf_error *err)
{
    RF_TRY(rf_image_message_field(message, "data", file, err));
    rf_cursor rest = rf_cursor_over(file->data, file->size);
    *header = rf_take_cursor(&rest, DEPTH_HEADER_BYTES);
    rf_bytes after = {rest.at, rest.left};
    if (rf_image_format_of(*file) == RF_IMAGE_NONE && rf_image_format_of(after) == RF_IMAGE_PNG)
        *file = after;
    else
        *header = (rf_cursor){.failed = true};
    return RF_OK;
}

static rf_status decode_file(const rf_decode *work, rf_image_message *message, rf_error *err)
{
    rf_bytes file;
    rf_cursor header;
    RF_TRY(read_compressed(message, &file, &header, err));
    return rf_sink_value(work->sink, work->unit->rows.ids, 0, rf_value_of(file.data, file.size),
                         err);
}

/* Depth in floats is stored as its inverse, in 16 bits, of which 0 means that there is none. */
static rf_status decode_inverse_depth(const rf_decode *work, rf_image_message *message,
                                      rf_error *err)
{
    const uint64_t *shape = work->unit->column->shape;
    rf_bytes file;
    rf_cursor header;
    RF_TRY(read_compressed(message, &file, &header, err));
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

typedef struct images_column {
    rf_topic_column base;
    rf_decode_image_fn *decode;
} images_column;

static rf_status decode_message(const rf_decode *work, rf_error *err)
{
    const images_column *c = (const images_column *)work->unit->column;
    rf_image_message message = {.schema = &c->base.topic->schema,
                                .bytes = rf_cursor_over(work->ranges->data, work->ranges->size)};
    rf_status status = c->decode(work, &message, err);
    rf_names_free(&message.copies);
    return status;
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    rf_video_identify_decoders(digest); /* libswscale makes some of them RGB */
    return rf_topic_identify(column, row, plan, digest, err);
}

rf_status rf_images_column_create(rf_topic *topic, rf_decode_image_fn *decode,
                                  const rf_image_info *form, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = rf_topic_locate,
                                      .decode = decode_message,
                                      .describe = rf_topic_describe,
                                      .destroy = rf_topic_column_destroy,
                                      .identify = identify};
    images_column *images = rf_calloc(1, sizeof *images);
    if (!images)
        return rf_no_memory(err);
    rf_topic_column *c = &images->base;
    images->decode = decode;
    if (form)
        rf_topic_column_init(c, &ops, topic, form->dtype,
                             (uint64_t[]){form->height, form->width, form->channels}, 3);
    else
        rf_topic_column_init(c, &ops, topic, RF_BYTES, NULL, 0);
    rf_column_declare_image(&c->column);
    c->column.is_frames = true;
    *out = &c->column;
    return RF_OK;
}

/* Whatever "format" says of BGR, the file is an ordinary one. */
static rf_status create_compressed(const rf_opener *o, rf_topic *topic, rf_image_message *example,
                                   rf_column **out)
{
    rf_bytes file, format = {0};
    rf_cursor header;
    rf_image_info form;
    if (rf_opener_is_raw(o, topic->name))
        return rf_images_column_create(topic, decode_file, NULL, out, o->err);
    RF_TRY(read_compressed(example, &file, &header, o->err));
    if (!header.failed)
        RF_TRY(rf_image_message_field(example, "format", &format, o->err));
    RF_TRY(rf_image_describe(o->plan->codecs, file, &form, o->err));
    if (!header.failed &&
        rf_take_magic(&(rf_cursor){.at = format.data, .left = format.size}, "32FC1")) {
        form.dtype = RF_FLOAT32;
        form.channels = 1;
        return rf_images_column_create(topic, decode_inverse_depth, &form, out, o->err);
    }
    form.is_bgr = rf_description_is_bgr(o->described, topic->name, false);
    rf_column *files;
    RF_TRY(rf_images_column_create(topic, decode_file, NULL, &files, o->err));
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
    rf_image_message first = {.schema = &topic->schema, .bytes = example};
    rf_status status = rf_image_message_field(&first, "encoding", &(rf_bytes){0}, o->err);
    if (status == RF_OK)
        status = rf_raw_images_column_create(topic, &first, out, o->err);
    else if (status == RF_ERR_UNSUPPORTED)
        status = create_compressed(o, topic, &first, out);
    rf_names_free(&first.copies);
    return status;
}
