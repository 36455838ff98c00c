/* Finds a chunk in any of the six kinds of index. A look-up reads only its own path. */
#include "format/hdf5/structures.h"

#define BTREE_PLAIN_CHUNKS 10
#define BTREE_FILTERED_CHUNKS 11

typedef struct store {
    rf_chunk_store base;
    rf_h5 h5;
    rf_h5_chunking chunking;
    uint32_t rank;
    uint64_t chunk_bytes;
    uint64_t chunk[RF_MAX_RANK];
    uint64_t whole_chunks[RF_MAX_RANK]; /* along each axis, that end inside the array */
    uint64_t stride[RF_MAX_RANK];       /* in an index that is an array */
} store;

/* An address, and for a filtered chunk its size, as wide as is left, and its skipped filters. */
static rf_status parse_entry(const rf_h5_reader *r, rf_cursor entry, rf_chunk *out)
{
    out->offset = rf_h5_take_address(r, &entry);
    if (entry.left) {
        out->size = rf_take_le(&entry, entry.left - 4);
        out->skipped_filters = rf_take_u32(&entry);
    }
    return entry.failed ? rf_h5_damaged(r, "the chunk index") : RF_OK;
}

/* Compares the wanted cell with stored coordinates, which count elements if `scale` is given. */
static int compare_cell(const uint64_t *cell, const uint64_t *scale, uint32_t rank, rf_cursor c)
{
    for (uint32_t d = 0; d < rank; d++) {
        uint64_t wanted = scale ? cell[d] * scale[d] : cell[d], stored = rf_take_u64(&c);
        if (wanted != stored)
            return wanted < stored ? -1 : 1;
    }
    return 0;
}

/* Child i holds the chunks from key i on. A key is a size, a mask and the chunk's first element. */
static rf_status find_in_btree1(const store *s, const rf_h5_reader *r, const uint64_t *cell,
                                rf_chunk *out)
{
    uint64_t a = s->h5.address_bytes, key_bytes = 8 + 8 * ((uint64_t)s->rank + 1);
    uint64_t entry_bytes = key_bytes + a, address = s->chunking.address;
    for (unsigned above = RF_MAX_NESTING;;) {
        rf_cursor c;
        RF_TRY(rf_h5_read(r, address, 8, "TREE", &c));
        uint8_t type = rf_take_u8(&c), level = rf_take_u8(&c);
        uint64_t low = 0, high = rf_take_u16(&c);
        if (type != 1 || level >= above)
            return rf_h5_damaged(r, "the chunk index");
        RF_TRY(rf_h5_read(r, address + 8 + 2 * a, high * entry_bytes, "", &c));
        bool exact = false;
        while (low < high && !exact) {
            uint64_t middle = low + (high - low) / 2;
            int order =
                compare_cell(cell, s->chunk, s->rank,
                             rf_cursor_over(c.at + middle * entry_bytes + 8, key_bytes - 8));
            exact = order == 0;
            if (order < 0)
                high = middle;
            else
                low = middle + 1;
        }
        if (!low || (!level && !exact))
            return RF_ABSENT;
        rf_take(&c, (low - 1) * entry_bytes);
        out->size = rf_take_u32(&c);
        out->skipped_filters = rf_take_u32(&c);
        rf_take(&c, key_bytes - 8);
        address = out->offset = rf_h5_take_address(r, &c);
        if (!level)
            return RF_OK;
        above = level;
    }
}

typedef struct cell_key {
    const uint64_t *cell;
    uint32_t rank;
} cell_key;

/* A record is an entry and then the cell. */
static int compare_record(const void *key, rf_cursor record)
{
    const cell_key *wanted = key;
    rf_take(&record, record.left - (uint64_t)8 * wanted->rank);
    return compare_cell(wanted->cell, NULL, wanted->rank, record);
}

static rf_status find_in_btree2(const store *s, const rf_h5_reader *r, const uint64_t *cell,
                                rf_chunk *out)
{
    rf_h5_btree2 tree;
    RF_TRY(rf_h5_btree2_open(r, s->chunking.address, &tree));
    uint64_t cell_bytes = (uint64_t)8 * s->rank;
    if ((tree.type != BTREE_PLAIN_CHUNKS && tree.type != BTREE_FILTERED_CHUNKS) ||
        tree.record_bytes <= cell_bytes)
        return rf_h5_damaged(r, "the chunk index");
    rf_cursor record;
    RF_TRY(rf_h5_btree2_find(r, &tree, compare_record, &(cell_key){cell, s->rank}, &record));
    return parse_entry(r, rf_take_cursor(&record, record.left - cell_bytes), out);
}

