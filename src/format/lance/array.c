/* Format 2.0, whose pages are trees of ArrayEncoding over plain buffers. */
#include <inttypes.h>

#include "format/lance/array_encodings.h"
#include "format/lance/block.h"

enum {
    NO_NULLS = 1,
    SOME_NULLS = 2,
    ALL_NULLS = 3,
};

typedef struct flat {
    uint64_t bits, buffer, size;
    const uint8_t *inflated; /* if it is stored compressed */
} flat;

static rf_status damaged(const rf_lance_reader *r)
{
    return rf_lance_damaged(r->err, "a page");
}

static rf_status get_inflated(rf_lance_reader *r, const rf_lance_page *page, rf_compression scheme,
                              flat *f)
{
    rf_index_reader *index = r->plan->index;
    rf_key key = rf_lance_key(r, RF_LANCE_INFLATED, page->column, page->number, f->buffer);
    rf_cursor c;
    rf_status status = rf_index_find(index, key, &c, r->err);
    if (status == RF_ABSENT) {
        size_t pins_before = index->pins.count;
        status = rf_lance_get(r, page, f->buffer, 0, f->size, &c);
        if (status == RF_OK)
            status = rf_lance_inflate(r, scheme, &c);
        if (status == RF_OK) {
            rf_index_unpin(index, pins_before);
            status = rf_index_store(index, key, c.at, c.left, &c, r->err);
        }
        rf_lance_free_all(r);
    }
    RF_TRY(status);
    f->inflated = c.at;
    f->size = c.left;
    return RF_OK;
}

/* An encoding that must be a flat one with no nulls. */
static rf_status open_flat(rf_lance_reader *r, const rf_lance_page *page, rf_cursor encoding,
                           flat *out)
{
    if (rf_pb_has(encoding, NULLABLE))
        encoding = rf_pb_child(rf_pb_child(rf_pb_child(encoding, NULLABLE), NO_NULLS), 1);
    rf_cursor message = rf_pb_child(encoding, FLAT), buffer = rf_pb_child(message, 2);
    rf_cursor scheme = rf_pb_child(rf_pb_child(message, 3), 1);
    *out = (flat){.bits = rf_pb_number(message, 1), .buffer = rf_pb_number(buffer, 1)};
    if (!out->bits || out->buffer >= page->buffer_count || rf_pb_number(buffer, 2))
        return damaged(r);
    out->size = page->sizes[out->buffer];
    if (!scheme.left || rf_pb_equals(scheme, "none"))
        return RF_OK;
    if (!rf_pb_equals(scheme, "zstd") && !rf_pb_equals(scheme, "lz4"))
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "the compression '%.*s' is not supported",
                       (int)rf_min(scheme.left, 32), (const char *)scheme.at);
    return get_inflated(r, page, rf_pb_equals(scheme, "zstd") ? RF_ZSTD : RF_LZ4_BLOCK, out);
}

static rf_status get_bytes(rf_lance_reader *r, const rf_lance_page *page, const flat *f,
                           uint64_t at, uint64_t size, rf_cursor *out)
{
    if (!f->inflated)
        return rf_lance_get(r, page, f->buffer, at, size, out);
    if (!rf_within(at, size, f->size))
        return damaged(r);
    *out = rf_cursor_over(f->inflated + at, size);
    return RF_OK;
}

static rf_status add_bytes(rf_lance_reader *r, const rf_lance_page *page, const flat *f,
                           uint64_t at, uint64_t size, uint64_t tag)
{
    if (!rf_within(at, size, f->size))
        return damaged(r);
    return f->inflated
               ? rf_lance_add_pinned(r, f->inflated + at, size, tag)
               : rf_lance_add_range(r, r->file->source, page->offsets[f->buffer] + at, size, tag);
}

/* Where each row of a binary or list page ends. A null's end has the adjustment added. */
typedef struct ends {
    rf_cursor c;
    uint64_t adjustment, at;
} ends;

static rf_status open_ends(rf_lance_reader *r, const rf_lance_page *page, rf_cursor encoding,
                           uint64_t adjustment, uint64_t first, uint64_t count, ends *out)
{
    flat f;
    RF_TRY(open_flat(r, page, encoding, &f));
    if (f.bits != 64 || !adjustment)
        return damaged(r);
    uint64_t before = first > 0;
    RF_TRY(get_bytes(r, page, &f, rf_mul(first - before, 8), rf_mul(count + before, 8), &out->c));
    out->adjustment = adjustment;
    out->at = before ? rf_take_u64(&out->c) % adjustment : 0;
    return RF_OK;
}

