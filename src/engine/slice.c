/* The planner. A slice has a column locate some of a job's rows, merges near ranges and cuts the
 * units into tasks. How much index that takes is not known beforehand, so a slice works inside an
 * allowance, and if that runs out it gives way to two slices of half the rows. */
#include "engine/internal.h"
#include "os/thread.h"

/* A task that is being filled. */
typedef struct draft {
    rf_task task;
    uint64_t gap_bytes, output_bytes;
    rf_read last; /* a copy, so that a unit can be tried and taken back */
} draft;

static void add_range(draft *d, rf_range *range, rf_read *reads, uint64_t merge_gap)
{
    uint64_t end = d->last.offset + d->last.size, gap = rf_sub(range->offset, end);
    if (d->last.source == range->source && range->offset >= d->last.offset && gap <= merge_gap &&
        d->gap_bytes + gap <= RF_TASK_GAP_BYTES) {
        uint64_t growth = rf_sub(range->offset + range->size, end);
        d->gap_bytes += gap;
        d->last.size += growth;
        d->task.input_bytes = rf_add(d->task.input_bytes, growth);
    } else {
        d->last = (rf_read){range->source, range->offset, range->size, NULL};
        d->task.end_read++;
        d->task.input_bytes = rf_add(d->task.input_bytes, range->size);
    }
    range->read = d->task.end_read - 1;
    reads[range->read] = d->last;
}

static void add_unit(draft *d, rf_slice *slice)
{
    const rf_unit *unit = &slice->plan.units.items[d->task.end_unit++];
    for (size_t r = 0; r < unit->range_count; r++) {
        rf_range *range = &slice->plan.ranges.items[unit->first_range + r];
        if (rf_range_is_read(range))
            add_range(d, range, slice->reads,
                      rf_io_tuning_for(slice->index.io, range->source).merge_gap);
    }
    d->task.scratch_bytes = rf_max(d->task.scratch_bytes, rf_round_up(unit->scratch_bytes, 64));
    d->output_bytes += (unit->rows.count + unit->extra_rows) * slice->sink.row_bytes;
    if (!unit->value_bytes)
        return;
    /* One copy until the job finishes, and one in the array for each use. */
    size_t uses = 0;
    for (size_t i = 0; i < unit->rows.count; i++)
        uses = rf_max(uses, rf_sink_uses(&slice->sink, &unit->rows.ids[i]));
    d->task.value_bytes = rf_add(d->task.value_bytes, unit->value_bytes);
    d->task.kept_bytes = rf_add(d->task.kept_bytes, rf_mul(unit->value_bytes, uses + 1));
}

static bool is_too_large(const draft *d)
{
    return rf_add(d->task.scratch_bytes, d->task.input_bytes) > RF_TASK_BYTES ||
           d->output_bytes > RF_TASK_BYTES;
}

static rf_task draft_task(rf_slice *slice, size_t unit, size_t read)
{
    draft d = {
        .task = {.slice = slice, .unit = unit, .end_unit = unit, .read = read, .end_read = read}};
    add_unit(&d, slice);
    while (d.task.end_unit < slice->plan.units.count) {
        rf_task before = d.task;
        rf_read last = d.last;
        add_unit(&d, slice);
        if (is_too_large(&d)) {
            if (last.source)
                slice->reads[before.end_read - 1] = last;
            return before;
        }
    }
    return d.task;
}

static rf_status make_tasks(rf_slice *slice, rf_list *next, rf_error *err)
{
    slice->reads = rf_malloc(slice->plan.ranges.count * sizeof *slice->reads);
    if (!slice->reads)
        return rf_no_memory(err);
    for (size_t unit = 0, read = 0; unit < slice->plan.units.count;) {
        rf_task *task = RF_VEC_PUSH(slice->tasks);
        if (!task)
            return rf_no_memory(err);
        *task = draft_task(slice, unit, read);
        unit = task->end_unit;
        read = task->end_read;
    }
    for (size_t t = 0; t < slice->tasks.count; t++) {
        rf_task *task = &slice->tasks.items[t];
        if (slice->work.job->spec.outside_budget)
            task->kept_bytes = 0;
        task->work = (rf_work){
            .ops = &rf_task_ops,
            .job = slice->work.job,
            .charge = rf_add(rf_task_buffer_bytes(task), task->kept_bytes),
            .blame = {slice->work.blame.output, slice->plan.units.items[task->unit].rows.ids[0]}};
        rf_list_append(next, &task->work.link);
    }
    slice->users += slice->tasks.count;
    slice->plan_bytes = rf_min(slice->index.held + RF_VEC_BYTES(slice->tasks), slice->work.charge);
    return RF_OK;
}

static rf_status give_way(const rf_slice *slice, rf_list *next, rf_error *err)
{
    rf_job *job = slice->work.job;
    const rf_output *output = slice->work.blame.output;
    rf_rows rows = slice->rows;
    uint64_t bytes = slice->work.charge, wanted = slice->index.wanted;
    /* If one thing alone takes most of the allowance, or the first row all of it, fewer rows would
     * need it just the same. */
    bool is_first_row = !slice->has_waited && slice->work.blame.row == rows.ids[0];
    if (rows.count == 1 || is_first_row || wanted - slice->index.held > bytes / 2)
        return rf_slice_add(job, output, slice->column, rows, rf_add(wanted, wanted / 2), next,
                            err);
    size_t half = rows.count / 2;
    RF_TRY(
        rf_slice_add(job, output, slice->column, rf_rows_slice(rows, 0, half), bytes, next, err));
    return rf_slice_add(job, output, slice->column, rf_rows_slice(rows, half, rows.count), bytes,
                        next, err);
}

