/* One version of a Lance table. Opening reads its manifest, and no data file. */
#ifndef RF_FORMAT_LANCE_H
#define RF_FORMAT_LANCE_H

#include "format/format.h"

#define RF_LANCE_MAX_LISTS 4
/* The manifest's field with pairs of a key and a value. */
#define RF_LANCE_SCHEMA_METADATA 5

/* A field that holds values, with the lists and structs around it. */
typedef struct rf_lance_leaf {
    char *name;    /* "pose/x" in a struct */
    char *problem; /* why it cannot be read, or NULL */
    rf_dtype dtype;
    uint32_t ndim;
    uint64_t shape[RF_MAX_RANK - 1]; /* of one item: its fixed-size lists */
    uint64_t item_bytes;             /* 0 for strings and bytes */
    uint32_t lists;
    int32_t field_ids[RF_LANCE_MAX_LISTS + 1]; /* of the lists, outermost first, and its own */
    bool is_blob, is_blob_v2, is_dictionary;
    rf_cursor tensor_options; /* in the manifest, if it is a tensor */
} rf_lance_leaf;

typedef struct rf_lance_file {
    rf_source *source;
    size_t first_column, column_count; /* in the table's `columns` */
} rf_lance_file;

typedef struct rf_lance_fragment {
    uint64_t id, stored_rows, deleted_rows;
    rf_source *deletions;
    size_t first_file, file_count;
} rf_lance_fragment;

typedef struct rf_lance_place {
    int32_t field_id, column;
} rf_lance_place;

#define RF_LANCE_SIDECAR_BUCKETS 256

typedef struct rf_lance_table {
    rf_refs refs;
    rf_source *folder;
    uint64_t version, rows;
    uint64_t stored_bytes; /* of the data files, as far as the manifest says */
    RF_VEC(uint8_t) manifest;
    RF_VEC(rf_lance_leaf) leaves;
    RF_VEC(rf_lance_fragment) fragments;
    RF_VEC(uint64_t) ends; /* the row after each fragment's last */
    RF_VEC(rf_lance_file) files;
    RF_VEC(rf_lance_place) columns;
    struct rf_lance_sidecar *_Atomic sidecars[RF_LANCE_SIDECAR_BUCKETS];
} rf_lance_table;

extern const rf_container_format rf_lance_format;
/* NULL if the container is of another format. */
rf_lance_table *rf_lance_table_in(const rf_container *container);

/* Version 0 is the newest. The plan's index must allow blocking. */
rf_status rf_lance_open(rf_plan *plan, rf_source *folder, uint64_t version, rf_lance_table **out,
                        rf_error *err);
rf_lance_table *rf_lance_retain(rf_lance_table *table);
void rf_lance_release(rf_lance_table *table);
/* NULL if there is none. */
const rf_lance_leaf *rf_lance_find(const rf_lance_table *table, const char *name);

/* Lists whose first and last rows have one shape become axes, unless `ragged`. Others are ragged,
 * or RF_ERR_UNSUPPORTED if they are nested or hold text. */
rf_status rf_lance_column_create(rf_plan *plan, rf_lance_table *table, const rf_lance_leaf *leaf,
                                 bool ragged, rf_column **out, rf_error *err);

/* On a server with no listings: RF_OK if the folder is a table, and else RF_ABSENT. */
rf_status rf_lance_check_unlisted(rf_plan *plan, const rf_source *folder, rf_error *err);

#endif
