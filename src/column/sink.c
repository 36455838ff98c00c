#include "column/sink.h"

#include <string.h>

#include "codec/shuffle.h"

static const rf_use *use_at(const rf_sink *sink, size_t dest)
{
    return (const rf_use *)sink->dests[dest];
}

static void write_row(const rf_sink *sink, uint8_t *dest, const uint8_t *row, bool is_swapped)
{
    if (!sink->planar)
        memcpy(dest, row, sink->row_bytes);
    else if (sink->width == 1)
        sink->planar(dest, sink->row_bytes / 3, row, sink->row_bytes / 3);
    else
        rf_planar3_wide(dest, row, sink->row_bytes / 3 / sink->width, sink->width);
    if (is_swapped)
        rf_swap_bytes(dest, sink->row_bytes, sink->width);
}

static void write_all(const rf_sink *sink, size_t i, const uint8_t *row, bool is_swapped)
{
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        write_row(sink, sink->has_uses ? use_at(sink, d)->memory : sink->dests[d], row, is_swapped);
}

static void transform_all(const rf_sink *sink, size_t i, const rf_pipeline *pipeline, rf_part part,
                          const uint8_t *image)
{
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++) {
        const rf_use *use = use_at(sink, d);
        rf_frame frame = {image,
                          use->memory,
                          use->seed,
                          use->number,
                          .is_shrunk = sink->is_shrunk,
                          .streams = sink->streams};
        rf_pipeline_run(pipeline, part, &frame, sink->room);
    }
}

/* The room has the pipeline's scratch, the result of its fixed steps, and a copy of the input. */
uint64_t rf_sink_room_bytes(const rf_pipeline *p)
{
    return p->scratch_bytes + p->most_bytes +
           (rf_dtype_size(p->in.dtype) > 1 ? rf_form_bytes(p->in) : 0);
}

static bool keeps_to_range(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    const rf_pipeline *p = sink->pipeline;
    size_t count = rf_form_bytes(p->in) / rf_dtype_size(p->in.dtype);
    if (!sink->refused &&
        !rf_range_holds(p->range, p->in.dtype, row, count, &sink->refused_value)) {
        sink->refused = id;
        sink->refused_range = p->range;
    }
    return !sink->refused;
}

rf_status rf_sink_check(const rf_sink *sink, uint64_t *blame, rf_error *err)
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

static void transform_row(rf_sink *sink, const uint64_t *id, const uint8_t *row, bool is_swapped)
{
    const rf_pipeline *p = sink->pipeline;
    uint8_t *fixed = sink->room + p->scratch_bytes, *copy = fixed + p->most_bytes;
    size_t i = (size_t)(id - sink->ids), width = rf_dtype_size(p->in.dtype);
    if ((is_swapped && width > 1) || (uintptr_t)row % width) {
        row = memcpy(copy, row, rf_form_bytes(p->in));
        if (is_swapped)
            rf_swap_bytes(copy, rf_form_bytes(p->in), width);
    }
    if (p->range != RF_RANGE_UNSETTLED && !keeps_to_range(sink, id, row))
        return;
    uint64_t bytes = rf_form_bytes(rf_form_between(p->fixed));
    rf_kept_row *kept =
        sink->cache ? rf_row_cache_reserve(sink->cache, sink->column, *id, bytes) : NULL;
    if (!kept && (!p->is_worth_sharing || rf_sink_uses(sink, id) == 1)) {
        transform_all(sink, i, p, RF_ALL_STEPS, row);
        return;
    }
    fixed = kept ? kept->data : fixed;
    rf_pipeline_run(p, RF_FIXED_STEPS, &(rf_frame){row, fixed, .is_shrunk = sink->is_shrunk},
                    sink->room);
    transform_all(sink, i, p, RF_LATER_STEPS, fixed);
    if (kept) {
        kept->pipeline = p;
        rf_row_cache_add(sink->cache, kept);
    }
}

static void keep_row(const rf_sink *sink, uint64_t id, const uint8_t *row, bool is_swapped)
{
    rf_kept_row *kept = rf_row_cache_reserve(sink->cache, sink->column, id, sink->row_bytes);
    if (!kept)
        return;
    memcpy(kept->data, row, sink->row_bytes);
    if (is_swapped)
        rf_swap_bytes(kept->data, sink->row_bytes, sink->width);
    rf_row_cache_add(sink->cache, kept);
}

static inline void take_row(rf_sink *sink, const uint64_t *id, const uint8_t *row, bool is_swapped)
{
    size_t i = (size_t)(id - sink->ids);
    if (sink->end_to_end) {
        write_row(sink, sink->end_to_end + i * sink->row_bytes, row, is_swapped);
    } else if (sink->pipeline) {
        transform_row(sink, id, row, is_swapped);
    } else {
        write_all(sink, i, row, is_swapped);
        if (sink->cache)
            keep_row(sink, *id, row, is_swapped);
    }
}

void rf_sink_row(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    if (sink->take_row)
        sink->take_row(sink->user, id, row);
    else
        take_row(sink, id, row, false);
}

void rf_sink_swapped_row(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    if (sink->take_row)
        sink->take_row(sink->user, id, row);
    else
        take_row(sink, id, row, true);
}

void rf_sink_kept_row(rf_sink *sink, const uint64_t *id, const rf_kept_row *kept)
{
    size_t i = (size_t)(id - sink->ids);
    if (kept->pipeline)
        transform_all(sink, i, kept->pipeline, RF_LATER_STEPS, kept->data);
    else
        write_all(sink, i, kept->data, false);
}

rf_region rf_sink_region(const rf_sink *sink, const uint64_t *id)
{
    const rf_pipeline *p = sink->pipeline;
    if (!p || p->range != RF_RANGE_UNSETTLED || (sink->cache && !p->fixed_steps))
        return RF_WHOLE_IMAGE;
    rf_region all = {UINT32_MAX, UINT32_MAX, 0, 0};
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++) {
        rf_region own = rf_pipeline_region(p, use_at(sink, d)->seed);
        all = (rf_region){(uint32_t)rf_min(all.top, own.top), (uint32_t)rf_min(all.left, own.left),
                          (uint32_t)rf_max(all.bottom, own.bottom),
                          (uint32_t)rf_max(all.right, own.right)};
    }
    return all;
}

rf_status rf_sink_value(rf_sink *sink, const uint64_t *id, size_t element, rf_value value,
                        rf_error *err)
{
    if (sink->take_value)
        return sink->take_value(sink->user, id, value, err);
    if (value.size) {
        uint8_t *copy = rf_arena_take(sink->values, value.size);
        if (!copy)
            return rf_no_memory(err);
        value.data = memcpy(copy, value.data, value.size);
    }
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        memcpy(sink->dests[d] + element * sizeof value, &value, sizeof value);
    return RF_OK;
}
