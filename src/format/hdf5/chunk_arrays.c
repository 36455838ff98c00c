/* The fixed array and the extensible array. Both keep entries in data blocks, and cut a large
 * block into pages, each with a checksum and with a bit elsewhere that says it was written. */
#include "format/hdf5/structures.h"

typedef struct data_block {
    const char *magic;
    uint64_t address, prefix; /* the prefix is all that comes before the entries */
    uint64_t first, count;    /* positions in the whole array */
    uint64_t entry_bytes, page_entries;
    const uint8_t *written; /* its pages' bits begin at first_bit */
    uint64_t first_bit;
} data_block;

static uint64_t page_count(const data_block *block)
{
    return block->count > block->page_entries ? rf_ceil_div(block->count, block->page_entries) : 0;
}

static rf_status find_in_block(const rf_h5_reader *r, const data_block *block, uint64_t position,
                               rf_chunk_memo *memo)
{
    rf_chunk_memo found = {NULL, block->first, block->count, block->entry_bytes};
    rf_cursor c;
    if (block->address == RF_H5_NOWHERE)
        return RF_ABSENT;
    if (!page_count(block)) {
        RF_TRY(rf_h5_read_summed(r, block->address, block->prefix + found.count * found.entry_bytes,
                                 block->magic, &c));
        rf_take(&c, block->prefix - strlen(block->magic));
    } else {
        uint64_t page = (position - block->first) / block->page_entries,
                 bit = block->first_bit + page;
        if (!block->written)
            return rf_h5_damaged(r, "the chunk index");
        if (!(block->written[bit / 8] & 0x80 >> bit % 8))
            return RF_ABSENT;
        found.first += page * block->page_entries;
        found.count = rf_min(block->page_entries, block->count - page * block->page_entries);
        uint64_t page_bytes = block->page_entries * found.entry_bytes + RF_H5_CHECKSUM_BYTES;
        uint64_t skip = rf_add(block->prefix + RF_H5_CHECKSUM_BYTES, rf_mul(page, page_bytes));
        RF_TRY(rf_h5_read_summed(r, rf_add(block->address, skip), found.count * found.entry_bytes,
                                 "", &c));
    }
    found.entries = c.at;
    *memo = found;
    return RF_OK;
}

#define MOST_PAGE_BITS 32

rf_status rf_h5_fixed_array_find(const rf_h5_reader *r, uint64_t address, uint64_t position,
                                 rf_chunk_memo *memo)
{
    uint64_t a = r->h5->address_bytes;
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, address, 8 + a + r->h5->length_bytes, "FAHD", &c));
    rf_take(&c, 2);
    data_block block = {.magic = "FADB", .prefix = 6 + a, .entry_bytes = rf_take_u8(&c)};
    uint8_t page_bits = rf_take_u8(&c);
    block.count = rf_h5_take_length(r, &c);
    block.address = rf_h5_take_address(r, &c);
    if (page_bits > MOST_PAGE_BITS || position >= block.count)
        return rf_h5_damaged(r, "the chunk index");
    block.page_entries = (uint64_t)1 << page_bits;
    if (page_count(&block) && block.address != RF_H5_NOWHERE) {
        block.prefix += rf_ceil_div(page_count(&block), 8);
        RF_TRY(rf_h5_read_summed(r, block.address, block.prefix, block.magic, &c));
        block.written = c.at + 2 + a;
    }
    return find_in_block(r, &block, position, memo);
}

/* The first few entries are in the index block. After them come super blocks 0, 1, 2..., each of
 * twice as many entries as the last: number s has 2^(s/2) data blocks. The index block points to
 * the data blocks of the first super blocks itself, and to the later super blocks. */
typedef struct extensible {
    uint64_t entry_bytes, inline_entries, least_entries, page_entries, offset_bytes;
    uint64_t inline_supers, inline_blocks, supers;
    uint64_t index_block, end;
} extensible;

