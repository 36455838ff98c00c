#include "engine/frame_writer.h"

#include "base/alloc.h"
#include "os/thread.h"

/* A disk that keeps up on the whole is waited for so long, since a frame that is left out must be
 * decoded again. */
#define PATIENCE_NS (RF_NS_PER_SECOND / 10)

rf_status rf_frame_writer_create(rf_frame_store *store, rf_frame_cache *cache, uint64_t most_bytes,
                                 bool misses_none, rf_frame_writer **out, rf_error *err)
{
    rf_frame_writer *w = *out = rf_malloc(sizeof *w);
    if (!w) {
        rf_frame_store_close(store);
        return rf_no_memory(err);
    }
    *w = (rf_frame_writer){
        .store = store, .cache = cache, .most_bytes = most_bytes, .misses_none = misses_none};
    pthread_mutex_init(&w->lock, NULL);
    pthread_cond_init(&w->changed, NULL);
    return RF_OK;
}

static void *write_rows(void *user)
{
    rf_frame_writer *w = user;
    pthread_mutex_lock(&w->lock);
    while (w->queue.first || !w->is_closing) {
        rf_cached_row *row = RF_OUTER(rf_list_shift(&w->queue), rf_cached_row, link);
        if (!row) {
            w->is_behind = false;
            pthread_cond_wait(&w->changed, &w->lock);
            continue;
        }
        pthread_mutex_unlock(&w->lock);
        uint64_t bytes = row->header.bytes;
        if (rf_frame_store_write(w->store, row->identity, row->stored_row, &row->header,
                                 sizeof row->header + bytes))
            rf_count(&w->written, 1);
        rf_frame_cache_unpin(w->cache, row);
        pthread_mutex_lock(&w->lock);
        w->bytes -= bytes;
        pthread_cond_broadcast(&w->changed);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

void rf_frame_writer_destroy(rf_frame_writer *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->is_closing = true;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->lock);
    if (w->has_thread)
        pthread_join(w->thread, NULL);
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->lock);
    rf_frame_store_close(w->store);
    rf_free(w);
}

bool rf_frame_writer_has_space(rf_frame_writer *w)
{
    uint64_t deadline = w->misses_none ? RF_NO_DEADLINE : rf_now_ns() + PATIENCE_NS;
    pthread_mutex_lock(&w->lock);
    while (w->bytes > w->most_bytes && !w->is_behind) {
        rf_os_wait_until(&w->changed, &w->lock, deadline);
        w->is_behind = w->bytes > w->most_bytes && rf_now_ns() >= deadline;
    }
    bool has_space = w->bytes <= w->most_bytes;
    pthread_mutex_unlock(&w->lock);
    return has_space;
}

void rf_frame_writer_wait(rf_frame_writer *w)
{
    pthread_mutex_lock(&w->lock);
    while (w->bytes)
        pthread_cond_wait(&w->changed, &w->lock);
    pthread_mutex_unlock(&w->lock);
}

void rf_frame_writer_add(rf_frame_writer *w, rf_cached_row *row)
{
    pthread_mutex_lock(&w->lock);
    /* Not before it is needed, since a process may make a loader and then fork. */
    if (!w->has_thread)
        w->has_thread = rf_thread_start(&w->thread, "reelfeed-cache", write_rows, w, NULL) == RF_OK;
    bool is_queued = w->has_thread;
    if (is_queued) {
        w->bytes += row->header.bytes;
        rf_list_append(&w->queue, &row->link);
        pthread_cond_broadcast(&w->changed);
    }
    pthread_mutex_unlock(&w->lock);
    if (!is_queued)
        rf_frame_cache_unpin(w->cache, row);
}
