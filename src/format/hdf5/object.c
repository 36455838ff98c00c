/* Object headers: lists of messages, in blocks that continuation messages chain together. */
#include "format/hdf5/structures.h"

enum {
    HEADER_SIZE_WIDTH = 0x03,
    HEADER_TRACKS_ORDER = 0x04,
    HEADER_HAS_THRESHOLDS = 0x10,
    HEADER_HAS_TIMES = 0x20,
    MESSAGE_SHARED = 0x02,
    SHARED_IN_HEAP = 1,
};

typedef struct header {
    const rf_h5_reader *r;
    bool old; /* version 1 */
    uint8_t flags;
    rf_h5_messages *messages;
} header;

/* `c` stands at `address`. */
static rf_status add_messages(const header *h, rf_cursor c, uint64_t address)
{
    const uint8_t *start = c.at;
    size_t prefix = h->old ? 8 : h->flags & HEADER_TRACKS_ORDER ? 6 : 4;
    while (c.left >= prefix) { /* less is a gap */
        rf_cursor fields = rf_take_cursor(&c, prefix);
        rf_h5_message message = {.type = (uint16_t)rf_take_le(&fields, h->old ? 2 : 1),
                                 .address = address + (uint64_t)(c.at - start)};
        message.body = rf_take_cursor(&c, rf_take_u16(&fields));
        message.shared = rf_take_u8(&fields) & MESSAGE_SHARED;
        if (c.failed || h->messages->count >= RF_MAX_OBJECTS)
            return rf_h5_damaged(h->r, "an object header");
        rf_h5_message *slot = RF_VEC_PUSH(*h->messages);
        if (!slot)
            return rf_no_memory(h->r->err);
        *slot = message;
    }
    return RF_OK;
}

static rf_status read_first_block(header *h, uint64_t address)
{
    const rf_h5_reader *r = h->r;
    rf_cursor c;
    RF_TRY(rf_h5_read(r, address, 6, "", &c));
    h->old = c.at[0] == 1;
    if (h->old) {
        RF_TRY(rf_h5_read(r, address + 8, 4, "", &c));
        RF_TRY(rf_h5_read(r, address + 16, rf_take_u32(&c), "", &c));
        return add_messages(h, c, address + 16);
    }
    if (!rf_take_magic(&c, "OHDR") || rf_take_u8(&c) != 2)
        return rf_h5_damaged(r, "an object header");
    h->flags = rf_take_u8(&c);
    uint64_t width = 1u << (h->flags & HEADER_SIZE_WIDTH);
    uint64_t prefix = 6u + (h->flags & HEADER_HAS_TIMES ? 16u : 0u) +
                      (h->flags & HEADER_HAS_THRESHOLDS ? 4u : 0u) + width;
    RF_TRY(rf_h5_read(r, address + prefix - width, width, "", &c));
    RF_TRY(rf_h5_read_summed(r, address, rf_add(prefix, rf_take_le(&c, width)), "", &c));
    rf_take(&c, prefix);
    return add_messages(h, c, address + prefix);
}

static rf_status read_continuation(const header *h, rf_cursor c, uint64_t *bytes_left)
{
    const rf_h5_reader *r = h->r;
    uint64_t address = rf_h5_take_address(r, &c), size = rf_h5_take_length(r, &c);
    if (c.failed || size < 8 || size > *bytes_left)
        return rf_h5_damaged(r, "an object header's chain of blocks");
    *bytes_left -= size;
    if (h->old)
        RF_TRY(rf_h5_read(r, address, size, "", &c));
    else
        RF_TRY(rf_h5_read_summed(r, address, size - RF_H5_CHECKSUM_BYTES, "OCHK", &c));
    return add_messages(h, c, h->old ? address : address + 4);
}

rf_status rf_h5_read_object(const rf_h5_reader *r, uint64_t address, rf_h5_messages *out)
{
    header h = {.r = r, .messages = out};
    RF_TRY(read_first_block(&h, address));
    uint64_t bytes_left = r->h5->source->size; /* ends a chain that loops */
    bool missed = false;
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].type == RF_H5_MSG_CONTINUATION)
            RF_TRY(rf_note_miss(read_continuation(&h, out->items[i].body, &bytes_left), &missed));
    return missed ? RF_AGAIN : RF_OK;
}

const rf_h5_message *rf_h5_find_message(const rf_h5_messages *messages, uint16_t type)
{
    for (size_t i = 0; i < messages->count; i++)
        if (messages->items[i].type == type)
            return &messages->items[i];
    return NULL;
}

rf_status rf_h5_message_body(const rf_h5_reader *r, const rf_h5_message *message, rf_cursor *out)
{
    rf_cursor c = *out = message->body;
    if (!message->shared)
        return RF_OK;
    uint8_t version = rf_take_u8(&c), place = rf_take_u8(&c);
    if (version == 3 && place == SHARED_IN_HEAP)
        return rf_h5_unsupported(r, "%s", "the table of shared header messages");
    rf_take(&c, version == 1 ? 6u + r->h5->length_bytes : 0);
    uint64_t address = rf_h5_take_address(r, &c);
    if (c.failed)
        return rf_h5_damaged(r, "a shared message");

    rf_h5_messages holder = {0};
    rf_status status = rf_h5_read_object(r, address, &holder);
    const rf_h5_message *real = rf_h5_find_message(&holder, message->type);
    if (status == RF_OK && real && !real->shared)
        *out = real->body;
    else if (status == RF_OK)
        status = rf_h5_damaged(r, "a shared message");
    rf_free(holder.items);
    return status;
}
