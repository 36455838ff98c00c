/* The files of os/system.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sync.h"
#include "os/system.h"

static int fail_with(int errnum)
{
    errno = errnum;
    return -1;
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
    fcntl(dup2(memory, fd), F_SETFD, FD_CLOEXEC);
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

void rf_os_start_write_back(int fd, uint64_t size)
{
}

int rf_os_sync(int fd)
{
    return fsync(fd);
}

int rf_os_sync_data(int fd)
{
    return fdatasync(fd);
}

int rf_os_sync_file_system(int fd)
{
    return fail_with(ENOSYS);
}

bool rf_os_clone(int from, int to)
{
    return false;
}

int rf_os_rename_if_absent(const char *from, const char *to)
{
    return fail_with(ENOSYS);
}

int rf_os_exchange(const char *a, const char *b)
{
    return fail_with(ENOSYS);
}
