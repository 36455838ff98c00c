/* Dense storage: an object with many links or attributes keeps their messages in a fractal heap,
 * and their heap IDs in a B-tree.
 *
 * The heap's space is a table whose rows have `width` blocks. The first two rows have blocks of
 * start_bytes, and each later row doubles that. A block too large to be direct is itself a table.
 */
#include "format/hdf5/structures.h"

enum {
    BTREE_LINK_NAMES = 5,
    BTREE_ATTRIBUTE_NAMES = 8,
    ID_MANAGED = 0,
    ID_HUGE = 1,
    HEAP_SUMS_BLOCKS = 0x02,
    MESSAGE_SHARED = 0x02,
};

typedef struct heap {
    const rf_h5_reader *r;
    uint64_t width, start_bytes, direct_bytes, root, huge_tree;
    uint16_t id_bytes, root_rows;
    uint8_t flags, offset_bytes, size_bytes;
    uint16_t message_type;
    rf_h5_messages *messages;
} heap;

static rf_status open_heap(heap *h, uint64_t address)
{
    const rf_h5_reader *r = h->r;
    uint64_t a = r->h5->address_bytes, l = r->h5->length_bytes;
    rf_cursor c;
    RF_TRY(rf_h5_read(r, address, 9, "FRHP", &c));
    rf_take(&c, 3);
    if (rf_take_u16(&c))
        return rf_h5_unsupported(r, "%s", "a compressed heap");
    RF_TRY(rf_h5_read_summed(r, address, 22 + 3 * a + 12 * l, "FRHP", &c));
    rf_take(&c, 1);
    h->id_bytes = rf_take_u16(&c);
    rf_take(&c, 2);
    h->flags = rf_take_u8(&c);
    uint32_t largest_managed = rf_take_u32(&c);
    rf_take(&c, l);
    h->huge_tree = rf_h5_take_address(r, &c);
    rf_take(&c, a + 9 * l); /* free space and statistics */
    h->width = rf_take_u16(&c);
    h->start_bytes = rf_h5_take_length(r, &c);
    h->direct_bytes = rf_h5_take_length(r, &c);
    uint16_t offset_bits = rf_take_u16(&c);
    rf_take(&c, 2);
    h->root = rf_h5_take_address(r, &c);
    h->root_rows = rf_take_u16(&c);
    if (!rf_is_power_of_two(h->width) || !rf_is_power_of_two(h->start_bytes) ||
        h->start_bytes > h->direct_bytes || h->direct_bytes > UINT32_MAX || offset_bits > 64)
        return rf_h5_damaged(r, "a heap's header");
    h->offset_bytes = (uint8_t)((offset_bits + 7) / 8);
    h->size_bytes =
        (uint8_t)rf_min((rf_log2(h->direct_bytes) + 7) / 8, rf_log2(largest_managed) / 8 + 1);
    return RF_OK;
}

static uint64_t block_prefix(const heap *h)
{
    return 5u + h->r->h5->address_bytes + h->offset_bytes;
}

/* Moves from a table to the block in it that holds `offset`. `rows` is 0 for a direct block. */
static rf_status descend(const heap *h, uint64_t *address, uint64_t *rows, uint64_t *offset,
                         uint64_t *block_bytes)
{
    const rf_h5_reader *r = h->r;
    uint64_t first_row = h->width * h->start_bytes;
    unsigned row = *offset < first_row ? 0 : rf_log2(*offset / first_row) + 1;
    *block_bytes = row ? h->start_bytes << (row - 1) : h->start_bytes;
    *offset -= row ? first_row << (row - 1) : 0;
    bool direct = *block_bytes <= h->direct_bytes;
    if (row >= *rows || (!direct && *block_bytes < first_row))
        return rf_h5_damaged(r, "a heap");
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, *address, block_prefix(h) + *rows * h->width * r->h5->address_bytes,
                             "FHIB", &c));
    rf_take(&c,
            block_prefix(h) - 4 + (row * h->width + *offset / *block_bytes) * r->h5->address_bytes);
    *address = rf_h5_take_address(r, &c);
    *offset %= *block_bytes;
    *rows = direct ? 0 : rf_log2(*block_bytes / first_row) + 1;
    return RF_OK;
}

