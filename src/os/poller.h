/* Waits for many sockets. All calls but rf_poller_wake come from one thread. */
#ifndef RF_OS_POLLER_H
#define RF_OS_POLLER_H

#include "base/error.h"

typedef struct rf_poller rf_poller;

typedef struct rf_socket_events {
    int fd;
    bool can_read, can_write;
} rf_socket_events;

#define RF_POLLER_EVENTS 128

rf_status rf_poller_create(rf_poller **out, rf_error *err);
void rf_poller_destroy(rf_poller *poller);
/* Sets what to wait for. If that fails, the socket stays silent, as if its server did. */
void rf_poller_watch(rf_poller *poller, rf_socket_events wanted);
void rf_poller_forget(rf_poller *poller, int fd);
/* Ends the wait that is under way, or else the next. */
void rf_poller_wake(rf_poller *poller);
/* Gives the count of sockets that are ready or have failed. With -1 ms, it waits without end. */
size_t rf_poller_wait(rf_poller *poller, int ms, rf_socket_events out[RF_POLLER_EVENTS]);

#endif
