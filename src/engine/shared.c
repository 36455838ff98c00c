/* The context for reads outside a loader. One for the process, not one a dataset, so that the cap
 * on open files and the budget hold however many datasets are open. */
#include "base/wait.h"
#include "engine/internal.h"
#include "os/machine.h"

#include <inttypes.h>

#define MAX_IDLE RF_MIB(64)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t users;
static rf_context *shared;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The parent's context is abandoned: its threads are gone, perhaps with its locks. */
static void in_child(void)
{
    shared = NULL;
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void rf_shared_context_join(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    users++;
    pthread_mutex_unlock(&lock);
}

void rf_shared_context_leave(void)
{
    pthread_mutex_lock(&lock);
    if (--users == 0) {
        rf_context_destroy(shared);
        shared = NULL;
    } else if (shared) {
        rf_io_close_idle(shared->io); /* an open descriptor keeps a deleted file's space */
    }
    pthread_mutex_unlock(&lock);
}

rf_status rf_shared_context(rf_context **out, rf_error *err)
{
    rf_status status = RF_OK;
    pthread_mutex_lock(&lock);
    if (!shared) {
        rf_context_opts opts = {.may_grow = true, .max_idle = MAX_IDLE};
        status = rf_default_memory(rf_local_ranks(), &opts.memory, err);
        if (status == RF_OK)
            status = rf_context_create(&opts, &shared, err);
    }
    *out = shared;
    pthread_mutex_unlock(&lock);
    if (status == RF_OK)
        rf_context_settle(*out);
    return status;
}

rf_status rf_own_plan_begin(rf_own_plan *own, rf_error *err)
{
    *own = (rf_own_plan){.plan = {.index = &own->index, .codecs = &own->codecs}};
    RF_TRY(rf_shared_context(&own->context, err));
    rf_index_init(&own->index, own->context->io, &own->context->cache, RF_MAX_INDEX_BYTES);
    own->index.may_block = true;
    own->index.most_idle = MAX_IDLE;
    return RF_OK;
}

void rf_own_plan_end(rf_own_plan *own)
{
    rf_plan_clear(&own->plan);
    rf_index_destroy(&own->index);
    rf_codecs_destroy(&own->codecs);
    rf_context_settle(own->context);
}

rf_status rf_shared_context_check_in(rf_error *err)
{
    rf_context *context;
    RF_TRY(rf_shared_context(&context, err));
    return rf_io_check_in(context->io, err);
}

rf_status rf_run_now(const rf_job_spec *spec, rf_batch **out, rf_blame *blame, rf_error *err)
{
    rf_context *context;
    rf_job *job;
    rf_job_spec own = *spec;
    own.outside_budget = true;
    *blame = (rf_blame){0};
    uint64_t bytes = rf_job_bytes(spec);
    if (bytes > MAX_IDLE && bytes > rf_usable_memory())
        return rf_fail(err, RF_ERR_NOMEM,
                       "the rows need %" PRIu64 " bytes, which is more than this machine has",
                       bytes);
    RF_TRY(rf_check_in(NULL, err));
    RF_TRY(rf_shared_context(&context, err));
    RF_TRY(rf_job_submit(context, &own, &job, err));
    rf_status status = rf_job_wait(job, RF_NO_DEADLINE, blame, err);
    if (status == RF_OK)
        *out = rf_job_take(job, 0);
    rf_job_release(job);
    return status;
}
