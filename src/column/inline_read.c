#include "column/inline_read.h"

#include "base/number.h"
#include "codec/shuffle.h"
#include "column/sizes.h"

typedef struct buffer_sink {
    rf_sink sink;
    const rf_column *column;
    const uint64_t *ids;
    void *rows;
    rf_scratch *scratch; /* for strings */
    rf_index_reader *index;
} buffer_sink;

static void copy_row(rf_sink *sink, const uint64_t *id, rf_decoded row)
{
    const buffer_sink *buffer = (const buffer_sink *)sink;
    size_t bytes = buffer->column->row_bytes;
    uint8_t *dest =
        memcpy((uint8_t *)buffer->rows + (size_t)(id - buffer->ids) * bytes, row.data, bytes);
    if (row.is_swapped)
        rf_swap_bytes(dest, bytes, rf_dtype_size(buffer->column->dtype));
}

static rf_status copy_string(rf_sink *sink, const uint64_t *id, size_t element, rf_value value,
                             rf_error *err)
{
    const buffer_sink *buffer = (const buffer_sink *)sink;
    char **string = (char **)buffer->rows + (id - buffer->ids);
    *string = NULL;
    if (!value.data)
        return RF_OK;
    RF_TRY(rf_scratch_take(buffer->scratch, buffer->index, value.size + 1, (void *)string, err));
    memcpy(*string, value.data, value.size);
    (*string)[value.size] = '\0';
    return RF_OK;
}

static rf_status get_ranges(rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < plan->ranges.count; i++) {
        rf_range *range = &plan->ranges.items[i];
        rf_cursor bytes = {0};
        if (!rf_range_is_read(range))
            continue;
        RF_TRY(rf_note_miss(
            rf_index_get(plan->index, range->source, range->offset, range->size, &bytes, err),
            &missed));
        range->data = bytes.at;
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status decode_now(rf_plan *plan, const rf_unit *unit, rf_error *err)
{
    uint64_t bytes = rf_add(unit->scratch_bytes, 64);
    RF_TRY(rf_index_charge(plan->index, bytes));
    uint8_t *scratch = rf_malloc(bytes);
    rf_status status = scratch ? RF_OK : rf_no_memory(err);
    if (scratch) {
        uint64_t blame, frames = 0;
        rf_decode work = {.unit = unit,
                          .ranges =
                              unit->range_count ? &plan->ranges.items[unit->first_range] : NULL,
                          .scratch = scratch + -(uintptr_t)scratch % 64,
                          .codecs = plan->codecs,
                          .cache = plan->index->cache,
                          .sink = plan->sink,
                          .blame = &blame,
                          .frames = &frames};
        status = rf_unit_decode(&work, err);
    }
    rf_free(scratch);
    rf_index_refund(plan->index, bytes);
    return status;
}

static rf_status read_into(rf_plan *plan, rf_rows rows, buffer_sink sink, rf_error *err)
{
    static const rf_sink_ops ops = {.row = copy_row, .value = copy_string};
    const rf_column *inner = sink.column;
    RF_TRY(rf_column_check_one_size(inner, err));
    sink.sink.ops = &ops;
    sink.ids = rows.ids;
    sink.index = plan->index;
    rf_plan own = {.index = plan->index,
                   .codecs = plan->codecs,
                   .sink = &sink.sink,
                   .caches_decoded = inner->dtype && rf_column_is_small(inner, plan->small_bytes),
                   .small_bytes = plan->small_bytes,
                   .blame = rows.ids};
    rf_status status = inner->ops->locate(inner, rows, &own, err);
    if (status == RF_OK)
        status = get_ranges(&own, err);
    for (size_t i = 0; status == RF_OK && i < own.units.count; i++) {
        own.blame = own.units.items[i].rows.ids;
        status = decode_now(&own, &own.units.items[i], err);
    }
    plan->blame = own.blame;
    rf_plan_clear(&own);
    return status;
}

rf_status rf_read_inline(rf_plan *plan, const rf_column *inner, rf_rows rows, void *out,
                         rf_error *err)
{
    return read_into(plan, rows, (buffer_sink){.column = inner, .rows = out}, err);
}

rf_status rf_read_strings_inline(rf_plan *plan, const rf_column *inner, rf_rows rows,
                                 rf_scratch *scratch, char ***out, rf_error *err)
{
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof **out, (void *)out, err));
    return read_into(plan, rows,
                     (buffer_sink){.column = inner, .rows = (void *)*out, .scratch = scratch}, err);
}

rf_status rf_read_numbers_inline(rf_plan *plan, const rf_column *inner, rf_rows rows,
                                 rf_scratch *scratch, double **out, rf_error *err)
{
    uint8_t *stored;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * inner->row_bytes, &stored, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof **out, out, err));
    RF_TRY(rf_read_inline(plan, inner, rows, stored, err));
    for (size_t i = 0; i < rows.count; i++)
        (*out)[i] = rf_number_at(inner->dtype, stored, i);
    return RF_OK;
}
