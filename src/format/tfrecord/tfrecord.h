/* TFRecord files of tf.train.Example messages. A record maps keys to lists of bytes, floats or
 * integers. Nothing in a file says where those lie, so it is scanned once for an index. */
#ifndef RF_FORMAT_TFRECORD_TFRECORD_H
#define RF_FORMAT_TFRECORD_TFRECORD_H

#include "base/names.h"
#include "io/index_reader.h"

/* Raise it when a scan would give another result, or the index's bytes change. */
#define RF_TFRECORD_INDEX_VERSION 1

/* From bytes to integers, these are their fields in a Feature. */
typedef enum rf_tf_kind {
    RF_TF_ABSENT,
    RF_TF_BYTES,
    RF_TF_FLOATS,
    RF_TF_INTEGERS,
    RF_TF_UNPACKED, /* numbers that are not in one run, which TensorFlow never writes */
} rf_tf_kind;

/* The values of one key in one record. Each of bytes begins with its tag and length. */
typedef struct rf_tf_list {
    uint64_t offset;
    uint32_t size, count;
    uint32_t first_mark;
    uint16_t kind;
    uint16_t is_even; /* all values have one size, so it has no marks */
} rf_tf_list;

/* A mark says how far into its list a group of values ends. */
static inline uint64_t rf_tf_group_values(const rf_tf_list *list)
{
    return list->kind == RF_TF_BYTES ? 1 : 256;
}

static inline uint64_t rf_tf_mark_count(const rf_tf_list *list)
{
    return list->is_even ? 0 : list->count / rf_tf_group_values(list);
}

/* Its bytes are a u64 with the number of records, each record's list for each key, and the marks.
 * This points into them. */
typedef struct rf_tf_index {
    uint64_t records;
    const rf_tf_list *lists;
    const uint32_t *marks;
} rf_tf_index;

/* The place of a key among keys that are sorted by their bytes, or their count. */
size_t rf_tf_find_key(const rf_names *keys, rf_cursor key);

/* Reads the whole file, which has been probed, and verifies its checksums. It waits for reads. */
rf_status rf_tfrecord_scan(rf_index_reader *reader, const rf_source *source, const rf_names *keys,
                           rf_byte_vec *out, rf_error *err);
/* What a record stores after its length, and after its data. */
uint32_t rf_tfrecord_checksum(const uint8_t *data, size_t size);

/* The bytes are 8-byte aligned. */
rf_status rf_tf_index_parse(rf_cursor bytes, size_t keys, rf_tf_index *out, rf_error *err);

typedef struct rf_tf_span {
    uint64_t offset, size;
    uint64_t skipped; /* the values that come before the first wanted one */
} rf_tf_span;

/* The bytes of the file that hold a list's values from `first` up to `end`, which it has. */
rf_tf_span rf_tf_find_values(const rf_tf_index *index, const rf_tf_list *list, uint64_t first,
                             uint64_t end);
/* At least the size of any span of so many values. */
uint64_t rf_tf_most_bytes(const rf_tf_index *index, const rf_tf_list *list, uint64_t values);

#endif
