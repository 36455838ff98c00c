/* The encodings. Numbers come out at their stored width, and the rest as rf_parquet_text. */
#include <inttypes.h>

#include "codec/shuffle.h"
#include "format/parquet/reader.h"
#include "format/wire/thrift.h"

enum {
    PLAIN,
    OLD_DICTIONARY = 2,
    RLE,
    DELTA = 5,
    DELTA_LENGTH,
    DELTA_PREFIX,
    DICTIONARY,
    SPLIT
};

bool rf_parquet_uses_dictionary(const rf_parquet_page *page)
{
    return page->is_data && (page->encoding == DICTIONARY || page->encoding == OLD_DICTIONARY);
}

size_t rf_parquet_value_bytes(const rf_parquet_node *leaf)
{
    return rf_dtype_is_text(leaf->dtype) ? sizeof(rf_parquet_text) : leaf->width;
}

/* Up to 56 bits, which lie inside the bytes. */
static inline uint64_t bits_at(rf_cursor bytes, uint64_t bit, unsigned count)
{
    uint64_t word = 0, at = bit / 8;
    if (at + 8 <= bytes.left)
        memcpy(&word, bytes.at + at, 8);
    else if (at < bytes.left)
        memcpy(&word, bytes.at + at, bytes.left - at);
    return word >> bit % 8 & (((uint64_t)1 << count) - 1);
}

void rf_parquet_take_runs(rf_cursor *c, unsigned bits, void *out, size_t item_bytes, size_t count)
{
    uint8_t *narrow = out;
    uint32_t *wide = out;
    for (size_t done = 0, here; done < count && rf_thrift_expect(c, bits <= 32); done += here) {
        uint64_t head = rf_take_varint(c), length = head & 1 ? rf_mul(head / 2, 8) : head / 2;
        here = rf_min(length, count - done);
        if (!(head & 1)) {
            uint64_t value = rf_take_le(c, rf_ceil_div(bits, 8));
            if (item_bytes == 1)
                memset(narrow + done, (int)value, here);
            for (size_t i = 0; item_bytes != 1 && i < here; i++)
                wide[done + i] = (uint32_t)value;
            continue;
        }
        rf_cursor packed = *c;
        if (!rf_take(c, rf_ceil_div(here * bits, 8)))
            return;
        for (size_t i = 0; item_bytes == 1 && i < here; i++)
            narrow[done + i] = (uint8_t)bits_at(packed, i * bits, bits);
        for (size_t i = 0; item_bytes != 1 && i < here; i++)
            wide[done + i] = (uint32_t)bits_at(packed, i * bits, bits);
    }
}

/* The sums wrap, as the writer's differences did. */
static void take_deltas(rf_cursor *c, uint8_t *out, size_t width, uint64_t count)
{
    uint64_t block = rf_take_varint(c), parts = rf_take_varint(c), total = rf_take_varint(c);
    uint64_t value = rf_take_zigzag(c), each = parts ? block / parts : 0, done = 0;
    if (!rf_thrift_expect(c, each && each % 8 == 0 && block <= INT32_MAX && total == count))
        return;
    if (count)
        memcpy(out + done++ * width, &value, width);
    while (done < count && !c->failed) {
        uint64_t least = rf_take_zigzag(c);
        for (rf_cursor widths = rf_take_cursor(c, parts); widths.left && done < count;) {
            unsigned bits = rf_take_u8(&widths), low = (unsigned)rf_min(bits, 32);
            uint64_t here = rf_min(each, count - done);
            rf_cursor packed = rf_take_cursor(c, rf_min(each * bits / 8, c->left));
            if (!rf_thrift_expect(c, bits <= 64 && here * bits <= packed.left * 8))
                return;
            for (uint64_t i = 0; i < here; i++) {
                value += least + bits_at(packed, i * bits, low) +
                         (bits > 32 ? bits_at(packed, i * bits + 32, bits - 32) << 32 : 0);
                memcpy(out + done++ * width, &value, width);
            }
        }
    }
}

static inline void gather(uint8_t *out, const uint8_t *from, const uint32_t *indexes, size_t count,
                          size_t width)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, from + indexes[i] * width, width);
}

static rf_status look_up(rf_parquet_reader *r, rf_parquet_values *v)
{
    uint32_t *indexes, highest = 0;
    size_t width = rf_parquet_value_bytes(r->leaf);
    RF_TRY(rf_parquet_take(r, v->count * sizeof *indexes, &indexes));
    rf_parquet_take_runs(&v->in, rf_take_u8(&v->in), indexes, sizeof *indexes, v->count);
    for (size_t i = 0; !v->in.failed && i < v->count; i++)
        highest = indexes[i] > highest ? indexes[i] : highest;
    if (!rf_thrift_expect(&v->in, highest < v->dictionary_count))
        return RF_OK;
    if (width == 4)
        gather(v->out, v->dictionary, indexes, v->count, 4);
    else if (width == 8)
        gather(v->out, v->dictionary, indexes, v->count, 8);
    else
        gather(v->out, v->dictionary, indexes, v->count, width);
    return RF_OK;
}

