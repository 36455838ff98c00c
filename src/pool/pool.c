/* A chunk is a chain of regions in address order, each lent out or free.
 *
 * - No two neighbours are both free: releasing merges them.
 * - Every free region is in the tree. One with no neighbours is a whole idle chunk, is also in the
 *   idle list, and is the only kind that can go back to the storage.
 * - The pool lives until it is closed and has no buffers. */
#include "pool/pool.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/list.h"
#include "base/opts.h"
#include "base/sync.h"
#include "pool/free_tree.h"
#include "pool/host_storage.h"

struct rf_buffer {
    rf_pool *pool;
    rf_buffer *before, *after;
    char *data;
    rf_free_node node; /* its size is the region's, lent or free */
    rf_link idle;
    size_t requested;
    rf_refs refs;
    bool lent, is_slice;
};

struct rf_pool {
    pthread_mutex_t lock;
    rf_pool_opts opts;
    rf_storage storage;
    rf_free_node *free_tree;
    rf_list idle; /* longest idle first */
    rf_pool_usage usage;
    uint64_t stamp, reserves, last_sweep_ns;
    bool closed;
};

static bool is_whole(const rf_buffer *region)
{
    return !region->before && !region->after;
}

static void list_free(rf_pool *pool, rf_buffer *region)
{
    region->node.stamp = ++pool->stamp; /* the newest is reused first, while still in cache */
    pool->free_tree = rf_free_tree_insert(pool->free_tree, &region->node);
    if (is_whole(region)) {
        rf_list_append(&pool->idle, &region->idle);
        pool->usage.bytes_idle += region->node.size;
    }
}

static void unlist_free(rf_pool *pool, rf_buffer *region)
{
    pool->free_tree = rf_free_tree_remove(pool->free_tree, &region->node);
    if (is_whole(region)) {
        rf_list_remove(&pool->idle, &region->idle);
        pool->usage.bytes_idle -= region->node.size;
    }
}

static void free_chunk(rf_pool *pool, rf_buffer *chunk)
{
    pool->storage.free(pool->storage.user, chunk->data, chunk->node.size);
    pool->usage.bytes_reserved -= chunk->node.size;
    pool->usage.chunks--;
    rf_free(chunk);
}

static void trim(rf_pool *pool, uint64_t most_bytes)
{
    while (pool->usage.bytes_idle > most_bytes) {
        rf_buffer *chunk = RF_OUTER(pool->idle.first, rf_buffer, idle);
        unlist_free(pool, chunk);
        free_chunk(pool, chunk);
    }
}

/* What the budget has left if every idle chunk goes. */
static uint64_t bytes_left(const rf_pool *pool)
{
    return pool->opts.budget - (pool->usage.bytes_reserved - pool->usage.bytes_idle);
}

static rf_status new_chunk(rf_pool *pool, size_t size, rf_buffer **out, rf_error *err)
{
    if (size > bytes_left(pool))
        return rf_fail(err, RF_ERR_BUDGET,
                       "the pool needs %zu bytes, but only %" PRIu64 " of its budget of %" PRIu64
                       " are left",
                       size, bytes_left(pool), pool->opts.budget);
    trim(pool, bytes_left(pool) - size);
    rf_buffer *chunk = rf_calloc(1, sizeof *chunk);
    if (!chunk)
        return rf_no_memory(err);
    chunk->data = pool->storage.allocate(pool->storage.user, size);
    if (!chunk->data && pool->usage.bytes_idle) {
        trim(pool, 0);
        chunk->data = pool->storage.allocate(pool->storage.user, size);
    }
    if (!chunk->data) {
        rf_free(chunk);
        return rf_fail(err, RF_ERR_NOMEM, "out of memory: cannot allocate %zu bytes", size);
    }
    chunk->pool = pool;
    chunk->node.size = size;
    pool->usage.chunks++;
    pool->usage.bytes_reserved += size;
    pool->usage.bytes_reserved_peak =
        rf_max(pool->usage.bytes_reserved_peak, pool->usage.bytes_reserved);
    *out = chunk;
    return RF_OK;
}

static bool may_slice(const rf_pool *pool, size_t bytes, size_t region_size)
{
    switch (pool->opts.slicing) {
    case RF_SLICE_RATIO:
        return (double)bytes >= pool->opts.slice_ratio * (double)region_size;
    case RF_SLICE_MIN_SIZE:
        return bytes >= pool->opts.slice_bytes;
    case RF_SLICE_MAX_SIZE:
        return bytes <= pool->opts.slice_bytes;
    default:
        return false;
    }
}

