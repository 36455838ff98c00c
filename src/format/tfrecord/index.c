/* Finding values through an index. */
#include "format/tfrecord/tfrecord.h"

size_t rf_tf_find_key(const rf_names *keys, rf_cursor key)
{
    for (size_t low = 0, high = key.left ? keys->count : 0; low < high;) {
        size_t middle = (low + high) / 2, length = strlen(keys->items[middle]);
        int order = memcmp(keys->items[middle], key.at, rf_min(length, key.left));
        if (!order && length == key.left)
            return middle;
        if (order ? order < 0 : length < key.left)
            low = middle + 1;
        else
            high = middle;
    }
    return keys->count;
}

static bool is_sound(const rf_tf_list *list, const uint32_t *marks, uint64_t mark_count)
{
    uint64_t own = rf_tf_mark_count(list);
    bool is_in_order = list->kind <= RF_TF_UNPACKED && list->count <= list->size &&
                       list->offset <= INT64_MAX && rf_within(list->first_mark, own, mark_count);
    for (uint64_t i = 0, before = 0; is_in_order && i < own; i++) {
        uint64_t end = marks[list->first_mark + i];
        is_in_order = end > before && end <= list->size;
        before = end;
    }
    return is_in_order;
}

rf_status rf_tf_index_parse(rf_cursor bytes, size_t keys, rf_tf_index *out, rf_error *err)
{
    out->records = rf_take_u64(&bytes);
    uint64_t lists = rf_mul(out->records, keys);
    out->lists = (const void *)rf_take(&bytes, rf_mul(lists, sizeof *out->lists));
    out->marks = (const void *)bytes.at;
    bool ok = !bytes.failed;
    for (uint64_t i = 0; ok && i < lists; i++)
        ok = is_sound(&out->lists[i], out->marks, bytes.left / sizeof *out->marks);
    return ok ? RF_OK : rf_fail(err, RF_ERR_CORRUPT, "its index in the index folder is damaged");
}

/* How far into the list so many groups end. */
static uint64_t end_of(const rf_tf_index *index, const rf_tf_list *list, uint64_t groups)
{
    if (groups > rf_tf_mark_count(list))
        return list->size;
    return groups ? index->marks[list->first_mark + groups - 1] : 0;
}

rf_tf_span rf_tf_find_values(const rf_tf_index *index, const rf_tf_list *list, uint64_t first,
                             uint64_t end)
{
    if (first == end)
        return (rf_tf_span){.offset = list->offset};
    uint64_t each = list->size / list->count, group = rf_tf_group_values(list);
    if (list->is_even)
        return (rf_tf_span){.offset = list->offset + first * each, .size = (end - first) * each};
    uint64_t start = end_of(index, list, first / group);
    return (rf_tf_span){.offset = list->offset + start,
                        .size = end_of(index, list, (end + group - 1) / group) - start,
                        .skipped = first % group};
}

uint64_t rf_tf_most_bytes(const rf_tf_index *index, const rf_tf_list *list, uint64_t values)
{
    if (list->is_even)
        return rf_tf_find_values(index, list, 0, rf_min(values, list->count)).size;
    uint64_t largest = 0, group = rf_tf_group_values(list);
    for (uint64_t i = 0; i <= rf_tf_mark_count(list); i++)
        largest = rf_max(largest, end_of(index, list, i + 1) - end_of(index, list, i));
    return rf_min(list->size, rf_mul(largest, group == 1 ? values : values / group + 2));
}
