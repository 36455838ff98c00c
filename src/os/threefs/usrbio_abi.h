/* What is used of libhf3fs_api_shared.so, which is loaded at run time and has no package. */
#ifndef RF_OS_THREEFS_USRBIO_ABI_H
#define RF_OS_THREEFS_USRBIO_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Shared memory, which all data passes through. */
typedef struct rf_usrbio_memory {
    uint8_t *base;
    uint8_t theirs[304];
} rf_usrbio_memory;

typedef struct rf_usrbio_ring {
    _Alignas(8) uint8_t theirs[600];
} rf_usrbio_ring;

typedef struct rf_usrbio_result {
    int32_t index, reserved;
    int64_t bytes; /* or -errno */
    void *user;
} rf_usrbio_result;

typedef struct rf_usrbio {
    bool (*is_hf3fs)(int fd);
    int (*extract_mount_point)(char *out, int capacity, const char *path);
    int (*iovcreate)(rf_usrbio_memory *memory, const char *mount, size_t size, size_t block_size,
                     int numa);
    void (*iovunlink)(rf_usrbio_memory *memory);
    void (*iovdestroy)(rf_usrbio_memory *memory);
    int (*iorcreate4)(rf_usrbio_ring *ring, const char *mount, int entries, bool for_read,
                      int io_depth, int timeout_ms, int numa, uint64_t flags);
    void (*iordestroy)(rf_usrbio_ring *ring);
    int (*reg_fd)(int fd, uint64_t flags); /* an errno if it is above 0 */
    void (*dereg_fd)(int fd);
    int (*prep_io)(const rf_usrbio_ring *ring, const rf_usrbio_memory *memory, bool is_read,
                   void *data, int fd, size_t offset, uint64_t size, const void *user);
    int (*submit_ios)(const rf_usrbio_ring *ring);
    int (*wait_for_ios)(const rf_usrbio_ring *ring, rf_usrbio_result *results, int capacity,
                        int least, const struct timespec *deadline);
} rf_usrbio;

/* Set once a file has been registered. */
extern const rf_usrbio *_Atomic rf_usrbio_library;

#endif
