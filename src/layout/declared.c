/* What a description says that columns are. */
#include <inttypes.h>

#include "base/number.h"
#include "column/reshape.h"
#include "layout/opener.h"

/* By its new name or its stored one. NULL if it is only among those that are not asked for, which a
 * format need not make. */
static rf_status find_declared(const rf_opener *o, const char *name, rf_named_column **out)
{
    json_t *names = o->described->columns;
    for (void *at = json_object_iter(names); at && !json_object_get(names, name);
         at = json_object_iter_next(names, at))
        if (strcmp(json_string_value(json_object_iter_value(at)), name) == 0)
            name = json_object_iter_key(at);
    if ((*out = rf_named_columns_find(&o->dataset->columns, name)) || o->opts->columns)
        return RF_OK;
    return rf_dataset_find(o->dataset, name, &(const rf_named_column *){NULL}, o->err);
}

static rf_status declare_shape(const rf_opener *o, const char *name, const json_t *sides)
{
    rf_named_column *named;
    rf_column *view;
    uint64_t shape[RF_MAX_RANK];
    uint32_t ndim = (uint32_t)json_array_size(sides);
    RF_TRY(find_declared(o, name, &named));
    if (!named)
        return RF_OK;
    for (uint32_t d = 0; d < ndim; d++)
        shape[d] = rf_json_count(json_array_get(sides, d));
    const rf_column *column = named->column;
    if (column->is_variable || column->is_frames ||
        rf_product(shape, ndim) != rf_product(column->shape, column->ndim))
        return rf_fail(
            o->err, RF_ERR_ARGUMENT,
            "the layout gives '%s' a shape, which takes plain numbers and as many as a row has",
            name);
    RF_TRY(rf_reshaped_column_create(named->column, shape, ndim, &view, o->err));
    rf_named_column_replace(named, view);
    return RF_OK;
}

rf_status rf_opener_declare_kind(const rf_opener *o, rf_named_column *named, bool is_image)
{
    rf_column *column = named->column, *view;
    if (column->is_image == is_image)
        return RF_OK;
    if (column->is_variable || column->ndim < 2)
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "'%s' cannot be images: its rows are neither images' files that can be "
                       "decoded, nor numbers with two axes or more",
                       named->info.name);
    uint64_t shape[RF_MAX_RANK] = {[2] = 1}; /* grey gets its channel */
    memcpy(shape, column->shape, column->ndim * sizeof *shape);
    RF_TRY(
        rf_reshaped_column_create(column, shape, (uint32_t)rf_max(column->ndim, 3), &view, o->err));
    view->is_image = is_image;
    rf_named_column_replace(named, view);
    return RF_OK;
}

/* Decoded frames are images whatever is said. */
static rf_status declare_images(const rf_opener *o, bool *is_listed)
{
    rf_named_columns *columns = &o->dataset->columns;
    rf_named_column *named;
    for (const char *const *name = o->described->images; *name; name++) {
        RF_TRY(find_declared(o, *name, &named));
        if (named)
            is_listed[named - columns->items] = true;
    }
    for (size_t i = 0; i < columns->count; i++) {
        named = &columns->items[i];
        bool has_range = named->range != RF_RANGE_UNSETTLED && named->column->is_image;
        if (is_listed[i] || !(named->column->is_frames || has_range))
            RF_TRY(rf_opener_declare_kind(o, named, is_listed[i]));
    }
    return RF_OK;
}

/* A range says that it is of images, however small they are. */
static rf_status declare_range(const rf_opener *o, const char *name, rf_pixel_range range)
{
    rf_named_column *named;
    RF_TRY(find_declared(o, name, &named));
    if (!named || (named->column->dtype == RF_UINT8 && range == RF_RANGE_LEVELS))
        return RF_OK;
    const rf_column *column = named->column;
    if (!rf_dtype_is_float(column->dtype) || column->ndim < 2)
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "the layout gives '%s' a range, which only images of floats can have", name);
    named->range = range;
    return rf_column_could_be_plain_image(column) && range != RF_RANGE_NONE
               ? rf_opener_declare_kind(o, named, true)
               : RF_OK;
}

rf_status rf_opener_apply_declarations(const rf_opener *o)
{
    json_t *shapes = o->described->shapes, *ranges = o->described->range;
    for (void *at = json_object_iter(shapes); at; at = json_object_iter_next(shapes, at))
        RF_TRY(declare_shape(o, json_object_iter_key(at), json_object_iter_value(at)));
    for (void *at = json_object_iter(ranges); at; at = json_object_iter_next(ranges, at))
        RF_TRY(declare_range(o, json_object_iter_key(at),
                             rf_description_range(json_object_iter_value(at))));
    if (!o->described->images)
        return RF_OK;
    bool *is_listed = rf_calloc(o->dataset->columns.count, sizeof *is_listed);
    rf_status status = is_listed ? declare_images(o, is_listed) : rf_no_memory(o->err);
    rf_free(is_listed);
    return status;
}

/* Every column of (H, W, 1 or 3) used to be images, and tensors used to be flat. */
void rf_opener_note_former_columns(const rf_opener *o)
{
    rf_text images = {"\"images\": ["}, shapes = {"\"shapes\": {"};
    size_t image_count = 0, tensor_count = 0;
    bool has_other_kind = false;
    for (size_t i = 0; i < o->dataset->columns.count; i++) {
        const rf_named_column *named = &o->dataset->columns.items[i];
        const rf_column *column = named->column, *flat = rf_reshaped_column_inner(column);
        if (flat && flat->ndim == 1 && column->ndim != 1) {
            rf_text_add(&shapes, "%s\"%s\": [%" PRIu64 "]", tensor_count++ ? ", " : "",
                        named->info.name, flat->shape[0]);
        } else if (rf_column_could_be_plain_image(column) && !column->is_frames) {
            rf_text_add(&images, "%s\"%s\"", image_count++ ? ", " : "", named->info.name);
            has_other_kind |= !column->is_image;
        }
    }
    rf_text_add(&images, "]");
    rf_text_add(&shapes, "}");
    if (has_other_kind && !o->described->images && o->may_enter)
        rf_dataset_note_former(o->dataset, false, images.chars);
    if (tensor_count && !o->described->shapes)
        rf_dataset_note_former(o->dataset, false, shapes.chars);
}

void rf_opener_note_former_list(const rf_opener *o)
{
    rf_text list = {"\"columns\": ["};
    for (size_t i = 0; i < o->dataset->columns.count; i++)
        rf_text_add(&list, "%s\"%s\"", i ? ", " : "", o->dataset->columns.items[i].info.name);
    rf_text_add(&list, "]");
    if (!o->opts->columns && !o->described->columns)
        rf_dataset_note_former(o->dataset, false, list.chars);
}
