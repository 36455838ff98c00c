/* Decides what runs, inside the budget. Everything here happens under the context's lock.
 *
 * Why the budget cannot deadlock:
 * - Work is charged for all that it needs before it starts, so what has started always ends.
 * - Work is admitted oldest job first, and nothing passes work that is waiting for memory.
 * - Work that keeps memory after it ends leaves `reserve` free, which any expected task fits in.
 * - If the oldest job is stuck all the same, with nothing running, the younger jobs are undone to
 *   start again later. If that is not enough, the budget is too small, and the job fails.
 * - Work that waits for a claim waits for work that has started, and that waits for no claim.
 * - The frame cache has bytes of its own, and gives them up before a job would fail.
 * - Other caches and idle buffers are not charged. They shrink to what is left (rf_context_settle).
 *
 * A job is done once none of its work is open. Stopping it ends its queued work at once, and its
 * busy work when that comes back: a buffer is never freed under a read in flight. */
#include <inttypes.h>

#include "base/wait.h"
#include "engine/internal.h"
#include "os/machine.h"
#include "os/thread.h"

static rf_job *job_at(const rf_link *link)
{
    return RF_OUTER(link, rf_job, link);
}

static rf_work *work_at(const rf_link *link)
{
    return RF_OUTER(link, rf_work, link);
}

/* Call before anything changes what the sleeping threads wait for. */
static uint64_t note_sleep(rf_context *context)
{
    RF_ASSERT_LOCKED(&context->lock);
    uint64_t now = rf_now_ns(), slept = context->sleepers * (now - context->slept_until);
    if (context->reads_out)
        context->times.ns[RF_STAGE_READ] += slept;
    else if (context->is_short_of_memory)
        context->times.ns[RF_STAGE_MEMORY] += slept;
    return context->slept_until = now;
}

static void sleep_until(rf_context *context, uint64_t deadline)
{
    note_sleep(context);
    context->sleepers++;
    rf_os_wait_until(&context->work_queued, &context->lock, deadline);
    note_sleep(context);
    context->sleepers--;
}

rf_stage_times rf_context_stage_times(rf_context *context)
{
    pthread_mutex_lock(&context->lock);
    note_sleep(context);
    rf_stage_times times = context->times;
    pthread_mutex_unlock(&context->lock);
    return times;
}

static void enqueue(rf_work *work, rf_queue queue)
{
    RF_ASSERT_LOCKED(&work->job->context->lock);
    rf_list_append(&work->job->queues[queue], &work->link);
    work->job->context->queued++;
}

static rf_work *dequeue(rf_job *job, rf_queue queue)
{
    rf_work *work = work_at(rf_list_shift(&job->queues[queue]));
    job->context->queued--;
    job->context->reads_out -= work->reads;
    work->reads = 0;
    return work;
}

static void open_work(rf_work *work)
{
    work->job->open++;
    enqueue(work, work->ops->queue);
}

static void refund(rf_context *context, uint64_t bytes)
{
    RF_ASSERT_LOCKED(&context->lock);
    RF_ASSERT(bytes <= context->used - context->standing_bytes);
    context->used -= bytes;
}

static bool is_same_claim(rf_claim a, rf_claim b)
{
    return a.column == b.column && a.pass == b.pass && a.index == b.index;
}

static void release_claim(rf_work *work)
{
    rf_context *context = work->job->context;
    rf_list_remove(&context->claims, &work->claim_link);
    work->holds_claim = false;
    for (rf_job *job = job_at(context->jobs.first); job; job = job_at(job->link.next)) {
        for (rf_link *link = job->queues[RF_QUEUE_BLOCKED].first, *next; link; link = next) {
            next = link->next;
            if (!is_same_claim(work_at(link)->claim, work->claim))
                continue;
            rf_list_remove(&job->queues[RF_QUEUE_BLOCKED], link);
            rf_list_append(&job->queues[RF_QUEUE_RESUMED], link);
            pthread_cond_signal(&context->work_queued);
        }
    }
}

static void end_work(rf_work *work)
{
    rf_job *job = work->job;
    RF_ASSERT(job->open);
    job->open--;
    if (work->holds_claim)
        release_claim(work);
    refund(job->context, work->ops->end(work));
}

static void open_own(rf_job *job, const rf_work_ops *ops, uint64_t charge)
{
    job->own = (rf_work){.ops = ops, .job = job, .charge = charge};
    open_work(&job->own);
}

static void start_job(rf_job *job)
{
    job->stopping = job->done = job->needs_finish = false;
    job->error.status = RF_OK;
    job->file_changes = rf_file_changes();
    open_own(job, &rf_prepare_ops, job->spec.outside_budget ? 0 : rf_job_bytes(&job->spec));
}

