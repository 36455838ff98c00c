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
    rf_image_shape split = sink->split;
    if (split.channels)
        rf_split_channels(dest, row.data, split.count, split.height * split.width, split.channels,
                          sink->width);
    else if (!sink->planar)
        memcpy(dest, row.data, sink->row_bytes);
    else if (sink->width == 1)
        sink->planar(dest, sink->row_bytes / 3, row.data, sink->row_bytes / 3);
    else
        rf_planar3_wide(dest, row.data, sink->row_bytes / 3 / sink->width, sink->width);
    if (row.is_swapped)
        rf_swap_bytes(dest, sink->row_bytes, sink->width);
}

static uint8_t *memory_of(const rf_batch_sink *sink, size_t dest)
{
    return sink->has_uses ? sink->dests[dest].use->memory : sink->dests[dest].memory;
}

static void write_all(const rf_batch_sink *sink, const uint64_t *id, rf_decoded row)
{
    size_t i = (size_t)(id - sink->ids);
    for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
        write_row(sink, memory_of(sink, d), row);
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
                          .is_planar = image.is_planar,
                          .is_shrunk = image.is_shrunk,
                          .streams = sink->streams};
        rf_pipeline_run(pipeline, part, &frame, sink->transform_scratch);
    }
}

rf_status rf_batch_sink_check(rf_batch_sink *sink, uint64_t *blame, rf_error *err)
{
    if (!sink->refused)
        return RF_OK;
    *blame = *sink->refused;
    sink->refused = NULL;
    return rf_error_copy(err, sink->refusal);
}

uint64_t rf_batch_sink_input_bytes(const rf_batch_sink *sink)
{
    return sink->sink.pipeline ? rf_form_bytes(sink->sink.pipeline->in) : sink->row_bytes;
}

static uint64_t fixed_bytes(const rf_pipeline *p)
{
    return rf_form_bytes(rf_form_between(p->fixed));
}

/* The smallest exact form in which the row could be cached. */
static rf_row_header smallest_form(const rf_batch_sink *sink, rf_decoded row)
{
    const rf_pipeline *p = sink->sink.pipeline;
    rf_row_header header = {.form = RF_ROW_PLAIN, .bytes = rf_batch_sink_input_bytes(sink)};
    if (row.frame) {
        rf_video_form form = row.frame->form;
        uint64_t bytes = rf_video_packed_bytes(&form);
        if (bytes && bytes < header.bytes &&
            rf_video_rgb_bytes(form.width, form.height, form.orientation) <= sink->rgb_bytes)
            header = (rf_row_header){.form = RF_ROW_VIDEO, .bytes = bytes, .video = form};
    }
    if (p && p->fixed_steps && (fixed_bytes(p) <= header.bytes || row.is_shrunk))
        header = (rf_row_header){.form = RF_ROW_FIXED, .bytes = fixed_bytes(p)};
    return header;
}

