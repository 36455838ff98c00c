/* The threads and the memory of os/system.h. */
#include <malloc/malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/checked.h"
#include "base/sync.h"
#include "os/system.h"

/* A thread can only name itself here. */
void rf_os_name_thread(pthread_t thread, const char *name)
{
}

/* A lower class of service would keep the thread to the slow cores. */
void rf_os_never_preempt(void)
{
}

void rf_os_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline)
{
    struct timespec left = rf_timespec_of(rf_sub(deadline, rf_now_ns()));
    if (deadline == RF_NO_DEADLINE)
        pthread_cond_wait(cond, lock);
    else
        pthread_cond_timedwait_relative_np(cond, lock, &left);
}

uint64_t rf_os_bound_cores(void)
{
    return 0;
}

int rf_os_random(void *out, size_t size)
{
    arc4random_buf(out, size);
    return 0;
}

void *rf_os_map(size_t bytes)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return data == MAP_FAILED ? NULL : data;
}

void rf_os_unmap(void *data, size_t bytes)
{
    munmap(data, bytes);
}

const void *rf_os_search(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    return memmem(bytes, size, wanted, wanted_size);
}

void rf_os_populate(void *data, size_t bytes)
{
}

void rf_os_return_memory(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}