static rf_status open_extensible(const rf_h5_reader *r, uint64_t address, extensible *out)
{
    uint64_t l = r->h5->length_bytes;
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, address, 12 + 6 * l + r->h5->address_bytes, "EAHD", &c));
    rf_take(&c, 2);
    extensible e = {.entry_bytes = rf_take_u8(&c)};
    uint8_t position_bits = rf_take_u8(&c);
    e.inline_entries = rf_take_u8(&c);
    e.least_entries = rf_take_u8(&c);
    uint64_t least_pointers = rf_take_u8(&c);
    uint8_t page_bits = rf_take_u8(&c);
    rf_take(&c, 4 * l); /* statistics */
    e.end = rf_h5_take_length(r, &c);
    rf_take(&c, l);
    e.index_block = rf_h5_take_address(r, &c);
    e.supers = rf_sub(1u + position_bits, rf_log2(e.least_entries));
    e.inline_supers = (uint64_t)2 * rf_log2(least_pointers);
    if (!rf_is_power_of_two(e.least_entries) || !rf_is_power_of_two(least_pointers) ||
        position_bits > 62 || page_bits > MOST_PAGE_BITS || e.supers < e.inline_supers)
        return rf_h5_damaged(r, "the chunk index");
    e.inline_blocks = 2 * (least_pointers - 1);
    e.page_entries = (uint64_t)1 << page_bits;
    e.offset_bytes = (position_bits + 7u) / 8;
    *out = e;
    return RF_OK;
}

/* `pointers` stands at the index block's. */
static rf_status find_data_block(const rf_h5_reader *r, const extensible *e, rf_cursor pointers,
                                 uint64_t position, data_block *out)
{
    uint64_t a = r->h5->address_bytes, past_inline = position - e->inline_entries;
    unsigned super = rf_log2(past_inline / e->least_entries + 1);
    if (super >= e->supers)
        return rf_h5_damaged(r, "the chunk index");
    uint64_t blocks = (uint64_t)1 << (super / 2), count = e->least_entries << ((super + 1) / 2);
    uint64_t inside = past_inline - (((uint64_t)1 << super) - 1) * e->least_entries;
    uint64_t number = inside / count;
    *out = (data_block){.magic = "EADB",
                        .address = RF_H5_NOWHERE,
                        .prefix = 6 + a + e->offset_bytes,
                        .first = position - inside % count,
                        .count = count,
                        .entry_bytes = e->entry_bytes,
                        .page_entries = e->page_entries};

    if (super < e->inline_supers) {
        for (unsigned s = 0; s < super; s++)
            number += (uint64_t)1 << (s / 2);
    } else {
        rf_take(&pointers, (e->inline_blocks + super - e->inline_supers) * a);
        uint64_t address = rf_h5_take_address(r, &pointers);
        if (address == RF_H5_NOWHERE)
            return RF_ABSENT;
        uint64_t bitmap = blocks * rf_ceil_div(page_count(out), 8);
        RF_TRY(rf_h5_read_summed(r, address, out->prefix + bitmap + blocks * a, "EASB", &pointers));
        rf_take(&pointers, out->prefix - 4);
        out->written = rf_take(&pointers, bitmap);
        out->first_bit = number * page_count(out);
    }
    rf_take(&pointers, number * a);
    out->address = rf_h5_take_address(r, &pointers);
    return RF_OK;
}

rf_status rf_h5_extensible_array_find(const rf_h5_reader *r, uint64_t address, uint64_t position,
                                      rf_chunk_memo *memo)
{
    extensible e;
    RF_TRY(open_extensible(r, address, &e));
    if (position >= e.end || e.index_block == RF_H5_NOWHERE)
        return RF_ABSENT;
    uint64_t a = r->h5->address_bytes, inline_bytes = e.inline_entries * e.entry_bytes;
    uint64_t pointers = e.inline_blocks + e.supers - e.inline_supers;
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, e.index_block, 6 + a + inline_bytes + pointers * a, "EAIB", &c));
    rf_take(&c, 2 + a);
    const uint8_t *entries = rf_take(&c, inline_bytes);
    if (position < e.inline_entries) {
        *memo = (rf_chunk_memo){entries, 0, e.inline_entries, e.entry_bytes};
        return RF_OK;
    }
    data_block block;
    RF_TRY(find_data_block(r, &e, c, position, &block));
    return find_in_block(r, &block, position, memo);
}
