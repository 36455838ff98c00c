/* Writes Thrift's compact protocol. Zero it to begin a struct. If memory runs out, `out.failed` is
 * set for good. */
#ifndef RF_FORMAT_WIRE_THRIFT_WRITE_H
#define RF_FORMAT_WIRE_THRIFT_WRITE_H

#include "format/wire/protobuf_write.h"
#include "format/wire/thrift.h"

#define RF_THRIFT_MOST_DEPTH 8

typedef struct rf_thrift_writer {
    rf_pb out;
    unsigned depth;
    unsigned last_ids[RF_THRIFT_MOST_DEPTH]; /* of each struct that is open */
} rf_thrift_writer;

static inline void rf_thrift_byte(rf_thrift_writer *w, unsigned byte)
{
    rf_pb_raw(&w->out, &(uint8_t){(uint8_t)byte}, 1);
}

/* Ids must ascend, by at most 15. */
static inline void rf_thrift_put_field(rf_thrift_writer *w, unsigned id, enum rf_thrift_type type)
{
    rf_thrift_byte(w, (id - w->last_ids[w->depth]) << 4 | type);
    w->last_ids[w->depth] = id;
}

/* These two are a list's items. */
static inline void rf_thrift_add_count(rf_thrift_writer *w, uint64_t value)
{
    rf_pb_varint(&w->out, value << 1);
}

static inline void rf_thrift_add_text(rf_thrift_writer *w, const char *text)
{
    rf_pb_varint(&w->out, strlen(text));
    rf_pb_raw(&w->out, text, strlen(text));
}

static inline void rf_thrift_put_i32(rf_thrift_writer *w, unsigned id, uint64_t value)
{
    rf_thrift_put_field(w, id, RF_THRIFT_I32);
    rf_thrift_add_count(w, value);
}

static inline void rf_thrift_put_i64(rf_thrift_writer *w, unsigned id, uint64_t value)
{
    rf_thrift_put_field(w, id, RF_THRIFT_I64);
    rf_thrift_add_count(w, value);
}

static inline void rf_thrift_put_text(rf_thrift_writer *w, unsigned id, const char *text)
{
    rf_thrift_put_field(w, id, RF_THRIFT_BINARY);
    rf_thrift_add_text(w, text);
}

static inline void rf_thrift_put_list(rf_thrift_writer *w, unsigned id, enum rf_thrift_type type,
                                      uint64_t count)
{
    rf_thrift_put_field(w, id, RF_THRIFT_LIST);
    rf_thrift_byte(w, (unsigned)rf_min(count, 15) << 4 | type);
    if (count >= 15)
        rf_pb_varint(&w->out, count);
}

/* With an id of 0, it is a list's item. */
static inline void rf_thrift_begin_struct(rf_thrift_writer *w, unsigned id)
{
    if (id)
        rf_thrift_put_field(w, id, RF_THRIFT_STRUCT);
    w->last_ids[++w->depth] = 0;
}

static inline void rf_thrift_end_struct(rf_thrift_writer *w)
{
    rf_thrift_byte(w, 0);
    w->depth -= w->depth > 0;
}

#endif
