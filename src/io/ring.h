/* Reads through io_uring: any thread submits, and one thread of the ring's own ends them. */
#ifndef RF_IO_RING_H
#define RF_IO_RING_H

#include "io/backend.h"
#include "io/open_files.h"

#define RF_RING_DEPTH 256

typedef struct rf_ring rf_ring;

/* NULL where io_uring is missing or forbidden. */
rf_ring *rf_ring_create(rf_open_files *files);
void rf_ring_destroy(rf_ring *ring);
void rf_ring_submit(rf_ring *ring, rf_request *requests, size_t count);

#endif
