/* Pages are cut into segments and packed into the staging memory, in waves of as many as fit. */
#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/wait.h"
#include "os/threefs/usrbio.h"
#include "os/threefs/usrbio_abi.h"

#define ANY_NODE (-1)
/* A read that is no longer wanted is left to the daemon after this silence. */
#define ABANDON_NS ((uint64_t)1000000000)

typedef struct segment {
    const rf_transfer *transfer;
    uint64_t skip, size; /* within the page */
    uint8_t *staged;
    int64_t result;
} segment;

typedef struct usrbio_channel {
    rf_channel channel;
    const rf_usrbio *library;
    rf_usrbio_memory memory;
    rf_usrbio_ring ring;
    uint64_t staging_bytes, timeout_ns;
    bool is_write;
    int fault; /* of a wait. Requests may still be out, so the memory is never used again. */
    segment segments[RF_USRBIO_DEPTH];
    rf_usrbio_result results[RF_USRBIO_DEPTH];
} usrbio_channel;

static bool start(usrbio_channel *c, segment *p)
{
    const rf_page *page = p->transfer->page;
    p->result = -c->fault;
    if (c->fault)
        return false;
    if (c->is_write)
        memcpy(p->staged, (const uint8_t *)page->data + p->skip, p->size);
    int slot = c->library->prep_io(&c->ring, &c->memory, !c->is_write, p->staged, p->transfer->fd,
                                   page->offset + p->skip, p->size, p);
    p->result = slot < 0 ? slot : -EIO;
    return slot >= 0;
}

static bool are_cancelled(const segment *first, const segment *end)
{
    for (const segment *p = first; p < end; p++)
        if (!p->transfer->cancelled || !*p->transfer->cancelled)
            return false;
    return true;
}

/* The library's deadlines are on the calendar's clock. */
static int wait_a_moment(usrbio_channel *c, int out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec until = rf_timespec_of(rf_ns_of(now) + RF_CHECK_IN_NS);
    int count = c->library->wait_for_ios(&c->ring, c->results, out, 1, &until);
    return count == -EINTR || count == -ETIMEDOUT ? 0 : count;
}

static void collect(usrbio_channel *c, const segment *end, int out)
{
    if (out)
        c->fault = -c->library->submit_ios(&c->ring);
    for (uint64_t heard = rf_now_ns(); out && !c->fault;) {
        int count = wait_a_moment(c, out);
        uint64_t now = rf_now_ns();
        heard = count ? now : heard;
        if (count < 0)
            c->fault = -count;
        else if (now - heard >= c->timeout_ns ||
                 (now - heard >= ABANDON_NS &&
                  (are_cancelled(c->segments, end) || rf_check_in(NULL, NULL) != RF_OK)))
            c->fault = ETIMEDOUT;
        for (int i = 0; i < count; i++, out--) {
            segment *p = c->results[i].user;
            p->result = c->results[i].bytes;
            if (!c->is_write && p->result > 0)
                memcpy((uint8_t *)p->transfer->page->data + p->skip, p->staged,
                       rf_min((uint64_t)p->result, p->size));
        }
    }
}

static void run_usrbio(rf_channel *channel, const rf_transfer *transfers, size_t count)
{
    usrbio_channel *c = (usrbio_channel *)channel;
    for (size_t next = 0; next < count;) {
        segment *end = c->segments;
        int out = 0;
        for (uint64_t used = 0; next < count && end < c->segments + RF_USRBIO_DEPTH; next++) {
            const rf_page *page = transfers[next].page;
            uint64_t size = rf_min(page->size - page->done, c->staging_bytes);
            if (size > c->staging_bytes - used)
                break;
            if (!size)
                continue;
            *end = (segment){.transfer = &transfers[next],
                             .skip = page->done,
                             .size = size,
                             .staged = c->memory.base + used};
            out += start(c, end++);
            used += size;
        }
        collect(c, end, out);
        for (const segment *p = c->segments; out && c->fault == ETIMEDOUT && p < end; p++)
            rf_usrbio_abandon(p->transfer->fd);
        for (const segment *p = c->segments; p < end; p++) {
            rf_page *page = p->transfer->page;
            page->done += p->result > 0 ? rf_min((uint64_t)p->result, p->size) : 0;
            page->error = p->result < 0 ? (int)-p->result : 0;
            /* A page that is larger than the memory has had a wave to itself, and needs more. */
            if (page->done == p->skip + p->size && page->done < page->size)
                next = (size_t)(p->transfer - transfers);
        }
    }
    channel->is_spent = c->fault;
    /* Plain calls would go to the same silent daemon. They do read the holes that it leaves out. */
    for (size_t i = 0; i < count; i++) {
        rf_page *page = transfers[i].page;
        if (c->fault)
            page->error = c->fault == ETIMEDOUT && page->done < page->size ? ETIMEDOUT : 0;
        rf_transfer_finish(&transfers[i], c->is_write);
    }
}

static void destroy_usrbio(rf_channel *channel)
{
    usrbio_channel *c = (usrbio_channel *)channel;
    if (c->fault != ETIMEDOUT) { /* or else the daemon may yet write to them */
        c->library->iordestroy(&c->ring);
        c->library->iovdestroy(&c->memory);
    }
    rf_free(c);
}

rf_channel *rf_usrbio_channel_create(const rf_mount *mount, uint64_t staging_bytes, bool is_write,
                                     uint64_t timeout_ns)
{
    /* It lies in /dev/shm, which in a container is small, and touching more than fits is a signal.
     */
    struct statvfs shared;
    if (statvfs("/dev/shm", &shared) == 0)
        staging_bytes = rf_min(staging_bytes, rf_mul(shared.f_bavail, shared.f_frsize) / 16);
    if (!staging_bytes)
        return NULL;
    const rf_usrbio *library = rf_usrbio_library;
    usrbio_channel *c = rf_calloc(1, sizeof *c);
    if (!c || library->iovcreate(&c->memory, mount->path, staging_bytes, 0, ANY_NODE) != 0) {
        rf_free(c);
        return NULL;
    }
    library->iovunlink(&c->memory); /* so that a crash leaves nothing in /dev/shm */
    /* A depth of 0 issues whatever is queued. Any other would hold back a short batch. */
    if (library->iorcreate4(&c->ring, mount->path, RF_USRBIO_DEPTH, !is_write, 0, 0, ANY_NODE, 0)) {
        library->iovdestroy(&c->memory);
        rf_free(c);
        return NULL;
    }
    c->channel = (rf_channel){
        .run = run_usrbio, .destroy = destroy_usrbio, .fork_generation = rf_fork_generation()};
    c->library = library;
    c->staging_bytes = staging_bytes;
    c->is_write = is_write;
    c->timeout_ns = timeout_ns ? timeout_ns : rf_usrbio_timeout_ns;
    return &c->channel;
}