/* Call after any change to a job's work. */
static void advance(rf_job *job)
{
    rf_context *context = job->context;
    RF_ASSERT_LOCKED(&context->lock);
    for (rf_queue queue = 0; job->stopping && queue < RF_QUEUE_COUNT; queue++)
        while (job->queues[queue].first)
            end_work(dequeue(job, queue));
    if (job->open || job->done)
        return;
    if (job->needs_finish && !job->stopping) {
        job->needs_finish = false;
        open_own(job, &rf_finish_ops, 0);
        return;
    }
    job->done = true;
    job->is_stale = !job->has_rerun && job->file_changes != rf_file_changes();
    job->ended_ns = rf_now_ns();
    pthread_cond_broadcast(&context->job_changed);
    if (!context->opts.threads)
        pthread_cond_broadcast(&context->work_queued);
}

static void fail_job(const rf_work *work, const rf_error *err)
{
    rf_job *job = work->job;
    if (job->stopping)
        return;
    job->stopping = true;
    job->error = *err;
    job->blame = (rf_blame){work->blame.output, work->blame.row & ~RF_CACHED_MARK};
}

/* Only for a job with nothing busy. */
static void undo_job(rf_job *job)
{
    job->stopping = true;
    advance(job);
    RF_ASSERT(job->done && !job->open);
    rf_job_clear(job);
    refund(job->context, job->charge);
    job->charge = 0;
}

static rf_work *take(rf_job *job, rf_queue queue)
{
    rf_context *context = job->context;
    rf_work *work = dequeue(job, queue);
    if (!work->admitted) {
        work->admitted = true;
        RF_ASSERT(rf_add(context->used, work->charge) <= context->limit);
        context->used += work->charge;
        rf_raise(&context->peak, context->used);
    }
    context->busy++;
    return work;
}

static bool fits(const rf_context *context, uint64_t bytes)
{
    return rf_add(context->used, bytes) <= context->limit;
}

static uint64_t margin(const rf_context *context, const rf_job *job, rf_queue queue)
{
    if (queue != RF_QUEUE_PLAN)
        return 0;
    /* Looking further ahead is not worth emptying the cache for. */
    bool is_ahead = &job->link != context->jobs.first;
    return context->reserve +
           (is_ahead ? rf_min(context->cache.unpinned_bytes, context->limit / 8) : 0);
}

/* Nothing is running, and the oldest job's next work does not fit with its margin. */
static rf_work *unstick(rf_job *job, rf_queue queue)
{
    rf_context *context = job->context;
    const rf_work *work = work_at(job->queues[queue].first);
    for (rf_link *link = context->jobs.last; link != &job->link && !fits(context, work->charge);
         link = link->prev) {
        rf_job *younger = job_at(link);
        /* One that is done and holds nothing may already have been seen by its caller. */
        if (younger->done && !younger->charge)
            continue;
        undo_job(younger);
        start_job(younger);
    }
    uint64_t needed = rf_add(context->used, work->charge);
    if (!fits(context, work->charge) && context->opts.may_grow && needed <= rf_usable_memory() / 2)
        context->limit = needed;
    if (!fits(context, work->charge) && context->opts.frame_cache)
        context->limit += rf_frame_cache_yield(context->opts.frame_cache, needed - context->limit);
    if (fits(context, work->charge))
        return take(job, queue);
    rf_error err;
    rf_error_set(&err, RF_ERR_BUDGET,
                 "the memory budget of %" PRIu64
                 " bytes is too small: this data needs at least %" PRIu64 " bytes",
                 (uint64_t)context->limit, needed);
    fail_job(work, &err);
    advance(job);
    return NULL;
}

static rf_work *pick(rf_context *context)
{
    bool admitting = context->reads_out < context->io->depth;
    rf_job *stuck = NULL;
    rf_queue stuck_queue = RF_QUEUE_FILL;
    for (rf_job *job = job_at(context->jobs.first); job; job = job_at(job->link.next)) {
        if (job->queues[RF_QUEUE_RESUMED].first)
            return take(job, RF_QUEUE_RESUMED);
        rf_queue queue = job->queues[RF_QUEUE_FILL].first ? RF_QUEUE_FILL : RF_QUEUE_PLAN;
        const rf_work *work = work_at(job->queues[queue].first);
        if (!work || !admitting)
            continue;
        if (fits(context, rf_add(work->charge, margin(context, job, queue))))
            return take(job, queue);
        admitting = false;
        stuck = job;
        stuck_queue = queue;
    }
    context->is_short_of_memory = stuck;
    /* A job behind a finished one just waits for that to be released. */
    bool hopeless = stuck && !context->busy && &stuck->link == context->jobs.first;
    return hopeless ? unstick(stuck, stuck_queue) : NULL;
}

