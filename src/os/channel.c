#include "os/channel.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/sync.h"
#include "config/options.h"
#include "os/ring.h"
#include "os/system.h"
#include "os/threefs/usrbio.h"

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

typedef struct ring_channel {
    rf_channel channel;
    rf_ring *ring;
    uint32_t depth;
    bool is_write;
} ring_channel;

static void queue(ring_channel *c, const rf_transfer *transfer)
{
    const rf_page *page = transfer->page;
    rf_ring_queue(c->ring, &(rf_ring_transfer){.is_write = c->is_write,
                                               .fd = transfer->fd,
                                               .data = page->data,
                                               .size = page->size,
                                               .offset = page->offset,
                                               .user = (void *)transfer});
}

static void run_ring(rf_channel *channel, const rf_transfer *transfers, size_t count)
{
    ring_channel *c = (ring_channel *)channel;
    for (size_t queued = 0, ended = 0; ended < count;) {
        while (queued < count && queued - ended < c->depth) {
            queue(c, &transfers[queued++]);
            /* The device begins with the first while the kernel maps the rest. */
            if (queued < count && queued > 1 && rf_is_power_of_two(queued))
                rf_ring_submit(c->ring, 0);
        }
        rf_ring_submit(c->ring, queued < count ? 1 : (uint32_t)(count - ended));
        for (rf_ring_result result; rf_ring_take(c->ring, false, &result); ended++) {
            const rf_transfer *transfer = result.user;
            transfer->page->done = result.bytes;
            rf_transfer_finish(transfer, c->is_write);
        }
    }
}

static void destroy_ring(rf_channel *channel)
{
    rf_ring_destroy(((ring_channel *)channel)->ring);
    rf_free(channel);
}

rf_channel *rf_ring_channel_create(uint32_t depth, bool is_write)
{
    ring_channel *c = rf_calloc(1, sizeof *c);
    if (!c || !(c->ring = rf_ring_create(depth))) {
        rf_free(c);
        return NULL;
    }
    c->channel = (rf_channel){
        .run = run_ring, .destroy = destroy_ring, .fork_generation = rf_fork_generation()};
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

rf_status rf_io_choose(rf_io_choice *out, rf_error *err)
{
    static const char *const words[] = {
        [RF_IO_AUTO] = "auto", [RF_IO_PLAIN] = "plain", [RF_IO_SCRAMBLED] = "scrambled", NULL};
    rf_option_spec spec = {.name = "REELFEED_IO", .read = rf_option_word, .words = words};
    *out = RF_IO_AUTO;
    RF_TRY(rf_option_read_text(&spec, rf_getenv(spec.name), out, err));
    return rf_usrbio_set_up(err);
}

bool rf_read_if_cached(int fd, atomic_bool *always_waits, void *data, uint64_t size,
                       uint64_t offset)
{
    if (*always_waits)
        return false;
    ssize_t got = rf_os_read_cached(fd, data, size, offset);
    if (got < 0 && errno != EAGAIN)
        *always_waits = true;
    return (uint64_t)got == size;
}
