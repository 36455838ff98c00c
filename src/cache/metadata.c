#include "cache/metadata.h"

#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/sync.h"

uint64_t rf_entry_cost(uint64_t size)
{
    return rf_add(size, sizeof(rf_entry) + 64);
}

rf_entry *rf_entry_create(rf_key key, size_t size)
{
    return rf_entry_create_for(RF_PURPOSE_INDEX_CACHE, key, size);
}

rf_entry *rf_entry_create_for(rf_purpose purpose, rf_key key, size_t size)
{
    rf_entry *entry = rf_malloc_for(purpose, rf_add(sizeof *entry, size));
    if (entry)
        *entry = (rf_entry){.key = key, .size = size, .pins = 1};
    return entry;
}

void rf_cache_init(rf_cache *cache)
{
    *cache = (rf_cache){0};
    pthread_mutex_init(&cache->lock, NULL);
}

void rf_cache_destroy(rf_cache *cache)
{
    rf_cache_trim(cache, 0);
    rf_free(cache->buckets);
    pthread_mutex_destroy(&cache->lock);
}

/* The pointer that leads to the key's entry, or that would. */
static rf_entry **place_of(const rf_cache *cache, rf_key key)
{
    rf_entry **place = &cache->buckets[rf_key_hash(key) & (cache->bucket_count - 1)];
    while (*place && !rf_key_equal((*place)->key, key))
        place = &(*place)->same_bucket;
    return place;
}

/* If memory runs out the chains just get longer. */
static void add_buckets(rf_cache *cache)
{
    size_t old_count = cache->bucket_count, new_count = rf_max(old_count * 2, 256);
    rf_entry **old = cache->buckets, **fresh = rf_calloc(new_count, sizeof(rf_entry *));
    if (!fresh)
        return;
    cache->buckets = fresh;
    cache->bucket_count = new_count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            rf_entry *entry = old[i];
            old[i] = entry->same_bucket;
            entry->same_bucket = NULL;
            *place_of(cache, entry->key) = entry;
        }
    }
    rf_free(old);
}

rf_entry *rf_cache_find(rf_cache *cache, rf_key key)
{
    pthread_mutex_lock(&cache->lock);
    rf_entry *entry = cache->entries ? *place_of(cache, key) : NULL;
    rf_count(entry ? &cache->hits : &cache->misses, 1);
    if (entry) {
        entry->was_found = true;
        cache->unpinned_bytes -= entry->pins++ ? 0 : rf_entry_cost(entry->size);
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

void rf_cache_share(rf_cache *cache, rf_entry *entry)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->entries >= cache->bucket_count)
        add_buckets(cache);
    rf_entry **place = cache->buckets ? place_of(cache, entry->key) : NULL;
    if (place && !*place) {
        *place = entry;
        entry->shared = true;
        cache->entries++;
    }
    pthread_mutex_unlock(&cache->lock);
}

void rf_cache_unpin(rf_cache *cache, rf_entry *entry)
{
    if (!entry->shared) {
        rf_free(entry);
        return;
    }
    pthread_mutex_lock(&cache->lock);
    if (--entry->pins == 0)
        cache->unpinned_bytes += rf_entry_cost(entry->size);
    pthread_mutex_unlock(&cache->lock);
}

static bool is_over(const rf_cache *cache, uint64_t most_bytes, size_t keep)
{
    return cache->unpinned_bytes > most_bytes || (cache->unpinned_bytes && cache->entries > keep);
}

static void trim(rf_cache *cache, uint64_t most_bytes, size_t keep)
{
    pthread_mutex_lock(&cache->lock);
    while (is_over(cache, most_bytes, keep)) {
        rf_entry **place = &cache->buckets[cache->hand++ & (cache->bucket_count - 1)];
        for (rf_entry *entry; (entry = *place) && is_over(cache, most_bytes, keep);) {
            if (entry->pins || entry->was_found) {
                entry->was_found = false;
                place = &entry->same_bucket;
                continue;
            }
            *place = entry->same_bucket;
            cache->unpinned_bytes -= rf_entry_cost(entry->size);
            cache->entries--;
            rf_free(entry);
        }
    }
    pthread_mutex_unlock(&cache->lock);
}

void rf_cache_trim(rf_cache *cache, uint64_t most_bytes)
{
    trim(cache, most_bytes, SIZE_MAX);
}

void rf_cache_trim_entries(rf_cache *cache, size_t keep)
{
    trim(cache, UINT64_MAX, keep);
}
