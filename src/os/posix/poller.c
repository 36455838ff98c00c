#include "os/poller.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/vec.h"
#include "os/system.h"

struct rf_poller {
    int wake_up[2];                /* a pipe */
    RF_VEC(struct pollfd) watched; /* its reading end, and the sockets */
    size_t turn;                   /* where the next report begins, so that none is starved */
};

rf_status rf_poller_create(rf_poller **out, rf_error *err)
{
    rf_poller *p = rf_calloc(1, sizeof *p);
    if (!p)
        return rf_no_memory(err);
    if (rf_os_pipe(p->wake_up) != 0) {
        rf_free(p);
        return rf_fail_errno(err, errno, "pipe");
    }
    fcntl(p->wake_up[0], F_SETFL, O_NONBLOCK);
    fcntl(p->wake_up[1], F_SETFL, O_NONBLOCK);
    rf_poller_watch(p, (rf_socket_events){.fd = p->wake_up[0], .can_read = true});
    if (!p->watched.count) {
        rf_poller_destroy(p);
        return rf_no_memory(err);
    }
    *out = p;
    return RF_OK;
}

void rf_poller_destroy(rf_poller *p)
{
    if (!p)
        return;
    close(p->wake_up[0]);
    close(p->wake_up[1]);
    rf_free(p->watched.items);
    rf_free(p);
}

void rf_poller_watch(rf_poller *p, rf_socket_events wanted)
{
    struct pollfd entry = {
        .fd = wanted.fd,
        .events = (short)((wanted.can_read ? POLLIN : 0) | (wanted.can_write ? POLLOUT : 0))};
    rf_poller_forget(p, wanted.fd);
    (void)RF_VEC_APPEND(p->watched, &entry, 1);
}

void rf_poller_forget(rf_poller *p, int fd)
{
    for (size_t i = 0; i < p->watched.count; i++)
        if (p->watched.items[i].fd == fd)
            p->watched.items[i] = p->watched.items[--p->watched.count];
}

void rf_poller_wake(rf_poller *p)
{
    /* If the pipe is full, the wait ends anyway. */
    while (write(p->wake_up[1], "", 1) < 0 && errno == EINTR) {
    }
}

size_t rf_poller_wait(rf_poller *p, int ms, rf_socket_events out[RF_POLLER_EVENTS])
{
    size_t ready = 0;
    if (poll(p->watched.items, (nfds_t)p->watched.count, ms) <= 0)
        return 0;
    for (size_t left = p->watched.count; left && ready < RF_POLLER_EVENTS; left--) {
        const struct pollfd *entry = &p->watched.items[p->turn++ % p->watched.count];
        if (!entry->revents)
            continue;
        if (entry->fd != p->wake_up[0]) {
            out[ready++] = (rf_socket_events){.fd = entry->fd,
                                              .can_read = entry->revents & POLLIN,
                                              .can_write = entry->revents & POLLOUT};
            continue;
        }
        for (char bytes[64]; read(entry->fd, bytes, sizeof bytes) > 0;) {
        }
    }
    return ready;
}