/* Cuts an unlisted region down to `size` and frees the rest. */
static bool split(rf_pool *pool, rf_buffer *region, size_t size)
{
    rf_buffer *rest = rf_calloc(1, sizeof *rest);
    if (!rest)
        return false;
    rest->pool = pool;
    rest->data = region->data + size;
    rest->node.size = region->node.size - size;
    rest->before = region;
    rest->after = region->after;
    if (rest->after)
        rest->after->before = rest;
    region->after = rest;
    region->node.size = size;
    list_free(pool, rest);
    return true;
}

static void absorb_next(rf_buffer *region)
{
    rf_buffer *next = region->after;
    region->node.size += next->node.size;
    region->after = next->after;
    if (region->after)
        region->after->before = region;
    rf_free(next);
}

static rf_buffer *lend(rf_pool *pool, rf_buffer *region, size_t bytes)
{
    region->lent = true;
    region->is_slice = !is_whole(region);
    region->requested = bytes;
    region->refs = 1;
    pool->usage.buffers++;
    pool->usage.bytes_in_use += bytes;
    pool->usage.bytes_padding += region->node.size - bytes;
    return region;
}

static void take_back(rf_pool *pool, rf_buffer *region)
{
    region->lent = false;
    pool->usage.buffers--;
    pool->usage.bytes_in_use -= region->requested;
    pool->usage.bytes_padding -= region->node.size - region->requested;
}

static size_t padded(size_t bytes)
{
    return rf_round_up(rf_max(bytes, 1), RF_POOL_ALIGN);
}

static rf_status reserve(rf_pool *pool, size_t bytes, rf_buffer **out, rf_error *err)
{
    size_t size = padded(bytes);
    /* No strategy allows a larger region when it refuses a smaller one, so one look is enough. */
    rf_buffer *region = RF_OUTER(rf_free_tree_fit(pool->free_tree, size), rf_buffer, node);
    if (region && (region->node.size == size || may_slice(pool, bytes, region->node.size))) {
        unlist_free(pool, region);
    } else {
        size_t shared = padded(pool->opts.chunk_bytes);
        bool share = shared > size && shared <= bytes_left(pool) && may_slice(pool, bytes, shared);
        RF_TRY(new_chunk(pool, share ? shared : size, &region, err));
    }
    if (region->node.size > size && !split(pool, region, size)) {
        list_free(pool, region);
        return rf_no_memory(err);
    }
    *out = lend(pool, region, bytes);
    return RF_OK;
}

static bool sweep_is_due(rf_pool *pool)
{
    if (pool->opts.releasing == RF_RELEASE_RESERVES)
        return ++pool->reserves % pool->opts.release_every == 0;
    if (pool->opts.releasing == RF_RELEASE_NEVER)
        return false;
    uint64_t now = rf_now_ns();
    if (now - pool->last_sweep_ns < rf_mul(pool->opts.release_every, 1000000))
        return false;
    pool->last_sweep_ns = now;
    return true;
}

