#ifndef RF_COLUMN_JSON_VALUES_H
#define RF_COLUMN_JSON_VALUES_H

#include "column/column.h"
#include "config/json.h"

/* A column in memory, with a copy of each value of an array. Booleans, integers, reals and equally
 * long lists of those keep their type, but are floats with NaNs if some are null. All else is text,
 * and JSON where it is no string. */
rf_status rf_json_values_column_create(const json_t *values, rf_column **out, rf_error *err);

#endif
