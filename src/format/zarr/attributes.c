/* Attributes are JSON. A text, a number, a flag or a list of numbers or flags becomes a column. */
#include "base/number.h"
#include "column/memory.h"
#include "column/texts.h"
#include "format/zarr/store.h"

/* 0 for anything else. */
static rf_dtype dtype_of(const json_t *value)
{
    return json_is_boolean(value)   ? RF_BOOL
           : json_is_integer(value) ? RF_INT64
           : json_is_real(value)    ? RF_FLOAT64
                                    : 0;
}

/* RF_ABSENT unless all the items are numbers. */
static rf_status make_numbers(const json_t *items, rf_column **out, rf_error *err)
{
    uint64_t count = json_array_size(items);
    rf_dtype dtype = dtype_of(json_array_get(items, 0));
    for (size_t i = 1; dtype && i < count; i++) {
        rf_dtype own = dtype_of(json_array_get(items, i));
        dtype = own ? rf_dtype_for_both(dtype, own) : 0;
    }
    if (!dtype)
        return RF_ABSENT;
    uint8_t *data = rf_calloc(count, rf_dtype_size(dtype));
    if (!data)
        return rf_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(items, i);
        if (dtype == RF_INT64 && json_is_integer(item))
            ((int64_t *)data)[i] = json_integer_value(item);
        else
            rf_set_number(dtype, data, i, json_number_value(item) + json_is_true(item));
    }
    rf_column like;
    rf_column_init(&like, NULL, dtype, &count, 1);
    return rf_memory_column_create(
        &like, (rf_memory_rows){.data = data, .owner = data, .release = rf_free}, out, err);
}

static rf_status add(const char *name, json_t *value, rf_attributes *out, rf_error *err)
{
    json_t *items = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    rf_stored_array array = {
        .name = (char *)name, .has_rows = json_is_array(value), .rows = json_array_size(items)};
    rf_status status = !items ? rf_no_memory(err)
                       : json_is_string(value)
                           ? rf_texts_column_create(items, NULL, 1, &array.column, err)
                           : make_numbers(items, &array.column, err);
    json_decref(items);
    out->has_unsupported |= status == RF_ABSENT;
    if (status == RF_OK)
        status = rf_stored_arrays_copy(&out->values, array, err);
    rf_column_release(array.column);
    return status == RF_ABSENT ? RF_OK : status;
}

rf_status rf_zarr_add_attributes(json_t *mapping, rf_attributes *out, rf_error *err)
{
    for (void *at = json_object_iter(mapping); at; at = json_object_iter_next(mapping, at))
        RF_TRY(add(json_object_iter_key(at), json_object_iter_value(at), out, err));
    rf_stored_arrays_sort(&out->values);
    return RF_OK;
}
