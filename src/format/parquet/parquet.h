/* Parquet files, end to end, as a table. A file is not touched until its rows are wanted. */
#ifndef RF_FORMAT_PARQUET_H
#define RF_FORMAT_PARQUET_H

#include "base/names.h"
#include "column/column.h"

#define RF_PARQUET_MAGIC "PAR1"

typedef struct rf_parquet_table {
    rf_refs refs;
    uint64_t id; /* owns the footers in the cache */
    RF_VEC(rf_source *) sources;
    RF_VEC(uint64_t) ends;
    size_t sample; /* the file that names and shapes the columns */
} rf_parquet_table;

/* NULL if memory ran out. */
rf_parquet_table *rf_parquet_create(void);
void rf_parquet_release(rf_parquet_table *table);

/* Takes over the source, which is NULL if memory ran out. It must prove to have these rows. */
rf_status rf_parquet_add(rf_parquet_table *table, rf_source *source, uint64_t rows, rf_error *err);

/* These wait for their reads. */

/* A table of one file, with all its rows. */
rf_status rf_parquet_open(rf_plan *plan, rf_source *source, rf_parquet_table **out, rf_error *err);

/* A struct's members are "struct/member", but for an image, which is a struct of bytes and a path:
 * that is listed as its bytes, and "image/path" is a column too. Free the names also if it fails.
 */
rf_status rf_parquet_list(rf_plan *plan, const rf_parquet_table *table, rf_names *out,
                          rf_error *err);

typedef enum rf_parquet_form {
    RF_PARQUET_ARRAYS, /* a list is an axis where the rows agree on its length */
    RF_PARQUET_RAGGED,
    RF_PARQUET_JSON,
} rf_parquet_form;

/* Gives the rows of each of these files, or UINT64_MAX if it is not there or is damaged. */
rf_status rf_parquet_count_rows(rf_plan *plan, const rf_parquet_table *table, size_t first,
                                size_t count, uint64_t *rows, rf_error *err);

/* What does not fit a form gets the next. Numbers have the sample file's type, and other files' are
 * converted to that. But if it cannot hold the `declared` type, and other files have one that it
 * cannot hold either, it is widened. RF_ERR_KEY if there is no such column. */
rf_status rf_parquet_column_create(rf_plan *plan, rf_parquet_table *table, const char *name,
                                   rf_parquet_form form, rf_dtype declared, rf_column **out,
                                   rf_error *err);

#endif
