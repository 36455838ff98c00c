/* An HDF5 file as a tree of groups and arrays, read without libhdf5. */
#ifndef RF_FORMAT_HDF5_H
#define RF_FORMAT_HDF5_H

#include "format/format.h"

/* What is needed to follow an address. */
typedef struct rf_h5 {
    rf_source *source;
    uint64_t id;   /* owns the cache's objects for this file */
    uint64_t base; /* addresses count from here, the end of the user block */
    uint8_t address_bytes, length_bytes;
} rf_h5;

typedef enum rf_h5_kind {
    RF_H5_OTHER, /* a named type, a broken link, or a link that is not followed */
    RF_H5_GROUP,
    RF_H5_ARRAY,
} rf_h5_kind;

typedef enum rf_h5_extent {
    RF_H5_SIMPLE,
    RF_H5_SCALAR, /* as a column, one row */
    RF_H5_NULL,   /* as a column, no rows */
} rf_h5_extent;

typedef struct rf_h5_array {
    rf_h5_extent extent;
    uint64_t rows;
    rf_column *column; /* NULL if it uses a feature that is not supported */
    uint64_t place;    /* a digest of all that the column is made from, but for its rows' number */
    struct rf_h5_virtual *unresolved; /* of a virtual array, until its sources are known */
} rf_h5_array;

typedef struct rf_h5_node {
    char *path;       /* from the root, with no leading slash */
    const char *name; /* the end of path */
    rf_h5_kind kind;
    uint32_t home;                             /* the file that its address is in */
    uint32_t parent, first_child, child_count; /* children are in natural order */
    bool is_hidden;                            /* it is only there for links to lead to */
    uint64_t address;
    rf_h5_array array;
    char *problem; /* why an array has no column, or a link no target */
    char *target,
        *target_file; /* of a link that is still to be followed; the second if it is external */
} rf_h5_node;

/* The file that was opened, or one that its links lead to. */
typedef struct rf_h5_home {
    rf_h5 h5;
    size_t root; /* its node, or SIZE_MAX if it could not be opened */
} rf_h5_home;

typedef struct rf_h5_file {
    RF_VEC(rf_h5_home) homes; /* its own is first */
    RF_VEC(rf_h5_node) nodes; /* the root is first. A compound array is a group of its members */
    bool is_partial;          /* a filter has left some out */
} rf_h5_file;

/* Reads every group and every array's header that passes the filter, but no data and no chunk
 * index. RF_DECLINED if it is not an HDF5 file. */
rf_status rf_h5_open(rf_index_reader *index, rf_source *source, rf_path_filter filter,
                     rf_h5_file **out, rf_error *err);
void rf_h5_close(rf_h5_file *file);

/* Follows a path from a group, or from the root if it begins with a slash. NULL if it is absent. */
const rf_h5_node *rf_h5_find(const rf_h5_file *file, const rf_h5_node *from, const char *path);

/* If it fails, they are empty. */
rf_status rf_h5_list_attributes(rf_index_reader *index, const rf_h5_file *file,
                                const rf_h5_node *node, rf_attributes *out, rf_error *err);

#endif
