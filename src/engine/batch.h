/* Making the arrays and batches of reelfeed/batch.h. */
#ifndef RF_ENGINE_BATCH_H
#define RF_ENGINE_BATCH_H

#include <reelfeed/batch.h>
#include <reelfeed/pool.h>

#include "base/limits.h"
#include "base/sync.h"

typedef struct rf_owned_array {
    rf_array array;
    rf_refs refs;
    rf_buffer *buffer;
    uint64_t fork_generation;
    uint64_t shape[RF_MAX_DIMS];
    char name[];
} rf_owned_array;

struct rf_batch {
    rf_refs refs;
    size_t count;
    rf_owned_array *arrays[];
};

/* All its arrays are NULL. Both return NULL if memory ran out. */
rf_batch *rf_batch_create(size_t count);
/* It has no buffer yet. */
rf_owned_array *rf_array_create(const char *name, rf_dtype dtype, const uint64_t *shape,
                                uint32_t ndim);
/* Takes over the buffer, of which `bytes` are the array's data. */
void rf_array_attach(rf_owned_array *owned, rf_buffer *buffer, size_t bytes);

#endif
