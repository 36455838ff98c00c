#include "column/memory.h"

/* Units of about this much let the workers share the copying. */
#define UNIT_BYTES RF_KIB(256)

typedef struct memory_column {
    rf_column column;
    rf_memory_rows rows;
} memory_column;

static uint64_t value_bytes(const memory_column *memory, uint64_t row)
{
    const uint64_t *offsets = memory->rows.offsets;
    size_t elements = memory->column.row_bytes / sizeof(rf_value);
    return offsets ? offsets[(row + 1) * elements] - offsets[row * elements] : 0;
}

static rf_status memory_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    for (size_t first = 0, end = 0; first < rows.count; first = end) {
        uint64_t values = 0;
        while (end < rows.count && values + (end - first) * column->row_bytes < UNIT_BYTES)
            values += value_bytes((const memory_column *)column, rf_row(rows, end++));
        rf_unit unit = {
            .column = column, .rows = rf_rows_between(rows, first, end), .value_bytes = values};
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return RF_OK;
}

static rf_status memory_decode(const rf_decode *work, rf_error *err)
{
    const memory_column *memory = (const memory_column *)work->unit->column;
    size_t row_bytes = memory->column.row_bytes, elements = row_bytes / sizeof(rf_value);
    rf_rows rows = work->unit->rows;
    for (size_t i = 0; i < rows.count; i++) {
        if (!memory->rows.offsets) {
            rf_sink_row(work->sink, &rows.ids[i], memory->rows.data + rf_row(rows, i) * row_bytes);
            continue;
        }
        for (size_t e = 0, at = rf_row(rows, i) * elements; e < elements; e++, at++) {
            const rf_memory_rows *all = &memory->rows;
            rf_value value = all->nulls && all->nulls[at]
                                 ? RF_NULL_VALUE
                                 : rf_value_of(all->data + all->offsets[at],
                                               all->offsets[at + 1] - all->offsets[at]);
            RF_TRY(rf_sink_value(work->sink, &rows.ids[i], e, value, err));
        }
    }
    return RF_OK;
}

static void memory_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "in memory");
}

static void memory_destroy(rf_column *column)
{
    memory_column *memory = (memory_column *)column;
    memory->rows.release(memory->rows.owner);
    rf_free(memory);
}

rf_status rf_memory_column_create(const rf_column *like, rf_memory_rows rows, rf_column **out,
                                  rf_error *err)
{
    static const rf_column_ops ops = {.locate = memory_locate,
                                      .decode = memory_decode,
                                      .describe = memory_describe,
                                      .destroy = memory_destroy};
    memory_column *memory = rf_calloc(1, sizeof *memory);
    if (!memory) {
        rows.release(rows.owner);
        return rf_no_memory(err);
    }
    rf_column_init_like(&memory->column, &ops, like);
    memory->column.unit_bytes = memory->column.decoder_bytes = 0;
    memory->column.is_frames = memory->column.is_costly = false;
    memory->column.key_interval = memory->column.rgb_bytes = memory->column.cached_bytes = 0;
    memory->rows = rows;
    *out = &memory->column;
    return RF_OK;
}
