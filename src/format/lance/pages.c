/* From a fragment's rows to the pages of a data file that hold them. */
#include "base/search.h"
#include "format/lance/reader.h"

#define FOOTER_BYTES 40

/* An object in the cache, followed by what it points to. */
typedef struct page_table {
    size_t count;
    uint64_t *ends; /* the row after each page's last */
    rf_lance_page *pages;
} page_table;

static rf_status get_metadata(rf_lance_reader *r, uint32_t column, rf_cursor *out)
{
    rf_index_reader *index = r->plan->index;
    const rf_source *source = r->file->source;
    rf_cursor c;
    RF_TRY(rf_index_probe(index, source, r->err));
    RF_TRY(
        rf_index_get(index, source, rf_sub(source->size, FOOTER_BYTES), FOOTER_BYTES, &c, r->err));
    rf_take(&c, 8);
    uint64_t table = rf_take_u64(&c);
    rf_take(&c, 12);
    uint32_t columns = rf_take_u32(&c);
    if (!rf_take(&c, 4) || !rf_take_magic(&c, "LANC"))
        return rf_fail(r->err, RF_ERR_TRUNCATED, "it has no footer: it is truncated or damaged");
    if (column >= columns)
        return rf_fail(r->err, RF_ERR_CORRUPT, "it has fewer columns than the manifest says");
    RF_TRY(rf_index_get(index, source, rf_add(table, (uint64_t)16 * column), 16, &c, r->err));
    uint64_t offset = rf_take_u64(&c), size = rf_take_u64(&c);
    RF_TRY(rf_index_get(index, source, offset, size, out, r->err));
    return rf_pb_is_whole(*out) ? RF_OK : rf_lance_damaged(r->err, "a column's metadata");
}

/* An Encoding holds an Any, which holds a type's name and a message. */
static rf_cursor any_of(rf_cursor encoding)
{
    return rf_pb_child(rf_pb_child(encoding, 2), 1);
}

static bool read_page(rf_cursor message, rf_lance_page *page)
{
    rf_cursor offsets = rf_pb_child(message, 1), sizes = rf_pb_child(message, 2);
    for (; offsets.left && page->buffer_count < RF_LANCE_MAX_BUFFERS; page->buffer_count++) {
        page->offsets[page->buffer_count] = rf_take_varint(&offsets);
        page->sizes[page->buffer_count] = rf_take_varint(&sizes);
        if (offsets.failed || sizes.failed ||
            !rf_within(page->offsets[page->buffer_count], page->sizes[page->buffer_count],
                       INT64_MAX))
            return false;
    }
    rf_cursor any = any_of(rf_pb_child(message, 4));
    page->rows = rf_pb_number(message, 3);
    page->encoding = rf_pb_child(any, 2);
    page->has_layout = rf_pb_equals(rf_pb_child(any, 1), "/lance.encodings21.PageLayout");
    return page->rows <= RF_MAX_ROWS &&
           (page->has_layout ||
            rf_pb_equals(rf_pb_child(any, 1), "/lance.encodings.ArrayEncoding"));
}

static bool fill_table(page_table *table, uint32_t column, rf_cursor metadata)
{
    bool is_blob = rf_pb_has(rf_pb_child(any_of(rf_pb_child(metadata, 1)), 2), 3);
    uint64_t rows = 0, items = 0;
    rf_pb_field field;
    for (uint32_t p = 0; rf_pb_take(&metadata, 2, &field); p++) {
        rf_lance_page *page = &table->pages[p];
        *page = (rf_lance_page){.column = column,
                                .number = p,
                                .first_row = rows,
                                .first_item = items,
                                .is_blob = is_blob};
        if (!read_page(field.bytes, page))
            return false;
        table->ends[p] = rows = rf_add(rows, page->rows);
        if (!page->has_layout)
            items = rf_add(items, rf_pb_number(rf_pb_child(page->encoding, 4), 3));
    }
    return true;
}

