/* Preloaded into a writer. Counts the calls that change files, and at number FAULT_AT either kills
 * the process or, with FAULT_FULL, fills the disk for good. A write is cut in half first. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long calls;

static bool is_due(void)
{
    const char *at = getenv("FAULT_AT");
    return at && ++calls >= strtol(at, NULL, 10);
}

/* Returns if the call is to fail, or takes no space and may go on. */
static bool strike(bool takes_space)
{
    if (!getenv("FAULT_FULL"))
        raise(SIGKILL);
    errno = ENOSPC;
    return takes_space;
}

static bool is_on_disk(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_nlink;
}

/* Their own declarations have other names for the parameters, so these go by other names. */
#define WRAP(result, name, parameters, body)                                                       \
    result wrapped_##name parameters __asm__(#name);                                               \
    result wrapped_##name parameters                                                               \
    {                                                                                              \
        result(*real) parameters = dlsym(RTLD_NEXT, #name); /* NOLINT */                           \
        return body;                                                                               \
    }
#define CHANGE(takes_space, call) (is_due() && strike(takes_space) ? -1 : (call))
#define WRITE(half, whole) (is_on_disk(fd) && is_due() ? ((void)(half), strike(true), -1) : (whole))

// clang-format off
WRAP(ssize_t, write, (int fd, const void *data, size_t size),
     WRITE(real(fd, data, size / 2), real(fd, data, size)))
WRAP(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at),
     WRITE(real(fd, data, size / 2, at), real(fd, data, size, at)))
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at),
     WRITE(real(fd, data, size / 2, at), real(fd, data, size, at)))
WRAP(ssize_t, sendfile, (int fd, int from, off_t *at, size_t size),
     WRITE(real(fd, from, at, 100), real(fd, from, at, size)))
WRAP(int, mkdir, (const char *path, mode_t mode), CHANGE(true, real(path, mode)))
WRAP(int, rename, (const char *from, const char *to), CHANGE(true, real(from, to)))
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags),
     getenv("FAULT_NFS") ? (errno = EINVAL, -1) : CHANGE(true, real(a, from, b, to, flags)))
WRAP(int, rmdir, (const char *path), CHANGE(false, real(path)))
WRAP(int, unlink, (const char *path), CHANGE(false, real(path)))
// clang-format on

/* Whether a run got as far as the fault. */
__attribute__((destructor)) static void report(void)
{
    const char *at = getenv("FAULT_AT");
    if (at && calls < strtol(at, NULL, 10))
        syscall(SYS_write, STDOUT_FILENO, "not reached\n", 12);
}
