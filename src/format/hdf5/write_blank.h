#ifndef RF_FORMAT_HDF5_WRITE_BLANK_H
#define RF_FORMAT_HDF5_WRITE_BLANK_H

#include <reelfeed/batch.h>

typedef struct rf_blank_file {
    rf_input column; /* with no data */
    const uint64_t *lengths;
    uint64_t episodes;
    rf_option note; /* an attribute of the root */
} rf_blank_file;

/* Replaces the file. `offset` gets where the column's rows are to lie, end to end. */
rf_status rf_hdf5_write_blank(const char *path, const rf_blank_file *blank, uint64_t *offset,
                              rf_error *err);

#endif