/* All that the row's uses read. If there are fixed steps, the first of them decides for any use. */
static rf_region region_of_uses(const rf_batch_sink *sink, const uint64_t *id)
{
    const rf_pipeline *p = sink->sink.pipeline;
    if (!p || p->range != RF_RANGE_UNSETTLED)
        return RF_WHOLE_IMAGE;
    if (p->fixed_steps || !id)
        return p->fixed_steps ? rf_pipeline_region(p, 0) : RF_WHOLE_IMAGE;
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

static rf_region region_of(rf_sink *base, const uint64_t *id)
{
    rf_batch_sink *sink = (rf_batch_sink *)base;
    rf_region region = region_of_uses(sink, id);
    bool is_cached_whole =
        !rf_region_is_whole(region) && smallest_form(sink, (rf_decoded){0}).form == RF_ROW_PLAIN &&
        rf_caching_would_take(&sink->caching, (rf_row_name){.unit = sink->caching.unit, .id = id});
    return is_cached_whole ? RF_WHOLE_IMAGE : region;
}

/* The next three take a row a step further, or give false and leave the reason in `refusal`. */

static bool make_rgb(rf_batch_sink *sink, rf_decoded *row, rf_region region, bool may_be_planar)
{
    const rf_video_frame *frame = row->frame;
    *row = (rf_decoded){.data = sink->rgb_scratch,
                        .is_planar =
                            may_be_planar && rf_video_has_planar_path(sink->codecs, &frame->form)};
    if (!row->is_planar)
        return rf_video_to_rgb(sink->codecs, frame, region, sink->rgb_scratch, sink->refusal) ==
               RF_OK;
    rf_video_to_planar(frame, region, sink->rgb_scratch, false);
    return true;
}

static bool make_pipeline_input(rf_batch_sink *sink, rf_decoded *row)
{
    const rf_pipeline *p = sink->sink.pipeline;
    size_t width = rf_dtype_size(p->in.dtype), bytes = rf_form_bytes(p->in);
    if ((row->is_swapped && width > 1) || (uintptr_t)row->data % width) {
        uint8_t *copy =
            memcpy(sink->transform_scratch + p->scratch_bytes + p->most_bytes, row->data, bytes);
        if (row->is_swapped)
            rf_swap_bytes(copy, bytes, width);
        row->data = copy;
    }
    double value;
    if (p->range == RF_RANGE_UNSETTLED ||
        rf_range_holds(p->range, p->in.dtype, row->data, bytes / width, &value))
        return true;
    rf_error_set(
        sink->refusal, RF_ERR_ARGUMENT,
        "it has the value %g, but the column's range is from 0 to %d: declare the right "
        "one with layout={\"range\": {COLUMN: 255}}, or 1, or None if these are no colours",
        value, p->range == RF_RANGE_LEVELS ? 255 : 1);
    return false;
}

/* To its uses, unless `id` is NULL, and with `fixed` to there after the fixed steps. */
static bool transform(rf_batch_sink *sink, const uint64_t *id, rf_decoded row, uint8_t *fixed)
{
    const rf_pipeline *p = sink->sink.pipeline;
    if (row.frame && !make_rgb(sink, &row, region_of_uses(sink, id), true))
        return false;
    if (!make_pipeline_input(sink, &row))
        return false;
    if (!fixed && (!p->is_worth_sharing || rf_batch_sink_uses(sink, id) == 1)) {
        transform_all(sink, id, p, RF_ALL_STEPS, row);
        return true;
    }
    rf_frame frame = {.in = row.data,
                      .out = fixed ? fixed : sink->transform_scratch + p->scratch_bytes,
                      .is_planar = row.is_planar,
                      .is_shrunk = row.is_shrunk};
    rf_pipeline_run(p, RF_FIXED_STEPS, &frame, sink->transform_scratch);
    if (id)
        transform_all(sink, id, p, RF_LATER_STEPS, (rf_decoded){.data = frame.out});
    return true;
}

static bool deliver(rf_batch_sink *sink, const uint64_t *id, rf_decoded row)
{
    if (sink->sink.pipeline)
        return transform(sink, id, row, NULL);
    if (row.frame && sink->planar && rf_video_has_planar_path(sink->codecs, &row.frame->form)) {
        size_t i = (size_t)(id - sink->ids);
        for (size_t d = sink->first_dest[i]; d < sink->first_dest[i + 1]; d++)
            rf_video_to_planar(row.frame, RF_WHOLE_IMAGE, memory_of(sink, d), sink->streams);
        return true;
    }
    if (row.frame && !make_rgb(sink, &row, RF_WHOLE_IMAGE, false))
        return false;
    write_all(sink, id, row);
    return true;
}

/* Fills a row of the cache, and delivers it too unless `id` is NULL. */
static bool cache_and_deliver(rf_batch_sink *sink, const uint64_t *id, rf_decoded row,
                              rf_cached_row *cached)
{
    const rf_pipeline *p = cached->pipeline = sink->sink.pipeline;
    if (cached->header.form == RF_ROW_FIXED)
        return transform(sink, id, row, cached->data);
    if (cached->header.form == RF_ROW_VIDEO) {
        rf_video_pack(row.frame, cached->data);
    } else {
        if (row.frame && !make_rgb(sink, &row, RF_WHOLE_IMAGE, false))
            return false;
        memcpy(cached->data, row.data, cached->header.bytes);
        if (row.is_swapped)
            rf_swap_bytes(cached->data, cached->header.bytes,
                          p ? rf_dtype_size(p->in.dtype) : sink->width);
    }
    return !id || deliver(sink, id, row);
}

/* False if it has not been cached. `*is_good` says whether all that was tried has succeeded. */
static bool try_caching(rf_batch_sink *sink, rf_row_name name, rf_decoded row, bool *is_good)
{
    if (!sink->caching.is_on)
        return false;
    rf_row_header header = smallest_form(sink, row);
    if (row.is_partial && header.form == RF_ROW_PLAIN)
        return false;
    rf_cached_row *cached = rf_caching_reserve(&sink->caching, name, header.bytes);
    if (!cached)
        return false;
    cached->header = header;
    if (!(*is_good = cache_and_deliver(sink, name.id, row, cached)))
        rf_caching_abort(&sink->caching);
    return true;
}

static void take_row(rf_sink *base, const uint64_t *id, rf_decoded row)
{
    rf_batch_sink *sink = (rf_batch_sink *)base;
    bool is_good;
    note_delivery(sink, id);
    if (sink->refused)
        return;
    if (!try_caching(sink, (rf_row_name){.unit = sink->caching.unit, .id = id}, row, &is_good))
        is_good = deliver(sink, id, row);
    if (!is_good)
        sink->refused = id;
}

static bool would_take(rf_sink *base, const rf_unit *unit, uint64_t row)
{
    rf_batch_sink *sink = (rf_batch_sink *)base;
    return !sink->refused &&
           rf_caching_would_take(&sink->caching, (rf_row_name){.unit = unit, .row = row});
}

/* A row that would be refused is only not cached, since nobody has asked for it yet. */
static void take_offer(rf_sink *base, const rf_unit *unit, uint64_t row, rf_decoded decoded)
{
    try_caching((rf_batch_sink *)base, (rf_row_name){.unit = unit, .row = row}, decoded,
                &(bool){false});
}

void rf_batch_sink_cached_row(rf_batch_sink *sink, const uint64_t *id, const rf_row_header *header)
{
    rf_decoded row = {.data = (const uint8_t *)(header + 1)};
    rf_video_frame frame;
    note_delivery(sink, id);
    if (header->form == RF_ROW_VIDEO) {
        frame = rf_video_unpack(&header->video, row.data);
        row = (rf_decoded){.frame = &frame};
    }
    if (header->form == RF_ROW_FIXED)
        transform_all(sink, id, sink->sink.pipeline, RF_LATER_STEPS, row);
    else if (!sink->refused && !deliver(sink, id, row))
        sink->refused = id;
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

const rf_sink_ops rf_batch_sink_ops = {
    .row = take_row, .value = take_value, .region = region_of, .takes_video_frames = true};
const rf_sink_ops rf_caching_sink_ops = {.row = take_row,
                                         .value = take_value,
                                         .region = region_of,
                                         .would_take = would_take,
                                         .offer = take_offer,
                                         .takes_video_frames = true};
