/* The queue of batches. It runs on into the next epoch, which is nearly always what comes next. */
#include "loader/loader.h"

#include "base/opts.h"

static void choose_sample(const void *user, uint64_t sample, void *const *slots)
{
    const rf_stretch *stretch = user;
    const rf_loader *loader = stretch->loader;
    rf_pick pick =
        rf_order_pick(&stretch->order, stretch->first.batch * loader->order.batch_size + sample);
    rf_place place = rf_clips_choose(loader->clips, pick.clip, slots);
    if (loader->output_count == loader->clips->output_count)
        return;
    void *const *ids = slots + loader->clips->output_count;
    *(uint64_t *)ids[0] = pick.clip;
    *(uint64_t *)ids[1] = place.episode;
    *(uint64_t *)ids[2] = place.row;
    *(uint8_t *)ids[3] = pick.is_repeat;
}

static rf_stretch *stretch_at(const rf_loader *loader, size_t i)
{
    return &loader->queue[(loader->head + i) % loader->capacity];
}

static rf_status fill_queue(rf_loader *loader, rf_error *err)
{
    while (loader->queued < loader->capacity && loader->length) {
        rf_position at = loader->submitted;
        if (at.batch == loader->length)
            at = (rf_position){at.epoch + 1, 0};
        uint64_t batches =
            rf_min(loader->singles ? 1 : loader->stretch_batches, loader->length - at.batch);
        rf_stretch *stretch = stretch_at(loader, loader->queued);
        *stretch =
            (rf_stretch){loader, rf_order_of_epoch(&loader->order, at.epoch), at, batches, NULL};
        uint64_t size = loader->order.batch_size;
        rf_job_spec spec =
            rf_loader_job_spec(loader, rf_min(batches * size, loader->samples - at.batch * size));
        spec.choose = choose_sample;
        spec.user = stretch;
        RF_TRY(rf_job_submit(loader->context, &spec, &stretch->job, err));
        loader->queued++;
        loader->submitted = (rf_position){at.epoch, at.batch + batches};
        loader->singles = rf_sub(loader->singles, 1);
    }
    return RF_OK;
}

void rf_loader_flush(rf_loader *loader)
{
    /* Youngest first, or each would be let in just before it is stopped. */
    while (loader->queued)
        rf_job_release(stretch_at(loader, --loader->queued)->job);
    loader->submitted = loader->delivered;
    loader->singles = 0;
}

static void start_pass(rf_loader *loader)
{
    bool follows_on = loader->started && loader->delivered.batch == loader->length &&
                      loader->next_epoch == loader->delivered.epoch + 1;
    loader->started = true;
    loader->delivered = (rf_position){loader->next_epoch++, 0};
    if (!follows_on)
        rf_loader_flush(loader);
}

static rf_status wait_for_head(rf_loader *loader, uint64_t deadline, rf_error *err)
{
    for (;;) {
        RF_TRY(fill_queue(loader, err));
        const rf_stretch *head = stretch_at(loader, 0);
        rf_blame blame;
        rf_status status = rf_job_wait(head->job, deadline, &blame, err);
        if (status >= 0)
            return status;
        uint64_t batches = head->batches;
        rf_loader_flush(loader);
        if (batches == 1) {
            rf_dataset_blame(loader->clips->dataset, &blame, err);
            return status;
        }
        /* The batches before the bad one are still due. */
        loader->singles = batches;
    }
}

static rf_status next_batch(rf_loader *loader, uint64_t deadline, rf_batch **out, rf_error *err)
{
    if (!loader->started)
        start_pass(loader);
    if (loader->delivered.batch == loader->length)
        return RF_END;
    RF_TRY(wait_for_head(loader, deadline, err));
    const rf_stretch *head = stretch_at(loader, 0);
    uint64_t index = loader->delivered.batch++ - head->first.batch;
    *out = rf_job_take(head->job, index);
    loader->stats.batches++;
    loader->stats.samples += rf_batch_at(*out, 0)->shape[0];
    if (index + 1 == head->batches) {
        rf_job_release(head->job);
        loader->head++;
        loader->queued--;
        (void)fill_queue(loader, NULL); /* if it fails, the next call tries again and says so */
    }
    return RF_OK;
}

static rf_status lock(rf_loader *loader, rf_error *err)
{
    if (loader->fork_generation != rf_fork_generation())
        return rf_fail(err, RF_ERR_STATE,
                       "this loader was made before a fork; make a new one in this process");
    pthread_mutex_lock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_next(rf_loader *loader, int64_t timeout_ms, rf_batch **out, rf_error *err)
{
    uint64_t began = rf_now_ns();
    uint64_t deadline =
        timeout_ms < 0 ? RF_NO_DEADLINE : rf_add(began, rf_mul((uint64_t)timeout_ms, 1000000));
    RF_TRY(lock(loader, err));
    rf_status status = next_batch(loader, deadline, out, err);
    loader->stats.wait_seconds += (double)(rf_now_ns() - began) * 1e-9;
    pthread_mutex_unlock(&loader->lock);
    return status;
}

rf_status rf_loader_start(rf_loader *loader, rf_error *err)
{
    RF_TRY(lock(loader, err));
    start_pass(loader);
    (void)fill_queue(loader, NULL); /* as in next_batch */
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_set_epoch(rf_loader *loader, uint64_t epoch, rf_error *err)
{
    RF_TRY(lock(loader, err));
    loader->next_epoch = epoch;
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

uint64_t rf_loader_length(const rf_loader *loader)
{
    return loader->length;
}

rf_status rf_loader_get_stats(rf_loader *loader, rf_loader_stats *out, rf_error *err)
{
    RF_TRY(lock(loader, err));
    rf_loader_stats stats = loader->stats;
    pthread_mutex_unlock(&loader->lock);
    rf_context_stats engine = rf_context_get_stats(loader->context);
    stats.requests = engine.requests;
    stats.retries = engine.retries;
    stats.bytes_read = engine.bytes_read;
    stats.rows_decoded = engine.rows_decoded;
    stats.rows_written = engine.rows_written;
    stats.frames_decoded = engine.frames_decoded;
    stats.frames_written = engine.frames_written;
    stats.threads = loader->threads;
    stats.memory_budget = engine.memory_budget;
    stats.memory_peak = engine.memory_peak;
    rf_report_write(out, &stats, sizeof stats);
    return RF_OK;
}
