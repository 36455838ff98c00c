#ifndef RF_COLUMN_TEXTS_H
#define RF_COLUMN_TEXTS_H

#include "column/column.h"
#include "config/json.h"

/* Strings from an array that no longer changes. Each row has the one that `numbers` gives; with no
 * such column, the only one, or else the row's own. */
rf_status rf_texts_column_create(json_t *texts, rf_column *numbers, uint64_t rows, rf_column **out,
                                 rf_error *err);

#endif
