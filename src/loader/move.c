/* Takes a loader on to the clips of a later snapshot, with its threads, buffers and caches. */
#include "column/transformed.h"
#include "loader/loader.h"

typedef struct moving {
    const rf_loader *from, *to;
    bool keeps_episodes;
} moving;

/* Of values that ascend, or with NULL of their places. */
static bool find_place(const uint64_t *values, uint64_t count, uint64_t value, uint64_t *out)
{
    *out = values ? rf_first_above(values, count, value) - 1 : value;
    return *out < count && (!values || values[*out] == value);
}

/* Finds an episode in the same views of later snapshots. */
static bool find_again(const moving *m, const rf_dataset *old, const rf_dataset *now, uint64_t *e)
{
    if (old == now)
        return true;
    if (old->parts.count != now->parts.count || old->is_concat != now->is_concat)
        return false;
    if (!old->parts.count)
        return m->keeps_episodes &&
               find_place(now->numbers, now->info.episodes, rf_dataset_number_of(old, *e), e);
    if (!old->is_concat) {
        *e = old->picked ? old->picked[*e] : *e;
        return old->parts.count == 1 && find_again(m, *old->parts.items, *now->parts.items, e) &&
               find_place(now->picked, now->info.episodes, *e, e);
    }
    uint64_t part = 0, before = 0;
    for (; *e >= old->parts.items[part]->info.episodes; part++) {
        *e -= old->parts.items[part]->info.episodes;
        before += now->parts.items[part]->info.episodes;
    }
    bool is_found = find_again(m, old->parts.items[part], now->parts.items[part], e);
    *e += before;
    return is_found;
}

/* A row of one window's column as a row of the other's. */
static bool move_row(const moving *m, const rf_clips *old, const rf_window *from,
                     const rf_clips *now, const rf_window *to, uint64_t *row)
{
    if (from == to)
        return true;
    if (from->is_computed || from->input_count != to->input_count)
        return false;
    size_t i = from->input_count - 1;
    while (i && from->inputs[i].base > *row)
        i--;
    const rf_window_input *input = &from->inputs[i];
    uint64_t episodes = old->dataset->info.episodes;
    uint64_t e = rf_first_above(input->starts, episodes, *row - input->base) - 1;
    if (input->is_of_episodes || e >= episodes)
        return false;
    uint64_t step = *row - input->base - input->starts[e], length = old->dataset->lengths[e];
    if (step >= length || !find_again(m, old->dataset, now->dataset, &e))
        return false;
    *row = to->inputs[i].base + to->inputs[i].starts[e] + step;
    return now->dataset->lengths[e] == length;
}

static bool move_cached(const void *user, rf_cached_row *cached)
{
    const moving *m = user;
    const rf_clips *old = rf_clips_output_owner(m->from->clips),
                   *now = rf_clips_output_owner(m->to->clips);
    uint64_t k = cached->key / RF_MAX_ROWS, row = cached->key % RF_MAX_ROWS;
    for (size_t s = 0; s < rf_clips_source_count(old); s++) {
        const rf_feed *from = rf_clips_feed(old, s, k), *to = rf_clips_feed(now, s, k);
        if (!from->window || !to->window || row - from->base >= from->window->column->rows)
            continue;
        row -= from->base;
        if (!move_row(m, rf_clips_source(old, s), from->window, rf_clips_source(now, s), to->window,
                      &row))
            return false;
        const rf_output *output = &m->to->outputs[k];
        const rf_pipeline *pipeline = rf_column_pipeline_at(output->column, row + to->base);
        bool is_alike = !pipeline == !cached->pipeline;
        cached->key = rf_output_key_base(m->to->outputs, output) + row + to->base;
        cached->pipeline = pipeline;
        return is_alike;
    }
    return false;
}

