/* Results: a batch is a list of named arrays. */
#ifndef REELFEED_BATCH_H
#define REELFEED_BATCH_H

#include <reelfeed/core.h>

/* A C-contiguous array in native byte order. The library allocates it and may add fields. */
typedef struct rf_array {
    const char *name;
    void *data; /* writable, 64-byte aligned, shared with no other array */
    size_t bytes;
    rf_dtype dtype;
    uint32_t ndim;
    const uint64_t *shape;
    /* For strings, bytes and ragged lists of numbers: element i is the bytes of data from
     * offsets[i] up to offsets[i + 1], with no terminator. Otherwise NULL. */
    const uint64_t *offsets;
    const uint8_t *nulls; /* with offsets: 1 for each element that is null, or NULL if none is */
} rf_array;

/* A C-contiguous array in native byte order. Images are uint8, with rows of (H, W, 1 or 3). */
typedef struct rf_input {
    const char *name;
    const void *data;
    rf_dtype dtype;
    uint32_t ndim;
    const uint64_t *shape;
    const uint64_t *offsets; /* for strings and bytes, as in rf_array */
} rf_input;

typedef struct rf_batch rf_batch;

RF_API size_t rf_batch_count(const rf_batch *batch);
/* Both return NULL if there is no such array. The array lives as long as the batch. */
RF_API const rf_array *rf_batch_at(const rf_batch *batch, size_t index);
RF_API const rf_array *rf_batch_get(const rf_batch *batch, const char *name);
RF_API rf_batch *rf_batch_retain(rf_batch *batch);
RF_API void rf_batch_release(rf_batch *batch);

/* Keeps one array, and only its memory, alive after its batch is released. */
RF_API const rf_array *rf_array_retain(const rf_array *array);
RF_API void rf_array_release(const rf_array *array);

#endif
