/* Decoded rows on disk, shared by the processes of one user. docs/caches.md describes the format.
 *
 * A *record* is known by a digest and a row, and is used only if its checksum, seeded by those,
 * holds. So a race, a kill, a full disk or damage can cost a record, and nothing else. Readers take
 * no lock. */
#ifndef RF_CACHE_FRAME_STORE_H
#define RF_CACHE_FRAME_STORE_H

#include <reelfeed/frame_cache.h>

#include "base/digest.h"
#include "base/sync.h"

#define RF_RECORDS_A_FILE 64

typedef struct rf_frame_store {
    int folder;
    char *path;
    uint64_t limit;     /* on the bytes of all files */
    uint64_t opened_ns; /* by the file system's clock */
    atomic_bool is_full, may_evict;
    _Atomic uint64_t misses; /* since a file from before `opened_ns` was last of use */
} rf_frame_store;

/* With a size of 0, half of the space that is free or its own. On a full disk it may give NULL. */
rf_status rf_frame_store_open(const char *parent, uint64_t size, rf_frame_store **out,
                              rf_error *err);
void rf_frame_store_close(rf_frame_store *store);

/* What one file had when it was looked at. Zero it to begin. */
typedef struct rf_store_cursor {
    rf_digest identity;
    uint64_t file;    /* counted from 1 */
    uint64_t present; /* a bit for each record */
} rf_store_cursor;

bool rf_frame_store_has(rf_frame_store *store, rf_store_cursor *cursor, rf_digest identity,
                        uint64_t row);
/* Whether it has these ascending rows, each less `base`. If so, the disk begins to read them. */
bool rf_frame_store_expect(rf_frame_store *store, rf_digest identity, const uint64_t *rows,
                           size_t count, uint64_t base);
/* Gives the record's size, or 0. If it is there but damaged, its file is removed. */
uint64_t rf_frame_store_read(rf_frame_store *store, rf_digest identity, uint64_t row, void *out,
                             uint64_t capacity);

/* Whether a write could succeed. */
bool rf_frame_store_accepts(const rf_frame_store *store);
/* True if it has added the record. One thread of a process at a time. */
bool rf_frame_store_write(rf_frame_store *store, rf_digest identity, uint64_t row, const void *data,
                          uint64_t size);

/* frame_folder.c, for frame_store.c. The last needs the lock. */

struct rf_file_lock;
bool rf_frame_folder_lock(const rf_frame_store *store, struct rf_file_lock *lock);
/* Of a file of this size, on the disk. */
uint64_t rf_frame_file_cost(uint64_t size);
/* Counts so many more bytes as used, if the limit allows that, or old files can make way. */
bool rf_frame_folder_charge(rf_frame_store *store, const struct rf_file_lock *lock, uint64_t bytes);

#endif
