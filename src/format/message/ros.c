/* ROS 1's and ROS 2's messages: the fields one after another. ROS 2's are CDR, in which a number is
 * aligned to its size, and a string ends with a NUL. Bytes may follow the last field. */
#include "format/message/encodings.h"

typedef struct reader {
    rf_walk *walk;
    rf_cursor bytes;
    size_t size; /* from where alignment is counted */
    bool is_cdr, is_big_endian;
} reader;

static void align(reader *r, size_t size)
{
    if (r->is_cdr)
        rf_take(&r->bytes, (size - (r->size - r->bytes.left) % size) % size);
}

static uint64_t take_number(reader *r, size_t size)
{
    align(r, size);
    uint64_t bits = rf_take_le(&r->bytes, size);
    return r->is_big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static rf_status read_numbers(reader *r, const rf_message_field *f, uint64_t count, bool is_wanted,
                              uint64_t item)
{
    size_t size = rf_dtype_size(f->dtype);
    if (count)
        align(r, size);
    reader own = {.bytes = rf_take_cursor(&r->bytes, count * size),
                  .is_big_endian = r->is_big_endian};
    if (!is_wanted || r->bytes.failed)
        return RF_OK;
    if (f->is_list && f->dtype == RF_UINT8 && r->walk->out->keeps_bytes)
        return rf_walk_add_text(r->walk, own.bytes);
    rf_walk_note_dtype(r->walk, f->dtype);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = take_number(&own, size);
        if (item == RF_ALL_ITEMS || item == i)
            RF_TRY(rf_walk_add_number(r->walk, f->dtype, bits));
    }
    return RF_OK;
}

static rf_status read_string(reader *r, bool is_wanted)
{
    rf_cursor text = rf_take_cursor(&r->bytes, take_number(r, sizeof(uint32_t)));
    text.left -= r->is_cdr && text.left && !text.at[text.left - 1];
    return is_wanted ? rf_walk_add_text(r->walk, text) : RF_OK;
}

static rf_status read_type(reader *r, size_t index, const char *path);

static rf_status read_field(reader *r, const rf_message_field *f, const char *path, uint64_t item)
{
    uint64_t count = f->is_list ? f->length : 1;
    if (count == RF_ANY_LENGTH)
        count = take_number(r, sizeof(uint32_t));
    r->walk->out->is_list |= path && f->is_list && item == RF_ALL_ITEMS;
    if (f->dtype && f->dtype != RF_STRING)
        return read_numbers(r, f, count, path && !*path, item);
    if (count && !f->dtype && f->type == RF_NO_TYPE)
        return rf_walk_undefined(r->walk, f);
    for (uint64_t i = 0; i < count && !r->bytes.failed; i++) {
        const char *own = item == RF_ALL_ITEMS || item == i ? path : NULL;
        RF_TRY(f->dtype ? read_string(r, own && !*own) : read_type(r, f->type, own));
    }
    return RF_OK;
}

static rf_status read_type(reader *r, size_t index, const char *path)
{
    const rf_message_schema *schema = r->walk->schema;
    const rf_message_type *type = &schema->types.items[index];
    RF_TRY(rf_walk_enter(r->walk, type->field_count));
    if (!type->field_count && r->is_cdr)
        rf_take_u8(&r->bytes);
    for (size_t i = 0; i < type->field_count; i++) {
        const rf_message_field *f = &schema->fields.items[type->first_field + i];
        uint64_t item;
        const char *rest = rf_walk_follow(r->walk, path, f->name, &item);
        RF_TRY(read_field(r, f, rest, item));
        if (path && rest && *path && r->walk->depth == 1)
            break;
    }
    r->walk->depth--;
    return r->bytes.failed ? rf_walk_damaged(r->walk) : RF_OK;
}

rf_status rf_ros_walk(rf_walk *walk, rf_cursor message, const char *path)
{
    reader r = {.walk = walk, .is_cdr = walk->schema->encoding == RF_ENCODING_CDR};
    if (r.is_cdr) {
        uint32_t kind = rf_take_be32(&message) >> 16;
        if (kind > 1)
            return rf_fail(walk->err, RF_ERR_UNSUPPORTED, "a message is not plain CDR");
        r.is_big_endian = kind == 0;
    }
    r.bytes = message;
    r.size = message.left;
    return read_type(&r, walk->schema->root, path);
}
