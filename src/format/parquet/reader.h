/* Reads one column chunk. It is cut into *segments*: runs of pages that begin and end with a row. A
 * segment is decoded whole, into a *block* in the cache, which has a *slot* for each value, null or
 * empty list. Large strings and bytes stay in their pages, and their slots say where. */
#ifndef RF_FORMAT_PARQUET_READER_H
#define RF_FORMAT_PARQUET_READER_H

#include "codec/snappy_blocks.h"
#include "format/parquet/footer.h"
#include "io/scratch.h"

enum {
    RF_PARQUET_UNCOMPRESSED,
    RF_PARQUET_SNAPPY
};

/* Strings and bytes of this mean size are left in their pages. */
#define RF_PARQUET_LARGE_VALUE RF_KIB(2)

/* What each row of a column with a shape looks like. */
typedef struct rf_parquet_pattern {
    uint64_t slots;
    const uint8_t *reps;
} rf_parquet_pattern;

typedef struct rf_parquet_reader {
    rf_plan *plan;
    rf_error *err;
    const rf_source *source;
    const rf_parquet_node *leaf;
    const rf_parquet_chunk *chunk;
    uint64_t rows;
    uint64_t owner, file, entry; /* key its objects in the cache; the last is the chunk's number */
    rf_dtype dtype;              /* of the block's values, to which the leaf's are converted */
    rf_parquet_pattern pattern;  /* with 0 slots, blocks always keep their levels */
    rf_scratch scratch;
} rf_parquet_reader;

typedef enum rf_parquet_object {
    RF_PARQUET_SEGMENTS,
    RF_PARQUET_BLOCK,
    RF_PARQUET_BODY,
    RF_PARQUET_TEXT
} rf_parquet_object;

/* A footer has fewer than 2^32 chunks, and a table fewer than 2^30 files. */
static inline rf_key rf_parquet_key(const rf_parquet_reader *r, rf_parquet_object kind, uint64_t at)
{
    return (rf_key){r->owner, r->file << 34 | r->entry << 2 | kind, at};
}

static inline bool rf_parquet_has_large_values(const rf_parquet_reader *r)
{
    return rf_dtype_is_text(r->leaf->dtype) &&
           r->chunk->plain_size >= r->chunk->slots * RF_PARQUET_LARGE_VALUE;
}

static inline rf_status rf_parquet_take(rf_parquet_reader *r, uint64_t bytes, void *address)
{
    return rf_scratch_take(&r->scratch, r->plan->index, bytes, address, r->err);
}

/* page.c */

typedef struct rf_parquet_page {
    bool is_data, is_dictionary, is_v2, is_compressed, has_crc, has_old_def, has_old_rep;
    uint64_t size, plain_size, slots, rows, encoding, rep_bytes, def_bytes, crc;
} rf_parquet_page;

/* Fails the cursor if it is damaged. */
rf_parquet_page rf_parquet_take_header(rf_cursor *c);

rf_status rf_parquet_decompress(rf_parquet_reader *r, rf_bytes stored, uint8_t *out, size_t size);

/* The bytes of a page that hold its values, plain and as they lie in the file. */
typedef struct rf_parquet_body {
    const uint8_t *data;
    uint64_t size;
    uint64_t offset, stored_size;
    bool is_compressed;
    const uint32_t *snappy_blocks;
} rf_parquet_body;

static inline uint64_t rf_parquet_blocks_bytes(const rf_parquet_body *body)
{
    return (rf_ceil_div(body->size, RF_SNAPPY_BLOCK) + 1) * sizeof *body->snappy_blocks;
}

/* Checks and unpacks a page whose bytes lie at `offset`, and writes its levels, unless `def` is
 * NULL. `values` is then what follows them in the body. */
rf_status rf_parquet_open_page(rf_parquet_reader *r, const rf_parquet_page *page, rf_bytes stored,
                               uint64_t offset, uint8_t *rep, uint8_t *def, rf_parquet_body *body,
                               rf_cursor *values);

/* values.c */

/* A string or bytes: a range in one of the block's bodies. */
typedef struct rf_parquet_text {
    uint32_t body, at, size;
} rf_parquet_text;

bool rf_parquet_uses_dictionary(const rf_parquet_page *page);

/* Of a value as it is decoded. */
size_t rf_parquet_value_bytes(const rf_parquet_node *leaf);

/* RLE and bit-packed runs, as `count` items of `item_bytes` (1 or 4). Fails the cursor. */
void rf_parquet_take_runs(rf_cursor *c, unsigned bits, void *out, size_t item_bytes, size_t count);

typedef struct rf_parquet_values {
    rf_cursor in;
    uint64_t encoding, count;
    rf_parquet_body *body; /* which an encoding that rebuilds its texts replaces */
    uint32_t body_number;
    const uint8_t *dictionary;
    uint64_t dictionary_count;
    uint8_t *out;
} rf_parquet_values;

rf_status rf_parquet_decode_values(rf_parquet_reader *r, rf_parquet_values *values);

/* segments.c */

typedef struct rf_parquet_segment {
    uint64_t offset, size, first_row, rows;
    uint64_t plain_size, slots;
    uint64_t dictionary_size; /* at the chunk's start, if it is needed and lies outside */
} rf_parquet_segment;

/* The one with this row of the chunk. Restartable. */
rf_status rf_parquet_find_segment(rf_parquet_reader *r, uint64_t row, rf_parquet_segment *out);

/* block.c */

typedef struct rf_parquet_block {
    const uint8_t *values;
    const rf_parquet_body *bodies; /* with no data where it was left in the file */
    /* All NULL if every row follows the pattern, with no null. */
    const uint32_t *starts; /* each row's first slot, and then the end */
    const uint8_t *rep, *def;
} rf_parquet_block;

/* The result is pinned. Restartable. */
rf_status rf_parquet_block_get(rf_parquet_reader *r, const rf_parquet_segment *segment,
                               const rf_parquet_block **out);

/* A body that was left in the file, plain and pinned. Restartable. */
rf_status rf_parquet_body_get(rf_parquet_reader *r, const rf_parquet_body *body,
                              const uint8_t **out);

/* json.c: a row of a group as JSON, pinned; with no data for a null. Restartable. */
rf_status rf_parquet_json_get(rf_parquet_reader *r, const rf_parquet_footer *footer,
                              const rf_parquet_node *field, uint64_t group, uint64_t row,
                              rf_value *out);

static inline void rf_parquet_aim(rf_parquet_reader *r, const rf_parquet_footer *footer,
                                  const rf_parquet_node *leaf, uint64_t group)
{
    r->leaf = leaf;
    r->entry = group * footer->leaf_count + leaf->leaf;
    r->chunk = &footer->chunks[r->entry];
    r->rows = footer->group_ends[group] - (group ? footer->group_ends[group - 1] : 0);
}

#endif
