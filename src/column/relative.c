#include <stdlib.h>

#include "base/number.h"
#include "base/search.h"
#include "column/derived.h"
#include "column/inline_read.h"

typedef struct relative_column {
    rf_column column;
    rf_column *values, *origins;
    uint64_t reach;
    size_t dim_count;
    uint64_t dims[];
} relative_column;

/* The distinct rows of one column that some of ours need, and their values. */
typedef struct needed {
    uint64_t *ids;
    size_t count;
    uint8_t *data;
} needed;

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t row_for(const relative_column *r, uint64_t row, bool is_origin)
{
    uint64_t span = 2 * r->reach + 1;
    return row / span + (is_origin ? 0 : row % span - r->reach);
}

static rf_status read_needed(const relative_column *r, rf_rows rows, bool is_origin, needed *n,
                             rf_plan *plan, rf_scratch *scratch, rf_error *err)
{
    const rf_column *column = is_origin ? r->origins : r->values;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof *n->ids, &n->ids, err));
    for (size_t i = 0; i < rows.count; i++)
        n->ids[i] = row_for(r, rf_row(rows, i), is_origin);
    if (!is_origin)
        qsort(n->ids, rows.count, sizeof *n->ids, by_value);
    for (size_t i = 0; i < rows.count; i++)
        if (!n->count || n->ids[i] != n->ids[n->count - 1])
            n->ids[n->count++] = n->ids[i];
    RF_TRY(rf_scratch_take(scratch, plan->index, n->count * column->row_bytes, &n->data, err));
    rf_status status =
        rf_read_inline(plan, column, (rf_rows){.ids = n->ids, .count = n->count}, n->data, err);
    size_t blamed = 0; /* one of ours, since the other is in the scratch */
    while (status < 0 && blamed + 1 < rows.count &&
           row_for(r, rf_row(rows, blamed), is_origin) != *plan->blame)
        blamed++;
    plan->blame = &rows.ids[blamed];
    return status;
}

static const uint8_t *values_of(const needed *n, const rf_column *column, uint64_t row)
{
    return n->data + (rf_first_above(n->ids, n->count, row) - 1) * column->row_bytes;
}

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const relative_column *r = (const relative_column *)column;
    needed values = {0}, origins = {0};
    uint8_t *out;
    bool missed = false;
    RF_TRY(rf_scratch_take(scratch, plan->index, column->row_bytes, &out, err));
    RF_TRY(rf_note_miss(read_needed(r, rows, false, &values, plan, scratch, err), &missed));
    RF_TRY(rf_note_miss(read_needed(r, rows, true, &origins, plan, scratch, err), &missed));
    for (size_t i = 0; !missed && i < rows.count; i++) {
        const uint8_t *value = values_of(&values, r->values, row_for(r, rf_row(rows, i), false));
        const uint8_t *origin = values_of(&origins, r->origins, row_for(r, rf_row(rows, i), true));
        memcpy(out, value, column->row_bytes);
        for (const uint64_t *dim = r->dims; dim < r->dims + r->dim_count; dim++)
            rf_set_number(column->dtype, out, *dim,
                          rf_number_at(column->dtype, value, *dim) -
                              rf_number_at(r->origins->dtype, origin, *dim));
        rf_sink_row(plan->sink, &rows.ids[i], out);
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status relative_locate(const rf_column *column, rf_rows rows, rf_plan *plan,
                                 rf_error *err)
{
    uint64_t row_bytes = column->row_bytes + ((const relative_column *)column)->origins->row_bytes;
    return rf_derive_rows(column, rows, row_bytes + 2 * sizeof(uint64_t), make_rows, plan, err);
}

static void relative_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "relative to another column");
}

static void relative_destroy(rf_column *column)
{
    rf_column_release(((relative_column *)column)->values);
    rf_column_release(((relative_column *)column)->origins);
    rf_free(column);
}

rf_status rf_relative_column_create(rf_column *values, rf_column *origins, const uint64_t *dims,
                                    size_t dim_count, uint64_t reach, rf_column **out,
                                    rf_error *err)
{
    static const rf_column_ops ops = {.locate = relative_locate,
                                      .decode = NULL,
                                      .describe = relative_describe,
                                      .destroy = relative_destroy};
    uint64_t width = rf_min(rf_column_width(values), rf_column_width(origins));
    bool fits = (values->dtype == RF_FLOAT32 || values->dtype == RF_FLOAT64) && values->ndim <= 1 &&
                rf_columns_align(values, origins) &&
                (dims || rf_column_width(values) == rf_column_width(origins));
    for (size_t i = 0; dims && i < dim_count; i++)
        fits &= dims[i] < width;
    if (!fits)
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "a relative window needs vectors of floats that both have its relative_dims, "
            "or with none that are equally wide");
    if (rf_mul(values->rows, 2 * reach + 1) > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a relative window reaches too far for so many rows");
    dim_count = dims ? dim_count : width;
    relative_column *r = rf_calloc(1, sizeof *r + dim_count * sizeof *dims);
    if (!r)
        return rf_no_memory(err);
    *r = (relative_column){.column = {0},
                           .values = rf_column_retain(values),
                           .origins = rf_column_retain(origins),
                           .reach = reach,
                           .dim_count = dim_count};
    rf_column_init_like(*out = &r->column, &ops, values);
    r->column.rows *= 2 * reach + 1;
    r->column.delivers_inline = true;
    r->column.unit_bytes = rf_mul(rf_add(values->unit_bytes, origins->unit_bytes), 2);
    for (size_t i = 0; i < dim_count; i++)
        r->dims[i] = dims ? dims[i] : i;
    return RF_OK;
}