rf_status rf_pool_reserve(rf_pool *pool, size_t bytes, rf_buffer **out, rf_error *err)
{
    pthread_mutex_lock(&pool->lock);
    rf_status status = reserve(pool, bytes, out, err);
    if (sweep_is_due(pool))
        trim(pool, 0);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

rf_buffer *rf_pool_reuse(rf_pool *pool, size_t bytes)
{
    rf_buffer *buffer = NULL;
    pthread_mutex_lock(&pool->lock);
    rf_buffer *region = RF_OUTER(rf_free_tree_fit(pool->free_tree, padded(bytes)), rf_buffer, node);
    if (region && region->node.size == padded(bytes)) {
        unlist_free(pool, region);
        buffer = lend(pool, region, bytes);
    }
    pthread_mutex_unlock(&pool->lock);
    return buffer;
}

rf_status rf_pool_alloc(rf_pool *pool, size_t bytes, rf_buffer **out, rf_error *err)
{
    rf_buffer *chunk;
    pthread_mutex_lock(&pool->lock);
    rf_status status = new_chunk(pool, padded(bytes), &chunk, err);
    if (status == RF_OK)
        *out = lend(pool, chunk, bytes);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

/* Unlocks. A closed pool keeps nothing idle, and ends with its last buffer. */
static void leave(rf_pool *pool)
{
    if (pool->closed)
        trim(pool, 0);
    bool ended = pool->closed && pool->usage.buffers == 0;
    pthread_mutex_unlock(&pool->lock);
    if (!ended)
        return;
    if (pool->storage.close)
        pool->storage.close(pool->storage.user);
    pthread_mutex_destroy(&pool->lock);
    rf_free(pool);
}

rf_status rf_pool_dealloc(rf_pool *pool, rf_buffer *buffer, rf_error *err)
{
    if (buffer->pool != pool)
        return rf_fail(err, RF_ERR_ARGUMENT, "cannot deallocate a buffer of another pool");
    if (buffer->is_slice)
        return rf_fail(err, RF_ERR_ARGUMENT, "cannot deallocate a slice: release it instead");
    if (!rf_buffer_can_mut(buffer))
        return rf_fail(err, RF_ERR_STATE, "cannot deallocate a chunk that has another owner");
    pthread_mutex_lock(&pool->lock);
    take_back(pool, buffer);
    free_chunk(pool, buffer);
    leave(pool);
    return RF_OK;
}

void rf_buffer_release(rf_buffer *buffer)
{
    if (!buffer || !rf_unref(&buffer->refs))
        return;
    rf_pool *pool = buffer->pool;
    pthread_mutex_lock(&pool->lock);
    take_back(pool, buffer);
    if (buffer->after && !buffer->after->lent) {
        unlist_free(pool, buffer->after);
        absorb_next(buffer);
    }
    if (buffer->before && !buffer->before->lent) {
        buffer = buffer->before;
        unlist_free(pool, buffer);
        absorb_next(buffer);
    }
    list_free(pool, buffer);
    leave(pool);
}

void rf_pool_trim(rf_pool *pool, uint64_t most_bytes)
{
    pthread_mutex_lock(&pool->lock);
    trim(pool, most_bytes);
    pthread_mutex_unlock(&pool->lock);
}

void rf_pool_get_usage(rf_pool *pool, rf_pool_usage *usage)
{
    pthread_mutex_lock(&pool->lock);
    rf_report_write(usage, &pool->usage, sizeof pool->usage);
    pthread_mutex_unlock(&pool->lock);
}

static rf_status check_opts(const rf_pool_opts *opts, rf_error *err)
{
    if ((unsigned)opts->slicing > RF_SLICE_MAX_SIZE ||
        (unsigned)opts->releasing > RF_RELEASE_PERIOD)
        return rf_fail(err, RF_ERR_ARGUMENT, "unknown slice or release strategy");
    if (opts->slicing == RF_SLICE_RATIO && !(opts->slice_ratio >= 0 && opts->slice_ratio <= 1))
        return rf_fail(err, RF_ERR_ARGUMENT, "slice_ratio must be between 0 and 1");
    if (opts->releasing != RF_RELEASE_NEVER && !opts->release_every)
        return rf_fail(err, RF_ERR_ARGUMENT, "this release strategy needs release_every");
    if (opts->storage && (!opts->storage->allocate || !opts->storage->free))
        return rf_fail(err, RF_ERR_ARGUMENT, "a storage needs both allocate and free");
    return RF_OK;
}

rf_status rf_pool_create(const rf_pool_opts *user_opts, rf_pool **out, rf_error *err)
{
    rf_pool_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    RF_TRY(check_opts(&opts, err));
    rf_pool *pool = rf_calloc(1, sizeof *pool);
    if (!pool)
        return rf_no_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pool->opts = opts;
    pool->opts.budget = opts.budget ? opts.budget : INT64_MAX;
    pool->storage = opts.storage ? *opts.storage : rf_host_storage;
    pool->last_sweep_ns = rf_now_ns();
    *out = pool;
    return RF_OK;
}

void rf_pool_close(rf_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    leave(pool);
}

rf_buffer *rf_buffer_retain(rf_buffer *buffer)
{
    rf_ref(&buffer->refs);
    return buffer;
}

void *rf_buffer_data(const rf_buffer *buffer)
{
    return buffer->data;
}

size_t rf_buffer_size(const rf_buffer *buffer)
{
    return buffer->requested;
}

bool rf_buffer_is_slice(const rf_buffer *buffer)
{
    return buffer->is_slice;
}

bool rf_buffer_can_mut(const rf_buffer *buffer)
{
    return atomic_load_explicit(&buffer->refs, memory_order_acquire) == 1;
}
