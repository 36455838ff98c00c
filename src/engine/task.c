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
        if (range->read == task->read) {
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

static rf_status decode_units(rf_work *work, rf_runner *runner, rf_error *err)
{
    rf_task *task = (rf_task *)work;
    rf_context *context = runner->context;
    rf_plan *plan = &task->planner->plan;
    if (!task->buffer)
        RF_TRY(get_memory(task, context, err));
    RF_TRY(rf_planner_lend_scratch(task->planner, &task->sink, &runner->codecs, err));
    rf_decode decode = {.scratch = rf_buffer_data(task->buffer),
                        .codecs = &runner->codecs,
                        .cache = &context->cache,
                        .sink = &task->sink.sink,
                        .blame = &work->blame.row,
                        .frames = &task->video_frames};
    uint8_t *free_input = decode.scratch + task->scratch_bytes;
    for (; task->unit < task->end_unit; task->unit++) {
        const rf_unit *unit = decode.unit = &plan->units.items[task->unit];
        rf_range *ranges = unit->range_count ? &plan->ranges.items[unit->first_range] : NULL;
        work->blame.row = unit->rows.ids[0];
        if (ranges)
            RF_TRY(read_unit(task, ranges, unit->range_count, runner, &free_input, err));
        decode.ranges = ranges;
        task->sink.sink.pipeline = unit->pipeline;
        task->sink.delivered = 0;
        RF_TRY(rf_unit_decode(&decode, err));
        RF_TRY(rf_batch_sink_check(&task->sink, &work->blame.row, err));
        RF_ASSERT(task->sink.delivered == rf_rows_checksum(unit->rows.ids, unit->rows.count));
        task->rows_decoded += unit->is_cached ? 0 : unit->rows.count;
    }
    return RF_OK;
}

/* What looks like damage may be a file that has been rewritten, which is then the fault to tell. */
static rf_status run_task(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_status status = decode_units(work, runner, err);
    if (status != RF_AGAIN)
        RF_TRY(check_source((rf_task *)work, runner->context->io, err));
    return status;
}

static uint64_t end_task(rf_work *work)
{
    rf_task *task = (rf_task *)work;
    rf_job *job = work->job;
    rf_buffer_release(task->buffer);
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
