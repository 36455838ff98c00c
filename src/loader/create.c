/* Checks a loader's options, and sizes its threads, its queue and its budget. */
#include <inttypes.h>

#include "base/opts.h"
#include "column/missing.h"
#include "loader/loader.h"
#include "os/machine.h"

#define MOST_THREADS 1024
/* Small batches are planned several at a time, which spreads the fixed cost of a job and finds the
 * rows that they share. */
#define GROUP_BYTES RF_MIB(4)
#define MOST_GROUP_BATCHES 16
/* One is being taken, one is being filled and one is being planned. */
#define LEAST_GROUPS 3
/* Beside decoding video or transforming this much on each thread, planning the next batch takes no
 * time, so one batch fewer is held. */
#define LARGE_SHARE_BYTES RF_MIB(8)
/* A few jobs have too few tasks to keep many workers busy, so more are queued, up to this. */
#define QUEUE_BYTES(threads) rf_max(RF_MIB(64), (threads)*RF_MIB(4))
/* Remote batches spend their time waiting, for indexes and then for data, so more must be under
 * way. */
#define REMOTE_GROUPS 6
#define REMOTE_SAMPLES 512
#define REMOTE_QUEUE_BYTES RF_MIB(512)
#define MOST_GROUPS 1024
#define MOST_RECYCLED_BYTES RF_MIB(16)

static rf_status check_opts(const rf_loader_opts *opts, rf_error *err)
{
    if (opts->rank >= opts->world_size)
        return rf_fail(err, RF_ERR_ARGUMENT, "rank %u is not below world_size %u", opts->rank,
                       opts->world_size);
    if (opts->sampler_rank >= rf_max(opts->sampler_world_size, 1))
        return rf_fail(err, RF_ERR_ARGUMENT, "the sampler's rank %u is not below its %u replicas",
                       opts->sampler_rank, opts->sampler_world_size);
    if (opts->threads < RF_THREADS_CALLER || opts->threads > MOST_THREADS)
        return rf_fail(err, RF_ERR_ARGUMENT, "%d threads are not between 0 and %d", opts->threads,
                       MOST_THREADS);
    if (!(opts->most_skipped >= 0 && opts->most_skipped <= 1))
        return rf_fail(err, RF_ERR_ARGUMENT, "the share of samples to skip must be from 0 to 1");
    if ((unsigned)opts->shuffle > RF_SHUFFLE_BLOCK ||
        opts->flags & ~(uint64_t)(RF_LOADER_DROP_LAST | RF_LOADER_UNEVEN | RF_LOADER_WITH_IDS |
                                  RF_LOADER_ENDLESS | RF_LOADER_PINNED | RF_LOADER_FILLS_FOLDER |
                                  RF_LOADER_FOLLOWS))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a shuffle or flag is unknown to reelfeed " RF_VERSION);
    return RF_OK;
}

static rf_status set_outputs(rf_loader *loader, bool with_ids, rf_error *err)
{
    static const rf_output ids[] = {{.name = "clip_id", .dtype = RF_INT64},
                                    {.name = "episode_id", .dtype = RF_INT64},
                                    {.name = "row_id", .dtype = RF_INT64},
                                    {.name = "is_repeat", .dtype = RF_BOOL}};
    const rf_clips *clips = rf_clips_output_owner(loader->clips);
    loader->outputs = rf_calloc(clips->output_count + RF_COUNT_OF(ids), sizeof(rf_output));
    if (!loader->outputs)
        return rf_no_memory(err);
    memcpy(loader->outputs, clips->outputs, clips->output_count * sizeof(rf_output));
    loader->output_count = clips->output_count;
    for (size_t i = 0; with_ids && i < RF_COUNT_OF(ids); i++) {
        if (rf_clips_find_output(clips, ids[i].name) < clips->output_count)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "with_ids adds the key '%s': leave that column out of keys_to_load",
                           ids[i].name);
        loader->outputs[loader->output_count++] = ids[i];
    }
    return RF_OK;
}

