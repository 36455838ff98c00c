#ifndef RF_COLUMN_CONCAT_H
#define RF_COLUMN_CONCAT_H

#include "column/column.h"

/* The rows of one or more columns, end to end. All have the same dtype and row shape, but that
 * plain images may differ in size. */
rf_status rf_concat_column_create(rf_column *const *parts, size_t count, rf_column **out,
                                  rf_error *err);

/* Makes one part, or leaves `out` NULL to make none. */
typedef rf_status rf_part_fn(const void *user, uint64_t index, rf_column **out, rf_error *err);
/* The same, of the parts that so many calls make. Their types may differ as
 * rf_columns_can_follow allows. */
rf_status rf_concat_column_make(rf_part_fn *make, const void *user, size_t count, rf_column **out,
                                rf_error *err);

bool rf_column_is_concat(const rf_column *column);
rf_column *const *rf_concat_parts(const rf_column *column, size_t *count);

/* The part that is exactly these rows. NULL if there is none, and for any other kind of column. */
const rf_column *rf_concat_part(const rf_column *column, uint64_t first, uint64_t rows);

#endif
