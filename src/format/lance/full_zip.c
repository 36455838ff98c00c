/* Pages of large values, each stored whole after a control word that holds its levels. */
#include "codec/fsst.h"
#include "format/lance/block.h"

enum {
    REPETITION_BITS = 1,
    DEFINITION_BITS = 2,
    VALUE_BITS = 3,
    LENGTH_BITS = 4,
    VALUE_CODING = 7,
    LAYERS = 8,
};

typedef struct zip {
    uint64_t definition_bits, control_bytes;
    uint64_t value_bytes, length_bytes; /* one is 0 */
    rf_cursor coding;
} zip;

static rf_status damaged(rf_error *err)
{
    return rf_lance_damaged(err, "a page of large values");
}

static rf_status read_zip(rf_cursor layout, zip *out, rf_error *err)
{
    uint64_t repetition_bits = rf_pb_number(layout, REPETITION_BITS);
    *out = (zip){rf_pb_number(layout, DEFINITION_BITS), 0,
                 rf_ceil_div(rf_pb_number(layout, VALUE_BITS), 8),
                 rf_pb_number(layout, LENGTH_BITS) / 8, rf_pb_child(layout, VALUE_CODING)};
    uint64_t bits = repetition_bits + out->definition_bits;
    out->control_bytes = bits > 16 ? 4 : rf_ceil_div(bits, 8);
    bool is_valid = repetition_bits <= 16 && out->definition_bits <= 16 &&
                    out->value_bytes <= RF_MAX_ROW_BYTES && out->length_bytes <= 8 &&
                    !out->value_bytes != !out->length_bytes;
    return is_valid ? RF_OK : damaged(err);
}

/* A value of varying size, which is coded alone. */
static rf_status unwrap(rf_codecs *codecs, rf_cursor coding, rf_cursor bytes, rf_value *out,
                        rf_error *err)
{
    rf_cursor message;
    uint64_t kind = rf_pb_case(coding, &message);
    if (bytes.failed)
        return damaged(err);
    if (kind == RF_CODING_VARIABLE || kind == RF_CODING_VARIABLE_STRUCT) {
        *out = rf_value_of(bytes.at, bytes.left);
        return RF_OK;
    }
    rf_compression scheme;
    rf_fsst fsst;
    size_t size = rf_mul(bytes.left, RF_FSST_GROWTH);
    rf_cursor table = rf_pb_child(message, 1);
    if (kind == RF_CODING_FSST && rf_pb_has(rf_pb_child(message, 2), RF_CODING_VARIABLE)) {
        RF_TRY(rf_fsst_open((rf_bytes){table.at, table.left}, &fsst, err));
    } else if (kind == RF_CODING_GENERAL &&
               rf_pb_has(rf_pb_child(message, 3), RF_CODING_VARIABLE)) {
        RF_TRY(rf_lance_scheme(message, &scheme, err));
        size = rf_lance_take_inflated_size(scheme, &bytes);
        if (size > RF_MAX_ROW_BYTES)
            return damaged(err);
    } else {
        return rf_fail(err, RF_ERR_UNSUPPORTED, "this coding of large values is not supported");
    }
    uint8_t *data = rf_codecs_spill(codecs, size);
    if (!data)
        return rf_no_memory(err);
    rf_bytes in = {bytes.at, bytes.left};
    if (kind == RF_CODING_FSST)
        RF_TRY(rf_fsst_expand(&fsst, in, data, &size, err));
    else
        RF_TRY(rf_decompress_exact(codecs, scheme, in, data, size, err));
    *out = rf_value_of(data, size);
    return RF_OK;
}

rf_status rf_lance_unzip(rf_codecs *codecs, rf_cursor layout, rf_cursor bytes, rf_value *out,
                         rf_error *err)
{
    zip z;
    RF_TRY(read_zip(layout, &z, err));
    *out = RF_NULL_VALUE;
    if (rf_take_le(&bytes, z.control_bytes))
        return RF_OK;
    uint64_t size = rf_take_le(&bytes, z.length_bytes);
    return size == bytes.left ? unwrap(codecs, z.coding, bytes, out, err) : damaged(err);
}

static rf_status find_row(rf_lance_walk *w, const zip *z, uint64_t row, uint64_t *offset,
                          uint64_t *size)
{
    const rf_lance_page *page = w->page;
    *size = z->control_bytes + z->value_bytes;
    *offset = rf_mul(row, *size);
    if (z->length_bytes || w->r->leaf->lists) {
        uint64_t width = page->sizes[1] / (page->rows + 1);
        rf_cursor c;
        if (!width || width > 8)
            return damaged(w->r->err);
        RF_TRY(rf_lance_get(w->r, page, 1, row * width, 2 * width, &c));
        *offset = rf_take_le(&c, width);
        *size = rf_take_le(&c, width) - *offset;
    }
    return rf_within(*offset, *size, page->sizes[0]) ? RF_OK : damaged(w->r->err);
}

/* A row's parts while they are gathered. */
typedef struct gathered {
    RF_VEC(uint16_t) repetitions, definitions;
    RF_VEC(uint64_t) offsets;
    RF_VEC(uint8_t) data, nulls;
} gathered;

