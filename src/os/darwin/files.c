/* The files of os/system.h. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/sync.h"
#include "os/system.h"

static int unsupported(void)
{
    errno = ENOSYS;
    return -1;
}

int rf_os_open_direct(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_NOCACHE, 1) == 0)
        return fd;
    close(fd);
    return unsupported();
}

/* Shared memory takes no writes here, so a nameless file stands in. */
void rf_os_divert_to_memory(int fd)
{
    FILE *file = tmpfile();
    if (!file)
        return;
    fcntl(dup2(fileno(file), fd), F_SETFD, FD_CLOEXEC);
    fclose(file);
}

int rf_os_file_info(int fd, rf_file_info *out)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return -1;
    bool has_birth = info.st_birthtimespec.tv_sec > 0;
    *out = (rf_file_info){.is_regular = S_ISREG(info.st_mode),
                          .size = (uint64_t)info.st_size,
                          .modified_ns = rf_ns_of(info.st_mtimespec),
                          .changed_ns = rf_ns_of(info.st_ctimespec),
                          .device = (uint32_t)info.st_dev,
                          .inode = info.st_ino,
                          .born_ns = has_birth ? rf_ns_of(info.st_birthtimespec) : 0};
    return 0;
}

ssize_t rf_os_read_cached(int fd, void *data, size_t size, uint64_t offset)
{
    return unsupported();
}

void rf_os_advise_random(int fd)
{
    fcntl(fd, F_RDAHEAD, 0);
}

void rf_os_advise_needed(int fd, uint64_t offset, uint64_t size)
{
    struct radvisory range = {.ra_offset = (off_t)offset, .ra_count = (int)rf_min(size, INT_MAX)};
    fcntl(fd, F_RDADVISE, &range);
}

bool rf_os_is_on_3fs(int fd)
{
    return false;
}

void rf_os_start_write_back(int fd, uint64_t size)
{
}

/* Network file systems have only fsync. */
int rf_os_sync(int fd)
{
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return 0;
    return errno == ENOTSUP || errno == ENOTTY || errno == EINVAL ? fsync(fd) : -1;
}

int rf_os_sync_data(int fd)
{
    return rf_os_sync(fd);
}

int rf_os_sync_file_system(int fd)
{
    int errnum = fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
    return errnum ? unsupported() : 0; /* each file's own sync then tells of any fault */
}

/* APFS clones only to a file that is not there yet. */
bool rf_os_clone(int from, int to)
{
    return false;
}

static int rename_with(const char *from, const char *to, unsigned flags)
{
    int result = renamex_np(from, to, flags);
    return result != 0 && errno == ENOTSUP ? unsupported() : result;
}

int rf_os_rename_if_absent(const char *from, const char *to)
{
    return rename_with(from, to, RENAME_EXCL);
}

int rf_os_exchange(const char *a, const char *b)
{
    return rename_with(a, b, RENAME_SWAP);
}
