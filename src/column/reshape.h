#ifndef RF_COLUMN_RESHAPE_H
#define RF_COLUMN_RESHAPE_H

#include "column/column.h"

/* The same rows of numbers, in a shape with as many elements. Whether they are images follows from
 * that shape, until the caller says otherwise. */
rf_status rf_reshaped_column_create(rf_column *inner, const uint64_t *shape, uint32_t ndim,
                                    rf_column **out, rf_error *err);

/* NULL for any other kind of column. */
const rf_column *rf_reshaped_column_inner(const rf_column *column);

#endif
