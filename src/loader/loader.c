/* The queue of batches. It runs on into the next epoch, which is nearly always what comes next.
 *
 * Under the loader's lock:
 * - The queue holds exactly the batches from `taken` up to `submitted`, oldest first.
 * - `delivered` is never past `taken`. The saved state follows it alone.
 * - Flushing the queue loses nothing, since a batch depends only on its position. */
#include "loader/loader.h"
#include "base/assert.h"

uint64_t rf_loader_choose(const rf_loader *loader, const rf_epoch_order *order, uint64_t sample,
                          uint8_t attempt, void *const *slots)
{
    rf_pick pick = rf_order_pick(order, sample);
    if (attempt) {
        uint64_t seed = rf_sample_seed((rf_sample_key){
            .seed = loader->order.seed, .epoch = order->epoch, .serial = pick.clip});
        pick.clip = rf_hash_add(~seed, attempt) % loader->order.partition.clips;
        pick.is_repeat = true;
    }
    uint64_t id = loader->sampler ? loader->sampled[order->epoch % 2].ids[pick.clip] : pick.clip;
    if (loader->order.shuffle == RF_SHUFFLE_BLOCK) {
        id = rf_clips_lineup_id(&loader->lineup, loader->clips,
                                (rf_draw){loader->order.seed, order->epoch}, pick.clip);
        /* A clip that comes once an epoch draws as it does in any other order. */
        pick.clip = rf_clips_take_turns(loader->clips) ? pick.clip : id;
    }
    rf_sample_key key = {.seed = loader->order.seed,
                         .epoch = order->epoch,
                         .is_shuffled = loader->order.shuffle != RF_SHUFFLE_NONE,
                         .serial = pick.clip * loader->sampler_world_size + loader->sampler_rank};
    rf_place place = rf_clips_choose(loader->clips, loader->outputs, id, key, slots);
    size_t own_outputs = rf_clips_output_owner(loader->clips)->output_count;
    if (loader->output_count == own_outputs)
        return rf_sample_seed(key);
    void *const *ids = slots + own_outputs;
    *(uint64_t *)ids[0] = place.id;
    *(uint64_t *)ids[1] = place.episode;
    *(uint64_t *)ids[2] = place.row;
    *(uint8_t *)ids[3] = pick.is_repeat;
    return rf_sample_seed(key);
}

static uint64_t choose_sample(const void *user, uint64_t sample, void *const *slots)
{
    const rf_batch_group *group = user;
    const rf_position *at = &group->first;
    sample += group->first_sample;
    return rf_loader_choose(group->loader, &at->order, at->step * at->order.batch_size + sample,
                            group->attempts ? group->attempts[sample] : 0, slots);
}

rf_job_spec rf_loader_job_spec(const rf_loader *loader, uint64_t batch_size, uint64_t samples)
{
    return (rf_job_spec){.outputs = loader->outputs,
                         .output_count = loader->output_count,
                         .samples = samples,
                         .batch_size = rf_min(batch_size, loader->largest_batch),
                         .caches = loader->caches};
}

rf_status rf_loader_submit(rf_loader *loader, rf_batch_group *group, uint64_t batch_size,
                           uint64_t samples, rf_error *err)
{
    rf_job_spec spec = rf_loader_job_spec(loader, batch_size, samples);
    spec.choose = choose_sample;
    spec.user = group;
    spec.caches.time = group->time;
    return rf_job_submit(loader->context, &spec, &group->job, err);
}

static uint64_t samples_from(const rf_position *at, uint64_t batches)
{
    return rf_min(batches * at->order.batch_size,
                  at->order.samples - at->step * at->order.batch_size);
}

static rf_batch_group *group_at(const rf_loader *loader, size_t i)
{
    return &loader->queue[(loader->head + i) % loader->capacity];
}

