/* The linker sends the library's calls here. */
#include "faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/tracker.h"

static _Atomic fault_kind armed = FAULT_KINDS;
static _Atomic int64_t until_fault;

void fault_arm(fault_kind kind, uint64_t nth)
{
    until_fault = (int64_t)nth;
    armed = kind;
    if (kind == FAULT_ALLOCATION)
        rf_alloc_fault_arm(nth);
}

bool fault_disarm(void)
{
    return atomic_exchange(&armed, FAULT_KINDS) == FAULT_ALLOCATION ? rf_alloc_fault_disarm()
                                                                    : until_fault <= 0;
}

static bool fails(fault_kind kind)
{
    if (armed != kind || --until_fault != 0)
        return false;
    errno = EIO;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(result, name, parameters, body)                                                       \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        result(*real) parameters = __real_##name; /* NOLINT */                                     \
        return body;                                                                               \
    }
#define WRITE(call) (fails(FAULT_WRITE) ? -1 : (call))

// clang-format off
WRAP(int, pthread_create, (pthread_t *thread, const void *how, void *(*run)(void *), void *arg),
     fails(FAULT_THREAD) ? EAGAIN : real(thread, how, run, arg))
WRAP(int, open, (const char *path, int flags, mode_t mode),
     fails(flags & O_CREAT ? FAULT_WRITE : FAULT_READ) ? -1 : real(path, flags, mode))
WRAP(DIR *, opendir, (const char *path), fails(FAULT_READ) ? NULL : real(path))
WRAP(ssize_t, pread, (int fd, void *data, size_t size, off_t at),
     fails(FAULT_READ) ? -1 : real(fd, data, size, at))
/* A read that fails here is only made again, so all are sent to pread; or to the ring's thread. */
WRAP(ssize_t, preadv2, (int fd, const struct iovec *parts, int count, off_t at, int flags),
     armed == FAULT_READ || armed == FAULT_THREAD
         ? (errno = armed == FAULT_READ ? EOPNOTSUPP : EAGAIN, -1) : real(fd, parts, count, at, flags))
WRAP(ssize_t, write, (int fd, const void *data, size_t size), WRITE(real(fd, data, size)))
WRAP(ssize_t, sendfile, (int fd, int from, off_t *at, size_t size), WRITE(real(fd, from, at, size)))
WRAP(int, fsync, (int fd), WRITE(real(fd)))
WRAP(int, mkdir, (const char *path, mode_t mode), WRITE(real(path, mode)))
WRAP(int, rename, (const char *from, const char *to), WRITE(real(from, to)))
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags),
     WRITE(real(a, from, b, to, flags)))
// clang-format on
// NOLINTEND(bugprone-reserved-identifier)

/* This one takes the place of the C library's, so that libhdf5's writes come here too. */
ssize_t own_pwrite(int fd, const void *data, size_t size, off_t at) __asm__("pwrite");
__attribute__((visibility("default"))) ssize_t own_pwrite(int fd, const void *data, size_t size,
                                                          off_t at)
{
    return WRITE(syscall(SYS_pwrite64, fd, data, size, at));
}
