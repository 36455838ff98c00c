#include "column/json_values.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "column/memory.h"

typedef struct shape_guess {
    rf_dtype dtype; /* 0 until a number has been seen */
    size_t width;   /* 0 for single numbers */
    bool has_nulls, has_rows;
} shape_guess;

static bool fits_number(shape_guess *g, const json_t *value)
{
    rf_dtype own = json_is_boolean(value)   ? RF_BOOL
                   : json_is_integer(value) ? RF_INT64
                                            : RF_FLOAT64;
    if (json_is_null(value))
        return g->has_nulls = true;
    g->dtype = own > g->dtype ? own : g->dtype;
    return json_is_boolean(value) || json_is_number(value);
}

/* False if they are no numbers. */
static bool guess_shape(const json_t *values, shape_guess *g)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *row = json_array_get(values, i);
        size_t width = json_array_size(row);
        if (!json_is_null(row)) {
            if (g->has_rows && width != g->width)
                return false;
            g->has_rows = true;
            g->width = width;
        }
        for (size_t e = 0; e < rf_max(width, 1); e++)
            if (!fits_number(g, width ? json_array_get(row, e) : row))
                return false;
    }
    return g->dtype && rf_mul(json_array_size(values), g->width) <= RF_MAX_TABLE_FIELDS;
}

static void release(const void *memory)
{
    rf_free(memory);
}

static rf_status make_numbers(const json_t *values, shape_guess g, rf_column **out, rf_error *err)
{
    rf_column like;
    size_t rows = json_array_size(values), width = rf_max(g.width, 1);
    rf_column_init(&like, NULL, g.has_nulls ? RF_FLOAT64 : g.dtype, (uint64_t[]){rows, width},
                   g.width ? 2 : 1);
    uint8_t *data = rf_calloc(rows, like.row_bytes);
    if (!data)
        return rf_no_memory(err);
    for (size_t i = 0; i < rows * width; i++) {
        const json_t *value = json_array_get(values, i / width);
        value = g.width ? json_array_get(value, i % width) : value;
        if (like.dtype == RF_INT64 && json_is_integer(value))
            ((int64_t *)data)[i] = json_integer_value(value);
        else
            rf_set_number(like.dtype, data, i,
                          json_is_boolean(value) ? json_is_true(value)
                                                 : rf_json_number(value, NAN));
    }
    return rf_memory_column_create(
        &like, (rf_memory_rows){.data = data, .owner = data, .release = release}, out, err);
}

static bool add_text(rf_byte_vec *bytes, const json_t *value)
{
    if (json_is_string(value) || json_is_null(value))
        return RF_VEC_APPEND(*bytes, json_string_value(value), json_string_length(value));
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    bool ok = text && RF_VEC_APPEND(*bytes, text, strlen(text));
    free(text);
    return ok;
}

/* One block has the offsets, the nulls and the texts. */
static rf_status make_texts(const json_t *values, rf_column **out, rf_error *err)
{
    uint64_t rows = json_array_size(values);
    size_t nulls_at = (rows + 1) * sizeof(uint64_t), data_at = nulls_at + rows;
    rf_byte_vec block = {0};
    bool ok = RF_VEC_APPEND(block, NULL, data_at) && block.items;
    for (size_t i = 0; ok && i <= rows; i++) {
        ((uint64_t *)block.items)[i] = block.count - data_at;
        if (i == rows)
            break;
        block.items[nulls_at + i] = json_is_null(json_array_get(values, i));
        ok = add_text(&block, json_array_get(values, i));
    }
    if (!ok) {
        rf_free(block.items);
        return rf_no_memory(err);
    }
    rf_column like;
    rf_column_init(&like, NULL, RF_STRING, &rows, 1);
    rf_memory_rows all = {block.items + data_at, (const uint64_t *)block.items,
                          block.items + nulls_at, block.items, release};
    return rf_memory_column_create(&like, all, out, err);
}

rf_status rf_json_values_column_create(const json_t *values, rf_column **out, rf_error *err)
{
    shape_guess guess = {0};
    return guess_shape(values, &guess) ? make_numbers(values, guess, out, err)
                                       : make_texts(values, out, err);
}
