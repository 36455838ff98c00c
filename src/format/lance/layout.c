/* Chooses the reader for a PageLayout, and reads the two small ones: constants and blobs. */
#include <inttypes.h>

#include "format/lance/block.h"

enum {
    MINI_BLOCK = 1,
    CONSTANT = 2,
    FULL_ZIP = 3,
    BLOB = 4,
};

enum {
    LAYERS = 5,
    INLINE_VALUE = 6,
    REPETITION_CODING = 7,
    DEFINITION_CODING = 8,
    REPETITION_COUNT = 9,
    DEFINITION_COUNT = 10,
};

enum {
    BLOB_INLINE,
    BLOB_PACKED,
    BLOB_DEDICATED,
};

static rf_status damaged(const rf_lance_reader *r)
{
    return rf_lance_damaged(r->err, "a page");
}

static rf_status read_levels(rf_lance_walk *w, uint32_t buffer, uint64_t coding_field,
                             uint64_t count_field, const uint8_t **levels, uint64_t *count)
{
    rf_cursor bytes, coding = rf_pb_child(w->layout, coding_field);
    RF_TRY(rf_lance_get(w->r, w->page, buffer, 0, w->page->sizes[buffer], &bytes));
    if (!bytes.left)
        return RF_OK;
    uint64_t found = coding.failed ? bytes.left / 2 : rf_pb_number(w->layout, count_field);
    if (!found || (*count && *count != found))
        return damaged(w->r);
    *count = found;
    *levels = bytes.at;
    return coding.failed ? RF_OK : rf_lance_decode_levels(w->r, coding, bytes, found, levels);
}

/* The value is the last of some Arrow buffers. */
static rf_status read_stored_value(rf_lance_walk *w, rf_cursor *value)
{
    rf_cursor c;
    RF_TRY(rf_lance_get(w->r, w->page, 0, 0, w->page->sizes[0], &c));
    rf_cursor sizes = rf_take_cursor(&c, 4 * (uint64_t)rf_take_u32(&c));
    while (sizes.left)
        *value = rf_take_cursor(&c, rf_take_u32(&sizes));
    return value->failed ? damaged(w->r) : RF_OK;
}

static rf_status make_constant(rf_lance_walk *w, const void *user, rf_lance_block *out)
{
    const rf_lance_leaf *leaf = w->r->leaf;
    uint32_t buffers = w->page->buffer_count;
    rf_cursor value = rf_pb_child(w->layout, INLINE_VALUE);
    out->is_constant = true;
    if (buffers % 2)
        RF_TRY(read_stored_value(w, &value));
    if (buffers >= 2) {
        RF_TRY(read_levels(w, buffers - 2, REPETITION_CODING, REPETITION_COUNT, &out->repetitions,
                           &out->levels));
        RF_TRY(read_levels(w, buffers - 1, DEFINITION_CODING, DEFINITION_COUNT, &out->definitions,
                           &out->levels));
    }
    if (value.failed)
        return RF_OK;
    out->values = (rf_lance_values){.count = 1, .width = leaf->item_bytes, .data = value.at};
    if (leaf->dtype == RF_BOOL && !leaf->ndim && value.left) {
        out->values.data = (const uint8_t *)(*value.at & 1 ? "\1" : "");
    } else if (!leaf->item_bytes) {
        uint64_t *offsets;
        RF_TRY(rf_lance_allocate(w->r, 16, &offsets));
        offsets[0] = 0;
        offsets[1] = value.left;
        out->values.offsets = offsets;
    } else if (value.left != leaf->item_bytes) {
        return damaged(w->r);
    }
    return RF_OK;
}

static rf_status read_constant(rf_lance_walk *w, uint64_t first, uint64_t count)
{
    const rf_lance_block *block;
    RF_TRY(rf_lance_walk_begin(w, rf_pb_child(w->layout, LAYERS)));
    RF_TRY(rf_lance_get_block(w, RF_LANCE_BLOCK, 0, make_constant, NULL, &block));
    RF_TRY(rf_lance_walk_rows(w, block, first, count));
    return rf_lance_walk_end(w);
}

static rf_status read_values(rf_lance_reader *r, const rf_lance_page *page, rf_cursor layout,
                             uint64_t first, uint64_t count)
{
    rf_lance_walk w = {.r = r, .page = page};
    uint64_t kind = rf_pb_case(layout, &w.layout);
    if (kind == MINI_BLOCK)
        return rf_lance_read_mini_block(&w, first, count);
    if (kind == FULL_ZIP)
        return rf_lance_read_full_zip(&w, first, count);
    if (kind == CONSTANT)
        return read_constant(&w, first, count);
    return kind ? rf_fail(r->err, RF_ERR_UNSUPPORTED, "page layout %" PRIu64 " is not supported",
                          kind)
                : damaged(r);
}

rf_status rf_lance_add_blob(rf_lance_reader *r, rf_cursor descriptor)
{
    uint64_t offset = rf_take_u64(&descriptor), size = rf_take_u64(&descriptor);
    if (descriptor.failed)
        return damaged(r);
    return !size && offset ? rf_lance_add_nulls(r, 1, 0)
                           : rf_lance_add_range(r, r->file->source, offset, size, RF_EXCERPT_PLAIN);
}

static rf_status add_blob_v2(rf_lance_reader *r, rf_cursor descriptor)
{
    uint8_t kind = rf_take_u8(&descriptor);
    uint64_t offset = rf_take_u64(&descriptor), size = rf_take_u64(&descriptor);
    uint32_t sidecar = rf_take_u32(&descriptor);
    const rf_source *source = r->file->source;
    if (descriptor.failed)
        return damaged(r);
    if (kind > BLOB_DEDICATED)
        return rf_fail(r->err, RF_ERR_UNSUPPORTED,
                       "a blob that lies outside the table is not read");
    if (kind != BLOB_INLINE) {
        RF_TRY(rf_lance_sidecar(r->table, source, sidecar, &source, r->err));
        RF_TRY(rf_index_probe(r->plan->index, source, r->err));
    }
    return rf_lance_add_range(r, source, kind == BLOB_DEDICATED ? 0 : offset, size,
                              RF_EXCERPT_PLAIN);
}

rf_status rf_lance_read_layout(rf_lance_reader *r, const rf_lance_page *page, uint64_t first,
                               uint64_t count)
{
    bool is_v1 = rf_pb_has(page->encoding, BLOB);
    if (!is_v1 && !r->leaf->is_blob_v2)
        return read_values(r, page, page->encoding, first, count);
    if (r->leaf->lists || r->leaf->item_bytes)
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "a list of blobs is not supported");
    rf_cursor layout = is_v1 ? rf_pb_child(rf_pb_child(page->encoding, BLOB), 1) : page->encoding;
    for (uint64_t row = first; row < first + count; row++) {
        rf_value found = RF_NULL_VALUE;
        r->descriptor = &found;
        rf_status status = read_values(r, page, layout, row, 1);
        r->descriptor = NULL;
        RF_TRY(status);
        rf_cursor descriptor = rf_cursor_over(found.data, found.size);
        if (!found.data)
            RF_TRY(rf_lance_add_nulls(r, 1, 0));
        else if (is_v1)
            RF_TRY(rf_lance_add_blob(r, descriptor));
        else
            RF_TRY(add_blob_v2(r, descriptor));
    }
    return RF_OK;
}
