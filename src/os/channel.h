/* Moves a batch of pages to or from files, and waits for it. One thread uses a channel at a time.
 */
#ifndef RF_OS_CHANNEL_H
#define RF_OS_CHANNEL_H

#include <reelfeed/page_file.h>

#include "base/sync.h"

typedef enum rf_io_choice {
    RF_IO_AUTO,
    RF_IO_PLAIN,
    RF_IO_SCRAMBLED
} rf_io_choice;

/* By the variable REELFEED_IO. It also loads a 3FS library that is named. */
rf_status rf_io_choose(rf_io_choice *out, rf_error *err);
/* Whether the kernel had all these bytes in memory. Sets `always_waits` if it cannot tell. */
bool rf_read_if_cached(int fd, atomic_bool *always_waits, void *data, uint64_t size,
                       uint64_t offset);

typedef struct rf_transfer {
    int fd;
    rf_page *page;                /* with `done` and `error` at 0 */
    const atomic_bool *cancelled; /* may be NULL */
} rf_transfer;

typedef struct rf_channel {
    void (*run)(struct rf_channel *channel, const rf_transfer *transfers, size_t count);
    void (*destroy)(struct rf_channel *channel);
    uint64_t fork_generation;
    bool is_spent; /* requests may still be out, so it must not be used again */
} rf_channel;

/* Moves what is left of a page with plain calls, until it is whole, the file ends or one fails. */
void rf_transfer_finish(const rf_transfer *transfer, bool is_write);

/* NULL where io_uring is missing or forbidden. */
rf_channel *rf_ring_channel_create(uint32_t depth, bool is_write);

/* With no channel, plain calls do it. */
void rf_channel_run(rf_channel *channel, const rf_transfer *transfers, size_t count, bool is_write);

/* Leaves be one from before a fork, whose rings are the parent's. */
void rf_channel_destroy(rf_channel *channel);

#endif
