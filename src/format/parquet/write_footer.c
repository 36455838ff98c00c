/* The schema and the row groups, with the numbers of parquet.thrift. */
#include "format/parquet/write.h"
#include "format/wire/thrift_write.h"

enum {
    BOOLEAN,
    INT32,
    INT64,
    FLOAT = 4,
    DOUBLE,
    BYTE_ARRAY,
    FIXED_LEN_BYTE_ARRAY,
};

enum {
    OPTIONAL = 1,
    REPEATED,
};

#define PLAIN 0
#define RLE 3
#define ZSTD 6
#define CONVERTED_LIST 3
#define LOGICAL_FLOAT16 15
#define NOT_CONVERTED 255

static const struct {
    uint8_t physical, converted;
} types[] = {
    [RF_BOOL] = {BOOLEAN, NOT_CONVERTED},
    [RF_INT8] = {INT32, 15},
    [RF_UINT8] = {INT32, 11},
    [RF_INT16] = {INT32, 16},
    [RF_UINT16] = {INT32, 12},
    [RF_INT32] = {INT32, NOT_CONVERTED},
    [RF_UINT32] = {INT32, 13},
    [RF_INT64] = {INT64, NOT_CONVERTED},
    [RF_UINT64] = {INT64, 14},
    [RF_FLOAT16] = {FIXED_LEN_BYTE_ARRAY, NOT_CONVERTED},
    [RF_FLOAT32] = {FLOAT, NOT_CONVERTED},
    [RF_FLOAT64] = {DOUBLE, NOT_CONVERTED},
    [RF_STRING] = {BYTE_ARRAY, 0},
    [RF_BYTES] = {BYTE_ARRAY, NOT_CONVERTED},
};

static void add_group(rf_thrift_writer *t, const char *name, unsigned repetition, uint64_t children,
                      bool is_list)
{
    rf_thrift_begin_struct(t, 0);
    if (repetition)
        rf_thrift_put_i32(t, 3, repetition);
    rf_thrift_put_text(t, 4, name);
    rf_thrift_put_i32(t, 5, children);
    if (is_list)
        rf_thrift_put_i32(t, 6, CONVERTED_LIST);
    rf_thrift_end_struct(t);
}

static void add_values(rf_thrift_writer *t, const char *name, rf_dtype dtype)
{
    rf_thrift_begin_struct(t, 0);
    rf_thrift_put_i32(t, 1, types[dtype].physical);
    if (dtype == RF_FLOAT16)
        rf_thrift_put_i32(t, 2, 2);
    rf_thrift_put_i32(t, 3, OPTIONAL);
    rf_thrift_put_text(t, 4, name);
    if (types[dtype].converted != NOT_CONVERTED)
        rf_thrift_put_i32(t, 6, types[dtype].converted);
    if (dtype == RF_FLOAT16) {
        rf_thrift_begin_struct(t, 10);
        rf_thrift_begin_struct(t, LOGICAL_FLOAT16);
        rf_thrift_end_struct(t);
        rf_thrift_end_struct(t);
    }
    rf_thrift_end_struct(t);
}

static const char *member_name(const rf_parquet_leaf_writer *leaf)
{
    return leaf->role == RF_PARQUET_IMAGE_BYTES ? "bytes" : "path";
}

static void put_schema(rf_thrift_writer *t, const rf_parquet_writer *w)
{
    const rf_parquet_leaf_writer *first = w->leaves.items, *end = first + w->leaves.count;
    uint64_t elements = 1, columns = 0;
    for (const rf_parquet_leaf_writer *leaf = first; leaf < end; leaf++) {
        elements += 1 + 2 * leaf->ndim + (leaf->role == RF_PARQUET_IMAGE_BYTES);
        columns += leaf->role != RF_PARQUET_IMAGE_PATH;
    }
    rf_thrift_put_list(t, 2, RF_THRIFT_STRUCT, elements);
    add_group(t, "schema", 0, columns, false);
    for (const rf_parquet_leaf_writer *leaf = first; leaf < end; leaf++) {
        const char *name = leaf->name;
        if (leaf->role == RF_PARQUET_IMAGE_BYTES)
            add_group(t, name, OPTIONAL, 2, false);
        for (uint32_t d = 0; d < leaf->ndim; d++, name = "element") {
            add_group(t, name, OPTIONAL, 1, true);
            add_group(t, "list", REPEATED, 1, false);
        }
        add_values(t, leaf->role == RF_PARQUET_VALUES ? name : member_name(leaf), leaf->dtype);
    }
}

