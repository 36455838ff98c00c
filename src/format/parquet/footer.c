#include "format/parquet/footer.h"

#include <inttypes.h>

#include "format/wire/thrift.h"

#define TAIL_BYTES 8
#define LEAST_CHUNK_BYTES 8 /* of its entry in the footer */

static bool read_nulls(rf_cursor *c)
{
    enum {
        NULL_COUNT = 3
    };
    bool has_nulls = false;
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        if (f.id == NULL_COUNT && f.type == RF_THRIFT_I64)
            has_nulls = (int64_t)rf_take_zigzag(c) > 0;
        else
            rf_thrift_skip(c, f);
    }
    return has_nulls;
}

static void read_chunk(rf_cursor *c, rf_parquet_chunk *out)
{
    enum {
        CODEC = 4,
        SLOTS,
        PLAIN_SIZE,
        SIZE,
        DATA_AT = 9,
        DICTIONARY_AT = 11,
        STATISTICS
    };
    uint64_t values[STATISTICS] = {0};
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        if ((f.id >= CODEC && f.id <= SIZE) || f.id == DATA_AT || f.id == DICTIONARY_AT)
            values[f.id] = rf_thrift_count(c, f);
        else if (rf_thrift_is_struct(f, STATISTICS))
            out->has_nulls = read_nulls(c);
        else
            rf_thrift_skip(c, f);
    }
    bool has_dictionary = values[DICTIONARY_AT] && values[DICTIONARY_AT] < values[DATA_AT];
    out->offset = values[has_dictionary ? DICTIONARY_AT : DATA_AT];
    out->size = values[SIZE];
    out->plain_size = values[PLAIN_SIZE];
    out->slots = (uint32_t)rf_min(values[SLOTS], UINT32_MAX);
    out->codec = (uint8_t)rf_min(values[CODEC], UINT8_MAX);
}

/* Gives its rows. */
static uint64_t read_group(rf_cursor *c, uint64_t leaves, rf_parquet_chunk *chunks)
{
    enum {
        COLUMNS = 1,
        ROWS = 3,
        FILE_PATH = 1,
        METADATA = 3
    };
    uint64_t rows = 0;
    uint8_t type;
    memset(chunks, 0, leaves * sizeof *chunks);
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        if (f.id == ROWS) {
            rows = rf_thrift_count(c, f);
        } else if (f.id != COLUMNS) {
            rf_thrift_skip(c, f);
        } else if (rf_thrift_expect(c, rf_thrift_list(c, &type) == leaves)) {
            for (uint64_t i = 0; i < leaves; i++) {
                for (rf_thrift_field inner = {0}; rf_thrift_next(c, &inner);) {
                    if (rf_thrift_is_struct(inner, METADATA))
                        read_chunk(c, &chunks[i]);
                    else if (inner.id == FILE_PATH) /* data in another file is never followed */
                        rf_thrift_expect(c, !rf_take_varint(c));
                    else
                        rf_thrift_skip(c, inner);
                }
            }
        }
    }
    return rows;
}

/* Steps into a list of structs. Writers put the fields in the order of their numbers. */
static uint64_t enter_list(rf_cursor *c, rf_thrift_field *f, uint64_t id)
{
    uint8_t type;
    while (rf_thrift_next(c, f) && f->id != id)
        rf_thrift_skip(c, *f);
    return rf_thrift_expect(c, f->type == RF_THRIFT_LIST) ? rf_thrift_list(c, &type) : 0;
}

/* `c` reaches to the footer's end, which is at `end` in the file. */
static void find_arrow_schema(rf_cursor c, rf_thrift_field f, uint64_t end,
                              rf_parquet_footer *footer)
{
    enum {
        METADATA = 5,
        KEY = 1
    };
    for (uint64_t pairs = enter_list(&c, &f, METADATA); pairs && f.id == METADATA; pairs--) {
        bool is_schema = false;
        for (rf_thrift_field own = {0};
             rf_thrift_next(&c, &own) && rf_thrift_expect(&c, own.type == RF_THRIFT_BINARY);) {
            rf_cursor text = rf_take_cursor(&c, rf_take_varint(&c));
            if (own.id == KEY) {
                is_schema = rf_take_magic(&text, "ARROW:schema") && !text.left;
            } else if (is_schema) {
                footer->arrow_offset = end - c.left - text.left;
                footer->arrow_size = text.left;
            }
        }
    }
}