static rf_status gather_value(rf_lance_walk *w, const zip *z, rf_cursor *c, bool is_null,
                              gathered *g)
{
    rf_lance_reader *r = w->r;
    rf_value value = {0};
    uint8_t holds_null = 0;
    if (z->value_bytes) {
        rf_lance_values one;
        rf_lance_buffers buffers = {
            .form = RF_FORM_ZIPPED, .items = {rf_take_cursor(c, z->value_bytes)}, .count = 1};
        RF_TRY(rf_lance_decode_values(r, z->coding, &buffers, 1, &one));
        value = (rf_value){one.data, one.width};
        holds_null = one.nulls && *one.nulls;
    } else if (!is_null) {
        rf_cursor bytes = rf_take_cursor(c, rf_take_le(c, z->length_bytes));
        RF_TRY(unwrap(r->plan->codecs, z->coding, bytes, &value, r->err));
    }
    uint64_t end = g->data.count + value.size;
    if (end > RF_MAX_ROW_BYTES)
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "a row of over 1 GiB is not supported");
    return RF_VEC_APPEND(g->data, value.data, value.size) && RF_VEC_APPEND(g->offsets, &end, 1) &&
                   RF_VEC_APPEND(g->nulls, &holds_null, 1)
               ? RF_OK
               : rf_no_memory(r->err);
}

static rf_status gather_row(rf_lance_walk *w, const zip *z, rf_cursor c, gathered *g)
{
    if (!RF_VEC_APPEND(g->offsets, &(uint64_t){0}, 1))
        return rf_no_memory(w->r->err);
    while (c.left) {
        uint64_t control = rf_take_le(&c, z->control_bytes);
        uint16_t repetition = (uint16_t)(control >> z->definition_bits);
        uint16_t definition = (uint16_t)(control & ((1u << z->definition_bits) - 1));
        if (definition >= w->meaning_count)
            return damaged(w->r->err);
        if (!RF_VEC_APPEND(g->repetitions, &repetition, 1) ||
            !RF_VEC_APPEND(g->definitions, &definition, 1))
            return rf_no_memory(w->r->err);
        if (w->meanings[definition].depth == w->r->leaf->lists)
            RF_TRY(gather_value(w, z, &c, definition, g));
    }
    return c.failed ? damaged(w->r->err) : RF_OK;
}

typedef struct wanted_row {
    const zip *zip;
    uint64_t row;
    gathered *parts;
} wanted_row;

static rf_status make_row(rf_lance_walk *w, const void *user, rf_lance_block *out)
{
    const wanted_row *wanted = user;
    gathered *g = wanted->parts;
    uint64_t offset, size;
    rf_cursor c;
    RF_TRY(find_row(w, wanted->zip, wanted->row, &offset, &size));
    RF_TRY(rf_lance_get(w->r, w->page, 0, offset, size, &c));
    RF_TRY(gather_row(w, wanted->zip, c, g));
    uint64_t count = g->nulls.count;
    *out = (rf_lance_block){.levels = g->definitions.count,
                            .repetitions = (const uint8_t *)g->repetitions.items,
                            .definitions = (const uint8_t *)g->definitions.items,
                            .values = {count, 0, g->data.items, g->offsets.items, g->nulls.items}};
    if (wanted->zip->value_bytes) {
        out->values.width = count ? g->data.count / count : w->r->leaf->item_bytes;
        out->values.offsets = NULL;
    }
    return RF_OK;
}

/* For lists, nulls among numbers and blobs' descriptors, which tasks could not take apart. */
static rf_status read_as_block(rf_lance_walk *w, const zip *z, uint64_t row)
{
    gathered g = {0};
    const rf_lance_block *block;
    rf_status status =
        rf_lance_get_block(w, RF_LANCE_BLOCK, row, make_row, &(wanted_row){z, row, &g}, &block);
    rf_free(g.repetitions.items);
    rf_free(g.definitions.items);
    rf_free(g.offsets.items);
    rf_free(g.data.items);
    rf_free(g.nulls.items);
    RF_TRY(status);
    RF_TRY(rf_lance_walk_rows(w, block, 0, 1));
    return rf_lance_walk_end(w);
}

static bool is_plain(rf_cursor coding)
{
    while (rf_pb_has(coding, RF_CODING_FIXED_LIST)) {
        coding = rf_pb_child(coding, RF_CODING_FIXED_LIST);
        if (rf_pb_number(coding, 3))
            return false;
        coding = rf_pb_child(coding, 2);
    }
    return rf_pb_has(coding, RF_CODING_FLAT);
}

rf_status rf_lance_read_full_zip(rf_lance_walk *w, uint64_t first, uint64_t count)
{
    rf_lance_reader *r = w->r;
    zip z;
    RF_TRY(read_zip(w->layout, &z, r->err));
    RF_TRY(rf_lance_walk_begin(w, rf_pb_child(w->layout, LAYERS)));
    bool is_direct = !r->leaf->lists && !r->descriptor && z.value_bytes == r->leaf->item_bytes &&
                     (z.length_bytes || (!z.control_bytes && is_plain(z.coding)));
    for (uint64_t row = first, offset, size; row < first + count; row++) {
        if (!is_direct) {
            RF_TRY(read_as_block(w, &z, row));
            continue;
        }
        RF_TRY(find_row(w, &z, row, &offset, &size));
        if (z.length_bytes)
            RF_TRY(rf_lance_add_pinned(r, w->layout.at, w->layout.left, RF_EXCERPT_PAGE));
        RF_TRY(rf_lance_add_range(r, r->file->source, w->page->offsets[0] + offset, size,
                                  z.length_bytes ? RF_EXCERPT_ZIPPED : RF_EXCERPT_PLAIN));
    }
    return RF_OK;
}
