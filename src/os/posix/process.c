/* The threads and the memory of os/system.h. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

void rf_os_name_thread(pthread_t thread, const char *name)
{
}

void rf_os_never_preempt(void)
{
}

uint64_t rf_os_bound_cores(void)
{
    return 0;
}

int rf_os_random(void *out, size_t size)
{
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t got = read(fd, out, size);
    close(fd);
    return got == (ssize_t)size ? 0 : -1;
}

void *rf_os_map(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return aligned_alloc(page, rf_round_up(bytes, page));
}

void rf_os_unmap(void *data, size_t bytes)
{
    free(data);
}

const void *rf_os_search(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    for (size_t at = 0; rf_within(at, wanted_size, size); at++)
        if (memcmp((const uint8_t *)bytes + at, wanted, wanted_size) == 0)
            return (const uint8_t *)bytes + at;
    return NULL;
}

void rf_os_populate(void *data, size_t bytes)
{
}

void rf_os_return_memory(void)
{
}
