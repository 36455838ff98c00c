#include "column/derived.h"
#include "column/inline_read.h"

typedef struct transposed_column {
    rf_column column;
    rf_column *inner;
    rf_transposition transposition;
} transposed_column;

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const transposed_column *t = (const transposed_column *)column;
    uint8_t *in, *out;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * column->row_bytes, &in, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, column->row_bytes, &out, err));
    RF_TRY(rf_read_inline(plan, t->inner, rows, in, err));
    for (size_t i = 0; i < rows.count; i++) {
        rf_undo_transposition(&t->transposition, rf_dtype_size(column->dtype),
                              in + i * column->row_bytes, out);
        rf_sink_row(plan->sink, &rows.ids[i], out);
    }
    return RF_OK;
}

static rf_status transposed_locate(const rf_column *column, rf_rows rows, rf_plan *plan,
                                   rf_error *err)
{
    return column->row_bytes ? rf_derive_rows(column, rows, column->row_bytes, make_rows, plan, err)
                             : RF_OK;
}

static void transposed_describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const transposed_column *)column)->inner;
    inner->ops->describe(inner, text);
    rf_text_add(text, ", transposed");
}

static void transposed_destroy(rf_column *column)
{
    rf_column_release(((transposed_column *)column)->inner);
    rf_free(column);
}

rf_status rf_transposed_column_create(rf_column *inner, const rf_transposition *transposition,
                                      rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = transposed_locate,
                                      .describe = transposed_describe,
                                      .destroy = transposed_destroy};
    RF_ASSERT(!inner->is_variable && transposition->rank < RF_MAX_RANK);
    transposed_column *t = rf_calloc(1, sizeof *t);
    if (!t)
        return rf_no_memory(err);
    uint64_t whole[RF_MAX_RANK] = {inner->rows};
    for (uint32_t d = 0; d < transposition->rank; d++)
        whole[d + 1] = transposition->shape[d];
    rf_column_init(&t->column, &ops, inner->dtype, whole, transposition->rank + 1U);
    RF_ASSERT(t->column.row_bytes == inner->row_bytes);
    t->inner = rf_column_retain(inner);
    t->transposition = *transposition;
    t->column.delivers_inline = true;
    t->column.unit_bytes = rf_mul(rf_add(inner->unit_bytes, rf_mul(inner->row_bytes, 2)), 2);
    *out = &t->column;
    return RF_OK;
}