/* Whoever wakes and finds work wakes the next, so one signal is enough. */
static void wake_one(rf_context *context)
{
    if (context->queued)
        pthread_cond_signal(&context->work_queued);
}

/* Returns false if there was nothing to do. Lets go of the lock while the work runs. */
static bool run_one(rf_runner *runner)
{
    rf_context *context = runner->context;
    uint64_t began = note_sleep(context);
    rf_work *work = pick(context);
    if (!work)
        return false;
    wake_one(context);
    rf_job *job = work->job;
    rf_work_stage stage = work->ops->queue == RF_QUEUE_PLAN ? RF_STAGE_PLAN : RF_STAGE_DECODE;
    job->began_ns = work->ops == &rf_prepare_ops ? began : job->began_ns;
    runner->read_ns = 0;
    rf_list next = {0};
    rf_error err;
    pthread_mutex_unlock(&context->lock);
    rf_recycler *before = rf_recycler_use(context->recycler);
    rf_status status = work->ops->run(work, runner, &next, &err);
    rf_recycler_use(before);
    pthread_mutex_lock(&context->lock);
    context->times.ns[stage] += note_sleep(context) - began - runner->read_ns;
    context->times.ns[RF_STAGE_READ] += runner->read_ns;
    if (status == RF_AGAIN)
        return true;
    if (status != RF_OK)
        fail_job(work, &err);
    while (next.first)
        open_work(work_at(rf_list_shift(&next)));
    context->busy--;
    end_work(work);
    advance(job);
    return true;
}

void rf_work_park(rf_work *work, uint64_t reads)
{
    work->reads = reads;
    work->job->context->reads_out += reads;
}

void rf_work_fetched(void *user, const rf_error *failure)
{
    rf_work *work = user;
    rf_job *job = work->job;
    rf_context *context = job->context;
    pthread_mutex_lock(&context->lock);
    if (failure)
        fail_job(work, failure);
    context->busy--;
    enqueue(work, RF_QUEUE_RESUMED);
    advance(job);
    wake_one(context);
    pthread_mutex_unlock(&context->lock);
}

static rf_work *holder_at(const rf_link *link)
{
    return RF_OUTER(link, rf_work, claim_link);
}

static rf_status hold_or_block(rf_work *work, rf_claim claim, bool is_free)
{
    rf_job *job = work->job;
    RF_ASSERT(!work->holds_claim);
    work->claim = claim;
    if ((work->holds_claim = is_free)) {
        rf_list_append(&job->context->claims, &work->claim_link);
        return RF_OK;
    }
    job->context->busy--;
    enqueue(work, RF_QUEUE_BLOCKED);
    advance(job);
    return RF_AGAIN;
}

rf_status rf_work_claim(rf_work *work, rf_claim claim)
{
    rf_context *context = work->job->context;
    pthread_mutex_lock(&context->lock);
    const rf_work *holder = holder_at(context->claims.first);
    while (holder && !is_same_claim(holder->claim, claim))
        holder = holder_at(holder->claim_link.next);
    rf_status status = hold_or_block(work, claim, !holder);
    pthread_mutex_unlock(&context->lock);
    return status;
}

rf_status rf_work_claim_misses(rf_work *work, rf_index_reader *index)
{
    rf_context *context = work->job->context;
    const rf_index_reader *awaited = NULL;
    pthread_mutex_lock(&context->lock);
    for (const rf_work *w = holder_at(context->claims.first); w; w = holder_at(w->claim_link.next))
        if (w->claim.index && rf_index_leave_misses(index, w->claim.index))
            awaited = w->claim.index;
    bool fetches = !awaited || rf_index_has_misses(index);
    rf_status status = hold_or_block(work, (rf_claim){.index = fetches ? index : awaited}, fetches);
    pthread_mutex_unlock(&context->lock);
    return status;
}

void rf_work_share_fetched(rf_work *work, rf_index_reader *index)
{
    rf_context *context = work->job->context;
    pthread_mutex_lock(
        &context->lock); /* others look at its misses for as long as it has the claim */
    rf_index_fetched(index);
    release_claim(work);
    pthread_mutex_unlock(&context->lock);
}

void *rf_worker_main(void *runner)
{
    rf_context *context = ((rf_runner *)runner)->context;
    rf_os_never_preempt(); /* it is the consumer that wakes a worker */
    pthread_mutex_lock(&context->lock);
    while (!context->closing)
        if (!run_one(runner))
            sleep_until(context, RF_NO_DEADLINE);
    pthread_mutex_unlock(&context->lock);
    return NULL;
}

