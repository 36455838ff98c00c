#include "io/ring.h"

#include <errno.h>
#include <liburing.h>
#include <sched.h>

#include "base/alloc.h"
#include "base/checked.h"

struct rf_ring {
    struct io_uring uring;
    rf_open_files *files;
    pthread_t reaper;
    pthread_mutex_t lock; /* the submission queue and in_flight */
    pthread_cond_t has_room;
    size_t in_flight;
};

static void *reap(void *arg)
{
    rf_ring *ring = arg;
    for (;;) {
        struct io_uring_cqe *completion;
        if (io_uring_wait_cqe(&ring->uring, &completion) != 0)
            continue;
        rf_request *request = io_uring_cqe_get_data(completion);
        int result = completion->res;
        pthread_mutex_lock(&ring->lock);
        io_uring_cqe_seen(&ring->uring, completion);
        ring->in_flight--;
        pthread_cond_signal(&ring->has_room);
        pthread_mutex_unlock(&ring->lock);
        if (!request)
            return NULL;
        /* Reads fail too when the thread that submitted them has ended. */
        rf_open_files_end(ring->files, request, result > 0 ? (uint64_t)result : 0);
    }
}

/* Queued entries cannot be taken back, and the kernel refuses them only while short of memory. */
static void flush(rf_ring *ring)
{
    while (io_uring_sq_ready(&ring->uring))
        if (io_uring_submit(&ring->uring) < 0)
            sched_yield();
}

static struct io_uring_sqe *next_entry(rf_ring *ring)
{
    while (ring->in_flight == RF_RING_DEPTH) {
        flush(ring);
        pthread_cond_wait(&ring->has_room, &ring->lock);
    }
    ring->in_flight++;
    return io_uring_get_sqe(&ring->uring);
}

/* The requests share a source, so only the first can wait for a descriptor, and none is held. */
static void submit_run(rf_ring *ring, rf_request *requests, size_t count)
{
    size_t opened = 0;
    rf_error err;
    rf_open_file *file;
    while (opened < count &&
           rf_open_files_get(ring->files, requests[0].read.source, &file, &err) == RF_OK)
        requests[opened++].state = file;

    pthread_mutex_lock(&ring->lock);
    for (size_t i = 0; i < opened; i++) {
        const rf_read *read = &requests[i].read;
        struct io_uring_sqe *entry = next_entry(ring);
        io_uring_prep_read(entry, ((rf_open_file *)requests[i].state)->fd, read->dest,
                           (unsigned)rf_min(read->size, INT32_MAX), read->offset);
        io_uring_sqe_set_data(entry, &requests[i]);
    }
    flush(ring);
    pthread_mutex_unlock(&ring->lock);

    for (size_t i = opened; i < count; i++)
        rf_request_end(&requests[i], &err);
}

void rf_ring_submit(rf_ring *ring, rf_request *requests, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && requests[end].read.source == requests[first].read.source)
            end++;
        submit_run(ring, requests + first, end - first);
    }
}

static void free_ring(rf_ring *ring)
{
    io_uring_queue_exit(&ring->uring);
    pthread_cond_destroy(&ring->has_room);
    pthread_mutex_destroy(&ring->lock);
    rf_free(ring);
}

rf_ring *rf_ring_create(rf_open_files *files)
{
    rf_ring *ring = rf_calloc(1, sizeof *ring);
    if (!ring || io_uring_queue_init(RF_RING_DEPTH, &ring->uring, 0) != 0) {
        rf_free(ring);
        return NULL;
    }
    ring->files = files;
    pthread_mutex_init(&ring->lock, NULL);
    pthread_cond_init(&ring->has_room, NULL);
    if (rf_thread_start(&ring->reaper, "reelfeed-io", reap, ring, NULL) != RF_OK) {
        free_ring(ring);
        return NULL;
    }
    return ring;
}

void rf_ring_destroy(rf_ring *ring)
{
    if (!ring)
        return;
    pthread_mutex_lock(&ring->lock);
    struct io_uring_sqe *stop = next_entry(ring);
    io_uring_prep_nop(stop);
    io_uring_sqe_set_data(stop, NULL);
    flush(ring);
    pthread_mutex_unlock(&ring->lock);
    pthread_join(ring->reaper, NULL);
    free_ring(ring);
}
