/* What reading a table's manifest and its side files takes. */
#ifndef RF_FORMAT_LANCE_TABLE_H
#define RF_FORMAT_LANCE_TABLE_H

#include "format/lance/lance.h"
#include "format/wire/protobuf.h"

static inline rf_status rf_lance_damaged(rf_error *err, const char *what)
{
    return rf_fail(err, RF_ERR_CORRUPT, "%s is damaged", what);
}

/* manifest.c: fills in all but the leaves. */
rf_status rf_lance_read_manifest(rf_lance_table *table, rf_cursor manifest, rf_error *err);
/* versions.c: for version 0, finds the newest. */
rf_status rf_lance_find_manifest(rf_plan *plan, const rf_source *versions, uint64_t *version,
                                 rf_source **out, rf_error *err);

/* schema.c */
rf_status rf_lance_read_schema(rf_lance_table *table, rf_cursor manifest, rf_error *err);

/* deletions.c: the fragment's deleted rows, ascending and pinned. Restartable. */
rf_status rf_lance_deleted_rows(rf_plan *plan, const rf_lance_fragment *fragment,
                                const uint32_t **rows, uint64_t *count, rf_error *err);

/* table.c: a file of blobs beside a data file. It lasts as long as the table. */
rf_status rf_lance_sidecar(rf_lance_table *table, const rf_source *data_file, uint32_t number,
                           const rf_source **out, rf_error *err);

#endif