rf_status rf_job_submit(rf_context *context, const rf_job_spec *spec, rf_job **out, rf_error *err)
{
    rf_recycler *before = rf_recycler_use(context->recycler);
    rf_job *job = rf_calloc(1, sizeof *job);
    rf_recycler_use(before);
    if (!job)
        return rf_no_memory(err);
    job->context = context;
    job->spec = *spec;
    uint64_t reserve = rf_job_reserve(spec);
    uint64_t spare = rf_sub(context->limit, rf_job_min_memory(spec, context->opts.threads));
    job->planner_bytes = rf_min(RF_PLANNER_MIN_BYTES + spare / 64, RF_MIB(8));
    job->small_bytes =
        rf_max((context->opts.max_idle ? rf_min(spare, context->opts.max_idle) : spare) / 4,
               context->opts.small_bytes);

    pthread_mutex_lock(&context->lock);
    context->reserve = context->jobs.first ? rf_max(context->reserve, reserve) : reserve;
    rf_list_append(&context->jobs, &job->link);
    start_job(job);
    wake_one(context);
    pthread_mutex_unlock(&context->lock);
    *out = job;
    return RF_OK;
}

static rf_status work_until_done(rf_job *job, uint64_t deadline, rf_error *err)
{
    rf_context *context = job->context;
    rf_runner *runner = RF_OUTER(rf_list_shift(&context->spare_runners), rf_runner, link);
    if (!runner)
        runner = rf_calloc(1, sizeof *runner);
    if (!runner)
        return rf_no_memory(err);
    runner->context = context;
    do {
        if (!run_one(runner) && !job->done)
            sleep_until(context, deadline);
    } while (!job->done && rf_now_ns() < deadline);
    rf_list_append(&context->spare_runners, &runner->link);
    wake_one(context);
    return RF_OK;
}

static rf_status wait_once(rf_job *job, uint64_t deadline, rf_blame *blame, rf_error *err)
{
    rf_context *context = job->context;
    rf_status status = RF_OK;
    pthread_mutex_lock(&context->lock);
    if (!context->opts.threads && !job->done)
        status = work_until_done(job, deadline, err);
    while (context->opts.threads && !job->done && rf_now_ns() < deadline)
        rf_os_wait_until(&context->job_changed, &context->lock, deadline);
    if (job->done && job->is_stale) {
        job->is_stale = false;
        job->has_rerun = true;
        undo_job(job);
        start_job(job);
        wake_one(context);
    }
    *blame = job->blame;
    if (status == RF_OK && !job->done)
        status = RF_TIMEOUT;
    else if (status == RF_OK && job->error.status != RF_OK)
        status = rf_error_copy(err, &job->error);
    pthread_mutex_unlock(&context->lock);
    return status;
}

rf_status rf_job_wait(rf_job *job, uint64_t deadline, rf_blame *blame, rf_error *err)
{
    for (;;) {
        uint64_t until = rf_min(deadline, rf_now_ns() + RF_CHECK_IN_NS / 2);
        rf_status status = wait_once(job, until, blame, err);
        if (status != RF_TIMEOUT)
            return status;
        RF_TRY(rf_io_check_in(job->context->io, err));
        if (rf_now_ns() >= deadline)
            return RF_TIMEOUT;
    }
}

bool rf_job_is_done(const rf_job *job)
{
    pthread_mutex_lock(&job->context->lock);
    bool done = job->done;
    pthread_mutex_unlock(&job->context->lock);
    return done;
}

uint64_t rf_job_duration_ns(const rf_job *job)
{
    return job->ended_ns - job->began_ns;
}

rf_batch *rf_job_take(rf_job *job, size_t batch)
{
    rf_context *context = job->context;
    if (batch + 1 < job->batch_count) { /* the last goes with the job */
        uint64_t bytes = rf_job_batch_bytes(&job->spec);
        pthread_mutex_lock(&context->lock);
        RF_ASSERT(bytes <= job->charge);
        job->charge -= bytes;
        refund(context, bytes);
        wake_one(context);
        pthread_mutex_unlock(&context->lock);
    }
    rf_batch *taken = job->batches[batch];
    job->batches[batch] = NULL;
    return taken;
}

void rf_job_release(rf_job *job)
{
    rf_context *context = job->context;
    pthread_mutex_lock(&context->lock);
    /* Again each time round, because unstick may have restarted it. */
    for (job->stopping = true; advance(job), !job->done; job->stopping = true)
        pthread_cond_wait(&context->job_changed, &context->lock);
    undo_job(job);
    rf_list_remove(&context->jobs, &job->link);
    RF_ASSERT(context->jobs.first || context->used == context->standing_bytes);
    wake_one(context);
    pthread_mutex_unlock(&context->lock);
    rf_free(job);
}
