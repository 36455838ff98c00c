/* What os/system.h does with descriptors, whatever their file system. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

#define BUFFER_BYTES RF_KIB(64)

static int close_on_exec(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

int rf_os_pipe(int ends[2])
{
    if (pipe(ends) != 0)
        return -1;
    close_on_exec(ends[0]);
    close_on_exec(ends[1]);
    return 0;
}

int rf_os_make_temporary(char *pattern)
{
    return close_on_exec(mkstemp(pattern));
}

static int write_all(int fd, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, data + done, size - done);
        if (put < 0 && errno != EINTR)
            return -1;
        done += put > 0 ? (size_t)put : 0;
    }
    return 0;
}

int rf_os_allocate(int fd, uint64_t size)
{
    static const uint8_t zeros[BUFFER_BYTES];
    for (uint64_t done = 0; done < size; done += sizeof zeros)
        if (write_all(fd, zeros, rf_min(size - done, sizeof zeros)) != 0)
            return -1;
    return 0;
}

ssize_t rf_os_copy(int from, int to, size_t most)
{
    uint8_t buffer[BUFFER_BYTES];
    size_t done = 0;
    while (done < most) {
        ssize_t got = read(from, buffer, rf_min(most - done, sizeof buffer));
        if (got <= 0)
            return done ? (ssize_t)done : got;
        if (write_all(to, buffer, (size_t)got) != 0)
            return -1;
        done += (size_t)got;
    }
    return (ssize_t)done;
}
