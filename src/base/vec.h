/* A growable array. Zero it to begin, and rf_free its items to end. */
#ifndef RF_BASE_VEC_H
#define RF_BASE_VEC_H

#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

#define RF_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef RF_VEC(uint8_t) rf_byte_vec;

/* Adds an item, not initialised, and yields its address; NULL if memory ran out. */
#define RF_VEC_PUSH(vec)                                                                           \
    ((vec).count < (vec).capacity ||                                                               \
             rf_vec_grow(&(vec).items, &(vec).capacity, sizeof *(vec).items, 0)                    \
         ? &(vec).items[(vec).count++]                                                             \
         : NULL)

/* Adds copies of `added` items, or with NULL just space for them. False if memory ran out. */
#define RF_VEC_APPEND(vec, from, added)                                                            \
    rf_vec_append(&(vec).items, &(vec).count, &(vec).capacity, sizeof *(vec).items, from, added)

#define RF_VEC_BYTES(vec) ((vec).capacity * sizeof *(vec).items)

static inline bool rf_vec_grow(void *items_address, size_t *capacity, size_t item_size,
                               size_t least)
{
    size_t larger = rf_max(rf_max(8, least), rf_mul(*capacity, 2));
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = rf_realloc(items, rf_mul(larger, item_size));
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}

static inline bool rf_vec_append(void *items_address, size_t *count, size_t *capacity,
                                 size_t item_size, const void *from, size_t added)
{
    size_t total = rf_add(*count, added);
    if (total > *capacity && !rf_vec_grow(items_address, capacity, item_size, total))
        return false;
    char *items;
    memcpy(&items, items_address, sizeof items);
    if (from && added)
        memcpy(items + *count * item_size, from, added * item_size);
    *count = total;
    return true;
}

#endif
