#include <libdeflate.h>

#include "format/parquet/reader.h"
#include "format/wire/thrift.h"

enum {
    GZIP = 2,
    LZO,
    BROTLI,
    HADOOP_LZ4,
    ZSTD,
    LZ4_RAW
};

static void take_details(rf_cursor *c, rf_parquet_page *page)
{
    enum {
        BIT_PACKED = 4,
        IS_COMPRESSED = 7
    };
    uint64_t values[IS_COMPRESSED] = {0}, last = page->is_v2 ? 6 : page->is_data ? 4 : 2;
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        if (page->is_v2 && f.id == IS_COMPRESSED)
            page->is_compressed = f.type != RF_THRIFT_FALSE;
        if (f.id <= last)
            values[f.id] = rf_thrift_count(c, f);
        else
            rf_thrift_skip(c, f);
    }
    page->slots = values[1];
    page->encoding = values[page->is_v2 ? 4 : 2];
    page->rows = values[page->is_v2 ? 3 : 1];
    page->def_bytes = values[5];
    page->rep_bytes = values[6];
    page->has_old_def = !page->is_v2 && values[3] == BIT_PACKED;
    page->has_old_rep = !page->is_v2 && values[4] == BIT_PACKED;
}

rf_parquet_page rf_parquet_take_header(rf_cursor *c)
{
    enum {
        PLAIN_SIZE = 2,
        SIZE,
        CRC,
        DATA,
        DICTIONARY = 7,
        DATA_V2
    };
    rf_parquet_page page = {.is_compressed = true};
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        if (f.id == PLAIN_SIZE || f.id == SIZE) {
            *(f.id == SIZE ? &page.size : &page.plain_size) = rf_thrift_count(c, f);
        } else if (f.id == CRC) {
            page.has_crc = true;
            page.crc = (uint32_t)rf_take_zigzag(c);
        } else if (f.type == RF_THRIFT_STRUCT &&
                   (f.id == DATA || f.id == DICTIONARY || f.id == DATA_V2)) {
            page.is_dictionary = f.id == DICTIONARY;
            page.is_data = !page.is_dictionary;
            page.is_v2 = f.id == DATA_V2;
            take_details(c, &page);
        } else {
            rf_thrift_skip(c, f);
        }
    }
    uint64_t level_bytes = rf_add(page.rep_bytes, page.def_bytes);
    rf_thrift_expect(c, (page.size | page.plain_size | page.slots | page.rows) <= INT32_MAX &&
                            level_bytes <= rf_min(page.size, page.plain_size));
    return page;
}

/* Some writers frame its blocks as Hadoop does, and some give one bare block. */
static bool undo_hadoop_lz4(rf_bytes stored, uint8_t *out, size_t size)
{
    rf_cursor c = rf_cursor_over(stored.data, stored.size);
    while (c.left) {
        size_t plain = rf_take_be32(&c);
        rf_cursor block = rf_take_cursor(&c, rf_take_be32(&c));
        if (plain > size ||
            rf_decompress_exact(NULL, RF_LZ4_BLOCK, (rf_bytes){block.at, block.left}, out, plain,
                                NULL) != RF_OK)
            return false;
        out += plain;
        size -= plain;
    }
    return !size;
}

rf_status rf_parquet_decompress(rf_parquet_reader *r, rf_bytes stored, uint8_t *out, size_t size)
{
    static const rf_compression kinds[] = {
        [RF_PARQUET_SNAPPY] = RF_SNAPPY, [GZIP] = RF_GZIP, [BROTLI] = RF_BROTLI,
        [HADOOP_LZ4] = RF_LZ4_BLOCK,     [ZSTD] = RF_ZSTD, [LZ4_RAW] = RF_LZ4_BLOCK};
    unsigned codec = r->chunk->codec;
    if (codec == LZO || codec > LZ4_RAW)
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "compression by %s is not supported",
                       codec == LZO ? "LZO"

                                    : "an unknown codec");
    if (!size || (codec == HADOOP_LZ4 && undo_hadoop_lz4(stored, out, size)))
        return RF_OK;
    return rf_decompress_exact(r->plan->codecs, kinds[codec], stored, out, size, r->err);
}

static bool take_levels(rf_cursor runs, uint8_t most, uint8_t *out, size_t count)
{
    if (!most) {
        memset(out, 0, count);
        return true;
    }
    rf_parquet_take_runs(&runs, rf_log2(most) + 1, out, 1, count);
    uint8_t highest = 0;
    for (size_t i = 0; !runs.failed && i < count; i++)
        highest = out[i] > highest ? out[i] : highest;
    return !runs.failed && highest <= most;
}

rf_status rf_parquet_open_page(rf_parquet_reader *r, const rf_parquet_page *page, rf_bytes stored,
                               uint64_t offset, uint8_t *rep, uint8_t *def, rf_parquet_body *body,
                               rf_cursor *values)
{
    if (page->has_crc && libdeflate_crc32(0, stored.data, stored.size) != page->crc)
        return rf_fail(r->err, RF_ERR_CORRUPT, "a page is damaged: its CRC is wrong");
    if ((page->has_old_def && r->leaf->def) || (page->has_old_rep && r->leaf->rep))
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "levels in BIT_PACKED are not supported");
    rf_cursor c = rf_cursor_over(stored.data, stored.size);
    rf_cursor reps = rf_take_cursor(&c, page->rep_bytes),
              defs = rf_take_cursor(&c, page->def_bytes);
    uint64_t skipped = stored.size - c.left;
    *body = (rf_parquet_body){.data = c.at,
                              .size = c.left,
                              .offset = offset + skipped,
                              .stored_size = c.left,
                              .is_compressed = page->is_compressed &&
                                               r->chunk->codec != RF_PARQUET_UNCOMPRESSED};
    if (body->is_compressed) {
        uint8_t *plain;
        body->size = page->plain_size - skipped;
        RF_TRY(rf_parquet_take(r, body->size, &plain));
        RF_TRY(rf_parquet_decompress(r, (rf_bytes){c.at, c.left}, plain, body->size));
        body->data = plain;
    }
    *values = rf_cursor_over(body->data, body->size);
    if (!def)
        return RF_OK;
    if (!page->is_v2) {
        reps = rf_take_cursor(values, r->leaf->rep ? rf_take_u32(values) : 0);
        defs = rf_take_cursor(values, r->leaf->def ? rf_take_u32(values) : 0);
    }
    return take_levels(reps, r->leaf->rep, rep, page->slots) &&
                   take_levels(defs, r->leaf->def, def, page->slots)
               ? RF_OK
               : rf_parquet_damaged(r->err, "a page's structure");
}