static rf_status take_length(const rf_lance_reader *r, ends *e, uint64_t *length)
{
    uint64_t stored = rf_take_u64(&e->c), end = stored % e->adjustment;
    if (end < e->at || (stored != end && end != e->at))
        return damaged(r);
    *length = stored == end ? end - e->at : RF_NULL_LIST;
    e->at = end;
    return RF_OK;
}

static rf_status read_binary(rf_lance_reader *r, const rf_lance_page *page, rf_cursor message,
                             uint64_t first, uint64_t count)
{
    ends e;
    flat bytes;
    RF_TRY(open_ends(r, page, rf_pb_child(message, 1), rf_pb_number(message, 3), first, count, &e));
    RF_TRY(open_flat(r, page, rf_pb_child(message, 2), &bytes));
    for (uint64_t i = 0, length; i < count; i++) {
        RF_TRY(take_length(r, &e, &length));
        if (length == RF_NULL_LIST)
            RF_TRY(rf_lance_add_nulls(r, 1, 0));
        else
            RF_TRY(add_bytes(r, page, &bytes, e.at - length, length, RF_EXCERPT_PLAIN));
    }
    return RF_OK;
}

static rf_status read_dictionary(rf_lance_reader *r, const rf_lance_page *page, rf_cursor message,
                                 uint64_t first, uint64_t count)
{
    flat f;
    rf_cursor indices, items = rf_pb_child(rf_pb_child(message, 2), BINARY);
    RF_TRY(open_flat(r, page, rf_pb_child(message, 1), &f));
    uint64_t width = f.bits / 8;
    if (!width || width > 8)
        return damaged(r);
    RF_TRY(get_bytes(r, page, &f, rf_mul(first, width), rf_mul(count, width), &indices));
    while (indices.left) {
        uint64_t index = rf_take_le(&indices, width);
        if (index)
            RF_TRY(read_binary(r, page, items, index - 1, 1));
        else
            RF_TRY(rf_lance_add_nulls(r, 1, 0));
    }
    return RF_OK;
}

static rf_status read_flat(rf_lance_reader *r, const rf_lance_page *page, rf_cursor encoding,
                           uint64_t width, uint64_t first, uint64_t count)
{
    flat f;
    RF_TRY(open_flat(r, page, encoding, &f));
    if (f.bits == 1 && width == 1 && count <= RF_MAX_ROW_BYTES)
        return add_bytes(r, page, &f, first / 8, rf_ceil_div(first % 8 + count, 8),
                         rf_excerpt_tag(RF_EXCERPT_BITS, count * 8 + first % 8));
    if (f.bits != width * 8)
        return damaged(r);
    return add_bytes(r, page, &f, rf_mul(first, width), rf_mul(count, width), RF_EXCERPT_PLAIN);
}

/* Values of `width` bytes each, or with 0 strings or bytes. */
typedef struct run {
    uint64_t width, first, count;
    int depth; /* of the encoding */
} run;

static rf_status read_values(rf_lance_reader *r, const rf_lance_page *page, rf_cursor encoding,
                             run values);

/* Of a field that is a dictionary itself, whose nulls are among its items. */
static rf_status read_categories(rf_lance_reader *r, const rf_lance_page *page, rf_cursor message,
                                 run values)
{
    flat f;
    rf_cursor indices;
    RF_TRY(open_flat(r, page, rf_pb_child(message, 1), &f));
    uint64_t width = f.bits / 8;
    if (!width || width > 8)
        return damaged(r);
    RF_TRY(
        get_bytes(r, page, &f, rf_mul(values.first, width), rf_mul(values.count, width), &indices));
    while (indices.left)
        RF_TRY(read_values(r, page, rf_pb_child(message, 2),
                           (run){values.width, rf_take_le(&indices, width), 1, values.depth}));
    return RF_OK;
}

static rf_status read_nullable(rf_lance_reader *r, const rf_lance_page *page, rf_cursor message,
                               run values)
{
    rf_cursor chosen, valid;
    uint64_t kind = rf_pb_case(message, &chosen);
    if (kind == ALL_NULLS)
        return rf_lance_add_nulls(r, values.count, values.width);
    if (kind != SOME_NULLS)
        return read_values(r, page, rf_pb_child(chosen, 1), values);
    flat f;
    uint64_t skip = values.first % 8, end = rf_add(skip, values.count);
    RF_TRY(open_flat(r, page, rf_pb_child(chosen, 1), &f));
    RF_TRY(get_bytes(r, page, &f, values.first / 8, rf_ceil_div(end, 8), &valid));
    for (uint64_t from = skip, to = skip; from < end; from = to) {
        bool is_valid = rf_bit(valid.at, from);
        while (to < end && rf_bit(valid.at, to) == is_valid)
            to++;
        run part = {values.width, values.first + from - skip, to - from, values.depth};
        if (is_valid)
            RF_TRY(read_values(r, page, rf_pb_child(chosen, 2), part));
        else
            RF_TRY(rf_lance_add_nulls(r, part.count, part.width));
    }
    return RF_OK;
}

