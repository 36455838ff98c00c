#include "column/transformed.h"

#include "base/number.h"
#include "column/derived.h"
#include "column/inline_read.h"
#include "column/sizes.h"
#include "transform/numbers.h"

typedef struct transformed_column {
    rf_column column;
    rf_column *inner;
    char *key;
    uint64_t filled;
    rf_recipe recipe;
    rf_pipeline *pipelines; /* of images: one for each of their sizes */
} transformed_column;

static const rf_pipeline *pipeline_for(const transformed_column *t, uint64_t row)
{
    const rf_column *inner = t->inner;
    if (!inner->size_count)
        return t->pipelines;
    size_t next = rf_first_above(inner->sizes, inner->size_count, rf_column_size_at(inner, row));
    return &t->pipelines[next - 1];
}

static rf_status locate_through(const rf_column *inner, const rf_pipeline *pipeline, rf_rows rows,
                                rf_plan *plan, rf_error *err)
{
    size_t first = plan->units.count;
    plan->sink->pipeline = pipeline;
    rf_status status = inner->ops->locate(inner, rows, plan, err);
    plan->sink->pipeline = NULL;
    for (size_t i = first; i < plan->units.count; i++)
        plan->units.items[i].pipeline = pipeline;
    return status;
}

static rf_status images_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const transformed_column *t = (const transformed_column *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 1; first < rows.count && !plan->index->wanted; first = end++) {
        const rf_pipeline *pipeline = pipeline_for(t, rf_row(rows, first));
        while (end < rows.count && pipeline_for(t, rf_row(rows, end)) == pipeline)
            end++;
        RF_TRY(rf_note_miss(
            locate_through(t->inner, pipeline, rf_rows_between(rows, first, end), plan, err),
            &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static const rf_column *inner_of(const rf_column *column, uint64_t *row)
{
    return ((const transformed_column *)column)->inner;
}

static rf_number_form number_form_of(const rf_column *column)
{
    return (rf_number_form){column->dtype,
                            rf_product(column->shape, (uint32_t)rf_sub(column->ndim, 1)),
                            rf_column_width(column)};
}

static rf_status make_numbers(const rf_column *column, rf_rows rows, rf_plan *plan,
                              rf_scratch *scratch, rf_error *err)
{
    const transformed_column *t = (const transformed_column *)column;
    uint8_t *in, *out;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * t->inner->row_bytes, &in, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * column->row_bytes, &out, err));
    RF_TRY(rf_read_inline(plan, t->inner, rows, in, err));
    size_t count = rows.count * rf_product(column->shape, column->ndim);
    size_t width = rf_column_width(column), size = rf_dtype_size(column->dtype);
    rf_numbers_apply(&t->recipe, number_form_of(t->inner), in, rows.count, out);
    for (size_t line = 0; t->filled < width && line < count; line += width)
        memset(out + (line + t->filled) * size, 0, (width - t->filled) * size);
    for (size_t i = 0; i < rows.count; i++)
        rf_sink_row(plan->sink, &rows.ids[i], out + i * column->row_bytes);
    return RF_OK;
}

static rf_status numbers_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_column *inner = ((const transformed_column *)column)->inner;
    return rf_derive_rows(column, rows, column->row_bytes + inner->row_bytes, make_numbers, plan,
                          err);
}

static void describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const transformed_column *)column)->inner;
    inner->ops->describe(inner, text);
}

static void destroy(rf_column *column)
{
    transformed_column *t = (transformed_column *)column;
    rf_column_release(t->inner);
    rf_recipe_free(&t->recipe);
    rf_free(t->pipelines);
    rf_free(t->key);
    rf_free(t);
}

static const rf_column_ops image_ops = {
    .locate = images_locate, .describe = describe, .destroy = destroy, .inner = inner_of};
static const rf_column_ops number_ops = {
    .locate = numbers_locate, .decode = NULL, .describe = describe, .destroy = destroy};

static void set_dtype(rf_column *column, rf_dtype dtype)
{
    column->dtype = dtype;
    column->row_bytes = rf_mul(rf_product(column->shape, column->ndim), rf_dtype_size(dtype));
}

/* The result counts as having its channels last, wherever the stored images have theirs. */
static void set_sides(rf_column *column, rf_form form)
{
    bool has_channels = column->channel_axis != RF_NO_CHANNEL_AXIS;
    uint64_t *sides = column->shape + column->ndim - 2 - has_channels;
    sides[0] = form.height;
    sides[1] = form.width;
    if (!has_channels)
        return;
    sides[2] = form.channels;
    column->channel_axis = RF_CHANNELS_LAST;
    column->is_image = true;
}

static rf_status fit_size(transformed_column *t, rf_form in, rf_pixel_range range, rf_pipeline *p,
                          rf_error *err)
{
    rf_column *column = &t->column;
    const rf_pipeline *first = t->pipelines;
    RF_TRY(rf_pipeline_fit(&t->recipe, in, p, err));
    if (p->out.height != first->out.height || p->out.width != first->out.width)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "its images differ in size, and %ux%u would become %ux%u but %ux%u would "
                       "become %ux%u (width by height): give Resize both sides, or add a crop",
                       first->in.width, first->in.height, first->out.width, first->out.height,
                       in.width, in.height, p->out.width, p->out.height);
    p->range = range == RF_RANGE_NONE ? RF_RANGE_UNSETTLED : range;
    p->has_planar_input = column->channel_axis == RF_CHANNELS_FIRST;
    uint64_t cached_bytes = rf_column_cached_bytes(t->inner);
    if (p->fixed_steps)
        cached_bytes = rf_min(cached_bytes, rf_form_bytes(rf_form_between(p->fixed)));
    column->cached_bytes = rf_max(column->cached_bytes, cached_bytes);
    column->transform_scratch_bytes =
        rf_max(column->transform_scratch_bytes, rf_pipeline_sink_bytes(p));
    column->is_costly |= p->is_worth_sharing;
    return RF_OK;
}

