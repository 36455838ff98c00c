/* Stands in for libhf3fs_api_shared.so. A folder that holds `3fs-virt` is a mount. It aborts where
 * a caller breaks one of USRBIO's rules, does nothing until it is waited on, and then ends a random
 * few of the requests. Its structs are declared apart from the library's on purpose. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define RULE(condition)                                                                            \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "USRBIO's rule is broken: %s\n", #condition), abort()))

typedef struct iov {
    uint8_t *base;
    struct memory_state *state;
    char id[16], mount[256];
    size_t size, block_size;
    int numa;
} iov;

typedef struct ior {
    iov memory;
    struct ring_state *state;
    char mount[256];
    bool for_read;
    int io_depth, priority, timeout;
    uint64_t flags;
} ior;

typedef struct cqe {
    int32_t index, reserved;
    int64_t result;
    const void *user;
} cqe;

_Static_assert(sizeof(iov) == 312 && sizeof(ior) == 600 && sizeof(cqe) == 24, "the real sizes");

typedef struct memory_state {
    bool is_unlinked;
    int requests;
} memory_state;

typedef struct request {
    memory_state *memory;
    uint8_t *data;
    int fd;
    size_t offset, size;
    const void *user;
} request;

typedef struct ring_state {
    atomic_bool is_in_use;
    pid_t owner;
    int entries, count, submitted;
    unsigned random;
    request requests[];
} ring_state;

static struct {
    _Atomic ino_t inode;
    atomic_int requests;
} registered[1 << 16];

/* For the tests. */
atomic_long fake_3fs_ended, fake_3fs_held, fake_3fs_bad_offset = -1, fake_3fs_failing_waits;
atomic_long fake_3fs_is_dead;