static rf_status read_values(rf_lance_reader *r, const rf_lance_page *page, rf_cursor encoding,
                             run values)
{
    rf_cursor message;
    uint64_t kind = rf_pb_case(encoding, &message), size = rf_pb_number(message, 1);
    if (!kind || ++values.depth > RF_MAX_NESTING)
        return damaged(r);
    if (kind == NULLABLE)
        return read_nullable(r, page, message, values);
    if (kind == FLAT && values.width)
        return read_flat(r, page, encoding, values.width, values.first, values.count);
    if (kind == FIXED_LIST && values.width && size && values.width % size == 0)
        return read_values(r, page, rf_pb_child(message, 2),
                           (run){values.width / size, rf_mul(values.first, size),
                                 rf_mul(values.count, size), values.depth});
    if (kind == BINARY && !values.width)
        return read_binary(r, page, message, values.first, values.count);
    if (kind == DICTIONARY && r->leaf->is_dictionary)
        return read_categories(r, page, message, values);
    if (kind == DICTIONARY && !values.width)
        return read_dictionary(r, page, message, values.first, values.count);
    return rf_fail(r->err, RF_ERR_UNSUPPORTED,
                   "array encoding %" PRIu64 " is not supported for this type", kind);
}

static rf_status read_lists(rf_lance_reader *r, const rf_lance_page *page, uint32_t depth,
                            uint64_t first, uint64_t count)
{
    rf_cursor message = rf_pb_child(page->encoding, LIST);
    ends e;
    RF_TRY(open_ends(r, page, rf_pb_child(message, 1), rf_pb_number(message, 2), first, count, &e));
    uint64_t start = e.at;
    for (uint64_t i = 0, length; i < count; i++) {
        RF_TRY(take_length(r, &e, &length));
        RF_TRY(rf_lance_note_list(r, depth, length));
    }
    if (r->survey && depth + 1 == r->leaf->lists)
        return RF_OK;
    return rf_lance_read_column(r, rf_lance_column_of(r, r->leaf->field_ids[depth + 1]), depth + 1,
                                rf_add(page->first_item, start), e.at - start);
}

/* Early writers stored a string as a list of bytes, which are in the next column. */
static rf_status read_old_strings(rf_lance_reader *r, const rf_lance_page *page, uint64_t first,
                                  uint64_t count)
{
    rf_cursor message = rf_pb_child(page->encoding, LIST);
    ends e;
    RF_TRY(open_ends(r, page, rf_pb_child(message, 1), rf_pb_number(message, 2), first, count, &e));
    for (uint64_t i = 0, length; i < count; i++) {
        RF_TRY(take_length(r, &e, &length));
        if (length == RF_NULL_LIST)
            RF_TRY(rf_lance_add_nulls(r, 1, 0));
        else
            RF_TRY(rf_lance_read_column(r, (int32_t)(page->column + 1), 1,
                                        rf_add(page->first_item, e.at - length), length));
    }
    return RF_OK;
}

static rf_status read_blobs(rf_lance_reader *r, const rf_lance_page *page, uint64_t first,
                            uint64_t count)
{
    rf_cursor packed = rf_pb_child(page->encoding, PACKED_STRUCT), c;
    if (packed.failed || r->leaf->item_bytes)
        return damaged(r);
    RF_TRY(rf_lance_get(r, page, rf_pb_number(rf_pb_child(packed, 2), 1), rf_mul(first, 16),
                        rf_mul(count, 16), &c));
    while (c.left)
        RF_TRY(rf_lance_add_blob(r, rf_take_cursor(&c, 16)));
    return RF_OK;
}

rf_status rf_lance_read_array(rf_lance_reader *r, const rf_lance_page *page, uint32_t depth,
                              uint64_t first, uint64_t count)
{
    const rf_lance_leaf *leaf = r->leaf;
    if (depth < leaf->lists)
        return read_lists(r, page, depth, first, count);
    if (depth > leaf->lists)
        return read_values(r, page, page->encoding, (run){1, first, count, 0});
    if (page->is_blob)
        return read_blobs(r, page, first, count);
    if (!leaf->item_bytes && !leaf->lists && rf_pb_has(page->encoding, LIST))
        return read_old_strings(r, page, first, count);
    return read_values(r, page, page->encoding, (run){leaf->item_bytes, first, count, 0});
}
