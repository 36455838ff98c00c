#include "io/pages/channel.h"

#include <errno.h>
#include <liburing.h>
#include <sched.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/thread.h"

void rf_transfer_finish(const rf_transfer *transfer, bool is_write)
{
    rf_page *page = transfer->page;
    while (page->done < page->size && !page->error) {
        uint8_t *at = (uint8_t *)page->data + page->done;
        size_t rest = page->size - page->done;
        off_t offset = (off_t)(page->offset + page->done);
        ssize_t moved = is_write ? pwrite(transfer->fd, at, rest, offset)
                                 : pread(transfer->fd, at, rest, offset);
        if (moved == 0)
            return;
        if (moved > 0)
            page->done += (uint64_t)moved;
        else if (errno != EINTR)
            page->error = errno;
    }
}

typedef struct uring_channel {
    rf_channel channel;
    struct io_uring uring;
    uint32_t depth;
    bool is_write;
} uring_channel;

static void queue(uring_channel *c, const rf_transfer *transfer)
{
    const rf_page *page = transfer->page;
    struct io_uring_sqe *entry = io_uring_get_sqe(&c->uring);
    io_uring_prep_rw(c->is_write ? IORING_OP_WRITE : IORING_OP_READ, entry, transfer->fd,
                     page->data, (unsigned)rf_min(page->size, RF_GIB(1)), page->offset);
    io_uring_sqe_set_data(entry, (void *)transfer);
}

static void run_uring(rf_channel *channel, const rf_transfer *transfers, size_t count)
{
    uring_channel *c = (uring_channel *)channel;
    for (size_t queued = 0, ended = 0; ended < count;) {
        while (queued < count && queued - ended < c->depth) {
            queue(c, &transfers[queued++]);
            /* The device begins with the first while the kernel maps the rest. */
            if (queued < count && queued > 1 && rf_is_power_of_two(queued))
                io_uring_submit(&c->uring);
        }
        /* Queued entries cannot be taken back, and are refused only while memory is short. */
        if (io_uring_submit_and_wait(&c->uring, queued < count ? 1 : (unsigned)(count - ended)) < 0)
            sched_yield();
        for (struct io_uring_cqe *result; io_uring_peek_cqe(&c->uring, &result) == 0; ended++) {
            const rf_transfer *transfer = io_uring_cqe_get_data(result);
            transfer->page->done = result->res > 0 ? (uint64_t)result->res : 0;
            io_uring_cqe_seen(&c->uring, result);
            rf_transfer_finish(transfer, c->is_write);
        }
    }
}

static void destroy_uring(rf_channel *channel)
{
    io_uring_queue_exit(&((uring_channel *)channel)->uring);
    rf_free(channel);
}

rf_channel *rf_uring_channel_create(uint32_t depth, bool is_write)
{
    uring_channel *c = rf_calloc(1, sizeof *c);
    if (!c || io_uring_queue_init(depth, &c->uring, 0) != 0) {
        rf_free(c);
        return NULL;
    }
    c->channel = (rf_channel){run_uring, destroy_uring, rf_fork_generation()};
    c->depth = depth;
    c->is_write = is_write;
    return &c->channel;
}

void rf_channel_run(rf_channel *channel, const rf_transfer *transfers, size_t count, bool is_write)
{
    if (channel)
        channel->run(channel, transfers, count);
    for (size_t i = 0; !channel && i < count; i++)
        rf_transfer_finish(&transfers[i], is_write);
}

void rf_channel_destroy(rf_channel *channel)
{
    if (channel && channel->fork_generation == rf_fork_generation())
        channel->destroy(channel);
}