rf_status rf_slice_lend_room(const rf_slice *slice, rf_sink *sink, rf_codecs *codecs, rf_error *err)
{
    uint64_t bytes = slice->work.blame.output->column->room_bytes;
    return !bytes || (sink->room = rf_codecs_room(codecs, bytes)) ? RF_OK : rf_no_memory(err);
}

static rf_status locate(rf_slice *slice, rf_codecs *codecs, rf_error *err)
{
    const rf_column *column = slice->column;
    RF_TRY(rf_slice_lend_room(slice, &slice->sink, codecs, err));
    slice->index.wants_to_block = false;
    slice->plan.codecs = codecs;
    slice->plan.blame = slice->rows.ids;
    rf_status status = column->ops->locate(column, slice->rows, &slice->plan, err);
    slice->work.blame.row = *slice->plan.blame;
    RF_TRY(rf_sink_check(&slice->sink, &slice->work.blame.row, err));
    return status == RF_OK && slice->plan.keep_decoded ? rf_plan_cache_remote(&slice->plan, err)
                                                       : status;
}

/* Locates on a thread of its own, only for what that leaves pinned for the next run. */
static void *locate_blocking(void *arg)
{
    rf_slice *slice = arg;
    rf_codecs codecs = {0};
    rf_error err;
    slice->index.may_block = true;
    rf_status status = locate(slice, &codecs, &err);
    slice->index.may_block = false;
    rf_plan_clear(&slice->plan);
    rf_codecs_destroy(&codecs);
    if (status == RF_AGAIN && rf_index_has_misses(&slice->index))
        rf_index_submit(&slice->index, rf_work_fetched, &slice->work);
    else
        rf_work_fetched(&slice->work, status < 0 ? &err : NULL);
    return NULL;
}

static rf_status step_aside(rf_slice *slice)
{
    rf_plan_clear(&slice->plan);
    slice->has_waited = true;
    rf_work_park(&slice->work, 1);
    pthread_t thread;
    rf_error err;
    if (!slice->index.wants_to_block)
        rf_index_submit(&slice->index, rf_work_fetched, &slice->work);
    else if (rf_thread_start(&thread, "reelfeed-scan", locate_blocking, slice, &err) == RF_OK)
        pthread_detach(thread);
    else
        rf_work_fetched(&slice->work, &err);
    return RF_AGAIN;
}

static rf_status run_slice(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_slice *slice = (rf_slice *)work;
    rf_context_settle(runner->context);
    rf_index_fetched(&slice->index);
    rf_status status = slice->index.wanted ? RF_AGAIN : locate(slice, &runner->codecs, err);
    if (status == RF_AGAIN && !slice->index.wanted)
        return step_aside(slice);
    if (status == RF_AGAIN)
        status = give_way(slice, next, err);
    if (!slice->plan.needs_pins)
        rf_index_unpin(&slice->index, 0);
    return status != RF_OK || slice->index.wanted ? status : make_tasks(slice, next, err);
}

uint64_t rf_slice_leave(rf_slice *slice)
{
    if (--slice->users)
        return 0;
    uint64_t bytes = slice->plan_bytes;
    rf_plan_clear(&slice->plan);
    rf_index_destroy(&slice->index);
    rf_free(slice->reads);
    rf_free(slice->tasks.items);
    rf_free(slice);
    return bytes;
}

static uint64_t end_slice(rf_work *work)
{
    rf_slice *slice = (rf_slice *)work;
    uint64_t unused = work->admitted ? work->charge - slice->plan_bytes : 0;
    return unused + rf_slice_leave(slice);
}

rf_status rf_slice_add(rf_job *job, const rf_output *output, const rf_column *column, rf_rows rows,
                       uint64_t bytes, rf_list *next, rf_error *err)
{
    static const rf_work_ops ops = {RF_QUEUE_PLAN, run_slice, end_slice};
    rf_slice *slice = rf_calloc(1, sizeof *slice);
    if (!slice)
        return rf_no_memory(err);
    slice->column = column;
    slice->work =
        (rf_work){.ops = &ops, .job = job, .charge = bytes, .blame = {output, rows.ids[0]}};
    slice->sink = job->wants[output - job->spec.outputs].sink;
    slice->rows = rows;
    slice->users = 1;
    rf_index_init(&slice->index, job->context->io, &job->context->cache, bytes);
    slice->index.cancelled = &job->stopping;
    slice->plan = (rf_plan){.index = &slice->index,
                            .sink = &slice->sink,
                            .keep_decoded = rf_column_is_kept(column, job->keep_bytes),
                            .keep_bytes = job->keep_bytes};
    rf_list_append(next, &slice->work.link);
    return RF_OK;
}
