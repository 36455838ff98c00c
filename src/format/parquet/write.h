/* Writes the part of Parquet that LeRobot needs: numbers, texts, lists of those and images' files,
 * with no nulls, plainly encoded and packed with zstd. Its types are those that pyarrow writes. */
#ifndef RF_FORMAT_PARQUET_WRITE_H
#define RF_FORMAT_PARQUET_WRITE_H

#include "column/column.h"
#include "column/values.h"
#include "format/wire/protobuf_write.h"
#include "os/out_file.h"

typedef enum rf_parquet_role {
    RF_PARQUET_VALUES,
    RF_PARQUET_IMAGE_BYTES, /* these two are a struct's members, the second always null */
    RF_PARQUET_IMAGE_PATH,
} rf_parquet_role;

/* A leaf's part of a row group. */
typedef struct rf_parquet_chunk {
    uint64_t offset, size, unpacked_size, items;
} rf_parquet_chunk;

typedef struct rf_parquet_leaf_writer {
    char *name;
    rf_parquet_role role;
    rf_dtype dtype;
    uint32_t ndim;
    uint64_t shape[RF_MAX_RANK - 1];

    /* Of the page that is being filled. */
    rf_pb repeats, values;
    uint64_t items, run_length;
    uint32_t run_level;
    /* Of the row group: its pages, of which the first may have gone to a file. */
    rf_pb pages;
    rf_out spilled;
    rf_parquet_chunk chunk;
} rf_parquet_leaf_writer;

/* Zero it to begin, and always free it. */
typedef struct rf_parquet_writer {
    rf_out out;
    RF_VEC(rf_parquet_leaf_writer) leaves;
    RF_VEC(rf_parquet_chunk) chunks; /* by row group, and then by leaf */
    RF_VEC(uint64_t) group_rows;
    uint64_t rows, bytes; /* of the row group that is being filled */
} rf_parquet_writer;

/* With its folders. Files whose names begin with the path's come and go beside it. */
rf_status rf_parquet_writer_open(rf_parquet_writer *w, const char *path, rf_error *err);
/* Before any rows. `out`, which may be NULL, gets its number. */
rf_status rf_parquet_declare(rf_parquet_writer *w, const char *name, rf_dtype dtype,
                             const uint64_t *shape, uint32_t ndim, size_t *out, rf_error *err);
rf_status rf_parquet_declare_images(rf_parquet_writer *w, const char *name, size_t *out,
                                    rf_error *err);

rf_status rf_parquet_put(rf_parquet_writer *w, size_t leaf, rf_values values, rf_error *err);
/* For a leaf with one axis: one row, with these items in place of as many as were declared. */
rf_status rf_parquet_put_list(rf_parquet_writer *w, size_t leaf, rf_values items, rf_error *err);
/* Once each leaf has been given so many more. Only here does a row group end. */
rf_status rf_parquet_end_rows(rf_parquet_writer *w, uint64_t rows, rf_error *err);

/* With one entry of metadata, unless the key is NULL. */
rf_status rf_parquet_writer_finish(rf_parquet_writer *w, const char *key, const char *value,
                                   rf_error *err);
void rf_parquet_writer_free(rf_parquet_writer *w);

/* write_footer.c */
void rf_parquet_write_footer(const rf_parquet_writer *w, const char *key, const char *value,
                             rf_pb *out);

/* Images are packed already. */
static inline bool rf_parquet_leaf_is_packed(const rf_parquet_leaf_writer *leaf)
{
    return leaf->role == RF_PARQUET_VALUES;
}

#endif