static rf_status get_table(rf_lance_reader *r, uint32_t column, const page_table **out)
{
    rf_index_reader *index = r->plan->index;
    rf_key key = rf_lance_key(r, RF_LANCE_PAGES, column, 0, 0);
    rf_cursor found, metadata;
    rf_status status = rf_index_find(index, key, &found, r->err);
    if (status == RF_OK)
        *out = (const page_table *)found.at;
    if (status != RF_ABSENT)
        return status;
    RF_TRY(get_metadata(r, column, &metadata));
    size_t count = 0;
    for (rf_cursor rest = metadata; rf_pb_take(&rest, 2, &(rf_pb_field){0});)
        count++;
    size_t head = sizeof(page_table) + count * (sizeof(uint64_t) + sizeof(rf_lance_page));
    uint8_t *object;
    RF_TRY(rf_index_create(index, key, head + metadata.left, &object, r->err));
    page_table *table = (page_table *)object;
    uint64_t *ends = (uint64_t *)(table + 1);
    *table = (page_table){count, ends, (rf_lance_page *)(ends + count)};
    metadata.at = memcpy(object + head, metadata.at, metadata.left);
    if (!fill_table(table, column, metadata)) {
        rf_index_unpin(index, index->pins.count - 1);
        return rf_lance_damaged(r->err, "the description of a page");
    }
    rf_index_publish(index);
    *out = table;
    return RF_OK;
}

rf_status rf_lance_read_column(rf_lance_reader *r, int32_t column, uint32_t depth, uint64_t first,
                               uint64_t count)
{
    if (column < 0)
        return rf_fail(r->err, RF_ERR_CORRUPT, "it lacks a part of the column");
    const page_table *table;
    RF_TRY(get_table(r, (uint32_t)column, &table));
    while (count) {
        size_t p = rf_first_above(table->ends, table->count, first);
        if (p == table->count)
            return rf_fail(r->err, RF_ERR_CORRUPT, "it has fewer rows than the manifest says");
        const rf_lance_page *page = &table->pages[p];
        uint64_t at = first - page->first_row, here = rf_min(count, table->ends[p] - first);
        if (page->has_layout)
            RF_TRY(rf_lance_read_layout(r, page, at, here));
        else
            RF_TRY(rf_lance_read_array(r, page, depth, at, here));
        first += here;
        count -= here;
    }
    return RF_OK;
}

int32_t rf_lance_column_of(const rf_lance_reader *r, int32_t field_id)
{
    for (size_t i = 0; i < r->file->column_count; i++) {
        rf_lance_place place = r->table->columns.items[r->file->first_column + i];
        if (place.field_id == field_id && field_id >= 0)
            return place.column;
    }
    return -1;
}

rf_status rf_lance_read_rows(rf_lance_reader *r, const rf_lance_fragment *fragment, uint64_t first,
                             uint64_t count)
{
    const rf_lance_leaf *leaf = r->leaf;
    for (size_t f = 0; f < fragment->file_count; f++) {
        r->file = &r->table->files.items[fragment->first_file + f];
        int32_t own = rf_lance_column_of(r, leaf->field_ids[leaf->lists]);
        if (own < 0)
            continue;
        /* Only in format 2.0 do lists have columns. */
        int32_t outermost = rf_lance_column_of(r, leaf->field_ids[0]);
        rf_status status =
            rf_lance_read_column(r, outermost < 0 ? own : outermost, 0, first, count);
        if (status < 0)
            rf_error_name_file(r->err, r->file->source->path);
        return status;
    }
    /* The column was added after these rows. */
    for (uint64_t i = 0; leaf->lists && i < count; i++)
        RF_TRY(rf_lance_note_list(r, 0, RF_NULL_LIST));
    return leaf->lists ? RF_OK : rf_lance_add_nulls(r, count, leaf->item_bytes);
}

rf_status rf_lance_get(rf_lance_reader *r, const rf_lance_page *page, uint64_t buffer,
                       uint64_t offset, uint64_t size, rf_cursor *out)
{
    if (buffer >= page->buffer_count || !rf_within(offset, size, page->sizes[buffer]))
        return rf_lance_damaged(r->err, "a page");
    return rf_index_get(r->plan->index, r->file->source, page->offsets[buffer] + offset, size, out,
                        r->err);
}
