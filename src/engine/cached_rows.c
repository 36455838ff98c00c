/* Rows that come from the caches. A job marks the ids of those that are in memory, which sorts them
 * after the rest, and they are then planned as the rows of a column that reads nothing. Those on
 * disk are found once their units are known. Either may be gone when its task runs. */
#include "engine/internal.h"
#include "engine/sizes.h"

#define UNIT_ROWS_BYTES (RF_TASK_BYTES / 2)

static rf_status locate_cached(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_batch_sink *sink = (const rf_batch_sink *)plan->sink;
    size_t most = rf_max(UNIT_ROWS_BYTES / sink->row_bytes, 1);
    for (size_t first = 0; first < rows.count; first += most) {
        rf_unit unit = {.column = column,
                        .rows = rf_rows_between(rows, first, rf_min(first + most, rows.count)),
                        .scratch_bytes = sink->rgb_bytes,
                        .is_cached = true};
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return RF_OK;
}

static const rf_column_ops ops = {.locate = locate_cached};
const rf_column rf_cached_rows_column = {.ops = &ops, .is_frames = true};

rf_caching rf_caching_of(const rf_job_spec *spec, const rf_output *output)
{
    const rf_cache_spec *caches = &spec->caches;
    const rf_column *column = output->column;
    if (!caches->frames || column->is_variable || !(caches->takes_all || output->is_cached))
        return (rf_caching){0};
    return (rf_caching){.cache = caches->frames,
                        .writer = caches->writer,
                        .key_base = rf_output_key_base(spec->outputs, output),
                        .times = {caches->time, caches->time + rf_count_batches(spec)},
                        .expected_bytes = rf_column_cached_bytes(column),
                        .is_forced = caches->is_forced};
}

rf_rows rf_rows_of_output(const rf_output *output, const uint64_t *ids, size_t count)
{
    uint64_t mark = count ? *ids & RF_CACHED_MARK : 0;
    return (rf_rows){
        .ids = ids, .count = count, .base = mark, .low = mark, .high = mark + output->column->rows};
}

static bool is_costly(const rf_unit *unit, const rf_plan *plan)
{
    bool is_remote = false;
    for (size_t r = 0; r < unit->range_count; r++) {
        const rf_source *source = plan->ranges.items[unit->first_range + r].source;
        is_remote |= source && rf_source_is_remote(source);
    }
    return is_remote || unit->outer || unit->column->is_costly ||
           (unit->pipeline && unit->pipeline->is_worth_sharing);
}

static uint64_t record_capacity(const rf_batch_sink *sink, const rf_unit *unit)
{
    const rf_pipeline *p = unit->pipeline;
    uint64_t bytes = p ? rf_form_bytes(p->in) : sink->row_bytes;
    if (p && p->fixed_steps) /* then no larger form is ever chosen */
        bytes = rf_form_bytes(rf_form_between(p->fixed));
    return rf_round_up(sizeof(rf_row_header) + bytes, 64);
}

rf_status rf_find_cached_units(rf_planner *planner, rf_error *err)
{
    rf_plan *plan = &planner->plan;
    const rf_caching *caching = &planner->sink.caching;
    bool missed = false;
    for (rf_unit *unit = plan->units.items;
         caching->cache && unit != plan->units.items + plan->units.count; unit++) {
        bool costs = !unit->is_cached && is_costly(unit, plan);
        unit->is_worth_caching = costs || caching->is_forced;
        if (!costs || !caching->writer)
            continue;
        /* Whatever is wrong with its files is for its task to tell. */
        rf_status status = rf_unit_identify(unit, plan, &unit->identity, err);
        unit->has_identity = status == RF_OK;
        missed |= status == RF_AGAIN;
    }
    if (missed)
        return RF_AGAIN;
    for (rf_unit *unit = plan->units.items; caching->writer && !planner->passes_over_disk &&
                                            unit != plan->units.items + plan->units.count;
         unit++) {
        rf_rows rows = unit->rows;
        const uint64_t *numbers =
            rows.map ? rows.map->rows + (rows.ids - rows.map->outer.ids) : rows.ids;
        if (!unit->has_identity || !rf_frame_store_expect(caching->writer->store, unit->identity,
                                                          numbers, rows.count, rows.base))
            continue;
        unit->is_on_disk = true;
        unit->range_count = unit->extra_rows = unit->pass = 0;
        unit->scratch_bytes =
            rf_round_up(planner->sink.rgb_bytes, 64) + record_capacity(&planner->sink, unit);
    }
    return RF_OK;
}

bool rf_unit_is_in_memory(const rf_batch_sink *sink, const rf_unit *unit)
{
    for (size_t i = 0; unit->is_worth_caching && i < unit->rows.count; i++)
        if (!rf_frame_cache_has(sink->caching.cache,
                                rf_caching_key(&sink->caching, unit->rows.ids[i])))
            return false;
    return unit->is_worth_caching;
}

bool rf_deliver_from_memory(rf_batch_sink *sink, const rf_unit *unit)
{
    const rf_caching *caching = &sink->caching;
    for (const uint64_t *id = unit->rows.ids; id < unit->rows.ids + unit->rows.count; id++) {
        rf_cached_row *row =
            rf_frame_cache_use(caching->cache, rf_caching_key(caching, *id), caching->times);
        if (!row)
            return false;
        sink->sink.pipeline = row->pipeline;
        rf_batch_sink_cached_row(sink, id, &row->header);
        rf_frame_cache_unpin(caching->cache, row);
    }
    return true;
}

bool rf_record_fits(const rf_batch_sink *sink, const rf_row_header *header, uint64_t size)
{
    const rf_pipeline *p = sink->sink.pipeline;
    if (size < sizeof *header || header->bytes != size - sizeof *header)
        return false;
    if (header->form == RF_ROW_PLAIN)
        return header->bytes == rf_batch_sink_input_bytes(sink);
    if (header->form == RF_ROW_FIXED)
        return p && p->fixed_steps && header->bytes == rf_form_bytes(rf_form_between(p->fixed));
    rf_video_form form = header->video;
    return header->form == RF_ROW_VIDEO && form.orientation < RF_ORIENTATIONS &&
           rf_mul((uint64_t)form.width * form.height, 3) == rf_batch_sink_input_bytes(sink) &&
           rf_video_rgb_bytes(form.width, form.height, form.orientation) <= sink->rgb_bytes &&
           header->bytes && header->bytes == rf_video_packed_bytes(&form);
}

bool rf_deliver_from_disk(rf_batch_sink *sink, const rf_unit *unit)
{
    rf_frame_writer *writer = sink->caching.writer;
    rf_row_header *record = (rf_row_header *)(sink->rgb_scratch + rf_round_up(sink->rgb_bytes, 64));
    sink->sink.pipeline = unit->pipeline;
    for (size_t i = 0; i < unit->rows.count; i++) {
        uint64_t size = rf_frame_store_read(writer->store, unit->identity, rf_row(unit->rows, i),
                                            record, record_capacity(sink, unit));
        if (!rf_record_fits(sink, record, size))
            return false;
        rf_batch_sink_cached_row(sink, &unit->rows.ids[i], record);
    }
    rf_count(&writer->hits, unit->rows.count);
    return true;
}
