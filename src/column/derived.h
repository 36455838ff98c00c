/* Columns that are worked out from the rows of others, as they are located. */
#ifndef RF_COLUMN_DERIVED_H
#define RF_COLUMN_DERIVED_H

#include "codec/filters.h"
#include "column/column.h"
#include "io/scratch.h"

/* Of the last axis, or 1 for a single number. */
static inline uint64_t rf_column_width(const rf_column *column)
{
    return column->ndim ? column->shape[column->ndim - 1] : 1;
}

/* Whether both are numbers that differ at most in their type and width. */
bool rf_columns_align(const rf_column *a, const rf_column *b);

typedef struct rf_strip {
    rf_column *column;
    uint64_t start, width;
} rf_strip;

/* Parts of the last axes of columns that align, side by side, and then zeros up to `width`. A width
 * of 0 keeps one single number as it is. */
rf_status rf_strips_column_create(const rf_strip *strips, size_t count, rf_dtype dtype,
                                  uint64_t width, rf_column **out, rf_error *err);

/* Whether one can follow the other in a column, once both have a type that holds either. Frames are
 * not converted, since their scale goes with their type. */
bool rf_columns_can_follow(const rf_column *a, const rf_column *b);
/* Replaces those of such columns that do not have that type. */
rf_status rf_columns_promote(rf_column **columns, size_t count, rf_error *err);

/* Each row is an array of another column's rows of numbers: at the index (row, i, j...) lies its
 * row row * steps[0] + i * steps[1] + j * steps[2]... `shape` begins with the number of rows. */
rf_status rf_gathered_column_create(rf_column *inner, const uint64_t *shape, const uint64_t *steps,
                                    uint32_t rank, rf_column **out, rf_error *err);

/* Each row is that of a column of numbers, which has its elements in another order. */
rf_status rf_transposed_column_create(rf_column *inner, const rf_transposition *transposition,
                                      rf_column **out, rf_error *err);

typedef rf_status rf_derive_fn(const rf_column *column, rf_rows rows, rf_plan *plan,
                               rf_scratch *scratch, rf_error *err);

/* Has the rows made and given to the sink a few at a time. Restartable. */
rf_status rf_derive_rows(const rf_column *column, rf_rows rows, uint64_t row_bytes,
                         rf_derive_fn *derive, rf_plan *plan, rf_error *err);

#define RF_DERIVED_BYTES RF_KIB(128) /* of the rows that are made at once */

#endif
