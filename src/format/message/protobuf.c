/* Protobuf messages, by a FileDescriptorSet. A field that is left out is zero. */
#include "format/wire/protobuf.h"

#include "format/message/encodings.h"

enum {
    TYPE_SINT32 = 17,
    TYPE_SINT64 = 18,
    LABEL_REPEATED = 3,
};

/* By FieldDescriptorProto.Type. Those with no size are varints. */
static const struct {
    rf_dtype dtype;
    uint8_t size;
} kinds[] = {
    [1] = {RF_FLOAT64, 8}, [2] = {RF_FLOAT32, 4}, [3] = {RF_INT64, 0},   [4] = {RF_UINT64, 0},
    [5] = {RF_INT32, 0},   [6] = {RF_UINT64, 8},  [7] = {RF_UINT32, 4},  [8] = {RF_BOOL, 0},
    [9] = {RF_STRING, 0},  [12] = {RF_BYTES, 0},  [13] = {RF_UINT32, 0}, [14] = {RF_INT32, 0},
    [15] = {RF_INT32, 4},  [16] = {RF_INT64, 8},  [17] = {RF_INT32, 0},  [18] = {RF_INT64, 0}};

static rf_status add_field(rf_message_schema *schema, rf_cursor descriptor, rf_error *err)
{
    uint64_t kind = rf_pb_number(descriptor, 5);
    rf_cursor type_name = rf_pb_child(descriptor, 6);
    rf_take(&type_name, type_name.left && *type_name.at == '.');
    rf_message_field field = {.pb_type = kind < RF_COUNT_OF(kinds) ? (uint32_t)kind : 0,
                              .number = rf_pb_number(descriptor, 3),
                              .is_list = rf_pb_number(descriptor, 4) == LABEL_REPEATED,
                              .length = RF_ANY_LENGTH};
    bool has_default = rf_pb_has(descriptor, 7);
    field.dtype = has_default ? 0 : kinds[field.pb_type].dtype;
    field.type_name = has_default ? "one with a default of its own"
                                  : rf_names_add(&schema->texts, rf_text_of(type_name));
    return rf_schema_add_field(schema, rf_text_of(rf_pb_child(descriptor, 1)), field, err);
}

static rf_status add_type(rf_message_schema *schema, const char *scope, rf_cursor descriptor,
                          uint32_t depth, rf_error *err)
{
    rf_cursor own = rf_pb_child(descriptor, 1);
    if (depth > RF_MAX_NESTING || !own.left || own.left + strlen(scope) > RF_MAX_PATH)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its schema is damaged, or nested too deeply");
    char *name =
        rf_format("%s%s%.*s", scope, *scope ? "." : "", (int)own.left, (const char *)own.at);
    RF_TRY(rf_schema_add_type(schema, name, err));
    rf_pb_field part;
    for (rf_cursor rest = descriptor; rf_pb_take(&rest, 2, &part);)
        RF_TRY(add_field(schema, part.bytes, err));
    while (rf_pb_take(&descriptor, 3, &part))
        RF_TRY(add_type(schema, name, part.bytes, depth + 1, err));
    return RF_OK;
}

rf_status rf_protobuf_parse_schema(rf_cursor text, rf_message_schema *out, rf_error *err)
{
    for (rf_pb_field file, type; rf_pb_take(&text, 1, &file);) {
        const char *package = rf_names_add(&out->texts, rf_text_of(rf_pb_child(file.bytes, 2)));
        if (!package)
            return rf_no_memory(err);
        while (rf_pb_take(&file.bytes, 4, &type))
            RF_TRY(add_type(out, package, type.bytes, 0, err));
    }
    return RF_OK;
}

static rf_status read_type(rf_walk *walk, size_t index, rf_cursor message, const char *path);

static rf_status read_item(rf_walk *walk, const rf_message_field *f, rf_pb_field stored,
                           const char *path)
{
    bool has_bytes = !f->dtype || f->dtype >= RF_STRING;
    if (stored.number && has_bytes == stored.bytes.failed)
        return rf_walk_damaged(walk);
    if (!f->dtype)
        return read_type(walk, f->type, stored.bytes, path);
    if (*path)
        return RF_OK;
    if (has_bytes)
        return rf_walk_add_text(walk, stored.bytes);
    bool is_zigzag = f->pb_type == TYPE_SINT32 || f->pb_type == TYPE_SINT64;
    return rf_walk_add_number(
        walk, f->dtype, is_zigzag ? stored.value >> 1 ^ (0 - (stored.value & 1)) : stored.value);
}

static rf_status read_list(rf_walk *walk, const rf_message_field *f, rf_cursor message,
                           const char *path, uint64_t item)
{
    bool has_numbers = f->dtype && f->dtype < RF_STRING;
    size_t size = kinds[f->pb_type].size;
    uint64_t count = 0;
    walk->out->is_list |= item == RF_ALL_ITEMS;
    if (has_numbers && !*path)
        rf_walk_note_dtype(walk, f->dtype);
    for (rf_pb_field stored; rf_pb_take(&message, f->number, &stored);) {
        bool is_packed = has_numbers && !stored.bytes.failed;
        if (!is_packed && (item == RF_ALL_ITEMS || item == count++))
            RF_TRY(read_item(walk, f, stored, path));
        for (rf_cursor *run = &stored.bytes; is_packed && run->left;) {
            rf_pb_field one = {.value = size ? rf_take_le(run, size) : rf_take_varint(run)};
            if (run->failed)
                return rf_walk_damaged(walk);
            if (item == RF_ALL_ITEMS || item == count++)
                RF_TRY(read_item(walk, f, one, path));
        }
    }
    return RF_OK;
}

static rf_status read_type(rf_walk *walk, size_t index, rf_cursor message, const char *path)
{
    const rf_message_type *type = &walk->schema->types.items[index];
    RF_TRY(rf_walk_enter(walk, type->field_count));
    if (!rf_pb_is_whole(message))
        return rf_walk_damaged(walk);
    for (size_t i = 0; i < type->field_count; i++) {
        const rf_message_field *f = &walk->schema->fields.items[type->first_field + i];
        uint64_t item;
        const char *rest = rf_walk_follow(walk, path, f->name, &item);
        if (!rest)
            continue;
        if (!f->dtype && f->type == RF_NO_TYPE)
            return rf_walk_undefined(walk, f);
        rf_pb_field last = {0}, stored;
        for (rf_cursor own = message; !f->is_list && rf_pb_take(&own, f->number, &stored);)
            last = stored;
        RF_TRY(f->is_list ? read_list(walk, f, message, rest, item)
                          : read_item(walk, f, last, rest));
    }
    walk->depth--;
    return RF_OK;
}

rf_status rf_protobuf_walk(rf_walk *walk, rf_cursor message, const char *path)
{
    return read_type(walk, walk->schema->root, message, path);
}
