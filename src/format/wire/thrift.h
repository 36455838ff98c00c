/* Thrift's compact protocol, read in place. Anything wrong fails the cursor. */
#ifndef RF_FORMAT_WIRE_THRIFT_H
#define RF_FORMAT_WIRE_THRIFT_H

#include "base/cursor.h"

enum rf_thrift_type {
    RF_THRIFT_TRUE = 1,
    RF_THRIFT_FALSE,
    RF_THRIFT_BYTE,
    RF_THRIFT_I16,
    RF_THRIFT_I32,
    RF_THRIFT_I64,
    RF_THRIFT_DOUBLE,
    RF_THRIFT_BINARY,
    RF_THRIFT_LIST,
    RF_THRIFT_SET,
    RF_THRIFT_MAP,
    RF_THRIFT_STRUCT,
};

/* Zero it to begin a struct. */
typedef struct rf_thrift_field {
    uint64_t id;
    uint8_t type;
} rf_thrift_field;

static inline uint64_t rf_take_zigzag(rf_cursor *c)
{
    uint64_t value = rf_take_varint(c);
    return value >> 1 ^ -(value & 1);
}

static inline bool rf_thrift_expect(rf_cursor *c, bool condition)
{
    if (!condition)
        rf_take(c, UINT64_MAX);
    return !c->failed;
}

/* False at the struct's end. The caller must read or skip each field. */
static inline bool rf_thrift_next(rf_cursor *c, rf_thrift_field *field)
{
    uint8_t head = rf_take_u8(c);
    field->type = head & 15;
    if (head)
        field->id = head >> 4 ? field->id + (head >> 4) : rf_take_zigzag(c);
    return head;
}

/* An integer that is not negative. */
static inline uint64_t rf_thrift_count(rf_cursor *c, rf_thrift_field field)
{
    uint64_t value = field.type == RF_THRIFT_BYTE ? rf_take_u8(c) : rf_take_zigzag(c);
    bool is_integer = field.type >= RF_THRIFT_BYTE && field.type <= RF_THRIFT_I64;
    return rf_thrift_expect(c, is_integer && value <= INT64_MAX) ? value : 0;
}

/* Begins a list, and gives its length, which is at most the bytes that are left. */
static inline uint64_t rf_thrift_list(rf_cursor *c, uint8_t *item_type)
{
    uint8_t head = rf_take_u8(c);
    uint64_t count = head >> 4 == 15 ? rf_take_varint(c) : head >> 4;
    *item_type = head & 15;
    return rf_thrift_expect(c, count <= c->left) ? count : 0;
}

/* Whether it is the struct with this number, whose fields then follow. */
static inline bool rf_thrift_is_struct(rf_thrift_field field, uint64_t id)
{
    return field.id == id && field.type == RF_THRIFT_STRUCT;
}

void rf_thrift_skip(rf_cursor *c, rf_thrift_field field);

#endif