static void add_chunk(rf_thrift_writer *t, const rf_parquet_leaf_writer *leaf,
                      const rf_parquet_chunk *chunk)
{
    rf_thrift_begin_struct(t, 0);
    rf_thrift_put_i64(t, 2, 0);
    rf_thrift_begin_struct(t, 3);
    rf_thrift_put_i32(t, 1, types[leaf->dtype].physical);
    rf_thrift_put_list(t, 2, RF_THRIFT_I32, 2);
    rf_thrift_add_count(t, PLAIN);
    rf_thrift_add_count(t, RLE);
    rf_thrift_put_list(t, 3, RF_THRIFT_BINARY,
                       1 + 2 * leaf->ndim + (leaf->role != RF_PARQUET_VALUES));
    rf_thrift_add_text(t, leaf->name);
    for (uint32_t d = 0; d < leaf->ndim; d++) {
        rf_thrift_add_text(t, "list");
        rf_thrift_add_text(t, "element");
    }
    if (leaf->role != RF_PARQUET_VALUES)
        rf_thrift_add_text(t, member_name(leaf));
    rf_thrift_put_i32(t, 4, rf_parquet_leaf_is_packed(leaf) ? ZSTD : 0);
    rf_thrift_put_i64(t, 5, chunk->items);
    rf_thrift_put_i64(t, 6, chunk->unpacked_size);
    rf_thrift_put_i64(t, 7, chunk->size);
    rf_thrift_put_i64(t, 9, chunk->offset);
    rf_thrift_end_struct(t);
    rf_thrift_end_struct(t);
}

void rf_parquet_write_footer(const rf_parquet_writer *w, const char *key, const char *value,
                             rf_pb *out)
{
    rf_thrift_writer t = {0};
    uint64_t rows = 0;
    for (size_t g = 0; g < w->group_rows.count; g++)
        rows += w->group_rows.items[g];
    rf_thrift_put_i32(&t, 1, 2);
    put_schema(&t, w);
    rf_thrift_put_i64(&t, 3, rows);
    rf_thrift_put_list(&t, 4, RF_THRIFT_STRUCT, w->group_rows.count);
    for (size_t g = 0; g < w->group_rows.count; g++) {
        const rf_parquet_chunk *chunks = w->chunks.items + g * w->leaves.count;
        uint64_t bytes = 0;
        rf_thrift_begin_struct(&t, 0);
        rf_thrift_put_list(&t, 1, RF_THRIFT_STRUCT, w->leaves.count);
        for (size_t k = 0; k < w->leaves.count; bytes += chunks[k++].unpacked_size)
            add_chunk(&t, &w->leaves.items[k], &chunks[k]);
        rf_thrift_put_i64(&t, 2, bytes);
        rf_thrift_put_i64(&t, 3, w->group_rows.items[g]);
        rf_thrift_end_struct(&t);
    }
    if (key) {
        rf_thrift_put_list(&t, 5, RF_THRIFT_STRUCT, 1);
        rf_thrift_begin_struct(&t, 0);
        rf_thrift_put_text(&t, 1, key);
        rf_thrift_put_text(&t, 2, value);
        rf_thrift_end_struct(&t);
    }
    rf_thrift_put_text(&t, 6, "reelfeed version " RF_VERSION);
    rf_thrift_end_struct(&t);
    *out = t.out;
}
