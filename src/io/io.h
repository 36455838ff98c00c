/* Reads of byte ranges: at once where the bytes are at hand, in batches where they are not. */
#ifndef RF_IO_IO_H
#define RF_IO_IO_H

#include <sys/uio.h>

#include "io/inflating.h"
#include "io/source.h"
#include "io/threads.h"

/* A read of no bytes looks at its source, which then has a size. If it was submitted and there is
 * no such file, it ends well all the same, so that whoever asked can say what is missing. */
typedef struct rf_read {
    const rf_source *source;
    uint64_t offset, size;
    uint8_t *dest;
    struct rf_document *document; /* if set, this is asked of a remote source's store instead */
    const struct iovec *parts;    /* if set, remote bytes fill these, and pass the disk cache by */
    bool is_checked_later;        /* after rf_io_try, by the caller's rf_io_check */
} rf_read;

/* Called once, from any thread and perhaps before rf_io_submit returns, when every read of the
 * batch has ended. `failure` is NULL if all are complete. */
typedef void rf_fetched_fn(void *user, const rf_error *failure);

/* One thread manages a few thousand requests a second. */
#define RF_MAX_CLIENTS 4

typedef struct rf_io_tuning {
    uint64_t page_bytes; /* indexes are fetched in whole pages of this size */
    uint64_t merge_gap;  /* a gap this small costs less to read than a second request */
} rf_io_tuning;

typedef struct rf_io {
    const struct rf_io_ops *ops;
    rf_io_tuning local;
    _Atomic uint64_t depth; /* reads worth keeping in flight */
    _Atomic uint64_t requests, retries, bytes, disk_hits, disk_misses;
    rf_io_threads disk_threads;
    rf_inflating inflating;
    struct rf_client *_Atomic clients[RF_MAX_CLIENTS]; /* for remote sources; made when needed */
    _Atomic uint32_t client_count, turn;
    /* What to say of a server that is out: the text is under rf_remote_lock. */
    rf_error outage;
    _Atomic uint64_t outage_until, outage_ended, next_telling;
} rf_io;

rf_status rf_io_create(rf_io **out, rf_error *err);
/* Only once nothing is in flight. */
void rf_io_destroy(rf_io *io);

rf_io_tuning rf_io_tuning_for(const rf_io *io, const rf_source *source);

/* RF_AGAIN if the read is better submitted than waited for. */
rf_status rf_io_try(rf_io *io, const rf_read *read, rf_error *err);
/* Fails if a local file has been rewritten. One call after many reads serves for them all. */
rf_status rf_io_check(rf_io *io, const rf_source *source, rf_error *err);
/* Takes a copy of the list. The memory that it points to is in use until `fetched` is called. Once
 * `cancelled`, which may be NULL, is set, remote reads soon end with an error. */
void rf_io_submit(rf_io *io, const rf_read *reads, size_t count, const atomic_bool *cancelled,
                  rf_fetched_fn *fetched, void *user);
/* Submits and waits, checking in. Not for workers. */
rf_status rf_io_read(rf_io *io, const rf_read *reads, size_t count, const atomic_bool *cancelled,
                     rf_error *err);
/* For a thread that waits for reads: rf_check_in, with the outage if it is time to tell of one. */
rf_status rf_io_check_in(rf_io *io, rf_error *err);
/* Closes the descriptors that are not in use. */
void rf_io_close_idle(rf_io *io);

#endif