/* Its pin is the last, and is not yet published. */
static rf_status parse(rf_cursor c, uint64_t end, rf_index_reader *index, rf_key key,
                       const rf_parquet_footer **out, rf_error *err)
{
    enum {
        SCHEMA = 2,
        ROW_GROUPS = 4
    };
    rf_thrift_field f = {0};
    uint64_t nodes = enter_list(&c, &f, SCHEMA);
    rf_cursor schema = c;
    for (uint64_t i = 0; i < nodes; i++)
        rf_thrift_skip(&c, (rf_thrift_field){.type = RF_THRIFT_STRUCT});
    schema.left -= c.left;
    uint64_t groups = enter_list(&c, &f, ROW_GROUPS);
    uint64_t chunks = rf_min(rf_mul(groups, nodes), c.left / LEAST_CHUNK_BYTES);
    if (c.failed || nodes > 4 * RF_MAX_COLUMNS)
        return c.failed ? rf_parquet_damaged(err, "the footer")
                        : rf_fail(err, RF_ERR_UNSUPPORTED, "it has too many columns");
    if (groups) { /* the first group tells how many chunks each has */
        rf_cursor peek = c;
        chunks = rf_min(chunks, rf_mul(groups, enter_list(&peek, &(rf_thrift_field){0}, 1)));
    }
    rf_parquet_footer *footer;
    RF_TRY(rf_index_create(index, key,
                           sizeof *footer + nodes * sizeof *footer->nodes +
                               groups * sizeof(uint64_t) + chunks * sizeof *footer->chunks +
                               schema.left,
                           (uint8_t **)&footer, err));
    *footer = (rf_parquet_footer){.rows = 0,
                                  .node_count = nodes,
                                  .leaf_count = 0,
                                  .group_count = groups,
                                  .nodes = (rf_parquet_node *)(footer + 1)};
    footer->group_ends = (uint64_t *)(footer->nodes + nodes);
    footer->chunks = (rf_parquet_chunk *)(footer->group_ends + groups);
    RF_TRY(rf_parquet_read_schema(schema, footer, (char *)(footer->chunks + chunks), err));
    rf_thrift_expect(&c, rf_mul(groups, footer->leaf_count) <= chunks);
    for (uint64_t g = 0; g < groups && !c.failed; g++)
        footer->group_ends[g] = footer->rows =
            rf_add(footer->rows,
                   read_group(&c, footer->leaf_count, footer->chunks + g * footer->leaf_count));
    if (c.failed || footer->rows > RF_MAX_ROWS)
        return rf_parquet_damaged(err, "the footer");
    find_arrow_schema(c, f, end, footer);
    *out = footer;
    return RF_OK;
}

static rf_status find_footer(rf_index_reader *index, const rf_source *source, rf_cursor *out,
                             rf_error *err)
{
    RF_TRY(rf_index_probe(index, source, err));
    uint64_t end = rf_sub(source->size, TAIL_BYTES);
    RF_TRY(rf_index_get(index, source, end, source->size - end, out, err));
    uint64_t size = rf_take_u32(out);
    rf_cursor magic = *out;
    if (rf_take_magic(&magic, "PARE"))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "encrypted Parquet is not supported");
    if (!rf_take_magic(out, RF_PARQUET_MAGIC) || size > end) {
        RF_TRY(rf_index_refuse_placeholder(index, source, err));
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "it has no Parquet footer: it is truncated, or its writer was never closed");
    }
    return rf_index_get(index, source, end - size, size, out, err);
}

rf_status rf_parquet_footer_get(rf_index_reader *index, const rf_parquet_table *table, size_t file,
                                const rf_parquet_footer **out, rf_error *err)
{
    rf_key key = {table->id, file, 0};
    rf_cursor bytes = {0};
    rf_status status = rf_index_find(index, key, &bytes, err);
    *out = (const rf_parquet_footer *)bytes.at;
    if (status != RF_ABSENT)
        return status;
    size_t pins_before = index->pins.count;
    RF_TRY(find_footer(index, table->sources.items[file], &bytes, err));
    status = parse(bytes, table->sources.items[file]->size - TAIL_BYTES, index, key, out, err);
    if (status == RF_OK)
        rf_index_publish_alone(index, pins_before);
    else
        rf_index_unpin(index, pins_before);
    return status;
}