rf_position rf_loader_start_of(const rf_loader *loader, uint64_t epoch)
{
    return (rf_position){
        .order = rf_order_of_epoch(&loader->order,
                                   (rf_origin){.epoch = epoch, .shares = loader->next_shares})};
}

static uint64_t batches_from(const rf_loader *loader, const rf_position *at)
{
    return rf_min(loader->singles ? 1 : loader->group_batches, at->order.steps - at->step);
}

static rf_status ask_sampler(rf_loader *loader, uint64_t epoch, rf_error *err)
{
    rf_sampled *s = &loader->sampled[epoch % 2];
    size_t count = loader->order.partition.clips;
    if (s->is_filled && s->epoch == epoch)
        return RF_OK;
    *s = (rf_sampled){.ids = s->ids ? s->ids : rf_calloc(count, sizeof *s->ids), .epoch = epoch};
    if (!s->ids)
        return rf_no_memory(err);
    if (!loader->sampler(loader->sampler_user, epoch, s->ids, count))
        return rf_fail(err, RF_ERR_CANCELLED, "the sampler has failed");
    RF_TRY(rf_clips_check_ids(loader->clips, s->ids, count, err));
    s->is_filled = true;
    return RF_OK;
}

rf_status rf_loader_fill_queue(rf_loader *loader, rf_error *err)
{
    RF_ASSERT_LOCKED(&loader->lock);
    while (loader->queued < loader->capacity && !loader->is_held) {
        rf_position at = loader->submitted;
        if (at.step == at.order.steps && loader->fills_folder)
            break;
        if (at.step == at.order.steps)
            at = rf_loader_start_of(loader, at.order.epoch + 1);
        if (!at.order.steps || (loader->sampler && at.order.epoch - loader->taken.order.epoch > 1))
            break;
        rf_status sampled = loader->sampler ? ask_sampler(loader, at.order.epoch, err) : RF_OK;
        if (sampled != RF_OK) /* the batches before that epoch are still due */
            return loader->queued ? RF_OK : sampled;
        rf_batch_group *group = group_at(loader, loader->queued);
        *group =
            (rf_batch_group){.loader = loader, .first = at, .batches = batches_from(loader, &at)};
        if (!loader->queued && loader->skipping.in_batch)
            *group = (rf_batch_group){
                .loader = loader, .first = at, .batches = 1, .attempts = loader->skipping.attempts};
        group->time = loader->submitted_time;
        rf_look_ahead_for(loader, group);
        RF_TRY(rf_loader_submit(loader, group, at.order.batch_size,
                                samples_from(&at, group->batches), err));
        loader->queued++;
        loader->submitted_time += group->batches;
        loader->submitted = (rf_position){at.order, at.step + group->batches};
        loader->singles = rf_sub(loader->singles, 1);
    }
    return RF_OK;
}

void rf_loader_flush(rf_loader *loader)
{
    /* Youngest first, or each would be let in just before it is stopped. */
    while (loader->queued)
        rf_job_release(group_at(loader, --loader->queued)->job);
    loader->submitted = loader->taken;
    rf_look_ahead_restart(loader);
    loader->singles = loader->skipping.in_batch = 0;
}

void rf_loader_place(rf_loader *loader, rf_origin origin)
{
    origin.shares = loader->shares;
    loader->taken = (rf_position){.order = rf_order_of_epoch(&loader->order, origin)};
    loader->delivered = 0;
    loader->is_placed = true;
    loader->skipping.in_epoch = 0;
    loader->has_next_epoch = false;
    rf_loader_flush(loader);
}

static void enter_epoch(rf_loader *loader, uint64_t epoch)
{
    const rf_position *at = &loader->taken;
    bool follows_on = at->step == at->order.steps && epoch == at->order.epoch + 1;
    if (loader->shares)
        memcpy(loader->shares, loader->next_shares,
               loader->order.partition.world_size * sizeof *loader->shares);
    loader->taken = rf_loader_start_of(loader, epoch);
    loader->delivered = 0;
    loader->skipping.in_epoch = 0;
    if (!follows_on)
        rf_loader_flush(loader);
}

