#ifndef RF_COLUMN_PART_H
#define RF_COLUMN_PART_H

#include "column/column.h"

/* `rows` rows of another column from `first` on, which it must have. */
rf_status rf_part_column_create(rf_column *whole, uint64_t first, uint64_t rows, rf_column **out,
                                rf_error *err);

#endif
