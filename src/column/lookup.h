#ifndef RF_COLUMN_LOOKUP_H
#define RF_COLUMN_LOOKUP_H

#include "column/column.h"

/* A column of one number a row, with each n replaced by table[n]. A number that has no entry, or
 * one below 0, is an error when it is read. Takes over the table, also if this fails. */
rf_status rf_lookup_column_create(rf_column *numbers, int64_t *table, size_t count, rf_column **out,
                                  rf_error *err);

#endif
