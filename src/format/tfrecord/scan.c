/* From a file's records to its index. */
#include <inttypes.h>

#include "base/limits.h"
#include "codec/crc32c.h"
#include "format/tfrecord/tfrecord.h"
#include "format/wire/protobuf.h"
#include "io/window.h"

#define HEADER_BYTES 12
#define CHECKSUM_BYTES 4
#define MOST_RECORD_BYTES INT32_MAX /* protobuf's own limit */

typedef struct scanner {
    rf_window_reader window;
    const rf_names *keys;
    rf_error *err;
    RF_VEC(rf_tf_list) lists;
    RF_VEC(uint32_t) marks;
    uint64_t records;
} scanner;

uint32_t rf_tfrecord_checksum(const uint8_t *data, size_t size)
{
    uint32_t crc = rf_crc32c(data, size);
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

static rf_status damaged(const scanner *s, const char *what)
{
    return rf_fail(s->err, RF_ERR_CORRUPT, "record %" PRIu64 " %s", s->records, what);
}

static rf_status get(scanner *s, uint64_t offset, uint64_t size, rf_cursor *out)
{
    rf_status status = rf_window_get(&s->window, offset, size, out, s->err);
    if (status == RF_ABSENT)
        return rf_fail(s->err, RF_ERR_TRUNCATED,
                       "it ends inside record %" PRIu64 ": was it downloaded whole?", s->records);
    return status;
}

static rf_status mark(scanner *s, size_t end)
{
    return RF_VEC_APPEND(s->marks, &(uint32_t){(uint32_t)end}, 1) ? RF_OK : rf_no_memory(s->err);
}

static rf_status index_bytes(scanner *s, rf_cursor values, rf_tf_list *list)
{
    list->is_even = true;
    for (rf_pb_field value; rf_pb_next(&values, &value); list->count++) {
        if (value.number != 1 || value.bytes.failed)
            return damaged(s, "has a list of bytes with something else in it");
        RF_TRY(mark(s, list->size - values.left));
        list->is_even &= value.whole.left == s->marks.items[list->first_mark];
    }
    return values.failed ? damaged(s, "has a list of bytes that is cut short") : RF_OK;
}

static rf_status index_integers(scanner *s, rf_cursor values, rf_tf_list *list)
{
    uint64_t group = rf_tf_group_values(list), count = 0;
    for (size_t i = 0; i < values.left; i++)
        if (values.at[i] < 0x80 && ++count % group == 0)
            RF_TRY(mark(s, i + 1));
    list->count = (uint32_t)count;
    list->is_even = count == values.left;
    return RF_OK;
}

static rf_status index_feature(scanner *s, rf_cursor feature, rf_tf_list *list)
{
    rf_cursor values;
    uint64_t kind = rf_pb_case(feature, &values);
    *list = (rf_tf_list){.first_mark = (uint32_t)s->marks.count};
    if (kind < RF_TF_BYTES || kind > RF_TF_INTEGERS)
        return RF_OK;
    list->kind = (uint16_t)kind;
    if (kind != RF_TF_BYTES && values.left) {
        rf_pb_field run;
        if (!rf_pb_next(&values, &run) || run.bytes.failed || values.left) {
            list->kind = RF_TF_UNPACKED;
            return RF_OK;
        }
        values = run.bytes;
    }
    list->offset = rf_window_offset_of(&s->window, values.at);
    list->size = (uint32_t)values.left;
    if (kind == RF_TF_FLOATS) {
        list->count = list->size / sizeof(float);
        list->is_even = true;
        return list->size % sizeof(float) ? damaged(s, "has a part of a float") : RF_OK;
    }
    RF_TRY(kind == RF_TF_BYTES ? index_bytes(s, values, list) : index_integers(s, values, list));
    s->marks.count = list->first_mark + rf_tf_mark_count(list);
    return RF_OK;
}

static rf_status index_example(scanner *s, rf_cursor example)
{
    size_t keys = s->keys->count, first = s->lists.count;
    if ((first + keys) * sizeof(rf_tf_list) + s->marks.count * sizeof(uint32_t) >
        RF_MAX_INDEX_BYTES)
        return rf_fail(s->err, RF_ERR_UNSUPPORTED, "its index would take more than 512 MiB");
    if (!RF_VEC_APPEND(s->lists, NULL, keys))
        return rf_no_memory(s->err);
    memset(s->lists.items + first, 0, keys * sizeof(rf_tf_list));
    bool is_whole = true;
    for (rf_pb_field features, entry; rf_pb_take(&example, 1, &features);) {
        while (rf_pb_take(&features.bytes, 1, &entry)) {
            size_t key = rf_tf_find_key(s->keys, rf_pb_child(entry.bytes, 1));
            is_whole &= rf_pb_is_whole(entry.bytes);
            if (key < keys)
                RF_TRY(index_feature(s, rf_pb_child(entry.bytes, 2), &s->lists.items[first + key]));
        }
        is_whole &= !features.bytes.failed;
    }
    return is_whole && !example.failed ? RF_OK : damaged(s, "is no tf.train.Example");
}

static rf_status index_records(scanner *s)
{
    for (uint64_t offset = 0; offset < s->window.source->size; s->records++) {
        rf_cursor bytes;
        RF_TRY(get(s, offset, HEADER_BYTES, &bytes));
        uint32_t checksum = rf_tfrecord_checksum(bytes.at, sizeof(uint64_t));
        uint64_t size = rf_take_u64(&bytes);
        if (rf_take_u32(&bytes) != checksum)
            return damaged(s, offset ? "has a damaged length"
                                     : "has a damaged length, or this is no plain TFRecord file");
        if (size > MOST_RECORD_BYTES)
            return damaged(s, "is over the limit of 2 GiB");
        RF_TRY(get(s, offset + HEADER_BYTES, size + CHECKSUM_BYTES, &bytes));
        rf_cursor example = rf_take_cursor(&bytes, size);
        if (rf_take_u32(&bytes) != rf_tfrecord_checksum(example.at, size))
            return damaged(s, "does not match its checksum");
        RF_TRY(index_example(s, example));
        offset += HEADER_BYTES + size + CHECKSUM_BYTES;
    }
    return RF_OK;
}

rf_status rf_tfrecord_scan(rf_index_reader *reader, const rf_source *source, const rf_names *keys,
                           rf_byte_vec *out, rf_error *err)
{
    scanner s = {.window = {.reader = reader, .source = source}, .keys = keys, .err = err};
    rf_status status = index_records(&s);
    if (status == RF_OK &&
        !(RF_VEC_APPEND(*out, &s.records, sizeof s.records) &&
          RF_VEC_APPEND(*out, s.lists.items, s.lists.count * sizeof *s.lists.items) &&
          RF_VEC_APPEND(*out, s.marks.items, s.marks.count * sizeof *s.marks.items)))
        status = rf_no_memory(err);
    rf_window_end(&s.window);
    rf_free(s.lists.items);
    rf_free(s.marks.items);
    return status;
}