static rf_status take_lengths(rf_parquet_reader *r, rf_parquet_values *v, uint32_t **out)
{
    RF_TRY(rf_parquet_take(r, v->count * sizeof **out, out));
    take_deltas(&v->in, (uint8_t *)*out, sizeof **out, v->count);
    return v->in.failed ? rf_parquet_damaged(r->err, "a page") : RF_OK;
}

/* With no lengths, each is the leaf's width or comes before its text. */
static void take_texts(const rf_parquet_reader *r, rf_parquet_values *v, const uint32_t *lengths)
{
    rf_parquet_text *texts = (rf_parquet_text *)v->out;
    for (size_t i = 0; i < v->count && !v->in.failed; i++) {
        uint32_t size = lengths          ? lengths[i]
                        : r->leaf->width ? r->leaf->width
                                         : rf_take_u32(&v->in);
        texts[i] = (rf_parquet_text){v->body_number, (uint32_t)(v->in.at - v->body->data), size};
        rf_take(&v->in, size);
    }
}

static void decode_plain(const rf_parquet_reader *r, rf_parquet_values *v)
{
    if (rf_dtype_is_text(r->leaf->dtype)) {
        take_texts(r, v, NULL);
        return;
    }
    bool is_bits = r->leaf->type == RF_PARQUET_BOOLEAN;
    rf_cursor bytes =
        rf_take_cursor(&v->in, is_bits ? rf_ceil_div(v->count, 8) : v->count * r->leaf->width);
    for (size_t i = 0; is_bits && bytes.left && i < v->count; i++)
        v->out[i] = bytes.at[i / 8] >> i % 8 & 1;
    if (!is_bits && bytes.left)
        memcpy(v->out, bytes.at, bytes.left);
}

/* Goes on with bytes that are in no file. */
static void switch_body(rf_parquet_values *v, const uint8_t *data, uint64_t size)
{
    *v->body = (rf_parquet_body){.data = data, .size = size};
    v->in = rf_cursor_over(data, size);
}

static rf_status undo_split(rf_parquet_reader *r, rf_parquet_values *v)
{
    uint8_t *joined;
    uint64_t size = v->count * r->leaf->width;
    if (!rf_thrift_expect(&v->in, size && size == v->in.left))
        return RF_OK;
    RF_TRY(rf_parquet_take(r, size, &joined));
    rf_unshuffle_bytes(joined, v->in.at, size, r->leaf->width);
    switch_body(v, joined, size);
    decode_plain(r, v);
    return RF_OK;
}

/* Each text begins with some of the one before it. */
static rf_status undo_prefixes(rf_parquet_reader *r, rf_parquet_values *v)
{
    uint32_t *shared, *lengths;
    uint64_t total = 0;
    RF_TRY(take_lengths(r, v, &shared));
    RF_TRY(take_lengths(r, v, &lengths));
    for (size_t i = 0; i < v->count; i++)
        total = rf_add(total, (uint64_t)shared[i] + lengths[i]);
    uint8_t *all, *at;
    RF_TRY(rf_parquet_take(r, total, &all));
    at = all;
    for (size_t i = 0, last = 0; i < v->count; at += last = lengths[i++]) {
        const uint8_t *own = rf_take(&v->in, lengths[i]);
        if (!rf_thrift_expect(&v->in, shared[i] <= last))
            return RF_OK;
        memcpy(at, at - last, shared[i]);
        memcpy(at + shared[i], own, lengths[i]);
        lengths[i] += shared[i];
    }
    switch_body(v, all, total);
    if (rf_dtype_is_text(r->leaf->dtype))
        take_texts(r, v, lengths);
    else
        decode_plain(r, v);
    return RF_OK;
}

rf_status rf_parquet_decode_values(rf_parquet_reader *r, rf_parquet_values *v)
{
    rf_parquet_type type = r->leaf->type;
    uint32_t *lengths;
    if (!v->count)
        return RF_OK;
    if (v->encoding == PLAIN) {
        decode_plain(r, v);
    } else if (v->encoding == DICTIONARY || v->encoding == OLD_DICTIONARY) {
        RF_TRY(look_up(r, v));
    } else if (v->encoding == RLE && type == RF_PARQUET_BOOLEAN) {
        rf_take(&v->in, 4);
        rf_parquet_take_runs(&v->in, 1, v->out, 1, v->count);
    } else if (v->encoding == DELTA && (type == RF_PARQUET_INT32 || type == RF_PARQUET_INT64)) {
        take_deltas(&v->in, v->out, r->leaf->width, v->count);
    } else if (v->encoding == DELTA_LENGTH && type == RF_PARQUET_BYTES) {
        RF_TRY(take_lengths(r, v, &lengths));
        take_texts(r, v, lengths);
    } else if (v->encoding == DELTA_PREFIX && type >= RF_PARQUET_BYTES) {
        RF_TRY(undo_prefixes(r, v));
    } else if (v->encoding == SPLIT) {
        RF_TRY(undo_split(r, v));
    } else {
        return rf_fail(r->err, RF_ERR_UNSUPPORTED,
                       "encoding %" PRIu64 " is not supported for its type", v->encoding);
    }
    return v->in.failed ? rf_parquet_damaged(r->err, "a page") : RF_OK;
}
