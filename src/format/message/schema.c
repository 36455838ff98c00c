#include "format/message/encodings.h"
#include "format/wire/protobuf.h"

#define MOST_TYPES 4096
#define MOST_PATHS 1024

rf_status rf_schema_add_type(rf_message_schema *schema, char *name, rf_error *err)
{
    rf_message_type type = {.name = rf_names_add(&schema->texts, name),
                            .first_field = schema->fields.count};
    if (schema->types.count == MOST_TYPES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its schema has over 4,096 types");
    return type.name && RF_VEC_APPEND(schema->types, &type, 1) ? RF_OK : rf_no_memory(err);
}

rf_status rf_schema_add_field(rf_message_schema *schema, char *name, rf_message_field field,
                              rf_error *err)
{
    field.name = rf_names_add(&schema->texts, name);
    if (schema->fields.count == RF_MAX_COLUMNS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its schema has over 16,384 fields");
    if (!field.name || !field.type_name || !RF_VEC_APPEND(schema->fields, &field, 1))
        return rf_no_memory(err);
    schema->types.items[schema->types.count - 1].field_count++;
    return RF_OK;
}

static size_t find_type(const rf_message_schema *schema, rf_cursor name)
{
    for (size_t i = 0; i < schema->types.count; i++)
        if (name.left && rf_pb_equals(name, schema->types.items[i].name))
            return i;
    return RF_NO_TYPE;
}

static rf_status find_idl_root(rf_message_schema *schema, rf_cursor name, rf_error *err)
{
    const char *given = rf_names_add(&schema->texts, rf_text_of(name));
    const char *full = given ? rf_names_add(&schema->texts, rf_ros_full_name(given, "")) : NULL;
    if (!full)
        return rf_no_memory(err);
    schema->root = find_type(schema, rf_cursor_over(full, strlen(full)));
    return RF_OK;
}

rf_status rf_message_schema_parse(rf_cursor encoding, rf_cursor schema_encoding, rf_cursor name,
                                  rf_cursor text, rf_message_schema *out, rf_error *err)
{
    static const char *const names[][2] = {[RF_ENCODING_CDR] = {"cdr", "ros2msg"},
                                           [RF_ENCODING_ROS1] = {"ros1", "ros1msg"},
                                           [RF_ENCODING_PROTOBUF] = {"protobuf", "protobuf"}};
    *out = (rf_message_schema){0};
    bool is_idl = rf_pb_equals(encoding, "cdr") && rf_pb_equals(schema_encoding, "ros2idl");
    while (!is_idl && out->encoding < RF_ENCODING_JSON &&
           !(rf_pb_equals(encoding, names[out->encoding][0]) &&
             rf_pb_equals(schema_encoding, names[out->encoding][1])))
        out->encoding++;
    if (out->encoding == RF_ENCODING_JSON && rf_pb_equals(encoding, "json"))
        return RF_OK;
    if (out->encoding == RF_ENCODING_JSON)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its messages are not ROS 2's CDR, ROS 1, protobuf or JSON");
    if (out->encoding == RF_ENCODING_PROTOBUF) {
        RF_TRY(rf_protobuf_parse_schema(text, out, err));
        out->root = find_type(out, name);
    } else if (is_idl) {
        RF_TRY(rf_ros_parse_idl(text, out, err));
        RF_TRY(find_idl_root(out, name, err));
    } else {
        RF_TRY(rf_ros_parse_schema(name, text, out, err));
    }
    for (size_t i = 0; i < out->fields.count; i++) {
        rf_message_field *f = &out->fields.items[i];
        f->type = f->dtype ? RF_NO_TYPE
                           : find_type(out, rf_cursor_over(f->type_name, strlen(f->type_name)));
    }
    return out->root == RF_NO_TYPE
               ? rf_fail(err, RF_ERR_UNSUPPORTED, "its schema does not define its type")
               : RF_OK;
}

void rf_message_schema_free(rf_message_schema *schema)
{
    rf_free(schema->types.items);
    rf_free(schema->fields.items);
    rf_names_free(&schema->texts);
}

bool rf_message_type_is(rf_cursor name, const char *wanted)
{
    size_t start = name.left;
    while (start && name.at[start - 1] != '/' && name.at[start - 1] != '.')
        start--;
    rf_take(&name, start);
    return rf_pb_equals(name, wanted);
}

typedef struct listing {
    const rf_message_schema *schema;
    rf_names *out;
    size_t visits_left;
    rf_error *err;
} listing;

static rf_status list_type(listing *l, size_t index, const char *prefix, uint32_t depth)
{
    const rf_message_type *type = &l->schema->types.items[index];
    for (size_t i = 0; i < type->field_count && l->visits_left && l->out->count < MOST_PATHS; i++) {
        const rf_message_field *f = &l->schema->fields.items[type->first_field + i];
        bool is_lone_text =
            f->dtype == RF_STRING && !f->is_list && !depth && type->field_count == 1;
        bool is_blob = f->dtype == RF_UINT8 && f->is_list && f->length == RF_ANY_LENGTH;
        bool is_number = f->dtype && f->dtype < RF_STRING && !is_blob;
        bool is_inner = f->type != RF_NO_TYPE && !f->is_list && strcmp(f->name, "header") != 0 &&
                        f->type != index && depth < RF_MAX_NESTING;
        l->visits_left--;
        if (!is_number && !is_lone_text && !is_inner)
            continue;
        char *path = rf_format("%s%s%s", prefix, depth ? "." : "", f->name);
        if (!path || (!is_inner && !rf_names_add(l->out, path)))
            return rf_no_memory(l->err);
        if (is_inner) {
            rf_status status = list_type(l, f->type, path, depth + 1);
            rf_free(path);
            RF_TRY(status);
        }
    }
    return RF_OK;
}

rf_status rf_message_list_paths(const rf_message_schema *schema, rf_cursor example, rf_names *out,
                                rf_error *err)
{
    if (schema->encoding == RF_ENCODING_JSON)
        return rf_json_list_paths(example, out, err);
    return list_type(&(listing){schema, out, RF_MAX_COLUMNS, err}, schema->root, "", 0);
}
