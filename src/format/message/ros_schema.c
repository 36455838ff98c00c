/* ROS's .msg text: the type's own fields, and then each type that it needs after a line "MSG:". */
#include <stdlib.h>

#include "base/text.h"
#include "format/message/encodings.h"

#define SPACES " \t\r"

/* Recorders leave these out. A definition in the file comes first, and so counts. */
static const char built_in[] = "\nMSG: time\nuint32 sec\nuint32 nsec"
                               "\nMSG: duration\nint32 sec\nint32 nsec"
                               "\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec"
                               "\nMSG: builtin_interfaces/Duration\nint32 sec\nuint32 nanosec";

char *rf_ros_full_name(const char *name, const char *near)
{
    const char *last = strrchr(name, '/');
    if (strcmp(name, "Header") == 0)
        return rf_strdup("std_msgs/Header");
    if (strcmp(name, "time") == 0 || strcmp(name, "duration") == 0 || (!last && !strchr(near, '/')))
        return rf_strdup(name);
    const char *package = last ? name : near;
    return rf_format("%.*s/%s", (int)strcspn(package, "/"), package, last ? last + 1 : name);
}

static rf_dtype dtype_named(const char *name, rf_message_encoding encoding)
{
    if (strcmp(name, "byte") == 0 || strcmp(name, "char") == 0)
        return *name == 'b' && encoding == RF_ENCODING_ROS1 ? RF_INT8 : RF_UINT8;
    for (rf_dtype dtype = RF_BOOL; dtype <= RF_FLOAT64; dtype++)
        if (strcmp(name, rf_dtype_name(dtype)) == 0)
            return dtype;
    return strcmp(name, "string") == 0 ? RF_STRING : 0;
}

/* "type name", perhaps with a default, or else a constant. The type may have a bound or a length.
 */
static rf_status add_line(rf_message_schema *schema, char *line, rf_error *err)
{
    line[strcspn(line, "#")] = '\0';
    char *type = line + strspn(line, SPACES), *name = type + strcspn(type, SPACES);
    if (*name)
        *name++ = '\0';
    name += strspn(name, SPACES);
    size_t length = strcspn(name, SPACES "=");
    if (!length || name[length + strspn(name + length, SPACES)] == '=')
        return RF_OK;
    name[length] = '\0';
    if (strcmp(type, "MSG:") == 0)
        return rf_schema_add_type(schema, rf_ros_full_name(name, ""), err);
    const char *bracket = strchr(type, '[');
    rf_message_field field = {.is_list = bracket, .length = RF_ANY_LENGTH};
    if (bracket && bracket[1] >= '0' && bracket[1] <= '9')
        field.length = rf_min(strtoull(bracket + 1, NULL, 10), UINT32_MAX);
    type[strcspn(type, "[<")] = '\0';
    field.dtype = dtype_named(type, schema->encoding);
    const char *owner = schema->types.items[schema->types.count - 1].name;
    field.type_name =
        field.dtype ? "" : rf_names_add(&schema->texts, rf_ros_full_name(type, owner));
    return rf_schema_add_field(schema, rf_strdup(name), field, err);
}

rf_status rf_ros_parse_schema(rf_cursor name, rf_cursor text, rf_message_schema *out, rf_error *err)
{
    char *own = rf_text_of(name);
    char *lines =
        rf_format("%.*s%s", (int)text.left, text.left ? (const char *)text.at : "", built_in);
    rf_status status =
        own && lines ? rf_schema_add_type(out, rf_ros_full_name(own, ""), err) : rf_no_memory(err);
    for (char *rest = lines; status == RF_OK && rest;)
        status = add_line(out, rf_take_until(&rest, '\n'), err);
    rf_free(own);
    rf_free(lines);
    return status;
}
