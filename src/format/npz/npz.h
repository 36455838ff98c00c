/* NumPy's files: an array in .npy, and a zip of those in .npz. */
#ifndef RF_FORMAT_NPZ_H
#define RF_FORMAT_NPZ_H

#include "column/column.h"

typedef struct rf_npz_array {
    char *name;        /* less ".npy"; "arr_0" in a .npy file */
    rf_column *column; /* NULL if it cannot be read. A scalar is one row. */
    char *problem;     /* and then why */
    bool is_scalar;
} rf_npz_array;

typedef RF_VEC(rf_npz_array) rf_npz_arrays;

bool rf_npz_has_signature(rf_cursor head);
/* Reads the arrays' headers, and no data. Free the list also if it fails. */
rf_status rf_npz_open(rf_index *index, rf_source *source, rf_npz_arrays *out, rf_error *err);
void rf_npz_arrays_free(rf_npz_arrays *arrays);

#endif
