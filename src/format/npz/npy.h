#ifndef RF_FORMAT_NPZ_NPY_H
#define RF_FORMAT_NPZ_NPY_H

#include "format/wire/zip.h"

#define RF_NPY_MAGIC "\x93NUMPY"
/* NumPy's own limit is 10,000. */
#define RF_NPY_MAX_HEADER 10240

typedef struct rf_npy_header {
    uint64_t bytes; /* before the data */
    rf_dtype dtype;
    uint64_t element_bytes;
    bool is_swapped, is_fortran;
    bool is_wide_text; /* UTF-32 */
    uint32_t rank;
    uint64_t shape[RF_MAX_RANK];
} rf_npy_header;

/* header.c */
rf_status rf_npy_read_header(rf_cursor head, rf_npy_header *out, rf_error *err);
/* column.c: takes over the member if it succeeds. */
rf_status rf_npy_column_create(const rf_zip_member *member, const rf_npy_header *header,
                               rf_column **out, rf_error *err);

#endif