static void start_epoch(rf_loader *loader)
{
    const rf_epoch_order *at = &loader->taken.order;
    bool stays =
        loader->is_placed && (loader->has_next_epoch ? loader->next_epoch == at->epoch
                                                     : !at->position || !rf_order_is_spent(at));
    if (!stays)
        enter_epoch(loader, loader->has_next_epoch ? loader->next_epoch : at->epoch + 1);
    loader->is_placed = loader->has_next_epoch = false;
}

static void start_pass(rf_loader *loader)
{
    if (loader->follows && !loader->is_endless && !(loader->is_placed && loader->batches_left))
        loader->batches_left = loader->length;
    start_epoch(loader);
}

static rf_status wait_for_head(rf_loader *loader, uint64_t deadline, rf_error *err)
{
    for (;;) {
        RF_TRY(rf_loader_fill_queue(loader, err));
        if (!loader->queued) /* it is held */
            return RF_END;
        const rf_batch_group *head = group_at(loader, 0);
        rf_blame blame;
        loader->has_waited |= !rf_job_is_done(head->job);
        rf_status status = rf_job_wait(head->job, deadline, &blame, err);
        if (status >= 0 || status == RF_ERR_CANCELLED)
            return status;
        uint64_t batches = head->batches;
        bool may_skip = loader->skipping.attempts && !head->attempts && rf_is_lasting_fault(status);
        rf_loader_flush(loader);
        loader->singles = batches > 1 ? batches : 0; /* those before the bad one are still due */
        if (batches > 1)
            continue;
        rf_clips_blame(loader->clips, &blame, err);
        if (may_skip)
            RF_TRY(rf_loader_find_substitutes(loader, samples_from(&loader->taken, 1), err));
        if (!loader->skipping.in_batch)
            return status;
    }
}

static void report_skips(rf_loader *loader)
{
    rf_skipping *s = &loader->skipping;
    if (s->in_batch && s->report)
        s->report(s->user, s->in_batch, &s->first_fault);
    loader->stats.samples_skipped += s->in_batch;
    s->in_epoch += s->in_batch;
    s->in_batch = 0;
}

/* Counts the oldest batch that is not yet delivered. */
static rf_status deliver(rf_loader *loader, rf_error *err)
{
    uint64_t samples = samples_from(&(rf_position){loader->taken.order, loader->delivered}, 1);
    RF_TRY(rf_loader_checkpoint(loader, samples, err));
    rf_loader_count_delivered(loader, samples);
    loader->delivered++;
    loader->has_moved_since = true;
    return RF_OK;
}

static uint64_t seed_of_batch(const rf_loader *loader)
{
    const rf_position *at = &loader->taken;
    rf_sample_key key = {.seed = loader->order.seed,
                         .epoch = at->order.epoch,
                         .serial = rf_order_position_after(&at->order, at->step)};
    return rf_hash_add(rf_hash_add(rf_sample_seed(key), loader->order.partition.rank),
                       loader->sampler_rank);
}

