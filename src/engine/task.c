/* Reads and decodes a run of units. Its buffer is the scratch and then the input. While the bytes
 * are at hand, each unit is read to the start of the input and decoded at once, so the data never
 * leaves the core's cache. At the first that are not, it asks for all the rest and parks. */
#include "engine/internal.h"

uint64_t rf_task_buffer_bytes(const rf_task *task)
{
    return rf_size_class(rf_add(task->scratch_bytes, task->input_bytes));
}

static rf_status get_memory(rf_task *task, rf_context *context, rf_error *err)
{
    task->sink = task->planner->sink;
    task->sink.values = &task->values;
    if (task->value_bytes && !rf_arena_reserve(&task->values, task->value_bytes))
        return rf_no_memory(err);
    return rf_context_buffer(context, rf_task_buffer_bytes(task), &task->buffer, err);
}

static rf_status check_source(rf_task *task, rf_io *io, rf_error *err)
{
    const rf_source *source = task->unchecked;
    task->unchecked = NULL;
    return source ? rf_io_check(io, source, err) : RF_OK;
}

static rf_status park(rf_task *task, rf_io *io, uint8_t *free_input, rf_error *err)
{
    RF_TRY(check_source(task, io, err));
    rf_read *reads = &task->planner->reads[task->read];
    size_t count = task->end_read - task->read;
    for (size_t i = 0; i < count; free_input += reads[i++].size)
        reads[i].dest = free_input;
    task->read = task->end_read;
    rf_work_park(&task->work, count);
    rf_io_submit(io, reads, count, &task->work.job->stopping, rf_work_fetched, &task->work);
    return RF_AGAIN;
}

/* Points the unit's ranges at their bytes, reading what has not been read. */
static rf_status read_unit(rf_task *task, rf_range *ranges, size_t count, rf_runner *runner,
                           uint8_t **free_input, rf_error *err)
{
    rf_io *io = runner->context->io;
    bool holds_input = false;
    for (rf_range *range = ranges; range != ranges + count; range++) {
        if (!rf_range_is_read(range))
            continue;
        rf_read *read = &task->planner->reads[range->read];
        if (range->read >= task->read) {
            task->read = range->read; /* past those of units that came from a cache */
            if (!holds_input)
                *free_input = (uint8_t *)rf_buffer_data(task->buffer) + task->scratch_bytes;
            read->dest = *free_input;
            read->is_checked_later = true;
            uint64_t began = rf_now_ns();
            if (read->source != task->unchecked)
                RF_TRY(check_source(task, io, err));
            rf_status status = rf_io_try(io, read, err);
            runner->read_ns += rf_now_ns() - began;
            if (status != RF_OK)
                return status == RF_AGAIN ? park(task, io, *free_input, err) : status;
            task->unchecked = read->source;
            *free_input += read->size;
            task->read++;
        }
        range->data = read->dest + (range->offset - read->offset);
        if (!range->may_be_rewritten)
            rf_source_note_bytes(range->source, RF_OF_ROWS, range->offset, range->data,
                                 range->size);
        holds_input = true;
    }
    return RF_OK;
}

static rf_status decode_once(rf_task *task, const rf_decode *decode, rf_error *err)
{
    task->sink.sink.pipeline = decode->unit->pipeline;
    task->sink.delivered = 0;
    rf_status status = rf_unit_decode(decode, err);
    if (status != RF_OK)
        task->sink.refused = NULL;
    return status;
}

static rf_status decode_unit(rf_task *task, rf_decode *decode, rf_runner *runner,
                             uint8_t **free_input, rf_error *err)
{
    const rf_unit *unit = decode->unit;
    rf_caching *caching = &task->sink.caching;
    rf_range *ranges =
        unit->range_count ? &task->planner->plan.ranges.items[unit->first_range] : NULL;
    if (ranges)
        RF_TRY(read_unit(task, ranges, unit->range_count, runner, free_input, err));
    decode->ranges = ranges;
    caching->unit = unit;
    caching->is_on = unit->is_worth_caching;
    rf_status status = decode_once(task, decode, err);
    /* The damage may lie in what was decoded only for the caches, which must not make a difference.
     */
    if (status != RF_OK && caching->is_on) {
        rf_caching_abort(caching);
        caching->is_on = false;
        status = decode_once(task, decode, err);
    }
    task->rows_decoded += status == RF_OK ? unit->rows.count : 0;
    return status;
}

static int64_t count_uses(const rf_task *task, const rf_unit *unit)
{
    const size_t *first = task->sink.first_dest + (unit->rows.ids - task->sink.ids);
    return (int64_t)(first[unit->rows.count] - first[0]);
}

