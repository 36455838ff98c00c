#ifndef RF_COLUMN_TRANSFORMED_H
#define RF_COLUMN_TRANSFORMED_H

#include "column/column.h"

/* The column after this list of transforms, which follow any that it has. `key` tells its draws
 * from others'. Images are transformed by the sink, so the result can only be an output, or a part
 * of one. */
rf_status rf_transformed_column_create(rf_column *column, json_t *list, const char *key,
                                       rf_column **out, rf_error *err);

#endif
