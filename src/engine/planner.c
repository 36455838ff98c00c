/* A planner has a column locate some of a job's rows, merges near ranges and cuts the units into
 * tasks. How much index that takes is not known beforehand, so it works inside an allowance, and if
 * that runs out it splits into two planners of half the rows.
 *
 * - A run that misses in the index leaves no units, and the next starts from the first row again.
 *   Rows that went inline are then written again, with the same bytes.
 * - After the run that succeeds, each row has gone to the sink or is in exactly one unit.
 * - The plan, and what it pins, last until the planner and all of its tasks have ended. */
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
        d->last = (rf_read){
            .source = range->source, .offset = range->offset, .size = range->size, .dest = NULL};
        d->task.end_read++;
        d->task.input_bytes = rf_add(d->task.input_bytes, range->size);
    }
    range->read = d->task.end_read - 1;
    reads[range->read] = d->last;
}

static void add_unit(draft *d, rf_planner *planner)
{
    const rf_unit *unit = &planner->plan.units.items[d->task.end_unit++];
    for (size_t r = 0; r < unit->range_count; r++) {
        rf_range *range = &planner->plan.ranges.items[unit->first_range + r];
        if (rf_range_is_read(range))
            add_range(d, range, planner->reads,
                      rf_io_tuning_for(planner->index.io, range->source).merge_gap);
    }
    d->task.scratch_bytes = rf_max(d->task.scratch_bytes, rf_round_up(unit->scratch_bytes, 64));
    d->output_bytes += (unit->rows.count + unit->extra_rows) * planner->sink.row_bytes;
    if (!unit->value_bytes)
        return;
    /* One copy until the job finishes, and one in the array for each use. */
    size_t uses = 0;
    for (size_t i = 0; i < unit->rows.count; i++)
        uses = rf_max(uses, rf_batch_sink_uses(&planner->sink, &unit->rows.ids[i]));
    d->task.value_bytes = rf_add(d->task.value_bytes, unit->value_bytes);
    d->task.lasting_bytes = rf_add(d->task.lasting_bytes, rf_mul(unit->value_bytes, uses + 1));
}

static bool is_too_large(const draft *d)
{
    return rf_add(d->task.scratch_bytes, d->task.input_bytes) > RF_TASK_BYTES ||
           d->output_bytes > RF_TASK_BYTES;
}

/* A task that claims a pass has no other unit, so that it never waits while it holds a claim. */
static bool stands_alone(const rf_planner *planner, size_t unit)
{
    return planner->plan.units.items[unit].pass && planner->plan.units.items[unit].is_worth_caching;
}

static rf_task draft_task(rf_planner *planner, size_t unit, size_t read)
{
    draft d = {.task = {.planner = planner,
                        .first_unit = unit,
                        .unit = unit,
                        .end_unit = unit,
                        .read = read,
                        .end_read = read}};
    add_unit(&d, planner);
    while (d.task.end_unit < planner->plan.units.count && !stands_alone(planner, unit) &&
           !stands_alone(planner, d.task.end_unit)) {
        rf_task before = d.task;
        rf_read last = d.last;
        add_unit(&d, planner);
        if (is_too_large(&d)) {
            if (last.source)
                planner->reads[before.end_read - 1] = last;
            return before;
        }
    }
    return d.task;
}

static rf_status make_tasks(rf_planner *planner, rf_list *next, rf_error *err)
{
    planner->reads = rf_malloc(planner->plan.ranges.count * sizeof *planner->reads);
    if (!planner->reads)
        return rf_no_memory(err);
    for (size_t unit = 0, read = 0; unit < planner->plan.units.count;) {
        rf_task *task = RF_VEC_PUSH(planner->tasks);
        if (!task)
            return rf_no_memory(err);
        *task = draft_task(planner, unit, read);
        unit = task->end_unit;
        read = task->end_read;
    }
    for (size_t t = 0; t < planner->tasks.count; t++) {
        rf_task *task = &planner->tasks.items[t];
        if (planner->work.job->spec.outside_budget)
            task->lasting_bytes = 0;
        task->work = (rf_work){.ops = &rf_task_ops,
                               .job = planner->work.job,
                               .charge = rf_add(rf_task_buffer_bytes(task), task->lasting_bytes),
                               .blame = {planner->work.blame.output,
                                         planner->plan.units.items[task->unit].rows.ids[0]}};
        rf_list_append(next, &task->work.link);
    }
    planner->users += planner->tasks.count;
    planner->plan_bytes =
        rf_min(planner->index.held + RF_VEC_BYTES(planner->tasks), planner->work.charge);
    return RF_OK;
}

