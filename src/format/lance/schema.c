/* From a manifest's fields, which are listed depth first, to leaves. */
#include <stdlib.h>

#include "format/lance/table.h"
#include "format/wire/arrow.h"

#define NO_PARENT (-1)

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static rf_dtype dtype_of(const char *type)
{
    static const struct {
        const char *name;
        rf_dtype dtype;
    } types[] = {
        {"bool", RF_BOOL},           {"int8", RF_INT8},     {"uint8", RF_UINT8},
        {"int16", RF_INT16},         {"uint16", RF_UINT16}, {"int32", RF_INT32},
        {"uint32", RF_UINT32},       {"int64", RF_INT64},   {"uint64", RF_UINT64},
        {"halffloat", RF_FLOAT16},   {"float", RF_FLOAT32}, {"double", RF_FLOAT64},
        {"string", RF_STRING},       {"binary", RF_BYTES},  {"large_binary", RF_BYTES},
        {"large_string", RF_STRING}, {"date32", RF_INT32},  {"date64", RF_INT64},
        {"time32", RF_INT32},        {"time64", RF_INT64},  {"timestamp", RF_INT64},
        {"duration", RF_INT64},
    };
    size_t length = strcspn(type, ":"); /* a unit may follow */
    for (size_t i = 0; i < RF_COUNT_OF(types); i++)
        if (strlen(types[i].name) == length && begins_with(type, types[i].name))
            return types[i].dtype;
    return 0;
}

/* "fixed_size_list:fixed_size_list:float:3:2" is two lists of three. Cuts the text up. */
static bool read_type(char *type, rf_lance_leaf *leaf)
{
    static const char list[] = "fixed_size_list:", binary[] = "fixed_size_binary:";
    if ((leaf->is_dictionary = begins_with(type, "dict:")))
        type += strlen("dict:"); /* the values' type, and then the indices' */
    while (begins_with(type, list) || begins_with(type, binary)) {
        char *size = strrchr(type, ':');
        if (leaf->ndim + leaf->lists + 1 >= RF_MAX_RANK)
            return false;
        leaf->shape[leaf->ndim++] = strtoull(size + 1, NULL, 10);
        if (begins_with(type, binary)) {
            leaf->dtype = RF_UINT8;
            break;
        }
        if (size < type + strlen(list))
            return false;
        *size = '\0';
        type += strlen(list);
    }
    leaf->dtype = leaf->dtype ? leaf->dtype : dtype_of(type);
    if (rf_dtype_is_text(leaf->dtype))
        return !leaf->ndim;
    leaf->item_bytes = rf_mul(rf_product(leaf->shape, leaf->ndim), rf_dtype_size(leaf->dtype));
    return leaf->item_bytes && leaf->item_bytes <= RF_MAX_ROW_BYTES;
}

static rf_cursor metadata_of(rf_cursor field, const char *key)
{
    for (rf_pb_field entry; rf_pb_take(&field, 10, &entry);)
        if (rf_pb_equals(rf_pb_child(entry.bytes, 1), key))
            return rf_pb_child(entry.bytes, 2);
    return (rf_cursor){0};
}

static bool has_metadata(rf_cursor field, const char *key, const char *value)
{
    return rf_pb_equals(metadata_of(field, key), value);
}

typedef struct walk {
    rf_lance_table *table;
    rf_cursor rest; /* of the manifest */
    rf_pb_field next;
    bool has_next;
    rf_error *err;
} walk;

static bool next_is_child_of(const walk *w, int32_t parent)
{
    return w->has_next && (int32_t)rf_pb_number(w->next.bytes, 4) == parent;
}

static rf_status add_leaf(walk *w, rf_lance_leaf leaf, const char *name, const char *type,
                          const char *feature)
{
    char *cut = rf_strdup(type);
    leaf.is_blob |= leaf.is_blob_v2;
    bool is_known = cut && !feature && read_type(cut, &leaf);
    rf_free(cut);
    leaf.name = rf_strdup(name);
    leaf.problem = is_known  ? NULL
                   : feature ? rf_format("%s is not supported", feature)
                             : rf_format("the type %s is not supported", type);
    if (cut && leaf.name && (is_known || leaf.problem) && RF_VEC_APPEND(w->table->leaves, &leaf, 1))
        return RF_OK;
    rf_free(leaf.name);
    rf_free(leaf.problem);
    return rf_no_memory(w->err);
}

/* Steps past a field and all under it. With a NULL `outer_name`, adds no leaves. */
static rf_status read_field(walk *w, rf_lance_leaf leaf, const char *outer_name, bool is_item,
                            int depth)
{
    rf_cursor field = w->next.bytes, own_name = rf_pb_child(field, 2), type = rf_pb_child(field, 5);
    if (depth > RF_MAX_NESTING || !rf_pb_is_whole(field) || !type.left || type.left > 255 ||
        own_name.left > 255 || w->table->leaves.count == RF_MAX_COLUMNS)
        return rf_fail(w->err, RF_ERR_CORRUPT, "the schema is damaged, or over the limits");
    w->has_next = rf_pb_take(&w->rest, 1, &w->next);
    rf_text name = {0}, kind = {0};
    rf_text_add(&kind, "%.*s", (int)type.left, (const char *)type.at);
    rf_text_add(&name, "%s", outer_name ? outer_name : "");
    if (!is_item && own_name.left)
        rf_text_add(&name, "%s%.*s", *name.chars ? "/" : "", (int)own_name.left,
                    (const char *)own_name.at);

    int32_t id = leaf.field_ids[leaf.lists] = (int32_t)rf_pb_number(field, 3);
    bool is_list = begins_with(kind.chars, "list") || begins_with(kind.chars, "large_list");
    leaf.is_blob = has_metadata(field, "lance-encoding:blob", "true");
    leaf.is_blob_v2 = has_metadata(field, RF_ARROW_TYPE_KEY, "lance.blob.v2");
    if (has_metadata(field, RF_ARROW_TYPE_KEY, RF_ARROW_TENSOR))
        leaf.tensor_options = metadata_of(field, RF_ARROW_OPTIONS_KEY);
    const char *feature = NULL;
    if (has_metadata(field, "packed", "true") ||
        has_metadata(field, "lance-encoding:packed", "true"))
        feature = leaf.is_blob_v2 ? NULL : "a packed struct";
    if (is_list && leaf.lists == RF_LANCE_MAX_LISTS)
        feature = "a list nested over 4 deep";
    bool holds_leaves =
        (is_list || strcmp(kind.chars, "struct") == 0) && !feature && !leaf.is_blob_v2;
    if (outer_name && !holds_leaves)
        RF_TRY(add_leaf(w, leaf, name.chars, leaf.is_blob_v2 ? "binary" : kind.chars, feature));
    leaf.lists += is_list && holds_leaves;
    while (next_is_child_of(w, id))
        RF_TRY(read_field(w, leaf, outer_name && holds_leaves ? name.chars : NULL, is_list,
                          depth + 1));
    return RF_OK;
}

rf_status rf_lance_read_schema(rf_lance_table *table, rf_cursor manifest, rf_error *err)
{
    walk w = {.table = table, .rest = manifest, .err = err};
    w.has_next = rf_pb_take(&w.rest, 1, &w.next);
    while (next_is_child_of(&w, NO_PARENT))
        RF_TRY(read_field(&w, (rf_lance_leaf){0}, "", false, 0));
    return w.has_next ? rf_lance_damaged(err, "the schema") : RF_OK;
}
