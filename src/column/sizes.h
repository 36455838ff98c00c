/* Columns whose images differ in size. Such a column has the shape of its first, and can be read
 * only through transforms that make them alike, or through a view of rows that have one size. */
#ifndef RF_COLUMN_SIZES_H
#define RF_COLUMN_SIZES_H

#include "base/vec.h"
#include "column/column.h"

/* A height and a width as one number, by which sizes are sorted. */
static inline uint64_t rf_size_of(const rf_column *images)
{
    return images->shape[0] << 32 | images->shape[1];
}

static inline uint32_t rf_size_height(uint64_t size)
{
    return (uint32_t)(size >> 32);
}

static inline uint32_t rf_size_width(uint64_t size)
{
    return (uint32_t)size;
}

/* Distinct, and ascending. */
typedef RF_VEC(uint64_t) rf_sizes;

/* False if memory ran out. */
bool rf_sizes_add(rf_sizes *sizes, uint64_t size);

uint64_t rf_column_size_at(const rf_column *column, uint64_t row);

/* Whether both have plain images that differ at most in their sizes. */
bool rf_columns_differ_only_in_size(const rf_column *a, const rf_column *b);

/* Fails, and says what to do, if its sizes differ. */
rf_status rf_column_check_one_size(const rf_column *column, rf_error *err);

/* The same rows, of which only these runs will be read: it has their sizes, and the shape of the
 * first. */
rf_status rf_sized_column_create(rf_column *inner, const uint64_t *starts, const uint64_t *lengths,
                                 size_t count, rf_column **out, rf_error *err);

#endif
