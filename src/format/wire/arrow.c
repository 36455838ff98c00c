#include "format/wire/arrow.h"

#include "column/derived.h"
#include "column/reshape.h"
#include "config/json.h"
#include "format/wire/flatbuffers.h"

enum {
    MESSAGE_HEADER = 2,
    SCHEMA_FIELDS = 1,
    FIELD_METADATA = 6,
    VALUE = 1,
};

static bool equals(rf_cursor text, const char *wanted)
{
    return rf_take_magic(&text, wanted) && !text.left;
}

/* In a field that is a vector of tables, the one whose first field is this string; else 0. */
static uint64_t find_named(rf_cursor all, uint64_t table, uint64_t field, const char *name)
{
    uint64_t vector = rf_fb_follow(all, rf_fb_field(all, table, field));
    for (uint64_t i = 1; i <= rf_min(rf_fb_number(all, vector, 4), all.left / 4); i++) {
        uint64_t item = rf_fb_follow(all, vector + 4 * i);
        if (equals(rf_fb_string(all, item, 0), name))
            return item;
    }
    return 0;
}

rf_cursor rf_arrow_tensor_options(rf_cursor schema, const char *name)
{
    rf_cursor start = schema;
    uint64_t message = rf_fb_follow(schema, rf_take_u32(&start) == UINT32_MAX ? 8 : 4);
    uint64_t header = rf_fb_follow(schema, rf_fb_field(schema, message, MESSAGE_HEADER));
    uint64_t field = find_named(schema, header, SCHEMA_FIELDS, name);
    uint64_t type = find_named(schema, field, FIELD_METADATA, RF_ARROW_TYPE_KEY);
    if (!equals(rf_fb_string(schema, type, VALUE), RF_ARROW_TENSOR))
        return (rf_cursor){0};
    return rf_fb_string(schema, find_named(schema, field, FIELD_METADATA, RF_ARROW_OPTIONS_KEY),
                        VALUE);
}

/* `stored` is the shape as it lies in the lists. Arrow's specification and pyarrow's writer take
 * the order in opposite senses, which agree only if it swaps pairs of axes. */
static rf_status permute(const json_t *order, const uint64_t *stored, uint32_t ndim,
                         rf_column *flat, rf_column **out, rf_error *err)
{
    rf_transposition t = {.rank = (uint8_t)ndim};
    for (uint32_t d = 0; d < ndim; d++) {
        uint64_t axis = rf_json_count(json_array_get(order, d));
        if (axis >= ndim || rf_json_count(json_array_get(order, axis)) != d ||
            stored[axis] > UINT32_MAX)
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "the order of its tensors' axes is ambiguous; save them from "
                           "np.ascontiguousarray");
        t.order[d] = (uint8_t)axis;
        t.shape[d] = (uint32_t)stored[axis];
    }
    return rf_transposed_column_create(flat, &t, out, err);
}

static rf_status shape_as(const json_t *options, rf_column *flat, rf_column **out, rf_error *err)
{
    const json_t *sides = json_object_get(options, "shape"),
                 *order = json_object_get(options, "permutation");
    uint64_t shape[RF_MAX_RANK];
    uint32_t ndim = (uint32_t)rf_min(json_array_size(sides), RF_MAX_RANK);
    bool is_permuted = false;
    for (uint32_t d = 0; d < ndim; d++) {
        shape[d] = rf_json_count(json_array_get(sides, d));
        is_permuted |= json_array_size(order) && rf_json_count(json_array_get(order, d)) != d;
    }
    if (ndim == RF_MAX_RANK || rf_product(shape, ndim) != rf_product(flat->shape, flat->ndim))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its tensors' shape does not fit its lists");
    return is_permuted ? permute(order, shape, ndim, flat, out, err)
                       : rf_reshaped_column_create(flat, shape, ndim, out, err);
}

rf_status rf_arrow_shape_tensor(rf_cursor options, rf_column **column, rf_error *err)
{
    rf_column *flat = *column;
    json_t *parsed = NULL;
    if (!options.left || flat->is_variable || flat->ndim != 1)
        return RF_OK;
    rf_status status = rf_json_parse(options.at, options.left, &parsed, err);
    if (status == RF_OK)
        status = shape_as(parsed, flat, column, err);
    json_decref(parsed);
    rf_column_release(flat);
    return status;
}
