/* The descriptors and files of os/system.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/sync.h"
#include "os/system.h"

#define BUFFER_BYTES RF_KIB(64)

static int fail_with(int errnum)
{
    errno = errnum;
    return -1;
}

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

int rf_os_open_direct(const char *path)
{
    return fail_with(ENOSYS);
}

void rf_os_divert_to_memory(int fd)
{
    char name[64];
    snprintf(name, sizeof name, "/reelfeed-%ld-%" PRIu64, (long)getpid(), rf_unique_id());
    int memory = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (memory < 0)
        return;
    shm_unlink(name);
    close_on_exec(dup2(memory, fd));
    close(memory);
}

int rf_os_file_info(int fd, rf_file_info *out)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return -1;
    *out = (rf_file_info){.is_regular = S_ISREG(info.st_mode),
                          .size = (uint64_t)info.st_size,
                          .modified_ns = rf_ns_of(info.st_mtim),
                          .changed_ns = rf_ns_of(info.st_ctim),
                          .device = info.st_dev,
                          .inode = info.st_ino};
    return 0;
}

ssize_t rf_os_read_cached(int fd, void *data, size_t size, uint64_t offset)
{
    return fail_with(ENOSYS);
}

void rf_os_advise_random(int fd)
{
}

void rf_os_advise_needed(int fd, uint64_t offset, uint64_t size)
{
}

bool rf_os_is_on_3fs(int fd)
{
    return false;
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

void rf_os_start_write_back(int fd, uint64_t size)
{
}

int rf_os_sync_file_system(int fd)
{
    return fail_with(ENOSYS);
}

bool rf_os_clone(int from, int to)
{
    return false;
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

int rf_os_rename_if_absent(const char *from, const char *to)
{
    return fail_with(ENOSYS);
}

int rf_os_exchange(const char *a, const char *b)
{
    return fail_with(ENOSYS);
}
