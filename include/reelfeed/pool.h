/* A thread-safe memory pool. It takes chunks from a storage and lends them out, whole or in
 * slices, as reference-counted buffers. */
#ifndef REELFEED_POOL_H
#define REELFEED_POOL_H

#include <reelfeed/core.h>

typedef struct rf_pool rf_pool;
typedef struct rf_buffer rf_buffer;

/* Sizes are rounded up to a multiple of this, so slices are aligned as their chunks are. */
#define RF_POOL_ALIGN 64

/* Where chunks come from. The pool never touches their bytes, so they may be device memory. Calls
 * are made one at a time and must not call back into the pool. */
typedef struct rf_storage {
    void *user;
    void *(*allocate)(void *user, size_t bytes); /* NULL on failure */
    void (*free)(void *user, void *data, size_t bytes);
    void (*close)(void *user); /* optional; called once, after the last chunk is freed */
} rf_storage;

/* Host memory that is page-locked, through this CUDA device's primary context. The driver is loaded
 * now; RF_ERR_UNSUPPORTED without one. Give it to a pool, or call its `close`. */
RF_API rf_status rf_pinned_storage(uint32_t device, rf_storage *out, rf_error *err);

/* When a request may be cut from a larger free region. An exact fit is always reused. */
typedef enum rf_slicing {
    RF_SLICE_NEVER = 0,
    RF_SLICE_RATIO = 1,    /* if it is at least slice_ratio of the region */
    RF_SLICE_MIN_SIZE = 2, /* if it is at least slice_bytes */
    RF_SLICE_MAX_SIZE = 3, /* if it is at most slice_bytes */
} rf_slicing;

/* When idle chunks go back to the storage. Checked at the end of each rf_pool_reserve. */
typedef enum rf_releasing {
    RF_RELEASE_NEVER = 0,
    RF_RELEASE_RESERVES = 1, /* every release_every reserves */
    RF_RELEASE_PERIOD = 2,   /* every release_every milliseconds */
} rf_releasing;

typedef struct rf_pool_opts {
    uint64_t struct_size;
    const rf_storage *storage; /* copied; NULL: host memory, on huge pages where it is large */
    rf_slicing slicing;
    rf_releasing releasing;
    double slice_ratio;
    uint64_t slice_bytes;
    uint64_t release_every;
    uint64_t chunk_bytes; /* a request that may be cut from a chunk this large opens one */
    uint64_t budget;      /* most bytes taken from the storage; 0: no limit */
} rf_pool_opts;

#define RF_POOL_OPTS(...) ((rf_pool_opts){.struct_size = sizeof(rf_pool_opts), __VA_ARGS__})

typedef struct rf_pool_usage {
    uint64_t struct_size; /* set by the caller */
    uint64_t buffers;
    uint64_t chunks;
    uint64_t bytes_in_use;   /* asked for by live buffers */
    uint64_t bytes_padding;  /* added to those by rounding */
    uint64_t bytes_idle;     /* in chunks with no live buffer */
    uint64_t bytes_reserved; /* taken from the storage */
    uint64_t bytes_reserved_peak;
} rf_pool_usage;

#define RF_POOL_USAGE_INIT ((rf_pool_usage){.struct_size = sizeof(rf_pool_usage)})

/* Once this succeeds, the pool owns the storage. End `out` with rf_pool_close. */
RF_API rf_status rf_pool_create(const rf_pool_opts *opts, rf_pool **out, rf_error *err);
/* Frees the idle chunks. Live buffers stay valid, and the last of them frees the pool. */
RF_API void rf_pool_close(rf_pool *pool);

/* Lends the smallest free region that fits, in O(log n), or else a new chunk. Idle chunks are
 * freed as needed to stay in the budget; RF_ERR_BUDGET if that is not enough.
 * End `out` with rf_buffer_release. */
RF_API rf_status rf_pool_reserve(rf_pool *pool, size_t bytes, rf_buffer **out, rf_error *err);
/* Lends a new chunk of its own. If released instead of deallocated, it joins the pool. */
RF_API rf_status rf_pool_alloc(rf_pool *pool, size_t bytes, rf_buffer **out, rf_error *err);
/* Releases the buffer and frees its chunk at once. Refused, with the buffer still the caller's,
 * if it is a slice or has another owner. */
RF_API rf_status rf_pool_dealloc(rf_pool *pool, rf_buffer *buffer, rf_error *err);
/* Frees idle chunks, the longest idle first, until at most keep_bytes are idle. */
RF_API void rf_pool_trim(rf_pool *pool, uint64_t keep_bytes);
RF_API void rf_pool_get_usage(rf_pool *pool, rf_pool_usage *usage);

RF_API rf_buffer *rf_buffer_retain(rf_buffer *buffer);
RF_API void rf_buffer_release(rf_buffer *buffer);
RF_API void *rf_buffer_data(const rf_buffer *buffer);
RF_API size_t rf_buffer_size(const rf_buffer *buffer);
RF_API bool rf_buffer_is_slice(const rf_buffer *buffer);
/* True only for a sole owner, who may then write without disturbing anyone. */
RF_API bool rf_buffer_can_mut(const rf_buffer *buffer);

#endif
