#include "pool/host_storage.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "os/system.h"

#ifdef RF_SANITIZE
#define SMALLEST_MAPPING UINT64_MAX /* sanitizers guard only what malloc returns */
#else
#define SMALLEST_MAPPING RF_KIB(128)
#endif

void *rf_host_map(size_t bytes)
{
    void *data = rf_may_allocate(bytes) ? rf_os_map(bytes) : NULL;
    if (data)
        rf_track(RF_PURPOSE_BUFFERS, bytes);
    return data;
}

void rf_host_unmap(void *data, size_t bytes)
{
    rf_os_unmap(data, bytes);
    rf_untrack(RF_PURPOSE_BUFFERS, bytes);
}

static void *host_allocate(void *user, size_t bytes)
{
    if (bytes >= SMALLEST_MAPPING)
        return rf_host_map(bytes);
    void *data = rf_may_allocate(bytes) ? aligned_alloc(RF_POOL_ALIGN, bytes) : NULL;
    if (data)
        rf_track(RF_PURPOSE_BUFFERS, bytes);
    return data;
}

static void host_free(void *user, void *data, size_t bytes)
{
    if (bytes >= SMALLEST_MAPPING) {
        rf_host_unmap(data, bytes);
        return;
    }
    free(data);
    rf_untrack(RF_PURPOSE_BUFFERS, bytes);
}

const rf_storage rf_host_storage = {.allocate = host_allocate, .free = host_free};
