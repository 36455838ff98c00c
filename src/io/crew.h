/* A few threads that take what is queued in batches, for work that waits on a disk. */
#ifndef RF_IO_CREW_H
#define RF_IO_CREW_H

#include "base/list.h"
#include "base/thread.h"

/* While one waits for the last of its batch, the other has the next under way. */
#define RF_CREW_THREADS 2
#define RF_CREW_BATCH 128

/* `member` is below RF_CREW_THREADS, and tells the threads apart. */
typedef void rf_crew_fn(void *user, size_t member, rf_link *const *batch, size_t count);

typedef struct rf_crew {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    rf_list queue;
    rf_crew_fn *serve;
    void *user;
    pthread_t threads[RF_CREW_THREADS];
    size_t started, numbered;
    bool stopping;
} rf_crew;

void rf_crew_init(rf_crew *crew, rf_crew_fn *serve, void *user);

/* Only once nothing is queued or being served. */
void rf_crew_destroy(rf_crew *crew);

/* The first call starts the threads. After one has succeeded, none fails. */
rf_status rf_crew_add(rf_crew *crew, rf_link *link, rf_error *err);

#endif
