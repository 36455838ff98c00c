#include "os/ring.h"

#include <liburing.h>
#include <sched.h>

#include "base/alloc.h"
#include "base/checked.h"

#define LARGEST_TRANSFER RF_GIB(1)

struct rf_ring {
    struct io_uring uring;
};

rf_ring *rf_ring_create(uint32_t depth)
{
    rf_ring *ring = rf_calloc(1, sizeof *ring);
    if (ring && io_uring_queue_init(depth, &ring->uring, 0) == 0)
        return ring;
    rf_free(ring);
    return NULL;
}

void rf_ring_destroy(rf_ring *ring)
{
    io_uring_queue_exit(&ring->uring);
    rf_free(ring);
}

void rf_ring_queue(rf_ring *ring, const rf_ring_transfer *transfer)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);
    RF_ASSERT(entry);
    if (transfer)
        io_uring_prep_rw(transfer->is_write ? IORING_OP_WRITE : IORING_OP_READ, entry, transfer->fd,
                         transfer->data, (unsigned)rf_min(transfer->size, LARGEST_TRANSFER),
                         transfer->offset);
    else
        io_uring_prep_nop(entry);
    io_uring_sqe_set_data(entry, transfer ? transfer->user : NULL);
}

/* Queued entries cannot be taken back, and the kernel refuses them only while short of memory. */
void rf_ring_submit(rf_ring *ring, uint32_t results)
{
    do {
        if (io_uring_submit_and_wait(&ring->uring, results) < 0)
            sched_yield();
    } while (io_uring_sq_ready(&ring->uring));
}

bool rf_ring_take(rf_ring *ring, bool waits, rf_ring_result *out)
{
    struct io_uring_cqe *completion;
    while ((waits ? io_uring_wait_cqe : io_uring_peek_cqe)(&ring->uring, &completion) != 0)
        if (!waits)
            return false;
    *out = (rf_ring_result){.user = io_uring_cqe_get_data(completion),
                            .bytes = completion->res > 0 ? (uint64_t)completion->res : 0};
    io_uring_cqe_seen(&ring->uring, completion);
    return true;
}
