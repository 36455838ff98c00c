/* The metadata cache: pages of indexes, and objects worked out from them. Entries never change
 * once shared. A pinned one is paid for by whoever pins it; the rest can go at any time.
 *
 * They go in the order of a hand that sweeps the hash table, and passes once over those that were
 * found again. Unlike LRU, that still hits when passes go round a set larger than the cache. */
#ifndef RF_CACHE_METADATA_H
#define RF_CACHE_METADATA_H

#include "base/hash.h"
#include "base/list.h"
#include "base/sync.h"
#include "base/tracker.h"

/* `owner` is an rf_unique_id, and gives the other two their meaning. */
typedef struct rf_key {
    uint64_t owner, a, b;
} rf_key;

static inline uint64_t rf_key_hash(rf_key key)
{
    return rf_mix64((key.owner * RF_GOLDEN_RATIO + key.a) * RF_GOLDEN_RATIO + key.b);
}

static inline bool rf_key_equal(rf_key x, rf_key y)
{
    return x.a == y.a && x.b == y.b && x.owner == y.owner;
}

typedef struct rf_entry {
    rf_key key;
    size_t size;
    struct rf_entry *same_bucket;
    uint32_t pins;
    bool shared, was_found;
    _Atomic uint64_t verified[4]; /* spans whose checksum has passed */
    _Alignas(16) uint8_t data[];
} rf_entry;

typedef struct rf_cache {
    pthread_mutex_t lock;
    rf_entry **buckets;
    size_t bucket_count, entries, hand;
    _Atomic uint64_t unpinned_bytes, hits, misses;
} rf_cache;

/* What an entry costs, with its bookkeeping. */
uint64_t rf_entry_cost(uint64_t size);
/* Pinned, and private until it is shared. NULL if memory ran out. */
rf_entry *rf_entry_create(rf_key key, size_t size);
rf_entry *rf_entry_create_for(rf_purpose purpose, rf_key key, size_t size);

void rf_cache_init(rf_cache *cache);
void rf_cache_destroy(rf_cache *cache);

/* Pins and returns the entry, or NULL. */
rf_entry *rf_cache_find(rf_cache *cache, rf_key key);
/* Lets others find a filled entry. It stays private if its key is taken. */
void rf_cache_share(rf_cache *cache, rf_entry *entry);
void rf_cache_unpin(rf_cache *cache, rf_entry *entry);
/* Frees unpinned entries until they cost at most most_bytes. */
void rf_cache_trim(rf_cache *cache, uint64_t most_bytes);
/* Or until there are at most so many in all. */
void rf_cache_trim_entries(rf_cache *cache, size_t keep);

#endif
