#include "format/lance/write_file.h"
#include "format/lance/array_encodings.h"

#define ALIGNMENT 64
#define PAGE_BYTES RF_MIB(8)
#define ALL_PAGES_BYTES RF_MIB(32)
/* Marks an end until the page's adjustment is known. */
#define IS_NULL ((uint64_t)1 << 63)

rf_status rf_lance_file_open(rf_lance_file_writer *file, const char *path,
                             const rf_lance_leaf *leaves, size_t count, rf_error *err)
{
    *file = (rf_lance_file_writer){
        .leaves = leaves, .count = count, .pages = rf_calloc(count, sizeof *file->pages)};
    return file->pages ? rf_out_open(&file->out, path, err) : rf_no_memory(err);
}

void rf_lance_file_free(rf_lance_file_writer *file)
{
    (void)rf_out_close(&file->out, NULL);
    for (size_t i = 0; file->pages && i < file->count; i++) {
        rf_free(file->pages[i].bytes.items);
        rf_free(file->pages[i].ends.items);
        rf_free(file->pages[i].own.bytes.items);
        rf_free(file->pages[i].items.bytes.items);
    }
    rf_free(file->pages);
    *file = (rf_lance_file_writer){0};
}

static rf_pb flat(uint64_t bits, uint64_t buffer)
{
    rf_pb message = {0}, place = {0};
    rf_pb_put(&place, 1, buffer);
    rf_pb_put(&message, 1, bits);
    rf_pb_put_child(&message, 2, place);
    return rf_pb_wrap(FLAT, message);
}

static rf_pb no_nulls(rf_pb values)
{
    return rf_pb_wrap(NULLABLE, rf_pb_wrap(1, rf_pb_wrap(1, values)));
}

static rf_pb numbers(const rf_lance_leaf *leaf)
{
    rf_pb encoding = no_nulls(flat(leaf->dtype == RF_BOOL ? 1 : 8 * rf_dtype_size(leaf->dtype), 0));
    for (uint32_t d = leaf->ndim; d--;) {
        rf_pb list = {0};
        rf_pb_put(&list, 1, leaf->shape[d]);
        rf_pb_put_child(&list, 2, encoding);
        encoding = no_nulls(rf_pb_wrap(FIXED_LIST, list));
    }
    return encoding;
}

static rf_pb as_any(const char *type, rf_pb message)
{
    rf_pb any = {0};
    rf_pb_put_text(&any, 1, type);
    rf_pb_put_child(&any, 2, message);
    return rf_pb_wrap(2, rf_pb_wrap(1, any));
}

static void write_page(rf_out *out, rf_pb *column, const rf_bytes *buffers, size_t count,
                       uint64_t first_row, uint64_t rows, rf_pb encoding)
{
    rf_pb page = {0}, offsets = {0}, sizes = {0};
    for (size_t i = 0; i < count; i++) {
        rf_out_align(out, ALIGNMENT);
        rf_pb_varint(&offsets, out->size);
        rf_pb_varint(&sizes, buffers[i].size);
        rf_out_write(out, buffers[i].data, buffers[i].size);
    }
    rf_pb_put_child(&page, 1, offsets);
    rf_pb_put_child(&page, 2, sizes);
    rf_pb_put(&page, 3, rows);
    rf_pb_put_child(&page, 4, as_any("/lance.encodings.ArrayEncoding", encoding));
    rf_pb_put(&page, 5, first_row);
    rf_pb_put_child(column, 2, page);
}

static void write_numbers(rf_out *out, const rf_lance_leaf *leaf, rf_lance_pages *p, rf_pb *column)
{
    rf_bytes data = {p->bytes.items, p->bytes.count};
    if (!data.size)
        return;
    if (leaf->dtype == RF_BOOL) {
        for (size_t i = 0; i < data.size; i++)
            p->bytes.items[i / 8] =
                (uint8_t)((i % 8 ? data.data[i / 8] : 0) | (data.data[i] != 0) << i % 8);
        data.size = rf_ceil_div(data.size, 8);
    }
    write_page(out, column, &data, 1, p->first_row, p->bytes.count / leaf->item_bytes,
               numbers(leaf));
}

static void write_ends(rf_out *out, const rf_lance_leaf *leaf, rf_lance_pages *p)
{
    rf_bytes buffers[] = {{(uint8_t *)p->ends.items, p->ends.count * sizeof(uint64_t)},
                          {p->bytes.items, p->bytes.count}};
    uint64_t total = p->bytes.count / rf_max(leaf->item_bytes, 1);
    for (size_t i = 0; i < p->ends.count; i++)
        if (p->ends.items[i] & IS_NULL)
            p->ends.items[i] += total + 1 - IS_NULL;
    rf_pb message = rf_pb_wrap(1, no_nulls(flat(64, 0)));
    if (leaf->is_blob) {
        rf_pb_put_child(&message, 1, no_nulls(flat(64, 0)));
        rf_pb_put_child(&message, 2, (rf_pb){0});
    } else if (leaf->lists) {
        rf_pb_put(&message, 2, total + 1);
        rf_pb_put(&message, 3, total);
    } else {
        rf_pb_put_child(&message, 2, flat(8, 1));
        rf_pb_put(&message, 3, total + 1);
    }
    unsigned kind = leaf->is_blob ? PACKED_STRUCT : leaf->lists ? LIST : BINARY;
    write_page(out, &p->own, buffers, kind == BINARY ? 2 : 1, p->first_row, p->rows,
               rf_pb_wrap(kind, message));
}

