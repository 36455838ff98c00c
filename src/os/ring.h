/* Reads and writes that the kernel queues: the one driver of io_uring. One thread at a time may
 * queue and submit, while one other takes the results. */
#ifndef RF_OS_RING_H
#define RF_OS_RING_H

#include <stdbool.h>
#include <stdint.h>

typedef struct rf_ring rf_ring;

typedef struct rf_ring_transfer {
    bool is_write;
    int fd;
    void *data; /* in use until its result is taken */
    uint64_t size, offset;
    void *user;
} rf_ring_transfer;

typedef struct rf_ring_result {
    void *user;
    uint64_t bytes; /* may be too few, and is 0 after a failure: a plain call then tells why */
} rf_ring_result;

/* NULL where there is no io_uring, or it is forbidden. */
rf_ring *rf_ring_create(uint32_t depth);
void rf_ring_destroy(rf_ring *ring);
/* At most `depth` may be queued or in flight. With NULL, it only leads to a result with no user. */
void rf_ring_queue(rf_ring *ring, const rf_ring_transfer *transfer);
/* Starts all that is queued, and waits for about so many results. */
void rf_ring_submit(rf_ring *ring, uint32_t results);
/* False if there is none yet and it may not wait. */
bool rf_ring_take(rf_ring *ring, bool waits, rf_ring_result *out);

#endif
