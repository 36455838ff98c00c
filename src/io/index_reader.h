/* How a parser reads an index. It asks for bytes and gets them, pinned, or RF_AGAIN with the miss
 * noted. It commits nothing until it succeeds, so its caller can fetch all misses together and run
 * it again. Whatever it has touched stays pinned meanwhile, so each run gets further, however
 * small the cache. One thread uses an rf_index_reader at a time. */
#ifndef RF_IO_INDEX_READER_H
#define RF_IO_INDEX_READER_H

#include "base/cursor.h"
#include "base/vec.h"
#include "cache/metadata.h"
#include "io/io.h"

typedef struct rf_pin {
    rf_entry *entry;
    const rf_source *missing_from; /* NULL once the entry is filled */
    bool is_left;                  /* to another reader, which is fetching the same */
    rf_source *held;               /* released with the pin */
} rf_pin;

typedef struct rf_index_reader {
    rf_io *io;
    rf_cache *cache;
    uint64_t allowance; /* most bytes to hold */
    uint64_t held;
    uint64_t most_idle; /* unless it is 0, rf_index_run trims the cache to this as it goes */
    /* Nonzero after an RF_AGAIN that no fetch can cure: an allowance that would get further. */
    uint64_t wanted;
    const atomic_bool *cancelled; /* for rf_io_submit */
    bool may_block;               /* this thread is no worker, and can wait for reads */
    bool wants_to_block;          /* set with an RF_AGAIN that only such a thread can cure */
    RF_VEC(rf_pin) pins;
    uint32_t *slots; /* a hash table of positions in pins, counted from 1 */
    size_t slot_count;
} rf_index_reader;

void rf_index_init(rf_index_reader *index, rf_io *io, rf_cache *cache, uint64_t allowance);
void rf_index_destroy(rf_index_reader *index);

/* Makes sure that the source has a size. Getting bytes does so too. */
rf_status rf_index_probe(rf_index_reader *index, const rf_source *source, rf_error *err);
/* The same, and a version: a manifest may have given the size alone. */
rf_status rf_index_look(rf_index_reader *index, const rf_source *source, rf_error *err);
/* A source that lasts as long as a pin, and is the same for its key until then. */
rf_status rf_index_source(rf_index_reader *index, rf_key key, const rf_source *folder,
                          const char *name, const rf_source **out, rf_error *err);

rf_status rf_index_get(rf_index_reader *index, const rf_source *source, uint64_t offset,
                       uint64_t size, rf_cursor *out, rf_error *err);

/* The same only for a small remote file, and only if it is cached. Otherwise RF_ABSENT. */
rf_status rf_index_peek(rf_index_reader *index, const rf_source *source, uint64_t offset,
                        uint64_t size, rf_cursor *out, rf_error *err);

typedef struct rf_checksum {
    bool (*passes)(const uint8_t *data, size_t size, size_t at);
    size_t at; /* where among the bytes it is stored */
} rf_checksum;

/* The same for bytes with a checksum, which is worked out once while they stay cached. */
rf_status rf_index_get_verified(rf_index_reader *index, const rf_source *source, uint64_t offset,
                                uint64_t size, rf_checksum checksum, rf_cursor *out, rf_error *err);

/* Objects that a parser works out from the bytes. RF_ABSENT if there is none under the key. */
rf_status rf_index_find(rf_index_reader *index, rf_key key, rf_cursor *out, rf_error *err);
/* Caches a copy, under a key that was not found, and returns it pinned. */
rf_status rf_index_store(rf_index_reader *index, rf_key key, const void *data, size_t size,
                         rf_cursor *out, rf_error *err);

/* The same in two steps, for an object that is written in place: it is 16-byte aligned and never
 * moves. Nothing else may be pinned in between. If it cannot be finished, unpin it. */
rf_status rf_index_create(rf_index_reader *index, rf_key key, size_t size, uint8_t **data,
                          rf_error *err);
void rf_index_publish(rf_index_reader *index);
/* The same, and lets go of the other pins but the first `keep`: the bytes that it was made from. */
void rf_index_publish_alone(rf_index_reader *index, size_t keep);

/* For a library that cannot be restarted: RF_OK if rf_index_read may be called, and else RF_AGAIN,
 * to be run again on a thread where it may. */
rf_status rf_index_block(rf_index_reader *index);
/* Waits for bytes, which are not cached. */
rf_status rf_index_read(rf_index_reader *index, rf_read read, rf_error *err);

/* Counts the parser's own memory against the allowance; RF_AGAIN if it does not fit. */
rf_status rf_index_charge(rf_index_reader *index, uint64_t bytes);
void rf_index_refund(rf_index_reader *index, uint64_t bytes);

/* Lets go of all but the first `keep` pins. Note pins.count before a step to undo just its own. */
void rf_index_unpin(rf_index_reader *index, size_t keep);

/* The same for a step that has succeeded, but for a thread that may wait: that runs only for what
 * it leaves pinned. */
static inline void rf_index_let_go(rf_index_reader *index, size_t keep)
{
    if (!index->may_block)
        rf_index_unpin(index, keep);
}

/* Readers that miss the same pages fetch them once. The first leaves to `other` the misses that it
 * is fetching, and says if there are any. The second fills those that have since come into the
 * cache. The third makes the rest its own again. */
bool rf_index_leave_misses(rf_index_reader *index, const rf_index_reader *other);
void rf_index_collect_left(rf_index_reader *index);
void rf_index_take_back(rf_index_reader *index);

/* These three mean the misses that are not left to another. */
bool rf_index_has_misses(const rf_index_reader *index);
/* Fetches the misses. After `fetched` reports success, call rf_index_fetched and run again. */
void rf_index_submit(rf_index_reader *index, rf_fetched_fn *fetched, void *user);
void rf_index_fetched(rf_index_reader *index);

typedef rf_status rf_step_fn(void *user, size_t step, rf_error *err);

/* Runs independent steps to their ends, waiting for their misses together. For opening a dataset;
 * workers never wait. */
rf_status rf_index_run(rf_index_reader *index, rf_step_fn *run, void *user, size_t steps,
                       rf_error *err);

/* rf_refuse_placeholder, on a file that has been probed. Restartable. */
rf_status rf_index_refuse_placeholder(rf_index_reader *index, const rf_source *source,
                                      rf_error *err);

#endif
