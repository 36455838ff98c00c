/* Writes a Lance data file in format 2.0, which stores values as they are. */
#ifndef RF_FORMAT_LANCE_WRITE_FILE_H
#define RF_FORMAT_LANCE_WRITE_FILE_H

#include "column/column.h"
#include "column/values.h"
#include "format/lance/lance.h"
#include "format/wire/protobuf_write.h"
#include "os/files.h"
#include "os/out_file.h"

/* A leaf's page while it is filled, and the descriptions of those before it. */
typedef struct rf_lance_pages {
    rf_byte_vec bytes;
    RF_VEC(uint64_t) ends; /* of strings, bytes and lists; or each blob's position and size */
    uint64_t first_row, rows;
    rf_pb own, items;
} rf_lance_pages;

typedef struct rf_lance_file_writer {
    rf_out out;
    const rf_lance_leaf *leaves; /* in no struct, and in at most one list, of numbers */
    size_t count;
    rf_lance_pages *pages;
} rf_lance_file_writer;

/* Free it also if this fails. */
rf_status rf_lance_file_open(rf_lance_file_writer *file, const char *path,
                             const rf_lance_leaf *leaves, size_t count, rf_error *err);
rf_status rf_lance_file_put(rf_lance_file_writer *file, size_t leaf, rf_values values,
                            rf_error *err);

/* A blob with the bytes of another file. */
rf_status rf_lance_file_put_blob(rf_lance_file_writer *file, size_t leaf, const char *path,
                                 rf_error *err);

/* `schema` has the table's fields, each as field 1. */
rf_status rf_lance_file_finish(rf_lance_file_writer *file, const rf_pb *schema, uint64_t rows,
                               uint64_t *size, rf_error *err);
void rf_lance_file_free(rf_lance_file_writer *file);

#endif