static rf_status add_transforms(rf_loader *loader, const char *transforms, rf_error *err)
{
    if (!(loader->transformed = rf_calloc(loader->output_count, sizeof(rf_column *))))
        return rf_no_memory(err);
    return rf_outputs_transform(rf_clips_output_owner(loader->clips), transforms, loader->outputs,
                                loader->transformed, err);
}

rf_status rf_loader_set_outputs(rf_loader *loader, const rf_loader_opts *opts, rf_error *err)
{
    RF_TRY(set_outputs(loader, opts->flags & RF_LOADER_WITH_IDS, err));
    if (opts->transforms)
        RF_TRY(add_transforms(loader, opts->transforms, err));
    return rf_outputs_check_sizes(loader->outputs, loader->output_count, err);
}

static rf_job_spec spec_of_batches(const rf_loader *loader, uint64_t batches)
{
    uint64_t size = loader->largest_batch;
    uint64_t most = loader->follows ? UINT64_MAX : rf_max(loader->length, 1);
    return rf_loader_job_spec(loader, size, rf_min(batches, most) * size);
}

/* Threads are cut to what the budget has space for. Only a default budget grows instead: for one
 * batch, for a frame cache whose size is given, and for threads whose number is. */
static rf_status choose_memory(rf_loader *loader, const rf_loader_opts *opts, uint64_t held_bytes,
                               uint64_t *out, rf_error *err)
{
    rf_job_spec one = spec_of_batches(loader, 1);
    uint64_t frames = rf_loader_least_cache(loader, opts);
    uint64_t for_one = rf_job_min_memory(&one, 1),
             for_all = rf_job_min_memory(&one, loader->threads);
    *out = opts->memory;
    if (!opts->memory) {
        RF_TRY(rf_default_memory(opts->local_ranks, out, err));
        uint64_t needed = rf_min(opts->threads ? for_all : for_one, rf_usable_memory() / 2);
        *out = rf_add(rf_max(rf_sub(*out, held_bytes), needed), frames);
    }
    for_one = rf_add(for_one, frames);
    for_all = rf_add(for_all, frames);
    if (*out >= for_all)
        return RF_OK;
    if (*out >= for_one) {
        /* Half of the rest stays for batches, without which the threads would have no work. */
        loader->threads = 1 + (uint32_t)((*out - for_one) / 2 / rf_job_thread_bytes(&one));
        return RF_OK;
    }
    rf_error_set(
        err, RF_ERR_BUDGET,
        "the memory budget of %" PRIu64 " bytes is too small: a batch of %u%s needs at least "
        "%" PRIu64 " bytes (%.1f MiB)",
        *out, (unsigned)rf_max(loader->most_share, loader->order.batch_size),
        frames ? " with the frame cache" : "", for_one, (double)for_one / (double)RF_MIB(1));
    if (loader->threads > 1)
        rf_error_append(err, ", or %" PRIu64 " for all %u threads", for_all, loader->threads);
    return RF_ERR_BUDGET;
}

static uint64_t spare_of(const rf_loader *loader, uint64_t memory, uint64_t batches)
{
    rf_job_spec spec = spec_of_batches(loader, batches);
    return rf_sub(memory, rf_job_min_memory(&spec, loader->threads));
}

