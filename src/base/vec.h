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

/* Adds an item, not initialised, and yields its address; NULL if memory ran out. */
#define RF_VEC_PUSH(vec)                                                                           \
    ((vec).count < (vec).capacity ||                                                               \
             rf_vec_grow(&(vec).items, &(vec).capacity, sizeof *(vec).items)                       \
         ? &(vec).items[(vec).count++]                                                             \
         : NULL)

#define RF_VEC_BYTES(vec) ((vec).capacity * sizeof *(vec).items)

static inline bool rf_vec_grow(void *items_address, size_t *capacity, size_t item_size)
{
    size_t larger = rf_max(8, rf_mul(*capacity, 2));
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = rf_realloc(items, rf_mul(larger, item_size));
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}

#endif