static rf_status find_in_array(const store *s, const rf_h5_reader *r, const uint64_t *cell,
                               rf_chunk_memo *memo, rf_chunk *out)
{
    uint64_t position = 0;
    for (uint32_t d = 0; d < s->rank; d++)
        position = rf_add(position, rf_mul(cell[d], s->stride[d]));
    if (s->chunking.type == RF_H5_IMPLICIT) {
        out->offset = rf_add(s->chunking.address, rf_mul(position, s->chunk_bytes));
        return out->offset == RF_H5_NOWHERE ? rf_h5_damaged(r, "the chunk index") : RF_OK;
    }
    if (position < memo->first || position - memo->first >= memo->count) {
        if (s->chunking.type == RF_H5_FIXED_ARRAY)
            RF_TRY(rf_h5_fixed_array_find(r, s->chunking.address, position, memo));
        else
            RF_TRY(rf_h5_extensible_array_find(r, s->chunking.address, position, memo));
    }
    const uint8_t *entry = memo->entries + (position - memo->first) * memo->entry_bytes;
    return parse_entry(r, rf_cursor_over(entry, memo->entry_bytes), out);
}

/* Gives the chunk's address as its offset. RF_ABSENT if the index has no entry for it. */
static rf_status look_up(const store *s, const rf_h5_reader *r, const uint64_t *cell,
                         rf_chunk_memo *memo, rf_chunk *out)
{
    *out = (rf_chunk){.offset = s->chunking.address, .size = s->chunk_bytes};
    if (s->chunking.address == RF_H5_NOWHERE)
        return RF_ABSENT;
    switch (s->chunking.type) {
    case RF_H5_BTREE1:
        return find_in_btree1(s, r, cell, out);
    case RF_H5_BTREE2:
        return find_in_btree2(s, r, cell, out);
    case RF_H5_SINGLE:
        if (s->chunking.single_filtered) {
            out->size = s->chunking.single_bytes;
            out->skipped_filters = s->chunking.single_skipped;
        }
        return RF_OK;
    default:
        return find_in_array(s, r, cell, memo, out);
    }
}

static rf_status store_find(const rf_chunk_store *base, rf_index_reader *index,
                            const uint64_t *cell, rf_chunk_memo *memo, rf_chunk *out, rf_error *err)
{
    const store *s = (const store *)base;
    rf_status status = look_up(s, &(rf_h5_reader){&s->h5, index, err}, cell, memo, out);
    if (status == RF_ABSENT || (status == RF_OK && out->offset == RF_H5_NOWHERE)) {
        *out = (rf_chunk){0};
        return RF_OK;
    }
    out->source = s->h5.source;
    out->offset = rf_add(out->offset, s->h5.base);
    for (uint32_t d = 0; s->chunking.plain_edges && d < s->rank; d++)
        if (cell[d] >= s->whole_chunks[d])
            out->skipped_filters = UINT32_MAX;
    return status;
}

static void store_destroy(rf_chunk_store *base)
{
    rf_source_release(((store *)base)->h5.source);
    rf_free(base);
}

/* Positions run in C order over the largest shape allowed, but with the unlimited axis first. */
static void set_strides(store *s, const rf_h5_space *space)
{
    uint64_t stride = 1;
    for (int unlimited = 0; unlimited < 2; unlimited++) {
        for (uint32_t d = s->rank; d-- > 0;) {
            if ((space->max_shape[d] == RF_H5_NOWHERE) != unlimited)
                continue;
            s->stride[d] = stride;
            stride = rf_mul(stride, rf_ceil_div(space->max_shape[d], s->chunk[d]));
        }
    }
}

rf_status rf_h5_chunk_store_create(const rf_h5_reader *r, const rf_h5_chunking *chunking,
                                   const rf_chunked_spec *spec, const rf_h5_space *space,
                                   rf_chunk_store **out)
{
    for (uint32_t d = 0; d < spec->rank; d++)
        if (!spec->chunk[d] || (chunking->type == RF_H5_SINGLE && spec->chunk[d] < spec->shape[d]))
            return rf_h5_damaged(r, "the chunks' shape");
    store *s = rf_malloc(sizeof *s);
    if (!s)
        return rf_no_memory(r->err);
    *s = (store){.base = {.find = store_find,
                          .destroy = store_destroy,
                          .is_remote = rf_source_is_remote(r->h5->source)},
                 .h5 = *r->h5,
                 .chunking = *chunking,
                 .rank = spec->rank,
                 .chunk_bytes = rf_mul(rf_product(spec->chunk, spec->rank), spec->element.size)};
    rf_source_retain(s->h5.source);
    for (uint32_t d = 0; d < spec->rank; d++) {
        s->chunk[d] = spec->chunk[d];
        s->whole_chunks[d] = spec->shape[d] / spec->chunk[d];
    }
    set_strides(s, space);
    *out = &s->base;
    return RF_OK;
}
