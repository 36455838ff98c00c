/* NumPy's files: an array in .npy, and a zip of those in .npz. */
#ifndef RF_FORMAT_NPZ_H
#define RF_FORMAT_NPZ_H

#include "format/format.h"

/* Each of its members is a .npy file, whose path names its array. */
extern const rf_container_format rf_npy_folder_format;

bool rf_npz_has_signature(rf_cursor head);
/* Reads the arrays' headers, and no data. They are named less ".npy", and "arr_0" in a .npy file.
 * Free the list also if it fails. */
rf_status rf_npz_open(rf_index_reader *index, rf_source *source, rf_stored_arrays *out,
                      rf_error *err);
/* Of a column of whole files, which are all arrays like `example`. */
rf_status rf_npy_rows_column_create(rf_column *files, rf_cursor example, rf_column **out,
                                    rf_error *err);

#endif
