#include "column/reshape.h"

#include "column/missing.h"

typedef struct reshaped_column {
    rf_column column;
    rf_column *inner;
} reshaped_column;

static rf_column *inner_of(const rf_column *column)
{
    return ((const reshaped_column *)column)->inner;
}

static rf_status reshaped_locate(const rf_column *column, rf_rows rows, rf_plan *plan,
                                 rf_error *err)
{
    return inner_of(column)->ops->locate(inner_of(column), rows, plan, err);
}

static rf_status reshaped_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                       uint64_t shift, rf_missing_search *search, rf_error *err)
{
    return rf_column_find_missing(inner_of(column), first, end, shift, search, err);
}

static void reshaped_describe(const rf_column *column, rf_text *text)
{
    inner_of(column)->ops->describe(inner_of(column), text);
}

static void reshaped_destroy(rf_column *column)
{
    rf_column_release(inner_of(column));
    rf_free(column);
}

const rf_column *rf_reshaped_column_inner(const rf_column *column)
{
    return column->ops->locate == reshaped_locate ? inner_of(column) : NULL;
}

rf_status rf_reshaped_column_create(rf_column *inner, const uint64_t *shape, uint32_t ndim,
                                    rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = reshaped_locate,
                                      .describe = reshaped_describe,
                                      .destroy = reshaped_destroy,
                                      .find_missing = reshaped_find_missing};
    RF_ASSERT(!inner->is_variable && ndim < RF_MAX_RANK);
    reshaped_column *own = rf_malloc(sizeof *own);
    if (!own)
        return rf_no_memory(err);
    uint64_t whole[RF_MAX_RANK] = {inner->rows};
    memcpy(whole + 1, shape, ndim * sizeof *shape);
    rf_column plain;
    rf_column_init(&plain, NULL, inner->dtype, whole, ndim + 1);
    RF_ASSERT(plain.row_bytes == inner->row_bytes);
    rf_column *column = &own->column;
    rf_column_init_like(column, &ops, inner);
    memcpy(column->shape, plain.shape, sizeof plain.shape);
    column->ndim = ndim;
    column->is_image = plain.is_image;
    column->channel_axis = plain.channel_axis;
    own->inner = rf_column_retain(inner);
    *out = &own->column;
    return RF_OK;
}
