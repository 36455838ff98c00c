#include "pool/host_storage.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"

#define HUGE_PAGE RF_MIB(2)

#ifdef RF_SANITIZE
#define SMALLEST_MAPPING UINT64_MAX /* sanitizers guard only what malloc returns */
#else
#define SMALLEST_MAPPING RF_KIB(128)
#endif

/* Huge pages save a batch of images nine thousand page faults, and as many TLB entries. The kernel
 * uses them only in aligned ranges, so map extra and cut the ends off. */
static void *map(size_t bytes)
{
    size_t length = rf_round_up(bytes, (uint64_t)sysconf(_SC_PAGESIZE));
    size_t extra = length >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *base =
        mmap(NULL, length + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    if (!extra)
        return base;
    size_t lead = -(uintptr_t)base % HUGE_PAGE;
    if (lead)
        munmap(base, lead);
    munmap(base + lead + length, extra - lead);
    madvise(base + lead, length, MADV_HUGEPAGE);
    return base + lead;
}

void *rf_host_map(size_t bytes)
{
    void *data = rf_may_allocate(bytes) ? map(bytes) : NULL;
    if (data)
        rf_track(RF_PURPOSE_BUFFERS, bytes);
    return data;
}

void rf_host_unmap(void *data, size_t bytes)
{
    munmap(data, bytes);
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
