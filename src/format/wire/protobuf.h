/* Reads protobuf messages in place. Lance's descriptions of pages are looked at a field at a time,
 * straight from the cache, which generated code with its allocations could not do. A message that
 * is absent or malformed is a failed cursor, and has no fields. */
#ifndef RF_FORMAT_WIRE_PROTOBUF_H
#define RF_FORMAT_WIRE_PROTOBUF_H

#include "base/cursor.h"

typedef struct rf_pb_field {
    uint64_t number;
    uint64_t value;  /* of a varint or a fixed-size field */
    rf_cursor bytes; /* failed unless the field has a length */
    rf_cursor whole; /* with its tag */
} rf_pb_field;

/* False at the end, and at damage, which also fails the message. */
static inline bool rf_pb_next(rf_cursor *message, rf_pb_field *field)
{
    if (!message->left)
        return false;
    rf_cursor start = *message;
    uint64_t tag = rf_take_varint(message), type = tag & 7;
    *field = (rf_pb_field){.number = tag >> 3, .bytes = {.failed = true}};
    if (type == 0)
        field->value = rf_take_varint(message);
    else if (type == 2)
        field->bytes = rf_take_cursor(message, rf_take_varint(message));
    else
        field->value = rf_take_le(message, type == 1 ? 8 : type == 5 ? 4 : SIZE_MAX);
    field->whole = rf_cursor_over(start.at, start.left - message->left);
    return !message->failed;
}

/* Steps past the next field of this number. */
static inline bool rf_pb_take(rf_cursor *message, uint64_t number, rf_pb_field *field)
{
    while (rf_pb_next(message, field))
        if (field->number == number)
            return true;
    return false;
}

static inline uint64_t rf_pb_number(rf_cursor message, uint64_t number)
{
    rf_pb_field field;
    return rf_pb_take(&message, number, &field) ? field.value : 0;
}

static inline rf_cursor rf_pb_child(rf_cursor message, uint64_t number)
{
    rf_pb_field field;
    return rf_pb_take(&message, number, &field) ? field.bytes : (rf_cursor){.failed = true};
}

static inline bool rf_pb_has(rf_cursor message, uint64_t number)
{
    return rf_pb_take(&message, number, &(rf_pb_field){0});
}

/* The number of a message's only field, or 0, and the message in that field. */
static inline uint64_t rf_pb_case(rf_cursor message, rf_cursor *chosen)
{
    rf_pb_field field;
    bool found = rf_pb_next(&message, &field) && !field.bytes.failed;
    *chosen = found ? field.bytes : (rf_cursor){.failed = true};
    return found ? field.number : 0;
}

static inline bool rf_pb_is_whole(rf_cursor message)
{
    while (rf_pb_next(&message, &(rf_pb_field){0})) {
    }
    return !message.failed;
}

static inline bool rf_pb_equals(rf_cursor text, const char *wanted)
{
    return text.left == strlen(wanted) && rf_take_magic(&text, wanted);
}

#endif