/* With `batch_seed`, the batch is taken ahead, and not yet delivered. */
static rf_status next_batch(rf_loader *loader, uint64_t deadline, rf_batch **out,
                            uint64_t *batch_seed, rf_error *err)
{
    rf_position *at = &loader->taken;
    RF_ASSERT_LOCKED(&loader->lock);
    RF_ASSERT(loader->delivered <= at->step);
    if (!batch_seed && loader->delivered != at->step)
        return rf_fail(err, RF_ERR_STATE, "batches that were taken ahead are not yet confirmed");
    if (loader->is_placed)
        start_pass(loader);
    if (loader->follows && !loader->batches_left)
        return RF_END;
    if ((loader->is_endless || loader->follows) && loader->delivered == at->order.steps)
        start_epoch(loader);
    if (at->step == at->order.steps && loader->fills_folder && loader->caches.writer)
        rf_frame_writer_wait(loader->caches.writer);
    if (at->step == at->order.steps)
        return RF_END;
    RF_TRY(wait_for_head(loader, deadline, err));
    if (batch_seed)
        *batch_seed = seed_of_batch(loader);
    else
        RF_TRY(deliver(loader, err));
    const rf_batch_group *head = group_at(loader, 0);
    /* A consumer that has waited is soon back, and by then has let go of a buffer to reuse. */
    bool refills = !(loader->has_large_batches && loader->has_waited);
    rf_loader_count_taken(loader, head->job);
    report_skips(loader);
    loader->batches_left -= loader->follows && !loader->is_endless;
    uint64_t index = at->step++ - head->first.step;
    RF_ASSERT(head->first.order.epoch == at->order.epoch && index < head->batches);
    *out = rf_job_take(head->job, index);
    if (index + 1 == head->batches) {
        rf_job_release(head->job);
        if (loader->caches.frames)
            rf_frame_cache_retire(loader->caches.frames, head->time + head->batches);
        loader->head++;
        loader->queued--;
        if (refills)
            (void)rf_loader_fill_queue(
                loader, NULL); /* if it fails, the next call tries again and says so */
    }
    return RF_OK;
}

rf_status rf_loader_lock(rf_loader *loader, rf_error *err)
{
    if (loader->fork_generation != rf_fork_generation())
        return rf_fail(err, RF_ERR_STATE,
                       "this loader was made before a fork; make a new one in this process");
    pthread_mutex_lock(&loader->lock);
    return RF_OK;
}

static rf_status timed_next(rf_loader *loader, int64_t timeout_ms, rf_batch **out,
                            uint64_t *batch_seed, rf_error *err)
{
    uint64_t began = rf_now_ns();
    uint64_t deadline =
        timeout_ms < 0 ? RF_NO_DEADLINE : rf_add(began, rf_mul((uint64_t)timeout_ms, 1000000));
    RF_TRY(rf_loader_lock(loader, err));
    rf_stage_times before = rf_context_stage_times(loader->context);
    rf_status status = next_batch(loader, deadline, out, batch_seed, err);
    rf_loader_count_wait(loader, began, &before);
    pthread_mutex_unlock(&loader->lock);
    return status;
}

rf_status rf_loader_next(rf_loader *loader, int64_t timeout_ms, rf_batch **out, rf_error *err)
{
    return timed_next(loader, timeout_ms, out, NULL, err);
}

rf_status rf_loader_next_ahead(rf_loader *loader, int64_t timeout_ms, rf_batch **out,
                               uint64_t *batch_seed, rf_error *err)
{
    return timed_next(loader, timeout_ms, out, batch_seed ? batch_seed : &(uint64_t){0}, err);
}

rf_status rf_loader_confirm(rf_loader *loader, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    rf_status status = loader->delivered < loader->taken.step
                           ? deliver(loader, err)
                           : rf_fail(err, RF_ERR_STATE, "no batch has been taken ahead");
    pthread_mutex_unlock(&loader->lock);
    return status;
}

rf_status rf_loader_rewind(rf_loader *loader, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    if (loader->taken.step != loader->delivered) {
        if (loader->follows && !loader->is_endless)
            loader->batches_left += loader->taken.step - loader->delivered;
        loader->taken.step = loader->delivered;
        rf_loader_flush(loader);
    }
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_start(rf_loader *loader, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    start_pass(loader);
    (void)rf_loader_fill_queue(loader, NULL); /* as in next_batch */
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_set_epoch(rf_loader *loader, uint64_t epoch, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    loader->next_epoch = epoch;
    loader->has_next_epoch = true;
    loader->has_moved_since = false;
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

uint64_t rf_loader_length(const rf_loader *loader)
{
    return loader->length;
}
