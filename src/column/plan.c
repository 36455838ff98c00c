#include "base/number.h"
#include "column/column.h"

/* A vector may have room for twice its items, and the engine adds a read for each range. */
#define UNIT_COST (2 * sizeof(rf_unit))
#define RANGE_COST (2 * sizeof(rf_range) + sizeof(rf_read))

rf_status rf_plan_range(rf_plan *plan, rf_range range, rf_error *err)
{
    if (rf_range_is_read(&range) && !rf_source_holds(range.source, range.offset, range.size))
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "%s: its data lies past the end of the file, which is truncated or damaged",
                       range.source->path);
    RF_TRY(rf_index_charge(plan->index, RANGE_COST));
    rf_range *slot = RF_VEC_PUSH(plan->ranges);
    if (!slot) {
        rf_index_refund(plan->index, RANGE_COST);
        return rf_no_memory(err);
    }
    *slot = range;
    return RF_OK;
}

rf_status rf_plan_pinned(rf_plan *plan, const uint8_t *data, uint64_t size, uint64_t tag,
                         rf_error *err)
{
    plan->needs_pins = true;
    return rf_plan_range(plan, (rf_range){.size = size, .tag = tag, .data = data}, err);
}

rf_status rf_plan_unit(rf_plan *plan, rf_unit unit, rf_error *err)
{
    const rf_unit *last = plan->units.count ? &plan->units.items[plan->units.count - 1] : NULL;
    unit.first_range = last ? last->first_range + last->range_count : 0;
    unit.range_count = plan->ranges.count - unit.first_range;
    RF_TRY(rf_index_charge(plan->index, UNIT_COST));
    rf_unit *slot = RF_VEC_PUSH(plan->units);
    if (!slot) {
        rf_index_refund(plan->index, UNIT_COST);
        return rf_no_memory(err);
    }
    *slot = unit;
    return RF_OK;
}

void rf_plan_clear(rf_plan *plan)
{
    rf_index_refund(plan->index, plan->units.count * UNIT_COST + plan->ranges.count * RANGE_COST);
    rf_free(plan->units.items);
    rf_free(plan->ranges.items);
    plan->needs_pins = false;
    memset(&plan->units, 0, sizeof plan->units);
    memset(&plan->ranges, 0, sizeof plan->ranges);
}

rf_status rf_plan_cache_remote(rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < plan->ranges.count && !plan->index->wanted; i++) {
        rf_range *range = &plan->ranges.items[i];
        rf_cursor bytes = {0};
        if (!rf_range_is_read(range) || !rf_source_is_remote(range->source) ||
            range->size > rf_io_tuning_for(plan->index->io, range->source).page_bytes)
            continue;
        RF_TRY(rf_note_miss(
            rf_index_get(plan->index, range->source, range->offset, range->size, &bytes, err),
            &missed));
        range->data = bytes.at;
        range->is_pinned = plan->needs_pins = true;
    }
    return missed ? RF_AGAIN : RF_OK;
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

rf_status rf_plan_read(rf_plan *plan, const rf_column *inner, rf_rows rows, void *out,
                       rf_error *err)
{
    rf_sink sink = {.ids = rows.ids, .end_to_end = out, .row_bytes = inner->row_bytes};
    rf_plan own = {.index = plan->index,
                   .codecs = plan->codecs,
                   .sink = &sink,
                   .keep_decoded = inner->dtype && rf_column_is_kept(inner, plan->keep_bytes),
                   .keep_bytes = plan->keep_bytes,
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

rf_status rf_plan_read_numbers(rf_plan *plan, const rf_column *inner, rf_rows rows,
                               rf_scratch *scratch, double **out, rf_error *err)
{
    uint8_t *stored;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * inner->row_bytes, &stored, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof **out, out, err));
    RF_TRY(rf_plan_read(plan, inner, rows, stored, err));
    for (size_t i = 0; i < rows.count; i++)
        (*out)[i] = rf_number_at(inner->dtype, stored, i);
    return RF_OK;
}
