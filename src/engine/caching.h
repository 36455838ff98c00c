/* What one planner or task gives to the caches. Its new rows are held back until all of its work
 * has succeeded: a video's damage may show only frames later, and a file's change only after its
 * reads. */
#ifndef RF_ENGINE_CACHING_H
#define RF_ENGINE_CACHING_H

#include "column/column.h"
#include "engine/frame_writer.h"

/* In a row's id: the cache had it when the job was prepared. */
#define RF_CACHED_MARK ((uint64_t)1 << 63)

typedef struct rf_caching {
    rf_frame_cache *cache;   /* NULL if the output is not cached */
    rf_frame_writer *writer; /* NULL with no disk */
    uint64_t key_base;
    rf_times times;
    uint64_t expected_bytes; /* of a row */
    bool is_forced;          /* also rows that cost nothing to read again */

    const rf_unit *unit; /* at hand; NULL while rows are located */
    bool is_on;          /* for the rows at hand */
    rf_store_cursor on_disk;
    rf_list fresh;
} rf_caching;

static inline uint64_t rf_caching_key(const rf_caching *c, uint64_t id)
{
    return c->key_base + (id & ~RF_CACHED_MARK);
}

/* Of a row that is wanted, by its id, or else offered, by its number in the unit's column. */
typedef struct rf_row_name {
    const rf_unit *unit;
    const uint64_t *id;
    uint64_t row;
} rf_row_name;

bool rf_caching_would_take(rf_caching *caching, rf_row_name name);
/* A row to fill, or NULL. */
rf_cached_row *rf_caching_reserve(rf_caching *caching, rf_row_name name, uint64_t bytes);
/* Hands the new rows to the caches, or drops them. */
void rf_caching_commit(rf_caching *caching);
void rf_caching_abort(rf_caching *caching);

#endif
