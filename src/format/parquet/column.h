#ifndef RF_FORMAT_PARQUET_COLUMN_H
#define RF_FORMAT_PARQUET_COLUMN_H

#include "format/parquet/reader.h"

typedef struct rf_parquet_column {
    rf_column column;
    rf_parquet_table *table;
    uint64_t id, path_hash;
    rf_parquet_form form;
    uint8_t lists;              /* deep, unless it is JSON */
    rf_parquet_pattern pattern; /* of arrays; the column owns it */
    unsigned codec;
} rf_parquet_column;

/* column.c */
extern const rf_column_ops rf_parquet_column_ops;

/* The field in one file, checked against the column unless that has no dtype yet. Restartable. */
rf_status rf_parquet_open_field(const rf_parquet_column *column, size_t file, rf_parquet_reader *r,
                                const rf_parquet_footer **footer, const rf_parquet_node **field);

/* From this definition level on, a slot is an item of the innermost list, if perhaps a null one. */
static inline uint8_t rf_parquet_item_level(const rf_parquet_node *leaf)
{
    return leaf->is_repeated ? leaf->def : leaf->rep ? leaf[-1].def : 0;
}

static inline bool rf_parquet_is_null_row(const rf_parquet_node *field, uint8_t def)
{
    return def + field->is_repeated < field->def;
}

#endif
