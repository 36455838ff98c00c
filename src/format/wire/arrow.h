/* Arrow's tensors, which Parquet and Lance store as flat lists with their shape in metadata. */
#ifndef RF_FORMAT_WIRE_ARROW_H
#define RF_FORMAT_WIRE_ARROW_H

#include "column/column.h"

#define RF_ARROW_TYPE_KEY "ARROW:extension:name"
#define RF_ARROW_OPTIONS_KEY "ARROW:extension:metadata"
#define RF_ARROW_TENSOR "arrow.fixed_shape_tensor"

/* The options of the field with this name in a schema's message. Empty unless it is a tensor. */
rf_cursor rf_arrow_tensor_options(rf_cursor schema, const char *name);

/* Replaces a column of flat lists with one of the shape in these options. If that fails it is
 * released. */
rf_status rf_arrow_shape_tensor(rf_cursor options, rf_column **column, rf_error *err);

#endif
