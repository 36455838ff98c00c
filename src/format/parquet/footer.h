/* A file's schema and where its column chunks are, as an object in the cache. */
#ifndef RF_FORMAT_PARQUET_FOOTER_H
#define RF_FORMAT_PARQUET_FOOTER_H

#include "format/parquet/parquet.h"

typedef enum rf_parquet_type {
    RF_PARQUET_BOOLEAN,
    RF_PARQUET_INT32,
    RF_PARQUET_INT64,
    RF_PARQUET_INT96,
    RF_PARQUET_FLOAT,
    RF_PARQUET_DOUBLE,
    RF_PARQUET_BYTES,
    RF_PARQUET_FIXED_BYTES,
} rf_parquet_type;

/* Nodes are in depth-first order, with the root first. */
typedef struct rf_parquet_node {
    const char *name;
    uint64_t path_hash; /* of the names from the root's child on, with slashes between */
    uint32_t size;      /* nodes in its subtree, with itself */
    uint32_t leaf;      /* the number of its chunk in each row group */
    uint8_t def, rep;   /* the levels at which it is there */
    bool is_leaf, is_repeated;
    bool is_wrapper; /* part of how a list is spelt: its one child takes its place */
    rf_parquet_type type;
    uint32_t width; /* of a stored value; 0 if it varies */
    rf_dtype dtype; /* 0 if it cannot be read */
} rf_parquet_node;

typedef struct rf_parquet_chunk {
    uint64_t offset, size, plain_size;
    uint32_t slots; /* capped */
    uint8_t codec;
    bool has_nulls;
} rf_parquet_chunk;

typedef struct rf_parquet_footer {
    uint64_t rows, node_count, leaf_count, group_count;
    rf_parquet_node *nodes;
    uint64_t arrow_offset, arrow_size; /* of the schema that Arrow adds, in Base64 */
    uint64_t *group_ends;
    rf_parquet_chunk *chunks; /* by group, and then by leaf */
} rf_parquet_footer;

/* The result is pinned. Restartable. */
rf_status rf_parquet_footer_get(rf_index_reader *index, const rf_parquet_table *table, size_t file,
                                const rf_parquet_footer **out, rf_error *err);

/* schema.c */

/* `names` has space for as many bytes as the elements have. */
rf_status rf_parquet_read_schema(rf_cursor elements, rf_parquet_footer *footer, char *names,
                                 rf_error *err);

/* The node that is the column with this rf_hash_text of its name, or NULL. */
const rf_parquet_node *rf_parquet_find(const rf_parquet_footer *footer, uint64_t path_hash);

/* Whether it is a struct whose members are columns of their own. */
bool rf_parquet_is_spread(const rf_parquet_node *node);

/* Its leaf, if it is values or lists of them with no struct between. Else NULL. */
const rf_parquet_node *rf_parquet_lone_leaf(const rf_parquet_node *field);

static inline rf_status rf_parquet_damaged(rf_error *err, const char *what)
{
    rf_error_set(err, RF_ERR_CORRUPT, "%s is damaged", what);
    return RF_ERR_CORRUPT;
}

#endif
