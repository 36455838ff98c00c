#include "engine/frame_cache.h"

#include <string.h>

#include "base/alloc.h"
#include "base/assert.h"
#include "base/checked.h"
#include "base/hash.h"
#include "os/system.h"

#define ALLOCATOR_BYTES 48
#define TABLE_BYTES (2 * sizeof(rf_cached_row *)) /* a row */

struct rf_frame_cache {
    rf_frame_cache_opts opts; /* its `bytes` fall when it yields */
    rf_future future;
    rf_frame_cache_stats stats;
    uint64_t rows;
    rf_cached_row **buckets;
    rf_cached_row **heap; /* the listed rows that are not pinned, with the one wanted last on top */
    uint32_t heap_count;
    rf_link link; /* among the caches that share, from its first look ahead on */
    bool is_sharing;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static rf_list sharing;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* The parent's loaders are of no use in a child. */
static void in_child(void)
{
    sharing = (rf_list){0};
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, in_child);
}

static uint64_t row_cost(uint64_t bytes)
{
    return rf_add(bytes, sizeof(rf_cached_row) + ALLOCATOR_BYTES);
}

uint64_t rf_frame_cache_cost(uint64_t bytes)
{
    return rf_add(row_cost(bytes), TABLE_BYTES);
}

static void put_at(rf_frame_cache *cache, uint64_t place, rf_cached_row *row)
{
    cache->heap[place] = row;
    row->place = (uint32_t)place;
}

/* Moves a row up or down the heap, to where its next use belongs. */
static void settle(rf_frame_cache *cache, rf_cached_row *row)
{
    rf_cached_row **heap = cache->heap;
    uint64_t place = row->place;
    for (; place && heap[(place - 1) / 2]->next_use < row->next_use; place = (place - 1) / 2)
        put_at(cache, place, heap[(place - 1) / 2]);
    for (uint64_t child; (child = 2 * place + 1) < cache->heap_count; place = child) {
        child += child + 1 < cache->heap_count && heap[child + 1]->next_use > heap[child]->next_use;
        if (heap[child]->next_use <= row->next_use)
            break;
        put_at(cache, place, heap[child]);
    }
    put_at(cache, place, row);
}

static void leave_heap(rf_frame_cache *cache, rf_cached_row *row)
{
    rf_cached_row *last = cache->heap[--cache->heap_count];
    if (last != row) {
        last->place = row->place;
        settle(cache, last);
    }
}

