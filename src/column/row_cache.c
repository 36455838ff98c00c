#include "column/row_cache.h"

#include "base/hash.h"

#define ALLOCATOR_BYTES 48

rf_row_cache *rf_row_cache_create(uint64_t most_bytes, uint64_t most_rows, bool takes_all)
{
    uint64_t buckets = rf_max(most_rows, 1), table = rf_mul(buckets, sizeof(rf_kept_row *));
    rf_row_cache *cache = rf_malloc_for(RF_PURPOSE_RESULT_CACHE, rf_add(sizeof *cache, table));
    if (!cache)
        return NULL;
    *cache = (rf_row_cache){most_bytes, most_rows, buckets, takes_all, table};
    memset(cache->buckets, 0, table);
    return cache;
}

void rf_row_cache_destroy(rf_row_cache *cache)
{
    for (uint64_t i = 0; cache && i < cache->bucket_count; i++) {
        for (rf_kept_row *kept = cache->buckets[i], *next; kept; kept = next) {
            next = kept->next;
            rf_free(kept);
        }
    }
    rf_free(cache);
}

uint64_t rf_row_cache_cost(uint64_t bytes)
{
    return rf_add(bytes, sizeof(rf_kept_row) + ALLOCATOR_BYTES + sizeof(rf_kept_row *));
}

static uint64_t bucket_of(const rf_row_cache *cache, const void *column, uint64_t row)
{
    return rf_mix64((uintptr_t)column * RF_GOLDEN_RATIO + row) % cache->bucket_count;
}

static const rf_kept_row *find_from(const rf_kept_row *kept, const void *column, uint64_t row)
{
    while (kept && (kept->row != row || kept->column != column))
        kept = kept->next;
    return kept;
}

const rf_kept_row *rf_row_cache_find(const rf_row_cache *cache, const void *column, uint64_t row)
{
    return find_from(cache->buckets[bucket_of(cache, column, row)], column, row);
}

static void give_back(rf_row_cache *cache, uint64_t cost)
{
    cache->bytes -= cost;
    cache->rows--;
}

rf_kept_row *rf_row_cache_reserve(rf_row_cache *cache, const void *column, uint64_t row,
                                  uint64_t bytes)
{
    uint64_t cost = rf_row_cache_cost(bytes) - sizeof(rf_kept_row *);
    if (cache->bytes + cost > cache->most_bytes || cache->rows >= cache->most_rows)
        return NULL;
    bool fits = atomic_fetch_add(&cache->bytes, cost) + cost <= cache->most_bytes;
    fits &= atomic_fetch_add(&cache->rows, 1) < cache->most_rows;
    rf_kept_row *kept = fits ? rf_malloc_for(RF_PURPOSE_RESULT_CACHE, sizeof *kept + bytes) : NULL;
    if (kept)
        *kept = (rf_kept_row){NULL, column, row, cost};
    else
        give_back(cache, cost);
    return kept;
}

void rf_row_cache_add(rf_row_cache *cache, rf_kept_row *kept)
{
    rf_kept_row *_Atomic *bucket = &cache->buckets[bucket_of(cache, kept->column, kept->row)];
    for (kept->next = *bucket; !find_from(kept->next, kept->column, kept->row);)
        if (atomic_compare_exchange_weak(bucket, &kept->next, kept))
            return;
    give_back(cache, kept->cost);
    rf_free(kept);
}