static rf_status fit_images(transformed_column *t, const rf_transforming *how, rf_error *err)
{
    rf_column *column = &t->column;
    if (column->ndim < 2)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "its rows are no images, which have at least two axes");
    rf_image_shape shape = rf_column_image_shape(column);
    if (!shape.count || shape.count > UINT32_MAX)
        return rf_fail(err, RF_ERR_ARGUMENT, "its rows have no images, or too many");
    if (t->filled < rf_column_width(column))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the mix pads some sources' rows: give each source transforms of its own");
    rf_pixel_range range = RF_RANGE_NONE;
    if (rf_dtype_is_float(column->dtype) && rf_recipe_uses_range(&t->recipe))
        RF_TRY(how->find_range(how->user, &range, err));
    if (range == RF_RANGE_LEVELS)
        RF_TRY(rf_recipe_take_levels(&t->recipe, column->dtype, err));
    rf_form in = {.dtype = column->dtype,
                  .height = (uint32_t)rf_min(shape.height, UINT32_MAX),
                  .width = (uint32_t)rf_min(shape.width, UINT32_MAX),
                  .channels = (uint32_t)shape.channels,
                  .stacked = (uint32_t)shape.count - 1};
    size_t sizes = rf_max(column->size_count, 1);
    if (!(t->pipelines = rf_calloc(sizes, sizeof *t->pipelines)))
        return rf_no_memory(err);
    column->cached_bytes = 0;
    for (size_t i = 0; i < sizes; i++) {
        in.height = column->size_count ? rf_size_height(column->sizes[i]) : in.height;
        in.width = column->size_count ? rf_size_width(column->sizes[i]) : in.width;
        RF_TRY(fit_size(t, in, range, &t->pipelines[i], err));
    }
    set_sides(column, t->pipelines->out);
    set_dtype(column, t->pipelines->out.dtype);
    column->size_count = 0;
    column->takes_any_size = false;
    column->is_frames = true;
    column->is_channels_last = t->recipe.is_channels_last;
    return RF_OK;
}

static rf_status fit_numbers(transformed_column *t, rf_error *err)
{
    rf_column *column = &t->column;
    rf_number_form form;
    RF_TRY(rf_numbers_fit(&t->recipe, number_form_of(column), &form, err));
    if (form.width != rf_column_width(column)) {
        column->ndim = (uint32_t)rf_max(column->ndim, 1);
        column->shape[column->ndim - 1] = form.width;
    }
    column->ops = &number_ops;
    column->cached_bytes = 0;
    set_dtype(column, form.dtype);
    column->delivers_inline = true;
    column->unit_bytes =
        rf_mul(rf_add(column->unit_bytes, column->row_bytes + t->inner->row_bytes), 2);
    return RF_OK;
}

/* Rows that only resemble images are taken for numbers if they can be, unless they are levels. */
static bool takes_images(const transformed_column *t)
{
    const rf_column *inner = t->inner;
    if (t->recipe.is_for_images || rf_column_has_frames(inner))
        return true;
    return rf_column_resembles_images(inner) &&
           (inner->dtype == RF_UINT8 ||
            rf_numbers_fit(&t->recipe, number_form_of(inner), &(rf_number_form){0}, NULL) != RF_OK);
}

static rf_status wrap(rf_column *inner, const rf_transforming *how, rf_column **out, rf_error *err)
{
    if (inner->is_variable)
        return rf_fail(err, RF_ERR_ARGUMENT, "only images and numbers can be transformed");
    transformed_column *t = rf_calloc(1, sizeof *t);
    if (!t)
        return rf_no_memory(err);
    rf_column_init_like(&t->column, &image_ops, inner);
    t->inner = rf_column_retain(inner);
    t->filled = how->filled;
    t->key = rf_strdup(how->key);
    rf_status status =
        t->key ? rf_recipe_parse(how->list, how->key, &t->recipe, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = takes_images(t) ? fit_images(t, how, err) : fit_numbers(t, err);
    if (status == RF_OK)
        *out = &t->column;
    else
        destroy(&t->column);
    return status;
}

rf_status rf_transformed_column_create(rf_column *column, const rf_transforming *how,
                                       rf_column **out, rf_error *err)
{
    if (column->ops != &image_ops)
        return wrap(column, how, out, err);
    const transformed_column *t = (const transformed_column *)column;
    rf_transforming both = {rf_recipe_join(t->recipe.list, how->list), t->key, t->filled,
                            how->find_range, how->user};
    rf_status status = both.list ? wrap(t->inner, &both, out, err) : rf_no_memory(err);
    json_decref(both.list);
    return status;
}

const rf_pipeline *rf_column_pipeline_at(const rf_column *column, uint64_t row)
{
    while (column && column->ops != &image_ops)
        column = column->ops->inner ? column->ops->inner(column, &row) : NULL;
    return column ? pipeline_for((const transformed_column *)column, row) : NULL;
}

bool rf_column_keeps_scale(const rf_column *column)
{
    return column->ops->destroy != destroy ||
           rf_recipe_keeps_scale(&((const transformed_column *)column)->recipe);
}
