#include "column/column.h"

/* Below this, rows are more likely a hand's keypoints or a body's rotations than pixels. */
#define LEAST_IMAGE_SIDE 8
/* Up to this side, so are rows that are over twice as long as they are wide. */
#define MOST_POINTS_SIDE 32

static rf_channel_axis guess_channel_axis(const rf_column *column)
{
    if (column->is_variable || column->ndim < 3)
        return RF_NO_CHANNEL_AXIS;
    uint64_t last = column->shape[column->ndim - 1], first = column->shape[column->ndim - 3];
    if (last == 1 || last == 3 || last == 4)
        return RF_CHANNELS_LAST;
    return first == 1 || first == 3 || first == 4 ? RF_CHANNELS_FIRST : RF_NO_CHANNEL_AXIS;
}

rf_image_shape rf_column_image_shape(const rf_column *column)
{
    rf_channel_axis axis = column->channel_axis;
    uint32_t stacked = column->ndim - 2 - (axis != RF_NO_CHANNEL_AXIS);
    const uint64_t *own = column->shape + stacked, *sides = own + (axis == RF_CHANNELS_FIRST);
    return (rf_image_shape){.count = rf_product(column->shape, stacked),
                            .height = sides[0],
                            .width = sides[1],
                            .channels = axis == RF_CHANNELS_LAST    ? own[2]
                                        : axis == RF_CHANNELS_FIRST ? own[0]
                                                                    : 1};
}

bool rf_column_resembles_images(const rf_column *column)
{
    if (column->channel_axis == RF_NO_CHANNEL_AXIS)
        return false;
    rf_image_shape shape = rf_column_image_shape(column);
    uint64_t shorter = rf_min(shape.height, shape.width),
             longer = rf_max(shape.height, shape.width);
    return shorter >= MOST_POINTS_SIDE || (shorter >= LEAST_IMAGE_SIDE && longer <= 2 * shorter);
}

void rf_column_init(rf_column *column, const rf_column_ops *ops, rf_dtype dtype,
                    const uint64_t *shape, uint32_t rank)
{
    *column =
        (rf_column){.ops = ops, .refs = 1, .dtype = dtype, .ndim = rank - 1, .rows = shape[0]};
    memcpy(column->shape, shape + 1, column->ndim * sizeof *shape);
    column->is_variable = rf_dtype_is_text(dtype);
    column->row_bytes = rf_mul(rf_product(column->shape, column->ndim),
                               column->is_variable ? sizeof(rf_value) : rf_dtype_size(dtype));
    column->channel_axis = guess_channel_axis(column);
    column->is_image =
        rf_column_could_be_plain_image(column) &&
        (dtype == RF_UINT8 || dtype == RF_UINT16 || rf_column_resembles_images(column));
}

void rf_column_init_like(rf_column *column, const rf_column_ops *ops, const rf_column *like)
{
    uint64_t shape[RF_MAX_RANK] = {like->rows};
    memcpy(shape + 1, like->shape, sizeof like->shape);
    rf_column_init(column, ops, like->dtype, shape, like->ndim + 1);
    if (like->is_variable && !column->is_variable)
        rf_column_make_ragged(column);
    column->is_image = like->is_image;
    column->channel_axis = like->channel_axis;
    column->is_frames = like->is_frames;
    column->delivers_inline = like->delivers_inline;
    column->has_repeats = like->has_repeats;
    column->joint_set = like->joint_set;
    column->joint_order = like->joint_order;
    column->sizes = like->sizes;
    column->size_count = like->size_count;
    column->takes_any_size = like->takes_any_size;
    column->unit_bytes = like->unit_bytes;
    column->decoder_bytes = like->decoder_bytes;
    column->is_costly = like->is_costly;
    column->key_interval = like->key_interval;
    column->rgb_bytes = like->rgb_bytes;
    column->cached_bytes = like->cached_bytes;
}

void rf_column_make_ragged(rf_column *column)
{
    column->is_variable = true;
    column->row_bytes = sizeof(rf_value);
}

rf_column *rf_column_retain(rf_column *column)
{
    rf_ref(&column->refs);
    return column;
}

void rf_column_release(rf_column *column)
{
    if (column && rf_unref(&column->refs))
        column->ops->destroy(column);
}

uint64_t rf_column_first_alike(const rf_column *column, uint64_t row)
{
    for (uint64_t own = row; column->has_repeats && column->ops->inner;
         column = column->ops->inner(column, &own))
        if (column->ops->repeats)
            return row - column->ops->repeats(column, own);
    return row;
}

bool rf_column_is_small(const rf_column *column, uint64_t small_bytes)
{
    return rf_mul(column->rows, column->row_bytes) <= small_bytes && !rf_column_has_frames(column);
}

bool rf_column_is_one_number(const rf_column *column)
{
    return !column->is_variable && rf_product(column->shape, column->ndim) == 1;
}

bool rf_column_same_rows(const rf_column *a, const rf_column *b)
{
    return a->dtype == b->dtype && a->is_variable == b->is_variable && a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

rf_status rf_column_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                             rf_digest *digest, rf_error *err)
{
    if (!column->ops->identify)
        return RF_ABSENT;
    rf_digest_number(digest, column->dtype);
    rf_digest_number(digest, column->is_variable);
    rf_digest_bytes(digest, column->shape, column->ndim * sizeof *column->shape);
    return column->ops->identify(column, row, plan, digest, err);
}

rf_status rf_unit_identify(const rf_unit *unit, rf_plan *plan, rf_digest *out, rf_error *err)
{
    *out = (rf_digest){0};
    rf_digest_text(out, RF_VERSION); /* for our own parsers */
    if (unit->pipeline && unit->pipeline->fixed_steps)
        rf_pipeline_identify(unit->pipeline, out);
    if (unit->outer)
        RF_TRY(rf_column_identify(unit->outer, 0, plan, out, err));
    return rf_column_identify(unit->column, rf_row(unit->rows, 0), plan, out, err);
}
