/* What a container holds, as columns with names. */
#ifndef RF_COLUMN_ARRAYS_H
#define RF_COLUMN_ARRAYS_H

#include "column/column.h"

/* An array, or something that a user might take for one. */
typedef struct rf_stored_array {
    char *name;
    rf_column *column; /* NULL if it cannot be read. A scalar is one row. */
    char *problem;     /* and then why */
    bool has_rows;     /* it is no scalar */
    bool is_group;     /* it only shows that an empty group is there */
    uint64_t rows;
    uint64_t place; /* in a file that may grow: a digest of all that the column is made from, but
                       for its rows' number */
} rf_stored_array;

typedef RF_VEC(rf_stored_array) rf_stored_arrays;

/* Takes over the column that was made with this status. A feature that is not supported, which
 * `err` names, becomes the array's problem, and any other error is passed on. */
rf_status rf_stored_arrays_add(rf_stored_arrays *arrays, const char *name, rf_status status,
                               rf_column *column, rf_error *err);
/* Adds a copy, with a reference of its own to the column. */
rf_status rf_stored_arrays_copy(rf_stored_arrays *arrays, rf_stored_array array, rf_error *err);
/* In natural order. */
void rf_stored_arrays_sort(rf_stored_arrays *arrays);
void rf_stored_arrays_free(rf_stored_arrays *arrays);

#endif
