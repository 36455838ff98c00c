#include "column/transformed.h"

#include "column/concat.h"
#include "column/derived.h"
#include "transform/numbers.h"

typedef struct transformed_column {
    rf_column column;
    rf_column *inner;
    rf_recipe recipe;
    rf_pipeline pipeline; /* of images */
} transformed_column;

static rf_status images_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const transformed_column *t = (const transformed_column *)column;
    size_t first = plan->units.count;
    plan->sink->pipeline = &t->pipeline;
    rf_status status = t->inner->ops->locate(t->inner, rows, plan, err);
    plan->sink->pipeline = NULL;
    for (size_t i = first; i < plan->units.count; i++)
        plan->units.items[i].pipeline = &t->pipeline;
    return status;
}

static rf_status make_numbers(const rf_column *column, rf_rows rows, rf_plan *plan,
                              rf_scratch *scratch, rf_error *err)
{
    const transformed_column *t = (const transformed_column *)column;
    uint8_t *in, *out;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * t->inner->row_bytes, &in, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * column->row_bytes, &out, err));
    RF_TRY(rf_plan_read(plan, t->inner, rows, in, err));
    rf_numbers_apply(&t->recipe, t->inner->dtype, in,
                     rows.count * rf_product(column->shape, column->ndim), out);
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
    rf_free(t);
}

static const rf_column_ops image_ops = {images_locate, NULL, describe, destroy};
static const rf_column_ops number_ops = {numbers_locate, NULL, describe, destroy};

static void set_dtype(rf_column *column, rf_dtype dtype)
{
    column->dtype = dtype;
    column->row_bytes = rf_mul(rf_product(column->shape, column->ndim), rf_dtype_size(dtype));
}

static rf_status fit_images(transformed_column *t, rf_error *err)
{
    rf_column *column = &t->column;
    const uint64_t *shape = column->shape;
    if (!rf_column_is_image(column) && column->ndim != 2)
        return rf_fail(err, RF_ERR_ARGUMENT, "its rows are no images: (H, W), or (H, W, 1 or 3)");
    rf_form in = {column->dtype, (uint32_t)rf_min(shape[0], UINT32_MAX),
                  (uint32_t)rf_min(shape[1], UINT32_MAX),
                  column->ndim == 3 ? (uint32_t)shape[2] : 1};
    RF_TRY(rf_pipeline_fit(&t->recipe, in, &t->pipeline, err));
    column->shape[0] = t->pipeline.out.height;
    column->shape[1] = t->pipeline.out.width;
    set_dtype(column, t->pipeline.out.dtype);
    column->is_frames = true;
    column->is_channels_last = t->recipe.is_channels_last;
    column->room_bytes = rf_sink_room_bytes(&t->pipeline);
    column->kept_bytes = rf_form_bytes(rf_form_between(t->pipeline.fixed));
    return RF_OK;
}

static rf_status fit_numbers(transformed_column *t, rf_error *err)
{
    rf_column *column = &t->column;
    rf_dtype dtype = column->dtype;
    RF_TRY(rf_numbers_check(&t->recipe, rf_column_width(column),
                            rf_product(column->shape, column->ndim), &dtype, err));
    column->ops = &number_ops;
    set_dtype(column, dtype);
    column->fills_while_planning = true;
    column->unit_bytes =
        rf_mul(rf_add(column->unit_bytes, column->row_bytes + t->inner->row_bytes), 2);
    return RF_OK;
}

static rf_status wrap(rf_column *inner, json_t *list, const char *key, rf_column **out,
                      rf_error *err)
{
    if (inner->is_variable)
        return rf_fail(err, RF_ERR_ARGUMENT, "only images and numbers can be transformed");
    transformed_column *t = rf_calloc(1, sizeof *t);
    if (!t)
        return rf_no_memory(err);
    rf_column_init_like(&t->column, &image_ops, inner);
    t->inner = rf_column_retain(inner);
    rf_status status = rf_recipe_parse(list, key, &t->recipe, err);
    if (status == RF_OK)
        status = t->recipe.is_for_images || inner->is_frames || rf_column_is_image(inner)
                     ? fit_images(t, err)
                     : fit_numbers(t, err);
    if (status == RF_OK)
        *out = &t->column;
    else
        destroy(&t->column);
    return status;
}

/* A mix's sources have transforms of their own, so each gets its own sequel. */
static rf_status transform_parts(const rf_column *column, json_t *list, const char *key,
                                 rf_column **out, rf_error *err)
{
    size_t count;
    rf_column *const *parts = rf_concat_parts(column, &count);
    rf_column **own = rf_calloc(count, sizeof(rf_column *));
    rf_status status = own ? RF_OK : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        status = rf_transformed_column_create(parts[i], list, key, &own[i], err);
    if (status == RF_OK)
        status = rf_concat_column_create(own, count, out, err);
    for (size_t i = 0; own && i < count; i++)
        rf_column_release(own[i]);
    rf_free(own);
    return status;
}

rf_status rf_transformed_column_create(rf_column *column, json_t *list, const char *key,
                                       rf_column **out, rf_error *err)
{
    if (!column->room_bytes)
        return wrap(column, list, key, out, err);
    if (rf_column_is_concat(column))
        return transform_parts(column, list, key, out, err);
    const transformed_column *t = (const transformed_column *)column;
    json_t *both = rf_recipe_join(t->recipe.list, list);
    rf_status status = both ? wrap(t->inner, both, key, out, err) : rf_no_memory(err);
    json_decref(both);
    return status;
}
