/* The indexes of files that must be read through to get one. They are made on all cores and kept in
 * the index folder, a file at a time. So a scan that is killed keeps the files it has finished, and
 * the ranks of a machine read each file once among them. */
#ifndef RF_LAYOUT_SCANS_H
#define RF_LAYOUT_SCANS_H

#include "io/archive.h"
#include "layout/opener.h"

typedef struct rf_scanner {
    rf_digest key; /* of all that an index depends on, but for its file */
    /* Runs on any thread, and may wait for reads. */
    rf_status (*scan)(const void *user, rf_index_reader *reader, const rf_source *source,
                      rf_byte_vec *out, rf_error *err);
    const void *user;
} rf_scanner;

/* Fills in the indexes. Free them also if this fails. */
rf_status rf_opener_scan(const rf_opener *o, const rf_scanner *scanner, rf_indexed_file *files,
                         size_t count);

#endif