static rf_status split(const rf_planner *planner, rf_list *next, rf_error *err)
{
    rf_job *job = planner->work.job;
    const rf_output *output = planner->work.blame.output;
    rf_rows rows = planner->rows;
    uint64_t bytes = planner->work.charge, wanted = planner->index.wanted;
    /* If one thing alone takes most of the allowance, or the first row all of it, fewer rows would
     * need it just the same. */
    bool is_first_row = !planner->has_waited && planner->work.blame.row == rows.ids[0];
    if (rows.count == 1 || is_first_row || wanted - planner->index.held > bytes / 2)
        return rf_planner_add(job, output, planner->column, rows, rf_add(wanted, wanted / 2), next,
                              err);
    size_t half = rows.count / 2;
    RF_TRY(rf_planner_add(job, output, planner->column, rf_rows_between(rows, 0, half), bytes, next,
                          err));
    return rf_planner_add(job, output, planner->column, rf_rows_between(rows, half, rows.count),
                          bytes, next, err);
}

rf_status rf_planner_lend_scratch(const rf_planner *planner, rf_batch_sink *sink, rf_codecs *codecs,
                                  rf_error *refusal, rf_error *err)
{
    sink->codecs = codecs;
    sink->refusal = refusal;
    uint64_t bytes = planner->work.blame.output->column->transform_scratch_bytes;
    if (bytes && !(sink->transform_scratch = rf_codecs_transform_scratch(codecs, bytes)))
        return rf_no_memory(err);
    return RF_OK;
}

/* Whether each row has either gone to the sink or is in a unit, once. */
static bool covers_rows(const rf_planner *planner)
{
    uint64_t sum = planner->sink.delivered;
    for (size_t i = 0; i < planner->plan.units.count; i++) {
        rf_rows rows = planner->plan.units.items[i].rows;
        sum += rf_rows_checksum(rows.ids, rows.count);
    }
    return sum == rf_rows_checksum(planner->rows.ids, planner->rows.count);
}

static rf_status locate(rf_planner *planner, rf_codecs *codecs, rf_error *err)
{
    const rf_column *column = planner->column;
    rf_error refusal;
    RF_TRY(rf_planner_lend_scratch(planner, &planner->sink, codecs, &refusal, err));
    planner->sink.caching.is_on = planner->sink.caching.cache;
    planner->sink.delivered = 0;
    planner->index.wants_to_block = false;
    planner->plan.codecs = codecs;
    planner->plan.blame = planner->rows.ids;
    rf_status status = column->ops->locate(column, planner->rows, &planner->plan, err);
    planner->work.blame.row = *planner->plan.blame;
    if (status >= 0 && planner->work.job->file_changes == rf_file_changes())
        rf_caching_commit(&planner->sink.caching);
    rf_caching_abort(&planner->sink.caching);
    RF_TRY(rf_batch_sink_check(&planner->sink, &planner->work.blame.row, err));
    RF_TRY(status);
    RF_ASSERT(covers_rows(planner));
    if (planner->plan.caches_decoded)
        RF_TRY(rf_plan_cache_remote(&planner->plan, err));
    return rf_find_cached_units(planner, err);
}

static void end_scan(rf_context *context)
{
    pthread_mutex_lock(&context->lock);
    context->scans--;
    pthread_cond_broadcast(&context->job_changed);
    pthread_mutex_unlock(&context->lock);
}

