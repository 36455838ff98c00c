/* A few threads that take what is queued in batches, for work that waits on a disk. */
#ifndef RF_IO_THREADS_H
#define RF_IO_THREADS_H

#include "base/list.h"
#include "base/sync.h"

/* While one waits for the last of its batch, the other has the next under way. */
#define RF_IO_THREADS 2
#define RF_IO_THREAD_BATCH 128

/* `thread` is below RF_IO_THREADS, and tells the threads apart. */
typedef void rf_io_batch_fn(void *user, size_t thread, rf_link *const *batch, size_t count);

typedef struct rf_io_threads {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    rf_list queue;
    rf_io_batch_fn *serve;
    void *user;
    pthread_t threads[RF_IO_THREADS];
    size_t started, numbered;
    bool stopping;
} rf_io_threads;

void rf_io_threads_init(rf_io_threads *io_threads, rf_io_batch_fn *serve, void *user);

/* Only once nothing is queued or being served. */
void rf_io_threads_destroy(rf_io_threads *io_threads);

/* The first call starts the threads. After one has succeeded, none fails. */
rf_status rf_io_threads_add(rf_io_threads *io_threads, rf_link *link, rf_error *err);

#endif
