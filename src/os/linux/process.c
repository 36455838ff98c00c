/* The threads and the memory of os/system.h. */
#include <malloc.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

#define HUGE_PAGE RF_MIB(2)
#ifndef MADV_POPULATE_WRITE /* the kernel may be newer than these headers */
#define MADV_POPULATE_WRITE 23
#endif

void rf_os_name_thread(pthread_t thread, const char *name)
{
    pthread_setname_np(thread, name);
}

void rf_os_never_preempt(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

uint64_t rf_os_bound_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (uint64_t)CPU_COUNT(&set) : 0;
}

int rf_os_random(void *out, size_t size)
{
    return getentropy(out, size);
}

/* Huge pages save a batch of images nine thousand page faults, and as many TLB entries. The kernel
 * uses them only in aligned ranges, so map extra and cut the ends off. */
void *rf_os_map(size_t bytes)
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

void rf_os_unmap(void *data, size_t bytes)
{
    munmap(data, bytes);
}

const void *rf_os_search(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    return memmem(bytes, size, wanted, wanted_size);
}

/* One call costs half as much as a fault for each page. */
void rf_os_populate(void *data, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)data % page;
    if (bytes >= lead + 4 * page)
        madvise((char *)data + lead, (bytes - lead) / page * page, MADV_POPULATE_WRITE);
}

void rf_os_return_memory(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