static rf_cached_row **link_to(const rf_frame_cache *cache, uint64_t key)
{
    RF_ASSERT_LOCKED(&mutex);
    rf_cached_row **link = &cache->buckets[rf_mix64(key) % cache->opts.most_rows];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static rf_cached_row *find_ready(const rf_frame_cache *cache, uint64_t key)
{
    rf_cached_row *row = *link_to(cache, key);
    return row && row->is_ready ? row : NULL;
}

static void set_next_use(rf_frame_cache *cache, uint64_t key, uint64_t time)
{
    rf_cached_row *row = *link_to(cache, key);
    if (row && row->next_use != time) {
        row->next_use = time;
        if (!row->pins)
            settle(cache, row);
    }
}

static void uncount(rf_frame_cache *cache, const rf_cached_row *row)
{
    RF_ASSERT(cache->rows && cache->stats.bytes >= row_cost(row->header.bytes));
    cache->stats.bytes -= row_cost(row->header.bytes);
    cache->rows--;
}

/* Takes out the row that is wanted last, for the caller to free or to use again. */
static rf_cached_row *evict(rf_frame_cache *cache)
{
    rf_cached_row *row = cache->heap[0];
    leave_heap(cache, row);
    *link_to(cache, row->key) = row->next;
    uncount(cache, row);
    return row;
}

static void set_limit(rf_frame_cache *cache, uint64_t limit)
{
    cache->stats.limit = limit;
    while (cache->stats.bytes > limit && cache->heap_count)
        rf_free(evict(cache));
}

static rf_frame_cache *cache_at(const rf_link *link)
{
    return RF_OUTER(link, rf_frame_cache, link);
}

/* Each gets an equal part, and what one cannot use goes to the others. */
static void share_out(uint64_t total)
{
    uint64_t part = 0;
    for (uint64_t before = UINT64_MAX; part != before;) {
        uint64_t left = total, hungry = 0;
        for (const rf_frame_cache *c = cache_at(sharing.first); c; c = cache_at(c->link.next)) {
            hungry += c->opts.bytes > part;
            left = rf_sub(left, c->opts.bytes > part ? 0 : c->opts.bytes);
        }
        before = part;
        part = hungry ? rf_max(left / hungry, part) : part;
    }
    for (rf_frame_cache *c = cache_at(sharing.first); c; c = cache_at(c->link.next))
        set_limit(c, rf_min(c->opts.bytes, part));
}

rf_status rf_frame_cache_create(const rf_frame_cache_opts *opts, rf_frame_cache **out,
                                rf_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    uint64_t rows = rf_min(rf_max(opts->most_rows, 1), UINT32_MAX);
    rf_frame_cache *cache =
        rf_malloc_for(RF_PURPOSE_RESULT_CACHE, sizeof *cache + rows * TABLE_BYTES);
    if (!cache)
        return rf_no_memory(err);
    *cache = (rf_frame_cache){.opts = *opts, .buckets = (rf_cached_row **)(cache + 1)};
    cache->opts.most_rows = rows;
    cache->heap = cache->buckets + rows;
    memset(cache->buckets, 0, rows * sizeof(rf_cached_row *));
    cache->stats.bytes = cache->stats.peak = rows * TABLE_BYTES + rf_future_bytes(opts->most_uses);
    cache->stats.limit = opts->bytes;
    rf_status status = rf_future_init(&cache->future, opts->most_uses, err);
    if (status == RF_OK)
        *out = cache;
    else
        rf_frame_cache_destroy(cache);
    return status;
}

void rf_frame_cache_destroy(rf_frame_cache *cache)
{
    if (!cache)
        return;
    if (cache->is_sharing) {
        lock();
        rf_list_remove(&sharing, &cache->link);
        share_out(cache->opts.shared_bytes);
        unlock();
    }
    for (uint32_t i = 0; i < cache->heap_count; i++)
        rf_free(cache->heap[i]);
    rf_future_destroy(&cache->future);
    bool was_large = cache->stats.bytes > RF_MIB(64);
    rf_free(cache);
    if (was_large)
        rf_os_return_memory();
}

rf_frame_cache_stats rf_frame_cache_get_stats(rf_frame_cache *cache)
{
    lock();
    rf_frame_cache_stats stats = cache->stats;
    stats.most_bytes = cache->opts.bytes;
    unlock();
    return stats;
}

void rf_frame_cache_count(rf_frame_cache *cache, int64_t hits, int64_t misses)
{
    lock();
    cache->stats.hits += (uint64_t)hits;
    cache->stats.misses += (uint64_t)misses;
    unlock();
}

uint64_t rf_frame_cache_yield(rf_frame_cache *cache, uint64_t bytes)
{
    lock();
    uint64_t given = rf_min(bytes, cache->opts.bytes);
    cache->opts.bytes -= given;
    set_limit(cache, rf_min(cache->stats.limit, cache->opts.bytes));
    cache->stats.peak =
        rf_min(cache->stats.peak,
               rf_max(cache->opts.bytes, cache->stats.bytes)); /* the rest is now the context's */
    unlock();
    return given;
}

bool rf_frame_cache_expect(rf_frame_cache *cache, const uint64_t *keys, size_t count, uint64_t time)
{
    lock();
    if (cache->opts.shared_bytes && !cache->is_sharing) {
        cache->is_sharing = true;
        rf_list_append(&sharing, &cache->link);
        share_out(cache->opts.shared_bytes);
    }
    bool fits = cache->future.count + count <= cache->future.capacity;
    for (size_t i = 0; fits && i < count; i++)
        if (rf_future_add(&cache->future, keys[i], time))
            set_next_use(cache, keys[i], time);
    unlock();
    return fits;
}

void rf_frame_cache_retire(rf_frame_cache *cache, uint64_t before)
{
    lock();
    for (uint64_t key; rf_future_retire(&cache->future, before, &key);)
        set_next_use(cache, key, rf_future_next(&cache->future, key));
    unlock();
}

void rf_frame_cache_forget_future(rf_frame_cache *cache)
{
    lock();
    rf_future_clear(&cache->future);
    for (uint32_t i = 0; i < cache->heap_count; i++)
        cache->heap[i]->next_use = RF_NEVER;
    unlock();
}

void rf_frame_cache_renumber(rf_frame_cache *cache, rf_renumber_fn *renumber, const void *user)
{
    lock();
    uint32_t count = cache->heap_count;
    RF_ASSERT(cache->rows == count);
    for (uint32_t i = 0; i < count; i++)
        cache->buckets[rf_mix64(cache->heap[i]->key) % cache->opts.most_rows] = NULL;
    cache->heap_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        rf_cached_row *row = cache->heap[i];
        if (!renumber(user, row) || *link_to(cache, row->key)) {
            uncount(cache, row);
            rf_free(row);
            continue;
        }
        row->next = NULL;
        row->next_use = RF_NEVER;
        *link_to(cache, row->key) = row;
        put_at(cache, cache->heap_count++, row);
    }
    unlock();
}

void rf_frame_cache_mark(rf_frame_cache *cache, uint64_t base, uint64_t *rows, size_t count,
                         uint64_t mark)
{
    size_t hits = 0;
    lock();
    for (size_t i = 0; i < count; i++) {
        bool is_hit = find_ready(cache, base + rows[i]);
        rows[i] |= is_hit ? mark : 0;
        hits += is_hit;
    }
    cache->stats.hits += hits;
    cache->stats.misses += count - hits;
    unlock();
}

bool rf_frame_cache_has(rf_frame_cache *cache, uint64_t key)
{
    lock();
    bool has = find_ready(cache, key);
    unlock();
    return has;
}

