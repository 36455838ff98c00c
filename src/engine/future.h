/* When each row is wanted, as far ahead as the loader has looked. It holds a fixed number of
 * *uses*, however large the dataset is. A time is a batch's number. It has no lock of its own. */
#ifndef RF_ENGINE_FUTURE_H
#define RF_ENGINE_FUTURE_H

#include "base/error.h"

#define RF_NEVER UINT64_MAX

typedef struct rf_future {
    struct rf_future_use *ring; /* in the order of their times */
    struct rf_future_key *keys; /* a hash table of each key's first and last use */
    uint32_t capacity;
    uint64_t oldest, count;
} rf_future;

uint64_t rf_future_bytes(uint64_t capacity);
/* Destroy it also if this fails. With a capacity of 0 it knows nothing. */
rf_status rf_future_init(rf_future *future, uint32_t capacity, rf_error *err);
void rf_future_destroy(rf_future *future);
void rf_future_clear(rf_future *future);

/* It must not be full, and times must not fall. True if the key had no other use. */
bool rf_future_add(rf_future *future, uint64_t key, uint64_t time);
/* RF_NEVER if it knows of none. */
uint64_t rf_future_next(const rf_future *future, uint64_t key);
/* Forgets the key's uses from one time up to another, and gives its next. */
uint64_t rf_future_take(rf_future *future, uint64_t key, uint64_t from, uint64_t to);
/* Forgets the oldest use that is left, if that is before `time`, and gives its key. */
bool rf_future_retire(rf_future *future, uint64_t time, uint64_t *key);

#endif
