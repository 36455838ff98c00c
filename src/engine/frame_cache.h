/* Decoded rows, after the fixed part of their transforms. A shuffled pass wants each row equally
 * soon, so it fills up and then keeps what it has. With nothing ever taken out, it needs no lock,
 * and a row that is found once stays. */
#ifndef RF_ENGINE_FRAME_CACHE_H
#define RF_ENGINE_FRAME_CACHE_H

#include "base/sync.h"
#include "transform/pipeline.h"

typedef struct rf_cached_row {
    struct rf_cached_row *next;
    const void *column;
    uint64_t row, cost;
    const rf_pipeline *pipeline; /* NULL: the row is as it was stored */
    _Alignas(16) uint8_t data[];
} rf_cached_row;

typedef struct rf_frame_cache {
    uint64_t most_bytes, most_rows, bucket_count;
    bool takes_all; /* and not frames alone */
    _Atomic uint64_t bytes, rows, hits, misses;
    rf_cached_row *_Atomic buckets[];
} rf_frame_cache;

/* Its table, which is sized for `most_rows`, counts among its bytes. NULL if memory ran out. */
rf_frame_cache *rf_frame_cache_create(uint64_t most_bytes, uint64_t most_rows, bool takes_all);
void rf_frame_cache_destroy(rf_frame_cache *cache);

/* What a row of this size takes, with its share of the table. */
uint64_t rf_frame_cache_cost(uint64_t bytes);

const rf_cached_row *rf_frame_cache_find(const rf_frame_cache *cache, const void *column,
                                         uint64_t row);

/* A row to fill and then add; NULL if there is no space. */
rf_cached_row *rf_frame_cache_reserve(rf_frame_cache *cache, const void *column, uint64_t row,
                                      uint64_t bytes);
/* It is freed if another thread was first. */
void rf_frame_cache_add(rf_frame_cache *cache, rf_cached_row *cached);

#endif
