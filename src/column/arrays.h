/* What a container holds, as columns with names. */
#ifndef RF_COLUMN_ARRAYS_H
#define RF_COLUMN_ARRAYS_H

#include "column/column.h"

typedef struct rf_stored_array {
    char *name;
    rf_column *column; /* NULL if it cannot be read. A scalar is one row. */
    char *problem;     /* and then why */
    bool is_scalar;
} rf_stored_array;

typedef RF_VEC(rf_stored_array) rf_stored_arrays;

/* Takes over the column that was made with this status. A feature that is not supported, which
 * `err` names, becomes the array's problem, and any other error is passed on. */
rf_status rf_stored_arrays_add(rf_stored_arrays *arrays, const char *name, rf_status status,
                               rf_column *column, rf_error *err);
/* In natural order. */
void rf_stored_arrays_sort(rf_stored_arrays *arrays);
void rf_stored_arrays_free(rf_stored_arrays *arrays);

#endif