static void size_queue(rf_loader *loader, uint64_t memory, uint32_t prefetch)
{
    rf_job_spec spec = spec_of_batches(loader, 1);
    uint64_t batch_bytes = rf_job_bytes(&spec), batches = rf_max(GROUP_BYTES / batch_bytes, 1);
    batches = rf_min(batches, prefetch ? rf_max(prefetch / LEAST_GROUPS, 1) : MOST_GROUP_BATCHES);
    for (batches = rf_min(batches, MOST_GROUP_BATCHES); batches > 1; batches--) {
        spec = spec_of_batches(loader, batches * LEAST_GROUPS);
        if (rf_job_min_memory(&spec, loader->threads) <= memory)
            break;
    }
    loader->group_batches = batches;
    uint64_t for_workers = rf_min(loader->threads + 1,
                                  QUEUE_BYTES(loader->threads) / rf_max(batches * batch_bytes, 1));
    if (loader->clips->is_remote)
        for_workers =
            rf_min(rf_max(REMOTE_GROUPS, REMOTE_SAMPLES / (batches * loader->order.batch_size)),
                   REMOTE_QUEUE_BYTES / rf_max(batches * batch_bytes, 1));
    loader->has_large_batches = !prefetch && !loader->clips->is_remote && batches == 1 &&
                                rf_job_thread_bytes(&spec) > RF_CODECS_BYTES &&
                                batch_bytes > rf_max(loader->threads, 1) * LARGE_SHARE_BYTES;
    loader->capacity = prefetch                    ? rf_min(prefetch / batches, MOST_GROUPS)
                       : loader->has_large_batches ? LEAST_GROUPS - 1
                                                   : rf_max(for_workers, LEAST_GROUPS);
}

static rf_status check_chunks_of(const rf_clips *clips, rf_missing_search *search, rf_error *err)
{
    /* Listed clips, and those that `where` leaves, may well keep clear of the gaps. */
    for (size_t i = 0; clips->kind != RF_CLIPS_LISTED && i < clips->source_count; i++)
        RF_TRY(check_chunks_of(clips->sources[i], search, err));
    for (size_t k = 0; clips->dataset && !clips->run_ends.count && k < clips->window_count; k++) {
        const rf_window *w = &clips->windows[k];
        for (size_t i = 0; !w->is_goal && i < w->input_count; i++)
            if (!w->inputs[i].is_of_episodes)
                RF_TRY(rf_dataset_check_chunks(clips->dataset, w->inputs[i].stored, search, err));
    }
    return RF_OK;
}

/* Better now than hours into the epoch. */
static rf_status check_chunks(const rf_clips *clips, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_missing_search search = {.plan = &own.plan};
    rf_status status = check_chunks_of(clips, &search, err);
    rf_free(search.surveyed.items);
    rf_own_plan_end(&own);
    return status;
}

static rf_status keep_opts(rf_loader *loader, const rf_loader_opts *opts, rf_error *err)
{
    loader->opts = *opts;
    loader->opts.partition = NULL;
    loader->opts.transforms = opts->transforms ? rf_strdup(opts->transforms) : NULL;
    loader->batches_left = loader->is_endless ? UINT64_MAX : 0;
    return opts->transforms && !loader->opts.transforms ? rf_no_memory(err) : RF_OK;
}

