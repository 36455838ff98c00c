/* The descriptors, files and locks of os/system.h. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/sync.h"
#include "os/system.h"

#define FUSE_TYPE 0x65735546
#define ASK_3FS_MAGIC _IOR('h', 2, uint32_t)
#define MAGIC_OF_3FS 0x8f3f5fffu

int rf_os_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC);
}

int rf_os_make_temporary(char *pattern)
{
    return mkostemp(pattern, O_CLOEXEC);
}

int rf_os_open_direct(const char *path)
{
    return open(path, O_RDWR | O_CLOEXEC | O_DIRECT);
}

void rf_os_divert_to_memory(int fd)
{
    int memory = memfd_create("discarded", MFD_CLOEXEC);
    if (memory < 0)
        return;
    dup3(memory, fd, O_CLOEXEC);
    close(memory);
}

static uint64_t ns_of(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * RF_NS_PER_SECOND + time.tv_nsec;
}

int rf_os_file_info(int fd, rf_file_info *out)
{
    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &info) != 0)
        return -1;
    *out = (rf_file_info){.is_regular = S_ISREG(info.stx_mode),
                          .size = info.stx_size,
                          .modified_ns = ns_of(info.stx_mtime),
                          .changed_ns = ns_of(info.stx_ctime),
                          .device = (uint64_t)info.stx_dev_major << 32 | info.stx_dev_minor,
                          .inode = info.stx_ino,
                          .born_ns = info.stx_mask & STATX_BTIME ? ns_of(info.stx_btime) : 0};
    return 0;
}

ssize_t rf_os_read_cached(int fd, void *data, size_t size, uint64_t offset)
{
    struct iovec part = {.iov_base = data, .iov_len = size};
    return preadv2(fd, &part, 1, (off_t)offset, RWF_NOWAIT);
}

void rf_os_advise_random(int fd)
{
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
}

void rf_os_advise_needed(int fd, uint64_t offset, uint64_t size)
{
    posix_fadvise(fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

bool rf_os_is_on_3fs(int fd)
{
    struct statfs system;
    uint32_t magic = 0;
    return fstatfs(fd, &system) == 0 && system.f_type == FUSE_TYPE &&
           ioctl(fd, ASK_3FS_MAGIC, &magic) == 0 && magic == MAGIC_OF_3FS;
}

int rf_os_allocate(int fd, uint64_t size)
{
    errno = posix_fallocate(fd, 0, (off_t)size);
    return errno ? -1 : 0;
}

void rf_os_start_write_back(int fd, uint64_t size)
{
    sync_file_range(fd, 0, (off_t)size, SYNC_FILE_RANGE_WRITE);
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
    return syncfs(fd);
}

bool rf_os_clone(int from, int to)
{
    return ioctl(to, FICLONE, from) == 0;
}

ssize_t rf_os_copy(int from, int to, size_t most)
{
    return sendfile(to, from, NULL, most);
}

static int rename_with(const char *from, const char *to, unsigned flags)
{
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
    if (result != 0 && errno == EINVAL) /* NFS has no flags */
        errno = ENOSYS;
    return result;
}

int rf_os_rename_if_absent(const char *from, const char *to)
{
    return rename_with(from, to, RENAME_NOREPLACE);
}

int rf_os_exchange(const char *a, const char *b)
{
    return rename_with(a, b, RENAME_EXCHANGE);
}

int rf_os_lock(const char *path, int flags, mode_t mode, bool waits, rf_file_lock *out)
{
    *out = (rf_file_lock){.fd = open(path, O_RDWR | O_CLOEXEC | flags, mode)};
    if (out->fd < 0)
        return -1;
    int result;
    do
        result = flock(out->fd, waits ? LOCK_EX : LOCK_EX | LOCK_NB);
    while (result != 0 && errno == EINTR);
    if (result == 0 || errno != EWOULDBLOCK)
        return 0;
    close(out->fd);
    errno = EWOULDBLOCK;
    return -1;
}

void rf_os_unlock(const rf_file_lock *lock)
{
    flock(lock->fd, LOCK_UN); /* a child that was forked meanwhile has the descriptor too */
    close(lock->fd);
}

static struct flock byte_lock(uint32_t offset, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

void rf_os_mark(int fd, uint32_t number)
{
    struct flock lock = byte_lock(number, F_RDLCK);
    fcntl(fd, F_OFD_SETLK, &lock);
}

bool rf_os_is_marked(int fd, uint32_t number)
{
    struct flock lock = byte_lock(number, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void rf_os_close_marked(int fd)
{
    close(fd);
}
