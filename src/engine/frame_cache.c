#include "engine/frame_cache.h"

#include "base/hash.h"

#define ALLOCATOR_BYTES 48

rf_frame_cache *rf_frame_cache_create(uint64_t most_bytes, uint64_t most_rows, bool takes_all)
{
    uint64_t buckets = rf_max(most_rows, 1), table = rf_mul(buckets, sizeof(rf_cached_row *));
    rf_frame_cache *cache = rf_malloc_for(RF_PURPOSE_RESULT_CACHE, rf_add(sizeof *cache, table));
    if (!cache)
        return NULL;
    *cache = (rf_frame_cache){.most_bytes = most_bytes,
                              .most_rows = most_rows,
                              .bucket_count = buckets,
                              .takes_all = takes_all,
                              .bytes = table};
    memset(cache->buckets, 0, table);
    return cache;
}

void rf_frame_cache_destroy(rf_frame_cache *cache)
{
    for (uint64_t i = 0; cache && i < cache->bucket_count; i++) {
        for (rf_cached_row *cached = cache->buckets[i], *next; cached; cached = next) {
            next = cached->next;
            rf_free(cached);
        }
    }
    rf_free(cache);
}

uint64_t rf_frame_cache_cost(uint64_t bytes)
{
    return rf_add(bytes, sizeof(rf_cached_row) + ALLOCATOR_BYTES + sizeof(rf_cached_row *));
}

static uint64_t bucket_of(const rf_frame_cache *cache, const void *column, uint64_t row)
{
    return rf_mix64((uintptr_t)column * RF_GOLDEN_RATIO + row) % cache->bucket_count;
}

static const rf_cached_row *find_from(const rf_cached_row *cached, const void *column, uint64_t row)
{
    while (cached && (cached->row != row || cached->column != column))
        cached = cached->next;
    return cached;
}

const rf_cached_row *rf_frame_cache_find(const rf_frame_cache *cache, const void *column,
                                         uint64_t row)
{
    return find_from(cache->buckets[bucket_of(cache, column, row)], column, row);
}

static void give_back(rf_frame_cache *cache, uint64_t cost)
{
    cache->bytes -= cost;
    cache->rows--;
}

rf_cached_row *rf_frame_cache_reserve(rf_frame_cache *cache, const void *column, uint64_t row,
                                      uint64_t bytes)
{
    uint64_t cost = rf_frame_cache_cost(bytes) - sizeof(rf_cached_row *);
    if (cache->bytes + cost > cache->most_bytes || cache->rows >= cache->most_rows)
        return NULL;
    bool fits = atomic_fetch_add(&cache->bytes, cost) + cost <= cache->most_bytes;
    fits &= atomic_fetch_add(&cache->rows, 1) < cache->most_rows;
    rf_cached_row *cached =
        fits ? rf_malloc_for(RF_PURPOSE_RESULT_CACHE, sizeof *cached + bytes) : NULL;
    if (cached)
        *cached = (rf_cached_row){.next = NULL, .column = column, .row = row, .cost = cost};
    else
        give_back(cache, cost);
    return cached;
}

void rf_frame_cache_add(rf_frame_cache *cache, rf_cached_row *cached)
{
    rf_cached_row *_Atomic *bucket = &cache->buckets[bucket_of(cache, cached->column, cached->row)];
    for (cached->next = *bucket; !find_from(cached->next, cached->column, cached->row);)
        if (atomic_compare_exchange_weak(bucket, &cached->next, cached))
            return;
    give_back(cache, cached->cost);
    rf_free(cached);
}
