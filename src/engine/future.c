#include "engine/future.h"

#include <string.h>

#include "base/alloc.h"
#include "base/assert.h"
#include "base/hash.h"

#define KEYS_A_USE 2

/* Uses are numbered from 1, so that 0 is none. */
typedef struct rf_future_use {
    uint64_t key, time;
    uint32_t next; /* of the same key */
    bool is_taken;
} use;

typedef struct rf_future_key {
    uint32_t first, last;
} uses;

uint64_t rf_future_bytes(uint64_t capacity)
{
    return capacity * (sizeof(use) + KEYS_A_USE * sizeof(uses));
}

static uint64_t key_count(const rf_future *future)
{
    return (uint64_t)future->capacity * KEYS_A_USE;
}

rf_status rf_future_init(rf_future *future, uint32_t capacity, rf_error *err)
{
    *future = (rf_future){.capacity = capacity};
    if (!capacity)
        return RF_OK;
    future->ring = rf_malloc_for(RF_PURPOSE_RESULT_CACHE, capacity * sizeof(use));
    future->keys = rf_malloc_for(RF_PURPOSE_RESULT_CACHE, key_count(future) * sizeof(uses));
    if (!future->ring || !future->keys)
        return rf_no_memory(err);
    memset(future->keys, 0, key_count(future) * sizeof(uses));
    return RF_OK;
}

void rf_future_destroy(rf_future *future)
{
    rf_free(future->ring);
    rf_free(future->keys);
}

void rf_future_clear(rf_future *future)
{
    if (future->count)
        memset(future->keys, 0, key_count(future) * sizeof(uses));
    future->oldest = future->count = 0;
}

static use *use_at(const rf_future *future, uint32_t number)
{
    return &future->ring[number - 1];
}

static uint64_t home_of(const rf_future *future, uint64_t key)
{
    return (rf_mix64(key) >> 32) * key_count(future) >> 32;
}

static uint64_t after(const rf_future *future, uint64_t place)
{
    return place + 1 < key_count(future) ? place + 1 : 0;
}

/* The key's place, or the empty one that it would get. */
static uses *find(const rf_future *future, uint64_t key)
{
    uint64_t place = home_of(future, key);
    while (future->keys[place].first && use_at(future, future->keys[place].first)->key != key)
        place = after(future, place);
    return &future->keys[place];
}

/* Moves later keys back, so that none is cut off from its home by the gap. */
static void close_gap(rf_future *future, uint64_t gap)
{
    uint64_t count = key_count(future);
    for (uint64_t place = after(future, gap); future->keys[place].first;
         place = after(future, place)) {
        uint64_t home = home_of(future, use_at(future, future->keys[place].first)->key);
        if ((place + count - home) % count >= (place + count - gap) % count) {
            future->keys[gap] = future->keys[place];
            gap = place;
        }
    }
    future->keys[gap] = (uses){0};
}

bool rf_future_add(rf_future *future, uint64_t key, uint64_t time)
{
    RF_ASSERT(future->count < future->capacity);
    uses *own = find(future, key);
    if (own->first && use_at(future, own->last)->time == time)
        return false;
    uint32_t number = (uint32_t)((future->oldest + future->count++) % future->capacity) + 1;
    *use_at(future, number) = (use){.key = key, .time = time};
    bool is_first = !own->first;
    *(is_first ? &own->first : &use_at(future, own->last)->next) = number;
    own->last = number;
    return is_first;
}

uint64_t rf_future_next(const rf_future *future, uint64_t key)
{
    uint32_t first = future->count ? find(future, key)->first : 0;
    return first ? use_at(future, first)->time : RF_NEVER;
}

uint64_t rf_future_take(rf_future *future, uint64_t key, uint64_t from, uint64_t to)
{
    uses *own = future->count ? find(future, key) : NULL;
    if (!own || !own->first)
        return RF_NEVER;
    uint32_t *link = &own->first, before = 0;
    while (*link && use_at(future, *link)->time < to) {
        use *u = use_at(future, *link);
        if (u->time >= from) {
            u->is_taken = true;
            *link = u->next;
        } else {
            before = *link;
            link = &u->next;
        }
    }
    if (!*link)
        own->last = before;
    if (own->first)
        return use_at(future, own->first)->time;
    close_gap(future, (uint64_t)(own - future->keys));
    return RF_NEVER;
}

bool rf_future_retire(rf_future *future, uint64_t time, uint64_t *key)
{
    while (future->count && future->ring[future->oldest].time < time) {
        use oldest = future->ring[future->oldest];
        if (!oldest.is_taken)
            rf_future_take(future, oldest.key, 0, time);
        future->oldest = (future->oldest + 1) % future->capacity;
        future->count--;
        if (!oldest.is_taken) {
            *key = oldest.key;
            return true;
        }
    }
    return false;
}
