#include <stdlib.h>

#include "engine/internal.h"
#include "os/machine.h"
#include "os/thread.h"

rf_status rf_default_memory(uint32_t local_ranks, uint64_t *bytes, rf_error *err)
{
    const char *text = getenv("REELFEED_MEMORY");
    if (!text || !*text) {
        /* The rest is for the model and for the page cache, which the loader's speed rests on. */
        *bytes = rf_min(rf_usable_memory() / 4 / local_ranks, RF_GIB(4));
        return RF_OK;
    }
    rf_status status = rf_parse_bytes(text, bytes, err);
    if (status != RF_OK)
        rf_error_prefix(err, "REELFEED_MEMORY");
    return status;
}

static rf_status start_workers(rf_context *context, rf_error *err)
{
    context->workers = rf_calloc(context->opts.threads, sizeof *context->workers);
    if (!context->workers)
        return rf_no_memory(err);
    for (; context->started < context->opts.threads; context->started++) {
        rf_runner *worker = &context->workers[context->started];
        worker->context = context;
        RF_TRY(rf_thread_start(&worker->thread, "reelfeed-worker", rf_worker_main, worker, err));
    }
    return RF_OK;
}

static rf_status make_pool(rf_context *context, rf_error *err)
{
    rf_storage pinned;
    if (!context->opts.is_pinned)
        return rf_pool_create(NULL, &context->pool, err);
    RF_TRY(rf_pinned_storage(context->opts.cuda_device, &pinned, err));
    rf_status status = rf_pool_create(&RF_POOL_OPTS(&pinned), &context->pool, err);
    if (status != RF_OK)
        pinned.close(pinned.user);
    return status;
}

rf_status rf_context_create(const rf_context_opts *opts, rf_context **out, rf_error *err)
{
    rf_context *context = rf_calloc(1, sizeof *context);
    if (!context)
        return rf_no_memory(err);
    context->opts = *opts;
    context->limit = opts->memory;
    uint64_t decoders =
        rf_mul(rf_max(opts->threads, 1), rf_max(opts->thread_bytes, RF_CODECS_BYTES));
    context->used = context->standing_bytes = rf_add(decoders, opts->recycled_bytes);
    rf_cache_init(&context->cache);
    pthread_mutex_init(&context->lock, NULL);
    pthread_cond_init(&context->work_queued, NULL);
    pthread_cond_init(&context->job_changed, NULL);

    /* Also with no bytes to hold, since it is what counts the work's allocations as plans. */
    context->recycler = rf_recycler_create(opts->recycled_bytes);
    rf_status status = context->recycler ? rf_io_create(&context->io, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = make_pool(context, err);
    if (status == RF_OK)
        status = start_workers(context, err);
    if (status == RF_OK)
        *out = context;
    else
        rf_context_destroy(context);
    return status;
}

void rf_context_destroy(rf_context *context)
{
    if (!context)
        return;
    pthread_mutex_lock(&context->lock);
    RF_ASSERT(!context->jobs.first && !context->queued && !context->busy && !context->reads_out);
    RF_ASSERT(context->used == context->standing_bytes);
    while (context->scans)
        pthread_cond_wait(&context->job_changed, &context->lock);
    context->closing = true;
    pthread_cond_broadcast(&context->work_queued);
    pthread_mutex_unlock(&context->lock);
    for (uint32_t i = 0; i < context->started; i++) {
        pthread_join(context->workers[i].thread, NULL);
        rf_codecs_destroy(&context->workers[i].codecs);
    }
    for (rf_link *link; (link = rf_list_shift(&context->spare_runners));) {
        rf_runner *runner = RF_OUTER(link, rf_runner, link);
        rf_codecs_destroy(&runner->codecs);
        rf_free(runner);
    }
    rf_io_destroy(context->io); /* before the lock, which its thread may still be leaving */
    rf_pool_close(context->pool);
    rf_cache_destroy(&context->cache);
    pthread_cond_destroy(&context->job_changed);
    pthread_cond_destroy(&context->work_queued);
    pthread_mutex_destroy(&context->lock);
    rf_recycler_close(context->recycler);
    rf_free(context->workers);
    rf_free(context);
}

rf_context_stats rf_context_get_stats(rf_context *context)
{
    return (rf_context_stats){.requests = context->io->requests,
                              .cache_hits = context->cache.hits,
                              .cache_misses = context->cache.misses,
                              .disk_hits = context->io->disk_hits,
                              .disk_misses = context->io->disk_misses,
                              .retries = context->io->retries,
                              .bytes_read = context->io->bytes,
                              .rows_decoded = context->rows_decoded,
                              .rows_written = context->rows_written,
                              .frames_decoded = context->frames_decoded,
                              .frames_written = context->frames_written,
                              .memory_budget = context->limit,
                              .memory_peak = context->peak};
}

void rf_context_settle(rf_context *context)
{
    uint64_t limit = context->limit, slack = rf_sub(limit, context->used);
    if (context->opts.max_idle)
        slack = rf_min(slack, context->opts.max_idle);
    rf_pool_usage usage = RF_POOL_USAGE_INIT;
    rf_pool_get_usage(context->pool, &usage);
    uint64_t cached = context->cache.unpinned_bytes;
    if (cached + usage.bytes_idle > slack) {
        /* The cache yields first, but not all of it to buffers that may never be wanted again. */
        cached = rf_min(cached, rf_max(rf_sub(slack, usage.bytes_idle), slack / 4));
        rf_cache_trim(&context->cache, cached);
        rf_pool_trim(context->pool, slack - cached);
    }
}

rf_status rf_context_buffer(rf_context *context, uint64_t bytes, rf_buffer **out, rf_error *err)
{
    *out = rf_pool_reuse(context->pool, bytes);
    if (*out)
        return RF_OK;
    rf_context_settle(context);
    return rf_pool_reserve(context->pool, bytes, out, err);
}

uint64_t rf_size_class(uint64_t bytes)
{
    uint64_t below = (uint64_t)1 << rf_log2(bytes);
    return rf_round_up(rf_max(bytes, RF_KIB(4)),
                       bytes <= RF_TASK_BYTES ? rf_max(below, RF_KIB(4)) : below / 8);
}

void rf_context_close_idle_files(rf_context *context)
{
    rf_io_close_idle(context->io);
}
