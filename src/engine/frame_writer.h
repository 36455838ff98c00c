/* Takes rows from the frame cache to the frame store, on a thread of its own. While they wait they
 * are pinned, so they stay inside the cache's bytes and can be found there. */
#ifndef RF_ENGINE_FRAME_WRITER_H
#define RF_ENGINE_FRAME_WRITER_H

#include "cache/frame_store.h"
#include "engine/frame_cache.h"

typedef struct rf_frame_writer {
    rf_frame_store *store;
    rf_frame_cache *cache;
    uint64_t most_bytes; /* that wait */
    bool misses_none;    /* workers wait for the disk, however slow it is */
    _Atomic uint64_t hits, written;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    rf_list queue;
    uint64_t bytes;
    bool is_behind; /* it has kept a worker waiting, so rows are left out until it has caught up */
    bool has_thread, is_closing;
    pthread_t thread;
} rf_frame_writer;

/* Takes over the store, also if this fails. */
rf_status rf_frame_writer_create(rf_frame_store *store, rf_frame_cache *cache, uint64_t most_bytes,
                                 bool misses_none, rf_frame_writer **out, rf_error *err);
/* Writes what is waiting first. */
void rf_frame_writer_destroy(rf_frame_writer *writer);

/* Whether to make another row for it. It may wait a moment for the disk. */
bool rf_frame_writer_has_space(rf_frame_writer *writer);
/* Until nothing is waiting. */
void rf_frame_writer_wait(rf_frame_writer *writer);
/* Takes over the pin. */
void rf_frame_writer_add(rf_frame_writer *writer, rf_cached_row *row);

#endif
