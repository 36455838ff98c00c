#include "engine/batch.h"

#include <string.h>

#include "base/alloc.h"

rf_owned_array *rf_array_create(const char *name, rf_dtype dtype, const uint64_t *shape,
                                uint32_t ndim)
{
    size_t name_size = strlen(name) + 1;
    rf_owned_array *owned = rf_calloc(1, sizeof *owned + name_size);
    if (!owned)
        return NULL;
    memcpy(owned->name, name, name_size);
    memcpy(owned->shape, shape, ndim * sizeof *shape);
    owned->array =
        (rf_array){.name = owned->name, .dtype = dtype, .ndim = ndim, .shape = owned->shape};
    owned->refs = 1;
    owned->fork_generation = rf_fork_generation();
    return owned;
}

void rf_array_attach(rf_owned_array *owned, rf_buffer *buffer, size_t bytes)
{
    owned->buffer = buffer;
    owned->array.data = rf_buffer_data(buffer);
    owned->array.bytes = bytes;
}

const rf_array *rf_array_retain(const rf_array *array)
{
    rf_ref(&((rf_owned_array *)array)->refs);
    return array;
}

void rf_array_release(const rf_array *array)
{
    rf_owned_array *owned = (rf_owned_array *)array;
    if (!owned || !rf_unref(&owned->refs))
        return;
    /* In a forked child, a thread that no longer exists may hold the pool's lock. */
    if (owned->fork_generation == rf_fork_generation())
        rf_buffer_release(owned->buffer);
    rf_free(owned);
}

rf_batch *rf_batch_create(size_t count)
{
    rf_batch *batch = rf_calloc(1, sizeof *batch + count * sizeof(rf_owned_array *));
    if (batch) {
        batch->refs = 1;
        batch->count = count;
    }
    return batch;
}

size_t rf_batch_count(const rf_batch *batch)
{
    return batch->count;
}

const rf_array *rf_batch_at(const rf_batch *batch, size_t index)
{
    return index < batch->count ? (const rf_array *)batch->arrays[index] : NULL;
}

const rf_array *rf_batch_get(const rf_batch *batch, const char *name)
{
    for (size_t i = 0; i < batch->count; i++)
        if (strcmp(batch->arrays[i]->name, name) == 0)
            return rf_batch_at(batch, i);
    return NULL;
}

rf_batch *rf_batch_retain(rf_batch *batch)
{
    rf_ref(&batch->refs);
    return batch;
}

void rf_batch_release(rf_batch *batch)
{
    if (!batch || !rf_unref(&batch->refs))
        return;
    for (size_t i = 0; i < batch->count; i++)
        rf_array_release(rf_batch_at(batch, i));
    rf_free(batch);
}