static void flush(rf_lance_file_writer *file, size_t index)
{
    const rf_lance_leaf *leaf = &file->leaves[index];
    rf_lance_pages *p = &file->pages[index];
    if (p->ends.count)
        write_ends(&file->out, leaf, p);
    if (leaf->item_bytes)
        write_numbers(&file->out, leaf, p, leaf->lists ? &p->items : &p->own);
    p->first_row += p->rows;
    p->rows = p->bytes.count = p->ends.count = 0;
}

static rf_status count_rows(rf_lance_file_writer *file, size_t index, uint64_t rows,
                            bool had_memory, rf_error *err)
{
    rf_lance_pages *p = &file->pages[index];
    if (!had_memory)
        return rf_no_memory(err);
    p->rows += rows;
    if (p->bytes.count + p->ends.count * sizeof(uint64_t) >=
        rf_min(PAGE_BYTES, ALL_PAGES_BYTES / file->count))
        flush(file, index);
    return rf_out_check(&file->out, err);
}

/* Of the bytes from `start` on. With none, the position says whether it is null. */
static bool add_blob(rf_lance_file_writer *file, size_t index, uint64_t start, bool is_null)
{
    uint64_t size = file->out.size - start, descriptor[] = {size ? start : is_null, size};
    return RF_VEC_APPEND(file->pages[index].ends, descriptor, 2);
}

rf_status rf_lance_file_put_blob(rf_lance_file_writer *file, size_t leaf, const char *path,
                                 rf_error *err)
{
    rf_out_align(&file->out, ALIGNMENT);
    uint64_t start = file->out.size;
    rf_out_file(&file->out, path);
    return count_rows(file, leaf, 1, add_blob(file, leaf, start, false), err);
}

rf_status rf_lance_file_put(rf_lance_file_writer *file, size_t index, rf_values values,
                            rf_error *err)
{
    const rf_lance_leaf *leaf = &file->leaves[index];
    rf_lance_pages *p = &file->pages[index];
    bool ok = true;
    for (uint64_t i = 0, from = 0; ok && (leaf->lists || !leaf->item_bytes) && i < values.rows;
         i++) {
        uint64_t to = values.offsets ? values.offsets[i + 1] : values.bytes / values.rows * (i + 1);
        bool is_null = values.nulls && values.nulls[i];
        if (leaf->is_blob) {
            rf_out_write(&file->out, values.data + from, to - from);
            ok = add_blob(file, index, file->out.size - (to - from), is_null);
        } else {
            uint64_t end = (p->bytes.count + to) / rf_max(leaf->item_bytes, 1);
            ok = RF_VEC_APPEND(p->ends, &(uint64_t){is_null ? end | IS_NULL : end}, 1);
        }
        from = to;
    }
    ok = ok && (leaf->is_blob || RF_VEC_APPEND(p->bytes, values.data, values.bytes));
    return count_rows(file, index, values.rows, ok, err);
}

/* Writes a message, frees it, and notes its position and size. */
static void write_message(rf_out *out, rf_pb message, rf_pb *table)
{
    rf_pb_raw(table, (uint64_t[]){out->size, message.bytes.count}, 16);
    table->failed |= message.failed;
    rf_out_write(out, message.bytes.items, message.bytes.count);
    rf_free(message.bytes.items);
}

static void write_column(rf_out *out, const rf_pb *pages, bool is_blob, rf_pb *table)
{
    rf_pb plain = rf_pb_wrap(1, (rf_pb){0});
    rf_pb column = rf_pb_wrap(1, as_any("/lance.encodings.ColumnEncoding",
                                        is_blob ? rf_pb_wrap(3, rf_pb_wrap(1, plain)) : plain));
    rf_pb_raw(&column, pages->bytes.items, pages->bytes.count);
    column.failed |= pages->failed;
    write_message(out, column, table);
}

rf_status rf_lance_file_finish(rf_lance_file_writer *file, const rf_pb *schema, uint64_t rows,
                               uint64_t *size, rf_error *err)
{
    rf_out *out = &file->out;
    for (size_t i = 0; i < file->count; i++)
        flush(file, i);
    rf_pb descriptor = {0}, buffers = {0}, columns = {0};
    rf_pb_put_bytes(&descriptor, 1, schema->bytes.items, schema->bytes.count);
    rf_pb_put(&descriptor, 2, rows);
    rf_out_align(out, ALIGNMENT);
    write_message(out, descriptor, &buffers);

    uint64_t metadata_at = out->size;
    for (size_t i = 0; i < file->count; i++) {
        write_column(out, &file->pages[i].own, file->leaves[i].is_blob, &columns);
        if (file->leaves[i].lists)
            write_column(out, &file->pages[i].items, false, &columns);
    }
    uint64_t positions[] = {metadata_at, out->size, out->size + columns.bytes.count};
    rf_out_write(out, columns.bytes.items, columns.bytes.count);
    rf_out_write(out, buffers.bytes.items, buffers.bytes.count);
    rf_out_write(out, positions, sizeof positions);
    rf_out_number(out, 1, 4);
    rf_out_number(out, columns.bytes.count / 16, 4);
    rf_out_write(out, "\0\0\3\0LANC", 8); /* how 2.0 is stamped */
    *size = out->size;
    rf_free(columns.bytes.items);
    rf_free(buffers.bytes.items);
    return columns.failed || buffers.failed ? rf_no_memory(err) : rf_out_close(out, err);
}