/* Locates on a thread of its own, only for what that leaves pinned for the next run. */
static void *locate_blocking(void *arg)
{
    rf_planner *planner = arg;
    rf_context *context = planner->work.job->context;
    rf_codecs codecs = {0};
    rf_error err;
    planner->index.may_block = true;
    rf_status status = locate(planner, &codecs, &err);
    planner->index.may_block = false;
    rf_plan_clear(&planner->plan);
    rf_codecs_destroy(&codecs);
    if (status == RF_AGAIN)
        rf_index_take_back(&planner->index);
    if (status == RF_AGAIN && rf_index_has_misses(&planner->index))
        rf_index_submit(&planner->index, rf_work_fetched, &planner->work);
    else
        rf_work_fetched(&planner->work, status < 0 ? &err : NULL);
    end_scan(context);
    return NULL;
}

static void start_scan(rf_planner *planner)
{
    rf_context *context = planner->work.job->context;
    pthread_mutex_lock(&context->lock);
    context->scans++;
    pthread_mutex_unlock(&context->lock);
    pthread_t thread;
    rf_error err;
    if (rf_thread_start(&thread, "reelfeed-scan", locate_blocking, planner, &err) == RF_OK) {
        pthread_detach(thread);
    } else {
        end_scan(context);
        rf_work_fetched(&planner->work, &err);
    }
}

static rf_status park(rf_planner *planner)
{
    rf_plan_clear(&planner->plan);
    planner->has_waited = true;
    if (!planner->index.wants_to_block) {
        rf_index_take_back(&planner->index);
        RF_TRY(rf_work_claim_misses(&planner->work, &planner->index));
    }
    rf_work_park(&planner->work, 1);
    if (planner->index.wants_to_block)
        start_scan(planner);
    else
        rf_index_submit(&planner->index, rf_work_fetched, &planner->work);
    return RF_AGAIN;
}

static rf_status run_planner(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_planner *planner = (rf_planner *)work;
    rf_context_settle(runner->context);
    if (work->holds_claim)
        rf_work_share_fetched(work, &planner->index);
    else
        rf_index_fetched(&planner->index);
    rf_index_collect_left(&planner->index);
    rf_status status = planner->index.wanted ? RF_AGAIN : locate(planner, &runner->codecs, err);
    if (status == RF_AGAIN && !planner->index.wanted)
        return park(planner);
    if (status == RF_AGAIN)
        status = split(planner, next, err);
    if (!planner->plan.needs_pins)
        rf_index_unpin(&planner->index, 0);
    return status != RF_OK || planner->index.wanted ? status : make_tasks(planner, next, err);
}

uint64_t rf_planner_leave(rf_planner *planner)
{
    if (--planner->users)
        return 0;
    uint64_t bytes = planner->plan_bytes;
    rf_plan_clear(&planner->plan);
    rf_index_destroy(&planner->index);
    rf_free(planner->reads);
    rf_free(planner->tasks.items);
    rf_free(planner);
    return bytes;
}

static uint64_t end_planner(rf_work *work)
{
    rf_planner *planner = (rf_planner *)work;
    uint64_t unused = work->admitted ? work->charge - planner->plan_bytes : 0;
    return unused + rf_planner_leave(planner);
}

rf_status rf_planner_add(rf_job *job, const rf_output *output, const rf_column *column,
                         rf_rows rows, uint64_t bytes, rf_list *next, rf_error *err)
{
    static const rf_work_ops ops = {.queue = RF_QUEUE_PLAN, .run = run_planner, .end = end_planner};
    rf_planner *planner = rf_calloc(1, sizeof *planner);
    if (!planner)
        return rf_no_memory(err);
    planner->column = column;
    planner->work =
        (rf_work){.ops = &ops, .job = job, .charge = bytes, .blame = {output, rows.ids[0]}};
    planner->sink = job->requests[output - job->spec.outputs].sink;
    planner->rows = rows;
    planner->users = 1;
    rf_index_init(&planner->index, job->context->io, &job->context->cache, bytes);
    planner->index.cancelled = &job->stopping;
    planner->plan = (rf_plan){.index = &planner->index,
                              .sink = &planner->sink.sink,
                              .caches_decoded = rf_column_is_small(column, job->small_bytes),
                              .small_bytes = job->small_bytes};
    rf_list_append(next, &planner->work.link);
    return RF_OK;
}
