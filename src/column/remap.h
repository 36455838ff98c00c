#ifndef RF_COLUMN_REMAP_H
#define RF_COLUMN_REMAP_H

#include "column/column.h"

/* Runs of another column's rows, end to end. With NULL lengths, each is one row. If they are just
 * its rows, the result is that column. */
rf_status rf_remap_column_create(rf_column *whole, const uint64_t *starts, const uint64_t *lengths,
                                 size_t count, rf_column **out, rf_error *err);

#endif