rf_cached_row *rf_frame_cache_use(rf_frame_cache *cache, uint64_t key, rf_times times)
{
    lock();
    rf_cached_row *row = find_ready(cache, key);
    if (row && !row->pins++)
        leave_heap(cache, row);
    if (row)
        rf_future_take(&cache->future, key, times.from, times.to);
    unlock();
    return row;
}

void rf_frame_cache_unpin(rf_frame_cache *cache, rf_cached_row *row)
{
    lock();
    RF_ASSERT(row->pins);
    bool is_last = !--row->pins, is_freed = is_last && !(row->is_listed && row->is_ready);
    if (is_freed) {
        if (row->is_listed)
            *link_to(cache, row->key) = row->next;
        uncount(cache, row);
    } else if (is_last) {
        row->next_use = rf_future_next(&cache->future, row->key);
        row->place = cache->heap_count++;
        settle(cache, row);
        set_limit(cache, cache->stats.limit);
    }
    unlock();
    if (is_freed)
        rf_free(row);
}

static bool has_space(const rf_frame_cache *cache, uint64_t bytes)
{
    return cache->rows < cache->opts.most_rows &&
           rf_add(cache->stats.bytes, row_cost(bytes)) <= cache->stats.limit;
}

/* Whether it is worth having. If so, it may push out the rows that are wanted after `rank`. */
static bool rank_of(rf_frame_cache *cache, rf_candidate c, uint64_t *rank)
{
    bool is_used = c.used.to > c.used.from;
    const rf_cached_row *held = NULL;
    *rank = RF_NEVER;
    if (c.key != RF_NO_KEY_IN_CACHE) {
        *rank = rf_future_take(&cache->future, c.key, c.used.from, c.used.to);
        held = *link_to(cache, c.key);
    }
    if (held)
        set_next_use(cache, c.key, *rank);
    if (c.goes_to_disk) {
        *rank = 0;
        return !held || !held->goes_to_disk;
    }
    return c.key != RF_NO_KEY_IN_CACHE && !held &&
           (*rank != RF_NEVER || (is_used && cache->opts.is_ample));
}

static bool can_evict(const rf_frame_cache *cache, uint64_t rank)
{
    return cache->heap_count && cache->heap[0]->next_use > rank;
}

bool rf_frame_cache_would_take(rf_frame_cache *cache, rf_candidate candidate)
{
    uint64_t rank;
    lock();
    bool would = rank_of(cache, candidate, &rank) &&
                 (has_space(cache, candidate.bytes) || can_evict(cache, rank));
    unlock();
    return would;
}

/* Of data that is far larger than the cache, a row with no use in sight is hardly worth its memory.
 * So the cache grows only to what the order needs at once. */
static bool should_evict(const rf_frame_cache *cache, uint64_t bytes, uint64_t rank,
                         bool has_evicted)
{
    if (!can_evict(cache, rank))
        return false;
    return !has_space(cache, bytes) ||
           (!has_evicted && !cache->opts.is_ample && cache->heap[0]->next_use == RF_NEVER);
}

/* False if another thread has meanwhile begun the same row, which will do. */
static bool list(rf_frame_cache *cache, rf_cached_row *row)
{
    if (row->key == RF_NO_KEY_IN_CACHE)
        return true;
    rf_cached_row **link = link_to(cache, row->key);
    if (*link)
        return row->goes_to_disk && !(*link)->goes_to_disk;
    *link = row;
    row->is_listed = true;
    return true;
}

rf_cached_row *rf_frame_cache_reserve(rf_frame_cache *cache, rf_candidate candidate)
{
    uint64_t rank, bytes = candidate.bytes;
    rf_cached_row *row = NULL;
    lock();
    bool takes = rank_of(cache, candidate, &rank) && row_cost(bytes) <= cache->stats.limit;
    while (takes && should_evict(cache, bytes, rank, row)) {
        rf_free(row);
        row = evict(cache);
    }
    if ((takes &= has_space(cache, bytes))) {
        cache->rows++;
        cache->stats.bytes += row_cost(bytes);
        cache->stats.peak = rf_max(cache->stats.peak, cache->stats.bytes);
    }
    unlock();
    if (!takes || (row && row->header.bytes != bytes)) {
        rf_free(row);
        row = NULL;
    }
    if (takes && !row && (row = rf_malloc_for(RF_PURPOSE_RESULT_CACHE, sizeof *row + bytes)))
        rf_os_populate(row->data, bytes);
    if (!takes)
        return NULL;
    rf_cached_row fresh = {.pins = 1,
                           .key = candidate.key,
                           .goes_to_disk = candidate.goes_to_disk,
                           .header = {.bytes = bytes}};
    if (row)
        *row = fresh;
    lock();
    bool is_needed = row && list(cache, row);
    if (!is_needed) /* the cache is only a shortcut, so a lack of memory is no error */
        uncount(cache, &fresh);
    unlock();
    if (is_needed)
        return row;
    rf_free(row);
    return NULL;
}

void rf_frame_cache_add(rf_frame_cache *cache, rf_cached_row *row)
{
    lock();
    row->is_ready = true;
    unlock();
}
