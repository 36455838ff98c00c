#include "column/column.h"

/* A vector may have space for twice its items, and the engine adds a read for each range. */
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
    rf_scratch_free(&plan->maps, plan->index);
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