static rf_status find_managed(const heap *h, rf_cursor id, rf_h5_message *message)
{
    const rf_h5_reader *r = h->r;
    uint64_t offset = rf_take_le(&id, h->offset_bytes), size = rf_take_le(&id, h->size_bytes);
    uint64_t address = h->root, rows = h->root_rows, block_bytes = h->start_bytes;
    while (rows)
        RF_TRY(descend(h, &address, &rows, &offset, &block_bytes));
    rf_checksum sum = {h->flags & HEAP_SUMS_BLOCKS ? rf_h5_checksum_passes : NULL, block_prefix(h)};
    rf_cursor block;
    RF_TRY(rf_index_get_verified(r->index, r->h5->source, rf_add(r->h5->base, address), block_bytes,
                                 sum, &block, r->err));
    bool is_block = rf_take_magic(&block, "FHDB");
    rf_take(&block, offset - 4);
    message->body = rf_take_cursor(&block, size);
    message->address = address + offset;
    return is_block && !id.failed && !block.failed ? RF_OK : rf_h5_damaged(r, "a heap");
}

typedef struct huge_key {
    uint64_t number;
    const rf_h5_reader *r;
} huge_key;

static int compare_huge(const void *key, rf_cursor record)
{
    const huge_key *wanted = key;
    rf_take(&record, (uint64_t)wanted->r->h5->address_bytes + wanted->r->h5->length_bytes);
    uint64_t number = rf_h5_take_length(wanted->r, &record);
    return (wanted->number > number) - (wanted->number < number);
}

/* A huge object lies outside the table. Its ID holds its place if that fits, or else a number. */
static rf_status find_huge(const heap *h, rf_cursor id, rf_h5_message *message)
{
    const rf_h5_reader *r = h->r;
    if (id.left < (size_t)r->h5->address_bytes + r->h5->length_bytes) {
        huge_key key = {rf_take_le(&id, rf_min(id.left, 8)), r};
        rf_h5_btree2 tree;
        RF_TRY(rf_h5_btree2_open(r, h->huge_tree, &tree));
        rf_status status = rf_h5_btree2_find(r, &tree, compare_huge, &key, &id);
        if (status == RF_ABSENT)
            return rf_h5_damaged(r, "a heap");
        RF_TRY(status);
    }
    message->address = rf_h5_take_address(r, &id);
    return rf_h5_read(r, message->address, rf_h5_take_length(r, &id), "", &message->body);
}

static rf_status add_record(void *user, rf_cursor record)
{
    const heap *h = user;
    bool is_link = h->message_type == RF_H5_MSG_LINK;
    rf_take(&record, is_link ? 4 : 0); /* the name's hash */
    rf_cursor id = rf_take_cursor(&record, h->id_bytes);
    if (!is_link && rf_take_u8(&record) & MESSAGE_SHARED)
        return RF_OK; /* in the table of shared messages, which is not read */
    rf_h5_message message = {.type = h->message_type};
    unsigned kind = rf_take_u8(&id) >> 4;
    if (kind == ID_MANAGED)
        RF_TRY(find_managed(h, id, &message));
    else if (kind == ID_HUGE)
        RF_TRY(find_huge(h, id, &message));
    else /* tiny: the rest of the ID is the message, and only a link can be that short */
        message = (rf_h5_message){.type = h->message_type, .body = id, .address = RF_H5_NOWHERE};
    rf_h5_message *slot = RF_VEC_PUSH(*h->messages);
    if (!slot)
        return rf_no_memory(h->r->err);
    *slot = message;
    return RF_OK;
}

rf_status rf_h5_add_dense(const rf_h5_reader *r, uint16_t info_type, rf_h5_messages *messages)
{
    const rf_h5_message *info = rf_h5_find_message(messages, info_type);
    if (!info)
        return RF_OK;
    bool of_links = info_type == RF_H5_MSG_LINK_INFO;
    rf_cursor c = info->body;
    rf_take(&c, 1);
    if (rf_take_u8(&c) & 1) /* the highest creation number */
        rf_take(&c, of_links ? 8 : 2);
    uint64_t heap_address = rf_h5_take_address(r, &c), tree_address = rf_h5_take_address(r, &c);
    if (c.failed)
        return rf_h5_damaged(r, "an object header");
    if (heap_address == RF_H5_NOWHERE)
        return RF_OK;

    heap h = {.r = r,
              .message_type = of_links ? RF_H5_MSG_LINK : RF_H5_MSG_ATTRIBUTE,
              .messages = messages};
    rf_h5_btree2 tree;
    bool missed = false;
    RF_TRY(rf_note_miss(open_heap(&h, heap_address), &missed));
    RF_TRY(rf_h5_btree2_open(r, tree_address, &tree));
    if (tree.type != (of_links ? BTREE_LINK_NAMES : BTREE_ATTRIBUTE_NAMES))
        return rf_h5_damaged(r, "an index of names");
    return missed ? RF_AGAIN : rf_h5_btree2_walk(r, &tree, add_record, &h);
}
