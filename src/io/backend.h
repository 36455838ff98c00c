/* What a back end of io.h implements. */
#ifndef RF_IO_BACKEND_H
#define RF_IO_BACKEND_H

#include "io/io.h"

typedef struct rf_request {
    rf_link link;
    rf_read read;
    struct rf_fetch *fetch;
    const atomic_bool *cancelled;
    void *state; /* the back end's own */
} rf_request;

typedef struct rf_io_ops {
    rf_status (*try_read)(rf_io *io, const rf_read *read, rf_error *err);
    /* Must end each request exactly once, whatever goes wrong. */
    void (*submit)(rf_io *io, rf_request *requests, size_t count);
    void (*close_idle)(rf_io *io);
    void (*destroy)(rf_io *io);
    /* Needed only if try_read can succeed. */
    rf_status (*check)(rf_io *io, const rf_source *source, rf_error *err);
} rf_io_ops;

/* Ending the last request of a batch frees them all. `failure` is NULL for a complete read. */
void rf_request_end(rf_request *request, const rf_error *failure);

/* Local files. With `use_ring`, what the page cache lacks is read through io_uring or USRBIO. */
rf_status rf_local_io_create(bool use_ring, rf_io **out, rf_error *err);
/* Defers every read and ends them in a random order, as a network would. For tests. */
rf_status rf_scrambled_io_create(rf_io **out, rf_error *err);

#endif
