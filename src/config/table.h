/* Tables in text, as an object with an array of values for each column. All arrays are equally
 * long, and what a row lacks is null. */
#ifndef RF_CONFIG_TABLE_H
#define RF_CONFIG_TABLE_H

#include "base/cursor.h"
#include "config/json.h"

/* RFC 4180, with a header. The header shows whether commas, tabs or semicolons part the fields. A
 * column is of booleans or numbers if all its fields that are not empty are. */
rf_status rf_csv_parse(rf_cursor text, json_t **out, rf_error *err);

/* An object on each line. */
rf_status rf_json_lines_parse(rf_cursor text, json_t **out, rf_error *err);

/* Moves past the mark with which some editors begin UTF-8. */
void rf_skip_byte_order_mark(rf_cursor *text);

#endif
