#include "os/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"

struct rf_poller {
    int epoll, wake_up;
};

rf_status rf_poller_create(rf_poller **out, rf_error *err)
{
    rf_poller *p = rf_malloc(sizeof *p);
    if (!p)
        return rf_no_memory(err);
    p->epoll = epoll_create1(EPOLL_CLOEXEC);
    p->wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event event = {.events = EPOLLIN, .data.fd = p->wake_up};
    if (p->epoll < 0 || p->wake_up < 0 ||
        epoll_ctl(p->epoll, EPOLL_CTL_ADD, p->wake_up, &event) != 0) {
        rf_status status = rf_fail_errno(err, errno, "epoll");
        rf_poller_destroy(p);
        return status;
    }
    *out = p;
    return RF_OK;
}

void rf_poller_destroy(rf_poller *p)
{
    if (!p)
        return;
    if (p->epoll >= 0)
        close(p->epoll);
    if (p->wake_up >= 0)
        close(p->wake_up);
    rf_free(p);
}

void rf_poller_watch(rf_poller *p, rf_socket_events wanted)
{
    struct epoll_event event = {.events = (wanted.can_read ? EPOLLIN : 0u) |
                                          (wanted.can_write ? EPOLLOUT : 0u),
                                .data.fd = wanted.fd};
    if (epoll_ctl(p->epoll, EPOLL_CTL_ADD, wanted.fd, &event) != 0)
        epoll_ctl(p->epoll, EPOLL_CTL_MOD, wanted.fd, &event);
}

void rf_poller_forget(rf_poller *p, int fd)
{
    epoll_ctl(p->epoll, EPOLL_CTL_DEL, fd, NULL);
}

void rf_poller_wake(rf_poller *p)
{
    eventfd_write(p->wake_up, 1);
}

size_t rf_poller_wait(rf_poller *p, int ms, rf_socket_events out[RF_POLLER_EVENTS])
{
    struct epoll_event events[RF_POLLER_EVENTS];
    size_t ready = 0;
    for (int i = 0, count = epoll_wait(p->epoll, events, RF_POLLER_EVENTS, ms); i < count; i++) {
        if (events[i].data.fd == p->wake_up)
            eventfd_read(p->wake_up, &(eventfd_t){0});
        else
            out[ready++] = (rf_socket_events){.fd = events[i].data.fd,
                                              .can_read = events[i].events & EPOLLIN,
                                              .can_write = events[i].events & EPOLLOUT};
    }
    return ready;
}
