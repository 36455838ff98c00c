/* Reads of a zip file's deflated members. Such a member can only be inflated from its start, so
 * that is done whole, on threads that may wait, and each keeps its last for the reads that follow.
 */
#ifndef RF_IO_INFLATING_H
#define RF_IO_INFLATING_H

#include "base/checked.h"
#include "io/threads.h"

#define RF_MOST_DEFLATED_BYTES RF_MIB(128) /* of a member */

typedef struct rf_inflated {
    uint64_t archive, offset; /* its file's id, and its place there */
    uint8_t *data;            /* NULL if there is none */
    uint64_t size;
} rf_inflated;

typedef struct rf_inflating {
    rf_io_threads threads;
    rf_inflated last[RF_IO_THREADS];
} rf_inflating;

struct rf_io;
struct rf_request;

void rf_inflating_init(struct rf_io *io);
void rf_inflating_destroy(struct rf_io *io);
void rf_inflating_submit(struct rf_io *io, struct rf_request *request);

#endif
