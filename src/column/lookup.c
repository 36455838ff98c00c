#include "column/lookup.h"

#include "base/number.h"
#include "column/derived.h"
#include "column/inline_read.h"

typedef struct lookup_column {
    rf_column column;
    rf_column *numbers;
    int64_t *table;
    size_t count;
} lookup_column;

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const lookup_column *l = (const lookup_column *)column;
    double *numbers;
    RF_TRY(rf_read_numbers_inline(plan, l->numbers, rows, scratch, &numbers, err));
    for (size_t i = 0; i < rows.count; i++) {
        plan->blame = &rows.ids[i];
        if (!(numbers[i] >= 0 && numbers[i] < (double)l->count) || l->table[(size_t)numbers[i]] < 0)
            return rf_fail(err, RF_ERR_CORRUPT, "the number %g stands for nothing", numbers[i]);
        uint64_t row;
        rf_set_number(column->dtype, &row, 0, (double)l->table[(size_t)numbers[i]]);
        rf_sink_row(plan->sink, &rows.ids[i], (const uint8_t *)&row);
    }
    return RF_OK;
}

static rf_status lookup_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    return rf_derive_rows(column, rows, column->row_bytes + sizeof(double), make_rows, plan, err);
}

static void lookup_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "renumbered");
}

static void lookup_destroy(rf_column *column)
{
    lookup_column *l = (lookup_column *)column;
    rf_column_release(l->numbers);
    rf_free(l->table);
    rf_free(l);
}

rf_status rf_lookup_column_create(rf_column *numbers, int64_t *table, size_t count, rf_column **out,
                                  rf_error *err)
{
    static const rf_column_ops ops = {
        .locate = lookup_locate, .describe = lookup_describe, .destroy = lookup_destroy};
    lookup_column *l = rf_malloc(sizeof *l);
    if (!l) {
        rf_free(table);
        return rf_no_memory(err);
    }
    *l = (lookup_column){.numbers = rf_column_retain(numbers), .table = table, .count = count};
    rf_column_init_like(*out = &l->column, &ops, numbers);
    l->column.delivers_inline = true;
    l->column.unit_bytes = rf_mul(numbers->unit_bytes, 2);
    return RF_OK;
}
