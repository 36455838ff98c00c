#include "column/image.h"

#include "base/number.h"

#define LEAST_FILE_BYTES 64

typedef struct image_column {
    rf_column column;
    rf_column *encoded;
    rf_image_info info;
    float factor, divisor;
} image_column;

/* The start of a unit's scratch is for the pixels, and the rest the encoded column's. */
static uint64_t pixel_bytes(const rf_column *column)
{
    return rf_round_up(column->row_bytes, 64);
}

static rf_status image_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_column *encoded = ((const image_column *)column)->encoded;
    size_t first = plan->units.count;
    RF_TRY(encoded->ops->locate(encoded, rows, plan, err));
    for (size_t i = first; i < plan->units.count; i++) {
        rf_unit *unit = &plan->units.items[i];
        unit->outer = column;
        unit->value_bytes = 0;
        unit->scratch_bytes = rf_add(unit->scratch_bytes, pixel_bytes(column));
    }
    return RF_OK;
}

/* Takes the encoded column's rows, and gives the pixels to the unit's own sink. */
typedef struct decoding_sink {
    rf_sink sink;
    const rf_decode *work;
    rf_error *err;
    rf_status status; /* of the rows of bytes */
} decoding_sink;

/* In place, from the end, since the floats take at least as much space. */
static void make_floats(const image_column *image, uint8_t *pixels)
{
    for (size_t i = image->column.row_bytes / sizeof(float); i--;) {
        float value =
            (float)rf_number_at(image->info.dtype, pixels, i) * image->factor / image->divisor;
        memcpy(pixels + i * sizeof value, &value, sizeof value);
    }
}

static rf_status decode_value(rf_sink *own, const uint64_t *id, size_t element, rf_value value,
                              rf_error *err)
{
    const rf_decode *work = ((const decoding_sink *)own)->work;
    const image_column *image = (const image_column *)work->unit->outer;
    *work->blame = *id;
    if (!value.data)
        return rf_fail(err, RF_ERR_CORRUPT, "the image is null");
    rf_bytes file = {value.data, value.size};
    rf_image_info wanted = image->info;
    rf_sink *sink = work->sink;
    bool is_in_part = sink->pipeline && image->factor == 0 && rf_image_decodes_in_part(file);
    wanted.region = is_in_part ? rf_sink_region(sink, id) : (rf_region){0};
    wanted.shrink = is_in_part ? sink->pipeline->shrink : 1;
    RF_TRY(rf_image_decode(work->codecs, file, wanted, work->scratch, err));
    if (image->factor != 0)
        make_floats(image, work->scratch);
    sink->ops->row(sink, id,
                   (rf_decoded){.data = work->scratch,
                                .is_shrunk = wanted.shrink > 1,
                                .is_partial = is_in_part && !rf_region_is_whole(wanted.region)});
    return RF_OK;
}

static void decode_row(rf_sink *own, const uint64_t *id, rf_decoded row)
{
    decoding_sink *d = (decoding_sink *)own;
    rf_value value = {row.data, d->work->unit->column->row_bytes};
    /* A JPEG that was cut short must not be finished from the padding. Others may end in zeros. */
    bool is_jpeg = rf_image_format_of((rf_bytes){value.data, value.size}) <= RF_IMAGE_JPEG;
    while (is_jpeg && value.size && !row.data[value.size - 1])
        value.size--;
    if (d->status == RF_OK)
        d->status = decode_value(own, id, 0, value, d->err);
}

/* Only the decoding: the files' bytes are the unit's own column's. */
static rf_status image_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    const image_column *image = (const image_column *)column;
    rf_image_identify_decoders(digest);
    rf_digest_number(digest, image->info.is_bgr);
    rf_digest_bytes(digest, (float[]){image->factor, image->divisor}, 2 * sizeof(float));
    return RF_OK;
}

static rf_status image_decode(const rf_decode *work, rf_error *err)
{
    static const rf_sink_ops ops = {.row = decode_row, .value = decode_value};
    decoding_sink d = {.sink = {.ops = &ops}, .work = work, .err = err};
    rf_decode inner = *work;
    inner.sink = &d.sink;
    inner.scratch += pixel_bytes(work->unit->outer);
    rf_status status = work->unit->column->ops->decode(&inner, err);
    status = status == RF_OK ? d.status : status;
    const rf_range *last = work->ranges ? &work->ranges[work->unit->range_count - 1] : NULL;
    if (status != RF_OK && last && last->source)
        rf_error_name_file(err, last->source->path);
    return status;
}

static void image_describe(const rf_column *column, rf_text *text)
{
    const image_column *image = (const image_column *)column;
    rf_text_add(text, "%s%s, ", rf_image_format_name(image->info.format),
                image->info.is_bgr ? " with red and blue swapped" : "");
    image->encoded->ops->describe(image->encoded, text);
}

static void image_destroy(rf_column *column)
{
    rf_column_release(((image_column *)column)->encoded);
    rf_free(column);
}

const rf_column *rf_image_column_encoded(const rf_column *column)
{
    const image_column *image = (const image_column *)column;
    return column->ops->locate == image_locate && image->encoded->dtype == RF_BYTES &&
                   !image->info.is_bgr && !image->info.has_packed_floats &&
                   image->info.format <= RF_IMAGE_PNG && image->factor == 0
               ? image->encoded
               : NULL;
}

bool rf_column_may_hold_images(const rf_column *column)
{
    if (column->is_variable)
        return rf_dtype_is_text(column->dtype) && !column->ndim;
    return column->dtype == RF_UINT8 && column->ndim == 1 && column->shape[0] >= LEAST_FILE_BYTES &&
           !column->delivers_inline;
}

rf_status rf_image_column_create(rf_column *encoded, rf_image_reading how, rf_column **out,
                                 rf_error *err)
{
    static const rf_column_ops ops = {.locate = image_locate,
                                      .decode = image_decode,
                                      .describe = image_describe,
                                      .destroy = image_destroy,
                                      .identify = image_identify};
    image_column *image = rf_calloc(1, sizeof *image);
    if (!image)
        return rf_no_memory(err);
    rf_column *column = &image->column;
    rf_image_info info = how.info;
    uint64_t shape[] = {encoded->rows, info.height, info.width, info.channels};
    RF_ASSERT(how.factor == 0 || rf_dtype_size(info.dtype) <= sizeof(float));
    rf_column_init(column, &ops, how.factor != 0 ? RF_FLOAT32 : info.dtype, shape,
                   how.is_flat && info.channels == 1 ? 3 : 4);
    rf_column_declare_image(column);
    column->is_frames = column->is_costly = true;
    /* The pixels, and a file that noise has kept from compressing. */
    column->unit_bytes = rf_add(encoded->unit_bytes, rf_mul(column->row_bytes, 3));
    image->encoded = rf_column_retain(encoded);
    image->info = info;
    image->factor = how.factor;
    image->divisor = how.divisor;
    *out = column;
    return RF_OK;
}
