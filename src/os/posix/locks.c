/* The locks of os/system.h. POSIX's belong to a process: they do not shut out its other threads,
 * and closing any descriptor of the file lets go of them. So a path is first claimed within the
 * process, and opened only by the thread that has the claim. Claims take no mutex, which a fork
 * could catch. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/system.h"

#define MOST_LOCKS 1024
#define RETRY_MS 2

static _Atomic uint64_t claims[MOST_LOCKS]; /* 0 where there is none */

/* MOST_LOCKS if another thread has the key, or is after it too. */
static size_t claim(uint64_t key)
{
    size_t slot = 0;
    while (slot < MOST_LOCKS && !atomic_compare_exchange_strong(&claims[slot], &(uint64_t){0}, key))
        slot++;
    for (size_t other = 0; slot < MOST_LOCKS && other < MOST_LOCKS; other++) {
        if (other != slot && claims[other] == key) {
            claims[slot] = 0;
            return MOST_LOCKS;
        }
    }
    return slot;
}

static struct flock lock_of(off_t start, off_t length, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

static int try_lock(const char *path, int flags, mode_t mode, rf_file_lock *out)
{
    /* With the process's id, since a child has its parent's claims but not its locks. */
    out->slot = claim(rf_hash_text((uint64_t)getpid(), path) | 1);
    if (out->slot == MOST_LOCKS)
        return EWOULDBLOCK;
    out->fd = open(path, O_RDWR | O_CLOEXEC | flags, mode);
    if (out->fd < 0) {
        claims[out->slot] = 0;
        return errno;
    }
    struct flock whole = lock_of(0, 0, F_WRLCK);
    if (fcntl(out->fd, F_SETLK, &whole) == 0 || (errno != EACCES && errno != EAGAIN))
        return 0;
    rf_os_unlock(out);
    return EWOULDBLOCK;
}

int rf_os_lock(const char *path, int flags, mode_t mode, bool waits, rf_file_lock *out)
{
    int errnum;
    while ((errnum = try_lock(path, flags, mode, out)) == EWOULDBLOCK && waits)
        poll(NULL, 0, RETRY_MS);
    errno = errnum;
    return errnum ? -1 : 0;
}

void rf_os_unlock(const rf_file_lock *lock)
{
    close(lock->fd);
    claims[lock->slot] = 0;
}

/* A process does not see its own locks, so its marks are listed too: each a descriptor + 1, and a
 * number. */
static _Atomic uint64_t marks[MOST_LOCKS];

static int fd_of(uint64_t mark)
{
    return (int)(mark >> 32) - 1;
}

void rf_os_mark(int fd, uint32_t number)
{
    struct flock lock = lock_of(number, 1, F_RDLCK);
    fcntl(fd, F_SETLK, &lock);
    for (size_t i = 0; i < MOST_LOCKS; i++)
        if (atomic_compare_exchange_strong(&marks[i], &(uint64_t){0},
                                           (uint64_t)(fd + 1) << 32 | number))
            return;
}

void rf_os_close_marked(int fd)
{
    for (size_t i = 0; i < MOST_LOCKS; i++)
        if (fd_of(marks[i]) == fd)
            marks[i] = 0;
    close(fd);
    /* That has let go of the locks of the file's other descriptors too. */
    for (size_t i = 0; i < MOST_LOCKS; i++) {
        uint64_t mark = marks[i];
        struct flock lock = lock_of((uint32_t)mark, 1, F_RDLCK);
        if (mark)
            fcntl(fd_of(mark), F_SETLK, &lock);
    }
}

bool rf_os_is_marked(int fd, uint32_t number)
{
    for (size_t i = 0; i < MOST_LOCKS; i++) {
        uint64_t mark = marks[i];
        if (mark && (uint32_t)mark == number && fd_of(mark) != fd)
            return true;
    }
    struct flock lock = lock_of(number, 1, F_WRLCK);
    return fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