static rf_status run_unit(rf_task *task, rf_unit *unit, rf_decode *decode, rf_runner *runner,
                          uint8_t **free_input, rf_error *err)
{
    rf_batch_sink *sink = &task->sink;
    /* Another task may have brought its rows since it was planned. */
    bool is_in_memory = unit->is_cached || rf_unit_is_in_memory(sink, unit);
    if (!is_in_memory && unit->pass && unit->is_worth_caching && !task->work.holds_claim) {
        RF_TRY(rf_work_claim(&task->work, (rf_claim){.column = unit->column, .pass = unit->pass}));
        is_in_memory = rf_unit_is_in_memory(sink, unit);
    }
    sink->delivered = 0;
    is_in_memory = is_in_memory && rf_deliver_from_memory(sink, unit);
    if (is_in_memory != unit->is_cached) {
        int64_t hits = is_in_memory ? count_uses(task, unit) : -count_uses(task, unit);
        rf_frame_cache_count(sink->caching.cache, hits, -hits);
    }
    if (is_in_memory)
        return RF_OK;
    sink->delivered = 0;
    if (!unit->is_cached && !unit->is_on_disk)
        return decode_unit(task, decode, runner, free_input, err);
    uint64_t began = rf_now_ns();
    unit->needs_new_plan = unit->is_cached || !rf_deliver_from_disk(sink, unit);
    runner->read_ns += rf_now_ns() - began;
    return RF_OK;
}

static rf_status run_units(rf_task *task, rf_runner *runner, rf_error *err)
{
    rf_context *context = runner->context;
    rf_error refusal;
    if (!task->buffer)
        RF_TRY(get_memory(task, context, err));
    RF_TRY(rf_planner_lend_scratch(task->planner, &task->sink, &runner->codecs, &refusal, err));
    rf_decode decode = {.scratch = rf_buffer_data(task->buffer),
                        .codecs = &runner->codecs,
                        .cache = &context->cache,
                        .sink = &task->sink.sink,
                        .blame = &task->work.blame.row,
                        .frames = &task->video_frames};
    task->sink.rgb_scratch = decode.scratch;
    uint8_t *free_input = decode.scratch + task->scratch_bytes;
    for (; task->unit < task->end_unit; task->unit++) {
        rf_unit *unit = &task->planner->plan.units.items[task->unit];
        decode.unit = unit;
        task->work.blame.row = unit->rows.ids[0];
        RF_TRY(run_unit(task, unit, &decode, runner, &free_input, err));
        RF_TRY(rf_batch_sink_check(&task->sink, &task->work.blame.row, err));
        RF_ASSERT(unit->needs_new_plan ||
                  task->sink.delivered == rf_rows_checksum(unit->rows.ids, unit->rows.count));
    }
    return RF_OK;
}

static rf_status plan_again(const rf_task *task, rf_list *next, rf_error *err)
{
    rf_job *job = task->work.job;
    const rf_output *output = task->work.blame.output;
    for (size_t i = task->first_unit; i < task->end_unit; i++) {
        const rf_unit *unit = &task->planner->plan.units.items[i];
        if (!unit->needs_new_plan)
            continue;
        rf_rows rows = rf_rows_of_output(output, unit->rows.ids, unit->rows.count);
        RF_TRY(rf_planner_add(job, output, output->column, rows, job->planner_bytes, next, err));
        RF_OUTER(next->last, rf_planner, work.link)->passes_over_disk = unit->is_on_disk;
    }
    return RF_OK;
}

static rf_status run_task(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_task *task = (rf_task *)work;
    rf_status status = run_units(task, runner, err);
    if (status == RF_AGAIN)
        return status;
    /* What looks like damage may be a file that has been rewritten, which is then the fault to
     * tell. */
    RF_TRY(check_source(task, runner->context->io, err));
    RF_TRY(status);
    if (work->job->file_changes == rf_file_changes())
        rf_caching_commit(&task->sink.caching);
    return plan_again(task, next, err);
}

static uint64_t end_task(rf_work *work)
{
    rf_task *task = (rf_task *)work;
    rf_job *job = work->job;
    rf_buffer_release(task->buffer);
    rf_caching_abort(&task->sink.caching);
    rf_count(&job->context->rows_decoded, task->rows_decoded);
    const rf_column *column = work->blame.output->column;
    if (rf_column_has_frames(column))
        rf_count(&job->context->frames_decoded, rf_max(task->rows_decoded, task->video_frames));
    rf_arena_hand_over(&job->values, &task->values);
    uint64_t unused = 0;
    if (work->admitted) {
        job->charge += task->lasting_bytes;
        unused = work->charge - task->lasting_bytes;
    }
    return unused + rf_planner_leave(task->planner);
}

const rf_work_ops rf_task_ops = {.queue = RF_QUEUE_FILL, .run = run_task, .end = end_task};