static bool find_mount(const char *path, char mount[PATH_MAX])
{
    char marker[PATH_MAX + 16];
    snprintf(mount, PATH_MAX, "%s", path);
    for (char *slash; (slash = strrchr(mount, '/'));) {
        *slash = '\0';
        snprintf(marker, sizeof marker, "%s/3fs-virt", mount);
        if (access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

static bool find_mount_of(int fd, char mount[PATH_MAX])
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && find_mount(path, mount);
}

static bool is_mount(const char *path)
{
    char marker[PATH_MAX];
    snprintf(marker, sizeof marker, "%s/3fs-virt", path);
    return strlen(path) < 256 && access(marker, F_OK) == 0;
}

static ino_t inode_of(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? info.st_ino : 0;
}

bool hf3fs_is_hf3fs(int fd)
{
    char mount[PATH_MAX];
    return find_mount_of(fd, mount);
}

int hf3fs_extract_mount_point(char *out, int room, const char *path)
{
    char mount[PATH_MAX];
    RULE(access(path, F_OK) == 0);
    if (!find_mount(path, mount))
        return -1;
    int size = (int)strlen(mount) + 1;
    if (size <= room)
        memcpy(out, mount, (size_t)size);
    return size;
}

int hf3fs_iovcreate(iov *memory, const char *mount, size_t size, size_t block_size, int numa)
{
    RULE(is_mount(mount) && size && block_size <= size);
    *memory = (iov){.base = malloc(size),
                    .state = calloc(1, sizeof(memory_state)),
                    .id = "",
                    .mount = "",
                    .size = size,
                    .block_size = block_size,
                    .numa = numa};
    snprintf(memory->mount, sizeof memory->mount, "%s", mount);
    fake_3fs_held++;
    return 0;
}

void hf3fs_iovunlink(iov *memory)
{
    memory->state->is_unlinked = true;
}

void hf3fs_iovdestroy(iov *memory)
{
    RULE(!memory->state->requests);
    free(memory->base);
    free(memory->state);
    fake_3fs_held--;
}

int hf3fs_iorcreate4(ior *ring, const char *mount, int entries, bool for_read, int io_depth,
                     int timeout, int numa, uint64_t flags)
{
    RULE(is_mount(mount) && entries > 0);
    ring_state *state = calloc(1, sizeof *state + (size_t)entries * sizeof(request));
    RULE(state);
    state->owner = getpid();
    state->entries = entries;
    *ring = (ior){.state = state, .for_read = for_read, .io_depth = io_depth};
    snprintf(ring->mount, sizeof ring->mount, "%s", mount);
    fake_3fs_held++;
    return 0;
}

void hf3fs_iordestroy(ior *ring)
{
    RULE(!ring->state->count && ring->state->owner == getpid());
    free(ring->state);
    fake_3fs_held--;
}

int hf3fs_reg_fd(int fd, uint64_t flags)
{
    if (!hf3fs_is_hf3fs(fd))
        return EBADF;
    RULE(!atomic_exchange(&registered[fd].inode, inode_of(fd)));
    fake_3fs_held++;
    return -fd;
}

void hf3fs_dereg_fd(int fd)
{
    RULE(atomic_exchange(&registered[fd].inode, 0) == inode_of(fd) && !registered[fd].requests);
    fake_3fs_held--;
}

int hf3fs_prep_io(const ior *ring, const iov *memory, bool is_read, uint8_t *data, int fd,
                  size_t offset, uint64_t size, const void *user)
{
    ring_state *state = ring->state;
    char mount[PATH_MAX];
    size_t at = (size_t)(data - memory->base), block = memory->block_size;
    RULE(!atomic_exchange(&state->is_in_use, true) && state->owner == getpid());
    RULE(is_read == ring->for_read && state->count < state->entries && memory->state->is_unlinked);
    RULE(size && at < memory->size && size <= memory->size - at);
    RULE(!block || at / block == (at + size - 1) / block);
    RULE(registered[fd].inode == inode_of(fd) && find_mount_of(fd, mount));
    RULE(strcmp(mount, ring->mount) == 0 && strcmp(mount, memory->mount) == 0);
    for (const request *other = state->requests; other < state->requests + state->count; other++)
        RULE(other->data + other->size <= data || data + size <= other->data);
    if (is_read)
        memset(data, 0xdd, size);
    memory->state->requests++;
    registered[fd].requests++;
    int slot = state->count++;
    state->requests[slot] = (request){.memory = memory->state,
                                      .data = data,
                                      .fd = fd,
                                      .offset = offset,
                                      .size = size,
                                      .user = user};
    state->is_in_use = false;
    return slot;
}

int hf3fs_submit_ios(const ior *ring)
{
    ring->state->submitted = ring->state->count;
    return 0;
}

static cqe end_one(const ior *ring)
{
    ring_state *state = ring->state;
    int index = rand_r(&state->random) % state->count;
    request r = state->requests[index];
    state->requests[index] = state->requests[state->submitted = --state->count];
    ssize_t moved = -1;
    errno = EIO;
    if ((long)r.offset != fake_3fs_bad_offset)
        moved = ring->for_read ? pread(r.fd, r.data, r.size, (off_t)r.offset)
                               : pwrite(r.fd, r.data, r.size, (off_t)r.offset);
    r.memory->requests--;
    registered[r.fd].requests--;
    fake_3fs_ended++;
    return (cqe){index, 0, moved < 0 ? -errno : moved, r.user};
}

int hf3fs_wait_for_ios(const ior *ring, cqe *results, int room, int least,
                       const struct timespec *deadline)
{
    ring_state *state = ring->state;
    bool would_hang = least > state->submitted || state->submitted < state->count ||
                      (ring->io_depth > 0 && state->count % ring->io_depth);
    RULE(!would_hang && room >= least);
    if (fake_3fs_is_dead) {
        RULE(deadline);
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, deadline, NULL);
        return 0;
    }
    if (fake_3fs_failing_waits > 0) {
        fake_3fs_failing_waits--;
        while (state->count)
            end_one(ring);
        return -EINVAL;
    }
    int count = 0;
    while (count < room && state->count && (count < least || rand_r(&state->random) % 4))
        results[count++] = end_one(ring);
    return count;
}
