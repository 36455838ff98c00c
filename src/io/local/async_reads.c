#include "io/local/async_reads.h"

#include "base/alloc.h"
#include "os/ring.h"
#include "os/thread.h"

struct rf_async_reads {
    rf_ring *ring;
    rf_open_files *files;
    pthread_t reaper;
    pthread_mutex_t lock; /* the ring's submitting side, and in_flight */
    pthread_cond_t has_space;
    size_t in_flight;
};

static void *reap(void *arg)
{
    rf_async_reads *reads = arg;
    for (rf_ring_result result; rf_ring_take(reads->ring, true, &result);) {
        pthread_mutex_lock(&reads->lock);
        RF_ASSERT(reads->in_flight > 0);
        reads->in_flight--;
        pthread_cond_signal(&reads->has_space);
        pthread_mutex_unlock(&reads->lock);
        if (!result.user)
            break;
        /* Reads fail too when the thread that submitted them has ended. */
        rf_open_files_end(reads->files, result.user, result.bytes);
    }
    return NULL;
}

static void queue(rf_async_reads *reads, const rf_ring_transfer *transfer)
{
    RF_ASSERT_LOCKED(&reads->lock);
    while (reads->in_flight == RF_ASYNC_DEPTH) {
        rf_ring_submit(reads->ring, 0);
        pthread_cond_wait(&reads->has_space, &reads->lock);
    }
    reads->in_flight++;
    rf_ring_queue(reads->ring, transfer);
}

/* The requests share a source, so only the first can wait for a descriptor, and none is held. */
static void submit_run(rf_async_reads *reads, rf_request *requests, size_t count)
{
    size_t opened = 0;
    rf_error err;
    rf_open_file *file;
    while (opened < count &&
           rf_open_files_get(reads->files, requests[0].read.source, &file, &err) == RF_OK)
        requests[opened++].state = file;

    pthread_mutex_lock(&reads->lock);
    for (rf_request *request = requests; request < requests + opened; request++)
        queue(reads, &(rf_ring_transfer){.fd = ((rf_open_file *)request->state)->fd,
                                         .data = request->read.dest,
                                         .size = request->read.size,
                                         .offset = request->read.offset,
                                         .user = request});
    rf_ring_submit(reads->ring, 0);
    pthread_mutex_unlock(&reads->lock);
    for (size_t i = opened; i < count; i++)
        rf_request_end(&requests[i], &err);
}

void rf_async_reads_submit(rf_async_reads *reads, rf_request *requests, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && requests[end].read.source == requests[first].read.source)
            end++;
        submit_run(reads, requests + first, end - first);
    }
}

static void free_reads(rf_async_reads *reads)
{
    rf_ring_destroy(reads->ring);
    pthread_cond_destroy(&reads->has_space);
    pthread_mutex_destroy(&reads->lock);
    rf_free(reads);
}

rf_async_reads *rf_async_reads_create(rf_open_files *files)
{
    rf_async_reads *reads = rf_calloc(1, sizeof *reads);
    if (!reads || !(reads->ring = rf_ring_create(RF_ASYNC_DEPTH))) {
        rf_free(reads);
        return NULL;
    }
    reads->files = files;
    pthread_mutex_init(&reads->lock, NULL);
    pthread_cond_init(&reads->has_space, NULL);
    if (rf_thread_start(&reads->reaper, "reelfeed-io", reap, reads, NULL) != RF_OK) {
        free_reads(reads);
        return NULL;
    }
    return reads;
}

void rf_async_reads_destroy(rf_async_reads *reads)
{
    if (!reads)
        return;
    pthread_mutex_lock(&reads->lock);
    queue(reads, NULL);
    rf_ring_submit(reads->ring, 0);
    pthread_mutex_unlock(&reads->lock);
    pthread_join(reads->reaper, NULL);
    RF_ASSERT(reads->in_flight == 0);
    free_reads(reads);
}
