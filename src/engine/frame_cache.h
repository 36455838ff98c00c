/* Decoded rows in memory. The loader tells it what will be wanted when, and once it is full a new
 * row takes the place of the one that is wanted last, if the new one is wanted sooner.
 *
 * - A row never changes once it is added, and is not freed while it is pinned.
 * - All is only a hint: a row that was there a moment ago may be gone, and is then decoded again.
 * - `bytes` counts its tables and every row from rf_frame_cache_reserve on. It is over the limit
 * only after that has been lowered, by what is pinned.
 * - One lock serves all caches of a process, and is held over forks. No other is taken under it. */
#ifndef RF_ENGINE_FRAME_CACHE_H
#define RF_ENGINE_FRAME_CACHE_H

#include "base/sync.h"
#include "engine/cached_row.h"
#include "engine/future.h"

typedef struct rf_frame_cache_opts {
    uint64_t bytes;
    uint64_t most_rows;
    uint32_t most_uses; /* that it looks ahead by. With 0 it keeps the first rows that come */
    /* It could hold much of the data, so it also keeps a row that has just been used and whose next
     * use it cannot see, while it has space. */
    bool is_ample;
    uint64_t shared_bytes; /* if not 0, what all such caches of the process may have together */
} rf_frame_cache_opts;

typedef struct rf_frame_cache rf_frame_cache;

typedef struct rf_frame_cache_stats {
    uint64_t hits, misses, bytes, peak;
    uint64_t most_bytes, limit; /* of its own, and as it shares with others */
} rf_frame_cache_stats;

/* What a row of this size takes, with its share of the tables. */
uint64_t rf_frame_cache_cost(uint64_t bytes);

rf_status rf_frame_cache_create(const rf_frame_cache_opts *opts, rf_frame_cache **out,
                                rf_error *err);
/* Once no row is pinned. */
void rf_frame_cache_destroy(rf_frame_cache *cache);
rf_frame_cache_stats rf_frame_cache_get_stats(rf_frame_cache *cache);
/* Either may be below 0, to correct what was counted. */
void rf_frame_cache_count(rf_frame_cache *cache, int64_t hits, int64_t misses);
/* Lowers its limit for good, by up to so many bytes, and says by how many. */
uint64_t rf_frame_cache_yield(rf_frame_cache *cache, uint64_t bytes);

/* The future: see future.h. The first gives false, and adds none, if there is no space for all. */
bool rf_frame_cache_expect(rf_frame_cache *cache, const uint64_t *keys, size_t count,
                           uint64_t time);
void rf_frame_cache_retire(rf_frame_cache *cache, uint64_t before);
void rf_frame_cache_forget_future(rf_frame_cache *cache);

/* While no row is pinned. The function gives each row its new key, or false to have it freed. */
typedef bool rf_renumber_fn(const void *user, rf_cached_row *row);
void rf_frame_cache_renumber(rf_frame_cache *cache, rf_renumber_fn *renumber, const void *user);

/* The times of a job's batches. */
typedef struct rf_times {
    uint64_t from, to;
} rf_times;

/* Sets `mark` in each of the rows whose key, `base` + row, it has. */
void rf_frame_cache_mark(rf_frame_cache *cache, uint64_t base, uint64_t *rows, size_t count,
                         uint64_t mark);
bool rf_frame_cache_has(rf_frame_cache *cache, uint64_t key);
/* The row, pinned, or NULL. If it is there, its uses at these times are over. */
rf_cached_row *rf_frame_cache_use(rf_frame_cache *cache, uint64_t key, rf_times times);
void rf_frame_cache_unpin(rf_frame_cache *cache, rf_cached_row *row);

/* A row that has been decoded, or could be. */
typedef struct rf_candidate {
    uint64_t key, bytes;
    rf_times used;     /* for which it is wanted; empty if it is only offered */
    bool goes_to_disk; /* so it needs memory for a while in any case */
} rf_candidate;

/* Both end its uses at those times. The second gives a row to fill, pinned, or NULL. Unpinned as it
 * is, it is freed; after rf_frame_cache_add, it can be found. */
bool rf_frame_cache_would_take(rf_frame_cache *cache, rf_candidate candidate);
rf_cached_row *rf_frame_cache_reserve(rf_frame_cache *cache, rf_candidate candidate);
void rf_frame_cache_add(rf_frame_cache *cache, rf_cached_row *row);

#endif
