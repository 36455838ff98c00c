#include "column/part.h"

#include "column/missing.h"

typedef struct part_column {
    rf_column column;
    rf_column *whole;
    uint64_t first;
} part_column;

static rf_status part_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const part_column *part = (const part_column *)column;
    rows.base -= part->first; /* it may wrap, and rf_row wraps back */
    return part->whole->ops->locate(part->whole, rows, plan, err);
}

static rf_status part_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                   uint64_t shift, rf_missing_search *search, rf_error *err)
{
    const part_column *part = (const part_column *)column;
    return rf_column_find_missing(part->whole, first + part->first, end + part->first,
                                  shift - part->first, search, err);
}

static void part_describe(const rf_column *column, rf_text *text)
{
    const rf_column *whole = ((const part_column *)column)->whole;
    whole->ops->describe(whole, text);
}

static void part_destroy(rf_column *column)
{
    rf_column_release(((part_column *)column)->whole);
    rf_free(column);
}

rf_status rf_part_column_create(rf_column *whole, uint64_t first, uint64_t rows, rf_column **out,
                                rf_error *err)
{
    /* No decode: the units belong to the whole. */
    static const rf_column_ops ops = {part_locate, NULL, part_describe, part_destroy,
                                      .find_missing = part_find_missing};
    part_column *part = rf_calloc(1, sizeof *part);
    if (!part)
        return rf_no_memory(err);
    rf_column_init_like(&part->column, &ops, whole);
    part->column.rows = rows;
    part->whole = rf_column_retain(whole);
    part->first = first;
    *out = &part->column;
    return RF_OK;
}
