/* Writes one version of a Lance table: a new table, or more fragments for one that is there. */
#ifndef RF_FORMAT_LANCE_WRITE_TABLE_H
#define RF_FORMAT_LANCE_WRITE_TABLE_H

#include "format/lance/write_file.h"

typedef struct rf_lance_table_writer {
    rf_path staged, path;
    const char *metadata_key; /* of the schema's entry that is the writer's own */
    rf_lance_table *base;
    size_t base_fragments;        /* those that stay */
    RF_VEC(rf_lance_leaf) leaves; /* which do not own their names */
    rf_pb schema, fragments;
    int32_t field_count;
    uint64_t next_fragment, rows; /* the rows are those of the open file */
    rf_lance_file_writer file;
    char file_name[48];
} rf_lance_table_writer;

/* For a new table. A ragged column becomes a list. */
rf_status rf_lance_table_declare(rf_lance_table_writer *w, const char *name, const rf_column *like,
                                 const char *bytes_type, bool is_blob, rf_error *err);

/* Or else: goes on from the table at `path`, or says by name why it cannot. */
rf_status rf_lance_table_go_on(rf_lance_table_writer *w, rf_plan *plan, uint64_t version,
                               rf_error *err);

/* SIZE_MAX if there is none. */
size_t rf_lance_table_leaf(const rf_lance_table_writer *w, const char *name);

/* The file that rows go to, opened if need be. */
rf_status rf_lance_table_file(rf_lance_table_writer *w, rf_lance_file_writer **out, rf_error *err);

/* Call once every leaf has these further rows. A fragment may end here. */
rf_status rf_lance_table_end_rows(rf_lance_table_writer *w, uint64_t rows, rf_error *err);

/* Leaves the new files and the manifest in the staged folder. `metadata` may be NULL. */
rf_status rf_lance_table_finish(rf_lance_table_writer *w, const char *metadata, rf_error *err);

/* With a base: fails if a newer version has come, and moves the staged version in. */
rf_status rf_lance_table_check_newest(const rf_lance_table_writer *w, rf_error *err);
rf_status rf_lance_table_commit(const rf_lance_table_writer *w, rf_error *err);

/* Whether reelfeed wrote this version. */
bool rf_lance_is_written_here(const rf_lance_table *table);
void rf_lance_table_free(rf_lance_table_writer *w);

#endif
