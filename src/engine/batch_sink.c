#include "engine/batch_sink.h"

#include <string.h>

#include "base/assert.h"
#include "base/hash.h"
#include "codec/shuffle.h"

uint64_t rf_rows_checksum(const uint64_t *ids, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += rf_mix64(ids[i] + RF_GOLDEN_RATIO);
    return sum;
}

static void note_delivery(rf_batch_sink *sink, const uint64_t *id)
{
    if (RF_HAS_ASSERTIONS)
        sink->delivered += rf_rows_checksum(id, 1);
}

static void write_row(const rf_batch_sink *sink, uint8_t *dest, rf_decoded row)
{
    if (!sink->planar)
        memcpy(dest, row.data, sink->row_bytes);
    else if (sink->width == 1)
        sink->planar(dest, sink->row_bytes / 3, row.data, sink->row_bytes / 3);
    else
        rf_planar3_wide(dest, row.data, sink->row_bytes / 3 / sink->width, sink->width);
    if (row.is_swapped)
        rf_swap_bytes(dest, sink->row_bytes, sink->width);
}

static void write_all(const rf_batch_sink *sink, const uint64_t *id, rf_decoded row)
{
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        write_row(sink, sink->has_uses ? sink->dests[d].use->memory : sink->dests[d].memory, row);
}

static void transform_all(const rf_batch_sink *sink, const uint64_t *id,
                          const rf_pipeline *pipeline, rf_part part, rf_decoded image)
{
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++) {
        const rf_use *use = sink->dests[d].use;
        rf_frame frame = {.in = image.data,
                          .out = use->memory,
                          .seed = use->seed,
                          .number = use->number,
                          .is_shrunk = image.is_shrunk,
                          .streams = sink->streams};
        rf_pipeline_run(pipeline, part, &frame, sink->transform_scratch);
    }
}

static bool is_in_range(rf_batch_sink *sink, const uint64_t *id, const uint8_t *row)
{
    const rf_pipeline *p = sink->sink.pipeline;
    size_t count = rf_form_bytes(p->in) / rf_dtype_size(p->in.dtype);
    if (!sink->refused &&
        !rf_range_holds(p->range, p->in.dtype, row, count, &sink->refused_value)) {
        sink->refused = id;
        sink->refused_range = p->range;
    }
    return !sink->refused;
}

rf_status rf_batch_sink_check(const rf_batch_sink *sink, uint64_t *blame, rf_error *err)
{
    if (!sink->refused)
        return RF_OK;
    *blame = *sink->refused;
    return rf_fail(
        err, RF_ERR_ARGUMENT,
        "it has the value %g, but the column's range is from 0 to %d: declare the right "
        "one with layout={\"range\": {COLUMN: 255}}, or 1, or None if these are no colours",
        sink->refused_value, sink->refused_range == RF_RANGE_LEVELS ? 255 : 1);
}

static void transform_row(rf_batch_sink *sink, const uint64_t *id, rf_decoded row)
{
    const rf_pipeline *p = sink->sink.pipeline;
    uint8_t *fixed = sink->transform_scratch + p->scratch_bytes, *copy = fixed + p->most_bytes;
    size_t width = rf_dtype_size(p->in.dtype);
    if ((row.is_swapped && width > 1) || (uintptr_t)row.data % width) {
        row.data = memcpy(copy, row.data, rf_form_bytes(p->in));
        if (row.is_swapped)
            rf_swap_bytes(copy, rf_form_bytes(p->in), width);
    }
    if (p->range != RF_RANGE_UNSETTLED && !is_in_range(sink, id, row.data))
        return;
    uint64_t bytes = rf_form_bytes(rf_form_between(p->fixed));
    rf_cached_row *cached =
        sink->cache ? rf_frame_cache_reserve(sink->cache, sink->column, *id, bytes) : NULL;
    if (!cached && (!p->is_worth_sharing || rf_batch_sink_uses(sink, id) == 1)) {
        transform_all(sink, id, p, RF_ALL_STEPS, row);
        return;
    }
    rf_frame frame = {
        .in = row.data, .out = cached ? cached->data : fixed, .is_shrunk = row.is_shrunk};
    rf_pipeline_run(p, RF_FIXED_STEPS, &frame, sink->transform_scratch);
    row.data = frame.out;
    transform_all(sink, id, p, RF_LATER_STEPS, row);
    if (cached) {
        cached->pipeline = p;
        rf_frame_cache_add(sink->cache, cached);
    }
}

static void cache_row(const rf_batch_sink *sink, uint64_t id, rf_decoded row)
{
    rf_cached_row *cached = rf_frame_cache_reserve(sink->cache, sink->column, id, sink->row_bytes);
    if (!cached)
        return;
    memcpy(cached->data, row.data, sink->row_bytes);
    if (row.is_swapped)
        rf_swap_bytes(cached->data, sink->row_bytes, sink->width);
    rf_frame_cache_add(sink->cache, cached);
}

static void take_row(rf_sink *base, const uint64_t *id, rf_decoded row)
{
    rf_batch_sink *sink = (rf_batch_sink *)base;
    note_delivery(sink, id);
    if (base->pipeline) {
        transform_row(sink, id, row);
        return;
    }
    write_all(sink, id, row);
    if (sink->cache)
        cache_row(sink, *id, row);
}

void rf_batch_sink_cached_row(rf_batch_sink *sink, const uint64_t *id, const rf_cached_row *cached)
{
    rf_decoded row = {.data = cached->data};
    note_delivery(sink, id);
    if (cached->pipeline)
        transform_all(sink, id, cached->pipeline, RF_LATER_STEPS, row);
    else
        write_all(sink, id, row);
}

static rf_status take_value(rf_sink *base, const uint64_t *id, size_t element, rf_value value,
                            rf_error *err)
{
    rf_batch_sink *sink = (rf_batch_sink *)base;
    if (!element)
        note_delivery(sink, id);
    if (value.size) {
        uint8_t *copy = rf_arena_take(sink->values, value.size);
        if (!copy)
            return rf_no_memory(err);
        value.data = memcpy(copy, value.data, value.size);
    }
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        memcpy(sink->dests[d].memory + element * sizeof value, &value, sizeof value);
    return RF_OK;
}

static rf_region region_of(const rf_sink *base, const uint64_t *id)
{
    const rf_batch_sink *sink = (const rf_batch_sink *)base;
    const rf_pipeline *p = base->pipeline;
    if (!p || p->range != RF_RANGE_UNSETTLED || (sink->cache && !p->fixed_steps))
        return RF_WHOLE_IMAGE;
    rf_region all = {.top = UINT32_MAX, .left = UINT32_MAX};
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++) {
        rf_region own = rf_pipeline_region(p, sink->dests[d].use->seed);
        all = (rf_region){(uint32_t)rf_min(all.top, own.top), (uint32_t)rf_min(all.left, own.left),
                          (uint32_t)rf_max(all.bottom, own.bottom),
                          (uint32_t)rf_max(all.right, own.right)};
    }
    return all;
}

const rf_sink_ops rf_batch_sink_ops = {.row = take_row, .value = take_value, .region = region_of};