static bool have_same_form(const rf_output *a, const rf_output *b)
{
    return strcmp(a->name, b->name) == 0 && a->dtype == b->dtype && a->ndim == b->ndim &&
           a->rows == b->rows && !a->column == !b->column &&
           memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

/* Gives `next` what depends on the clips. */
static rf_status prepare(const rf_loader *loader, rf_loader *next, rf_error *err)
{
    RF_TRY(rf_loader_set_order(next, &loader->opts, err));
    RF_TRY(rf_loader_set_outputs(next, &loader->opts, err));
    bool is_alike = next->output_count == loader->output_count &&
                    rf_clips_source_count(rf_clips_output_owner(next->clips)) ==
                        rf_clips_source_count(rf_clips_output_owner(loader->clips));
    for (size_t k = 0; is_alike && k < next->output_count; k++) {
        is_alike = have_same_form(&next->outputs[k], &loader->outputs[k]);
        next->outputs[k].is_cached = loader->outputs[k].is_cached;
    }
    return is_alike ? RF_OK
                    : rf_fail(err, RF_ERR_ARGUMENT,
                              "the new snapshot's samples have other keys, types or shapes");
}

#define SWAP(field)                                                                                \
    do {                                                                                           \
        __typeof__(a->field) kept = a->field;                                                      \
        a->field = b->field;                                                                       \
        b->field = kept;                                                                           \
    } while (0)

static void swap_clips(rf_loader *a, rf_loader *b)
{
    SWAP(clips);
    SWAP(order);
    SWAP(lineup);
    SWAP(fingerprint);
    SWAP(outputs);
    SWAP(transformed);
    SWAP(snapshot);
    if (a->order.partition.world_size == 1) /* several ranks never see the same */
        a->length = b->length;
}

static void move(rf_loader *loader, rf_loader *next, bool keeps_episodes)
{
    const rf_position *at = &loader->taken;
    bool was_placed = loader->is_placed, had_next_epoch = loader->has_next_epoch;
    uint64_t epoch = at->order.epoch + (at->step || at->order.position);
    rf_loader_flush(loader);
    if (loader->caches.writer)
        rf_frame_writer_wait(loader->caches.writer);
    if (loader->caches.frames)
        rf_frame_cache_renumber(loader->caches.frames, move_cached,
                                &(moving){loader, next, keeps_episodes});
    swap_clips(loader, next);
    rf_context_close_idle_files(loader->context); /* they may be evicted ones */
    rf_loader_place(loader, (rf_origin){.epoch = epoch});
    loader->is_placed = was_placed;
    loader->has_next_epoch = had_next_epoch;
    loader->is_held = false;
    if (!was_placed && loader->batches_left)
        (void)rf_loader_fill_queue(loader, NULL); /* if it fails, the next call says so */
}

static rf_status check_follows(const rf_loader *loader, rf_error *err)
{
    return loader->follows
               ? RF_OK
               : rf_fail(err, RF_ERR_STATE, "the loader was not made to follow its data");
}

rf_status rf_loader_move(rf_loader *loader, rf_clips *clips, const char *snapshot,
                         bool keeps_episodes, rf_error *err)
{
    RF_TRY(check_follows(loader, err));
    RF_TRY(rf_loader_lock(loader, err));
    rf_loader next = {.clips = rf_clips_retain(clips),
                      .snapshot = rf_strdup(snapshot ? snapshot : "")};
    rf_status status = RF_OK;
    if (loader->delivered != loader->taken.step)
        status = rf_fail(err, RF_ERR_STATE, "batches that were taken ahead are not yet confirmed");
    if (status == RF_OK)
        status = next.snapshot ? prepare(loader, &next, err) : rf_no_memory(err);
    if (status == RF_OK)
        move(loader, &next, keeps_episodes);
    pthread_mutex_unlock(&loader->lock);
    rf_loader_free_clips(&next);
    return status;
}

rf_status rf_loader_hold(rf_loader *loader, rf_error *err)
{
    RF_TRY(check_follows(loader, err));
    RF_TRY(rf_loader_lock(loader, err));
    loader->is_held = true;
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_get_progress(rf_loader *loader, rf_loader_progress *out, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    *out = loader->follows && !loader->batches_left ? RF_PASS_IS_OVER
           : loader->is_held && !loader->queued && loader->delivered == loader->taken.step
               ? RF_READY_TO_MOVE
               : RF_UNDER_WAY;
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}