static rf_status set_up(rf_loader *loader, const rf_loader_opts *opts, uint64_t held_bytes,
                        rf_error *err)
{
    RF_TRY(rf_loader_set_order(loader, opts, err));
    loader->skipping = (rf_skipping){
        .most_share = opts->most_skipped, .report = opts->on_skip, .user = opts->skip_user};
    if (opts->most_skipped > 0 && !(loader->skipping.attempts = rf_malloc(loader->largest_batch)))
        return rf_no_memory(err);
    loader->checkpoint_interval = opts->checkpoint_interval ? opts->checkpoint_interval : 1000;
    if (opts->checkpoint_path)
        RF_TRY(rf_loader_set_checkpoint_path(loader, opts->checkpoint_path, err));
    if (opts->threads == 0)
        loader->threads = rf_rank_cores(opts->local_ranks);
    else if (opts->threads > 0)
        loader->threads = (uint32_t)opts->threads;
    if (opts->most_skipped <= 0)
        RF_TRY(check_chunks(loader->clips, err));
    RF_TRY(rf_loader_set_outputs(loader, opts, err));
    if (loader->follows)
        RF_TRY(keep_opts(loader, opts, err));

    rf_job_spec spec = spec_of_batches(loader, 1);
    rf_context_opts context = {.thread_bytes = rf_job_thread_bytes(&spec),
                               .may_grow = !opts->memory,
                               .is_pinned = opts->flags & RF_LOADER_PINNED,
                               .cuda_device = opts->cuda_device};
    rf_loader_choose_cached(loader, opts);
    RF_TRY(choose_memory(loader, opts, held_bytes, &context.memory, err));
    context.threads = loader->threads;
    /* The queue comes first, but for what a remote one would like beyond the least. */
    size_queue(loader, context.memory, opts->prefetch);
    uint64_t queued =
        loader->group_batches *
        (loader->clips->is_remote ? rf_min(loader->capacity, LEAST_GROUPS) : loader->capacity);
    RF_TRY(rf_loader_add_caches(loader, opts, spare_of(loader, context.memory, queued), &context,
                                err));
    context.recycled_bytes =
        rf_min(spare_of(loader, context.memory, LEAST_GROUPS) / 16, MOST_RECYCLED_BYTES);
    size_queue(loader, context.memory, opts->prefetch);
    loader->queue = rf_calloc(loader->capacity, sizeof *loader->queue);
    return loader->queue ? rf_context_create(&context, &loader->context, err) : rf_no_memory(err);
}

rf_status rf_loader_create_beside(rf_clips *clips, const rf_loader_opts *user_opts,
                                  uint64_t held_bytes, rf_loader **out, rf_error *err)
{
    rf_loader_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    opts.batch_size = opts.batch_size ? opts.batch_size : 1;
    opts.world_size = opts.world_size ? opts.world_size : 1;
    opts.local_ranks = opts.local_ranks ? opts.local_ranks : rf_local_ranks();
    RF_TRY(check_opts(&opts, err));
    rf_loader *loader = rf_calloc(1, sizeof *loader);
    if (!loader)
        return rf_no_memory(err);
    loader->refs = 1;
    loader->fork_generation = rf_fork_generation();
    loader->clips = rf_clips_retain(clips);
    pthread_mutex_init(&loader->lock, NULL);
    rf_status status = set_up(loader, &opts, held_bytes, err);
    if (status == RF_OK)
        *out = loader;
    else
        rf_loader_release(loader);
    return status;
}

rf_status rf_loader_create(rf_clips *clips, const rf_loader_opts *opts, rf_loader **out,
                           rf_error *err)
{
    return rf_loader_create_beside(clips, opts, 0, out, err);
}

rf_loader *rf_loader_retain(rf_loader *loader)
{
    rf_ref(&loader->refs);
    return loader;
}

void rf_loader_free_clips(rf_loader *loader)
{
    rf_clips_lineup_free(&loader->lineup);
    for (size_t k = 0; loader->transformed && k < loader->output_count; k++)
        rf_column_release(loader->transformed[k]);
    rf_free(loader->transformed);
    rf_clips_release(loader->clips);
    rf_partition_free(&loader->order.partition);
    rf_free(loader->outputs);
    rf_free(loader->snapshot);
}

void rf_loader_release(rf_loader *loader)
{
    /* A forked child has the workers' memory but not the workers, and can only leave it be. */
    if (!loader || !rf_unref(&loader->refs) || loader->fork_generation != rf_fork_generation())
        return;
    rf_loader_flush(loader);
    rf_context_destroy(loader->context);
    rf_frame_writer_destroy(loader->caches.writer);
    rf_frame_cache_destroy(loader->caches.frames);
    rf_loader_free_clips(loader);
    rf_free(loader->ahead.slots);
    pthread_mutex_destroy(&loader->lock);
    rf_free(loader->sampled[0].ids);
    rf_free(loader->sampled[1].ids);
    rf_free(loader->shares);
    rf_free(loader->skipping.attempts);
    rf_free(loader->checkpoint_path);
    rf_free(loader->queue);
    rf_free(loader->opts.transforms);
    rf_free(loader);
}
