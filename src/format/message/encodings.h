/* What the encodings share. */
#ifndef RF_FORMAT_MESSAGE_ENCODINGS_H
#define RF_FORMAT_MESSAGE_ENCODINGS_H

#include "base/limits.h"
#include "format/message/message.h"

#define RF_ALL_ITEMS UINT64_MAX

/* A walk through one message. A path of NULL passes over, and an empty one takes all. */
typedef struct rf_walk {
    const rf_message_schema *schema;
    rf_selection *out;
    rf_error *err;
    uint32_t depth;
    uint64_t steps_left; /* a schema could make a few bytes take for ever */
} rf_walk;

/* What is left of the path inside a field of this name, and which of its items that means. */
const char *rf_walk_follow(rf_walk *walk, const char *path, const char *name, uint64_t *item);
/* For each message that is entered. Lower the depth on leaving it. */
rf_status rf_walk_enter(rf_walk *walk, uint64_t fields);
rf_status rf_walk_damaged(const rf_walk *walk);
rf_status rf_walk_undefined(const rf_walk *walk, const rf_message_field *field);
void rf_walk_note_dtype(rf_walk *walk, rf_dtype dtype);
/* The number is in the low bytes of `bits`. */
rf_status rf_walk_add_number(rf_walk *walk, rf_dtype dtype, uint64_t bits);
rf_status rf_walk_add_text(rf_walk *walk, rf_cursor text);

rf_status rf_ros_walk(rf_walk *walk, rf_cursor message, const char *path);
rf_status rf_protobuf_walk(rf_walk *walk, rf_cursor message, const char *path);
rf_status rf_json_walk(rf_walk *walk, rf_cursor message, const char *path);

/* These add types and their fields, and leave the fields' types to be looked up by name. */
rf_status rf_ros_parse_schema(rf_cursor name, rf_cursor text, rf_message_schema *out,
                              rf_error *err);
rf_status rf_ros_parse_idl(rf_cursor text, rf_message_schema *out, rf_error *err);
rf_status rf_protobuf_parse_schema(rf_cursor text, rf_message_schema *out, rf_error *err);
rf_status rf_json_list_paths(rf_cursor example, rf_names *out, rf_error *err);

/* "package/Name", whether or not "msg/" was between them. One with no package is in `near`'s. */
char *rf_ros_full_name(const char *name, const char *near);

/* Both take over the name, which is NULL if memory ran out. A field joins the last type. */
rf_status rf_schema_add_type(rf_message_schema *schema, char *name, rf_error *err);
rf_status rf_schema_add_field(rf_message_schema *schema, char *name, rf_message_field field,
                              rf_error *err);

#endif
