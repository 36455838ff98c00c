/* Writes protobuf messages. Zero it to begin. If memory runs out, `failed` is set for good. */
#ifndef RF_FORMAT_WIRE_PROTOBUF_WRITE_H
#define RF_FORMAT_WIRE_PROTOBUF_WRITE_H

#include "base/vec.h"

typedef struct rf_pb {
    RF_VEC(uint8_t) bytes;
    bool failed;
} rf_pb;

static inline void rf_pb_raw(rf_pb *pb, const void *data, size_t size)
{
    pb->failed |= !RF_VEC_APPEND(pb->bytes, data, size);
}

static inline void rf_pb_varint(rf_pb *pb, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        rf_pb_raw(pb, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    rf_pb_raw(pb, &(uint8_t){(uint8_t)value}, 1);
}

static inline void rf_pb_put(rf_pb *pb, unsigned field, uint64_t value)
{
    rf_pb_varint(pb, field << 3);
    rf_pb_varint(pb, value);
}

static inline void rf_pb_put_bytes(rf_pb *pb, unsigned field, const void *data, size_t size)
{
    rf_pb_varint(pb, field << 3 | 2);
    rf_pb_varint(pb, size);
    rf_pb_raw(pb, data, size);
}

static inline void rf_pb_put_text(rf_pb *pb, unsigned field, const char *text)
{
    rf_pb_put_bytes(pb, field, text, strlen(text));
}

/* Adds a message, or packed numbers, and frees that. */
static inline void rf_pb_put_child(rf_pb *pb, unsigned field, rf_pb child)
{
    rf_pb_put_bytes(pb, field, child.bytes.items, child.bytes.count);
    pb->failed |= child.failed;
    rf_free(child.bytes.items);
}

/* A message with this one field. */
static inline rf_pb rf_pb_wrap(unsigned field, rf_pb child)
{
    rf_pb pb = {0};
    rf_pb_put_child(&pb, field, child);
    return pb;
}

#endif
