/* Writes .npz files, with stored members, as NumPy's savez does. */
#ifndef RF_FORMAT_NPZ_WRITE_H
#define RF_FORMAT_NPZ_WRITE_H

#include "column/column.h"
#include "column/values.h"
#include "os/files.h"
#include "os/out_file.h"

/* An array's rows, kept in a file until their number and the longest string are known. */
typedef struct rf_spool {
    rf_column like;
    char *member; /* its name, less ".npy" */
    char *path;
    rf_out out;
    uint64_t rows, longest;
    uint32_t crc; /* of the numbers */
} rf_spool;

/* Free it also if this fails. */
rf_status rf_spool_open(rf_spool *spool, const char *path, const char *member,
                        const rf_column *like, rf_error *err);
rf_status rf_spool_add(rf_spool *spool, rf_values values, rf_error *err);
void rf_spool_free(rf_spool *spool);

/* Uses the spools up. */
rf_status rf_npz_write(const char *path, rf_spool *const *spools, size_t count, rf_error *err);

#endif
