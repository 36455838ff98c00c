/* Robots' messages, read by the schemas that come with them: ROS 2's CDR, ROS 1, protobuf and JSON.
 * A path names a field, as "pose.position.x" or "points[0].positions". */
#ifndef RF_FORMAT_MESSAGE_MESSAGE_H
#define RF_FORMAT_MESSAGE_MESSAGE_H

#include "base/cursor.h"
#include "base/names.h"
#include "codec/codecs.h"

#define RF_NO_TYPE SIZE_MAX
#define RF_ANY_LENGTH UINT64_MAX

typedef enum rf_message_encoding {
    RF_ENCODING_CDR,
    RF_ENCODING_ROS1,
    RF_ENCODING_PROTOBUF,
    RF_ENCODING_JSON,
} rf_message_encoding;

typedef struct rf_message_field {
    const char *name, *type_name;
    rf_dtype dtype; /* 0 for a message */
    size_t type;    /* of that; RF_NO_TYPE if it is not defined */
    bool is_list;
    uint64_t length;  /* of that, or RF_ANY_LENGTH */
    uint64_t number;  /* in protobuf */
    uint32_t pb_type; /* a FieldDescriptorProto.Type */
} rf_message_field;

typedef struct rf_message_type {
    const char *name;
    size_t first_field, field_count;
} rf_message_type;

/* JSON describes itself, and has no types here. */
typedef struct rf_message_schema {
    rf_message_encoding encoding;
    RF_VEC(rf_message_type) types;
    RF_VEC(rf_message_field) fields;
    size_t root;
    rf_names texts; /* which the others point to */
} rf_message_schema;

/* For rf_free. NULL if memory ran out. */
static inline char *rf_text_of(rf_cursor bytes)
{
    return rf_strndup(bytes.left ? (const char *)bytes.at : "", bytes.left);
}

/* schema.c. Free it also if this fails. */
rf_status rf_message_schema_parse(rf_cursor encoding, rf_cursor schema_encoding, rf_cursor name,
                                  rf_cursor text, rf_message_schema *out, rf_error *err);
void rf_message_schema_free(rf_message_schema *schema);
/* Whether a type's name ends in this, whatever its package. */
bool rf_message_type_is(rf_cursor name, const char *wanted);
/* The paths of the numbers and lists of numbers that are not in a header or a list of messages, and
 * of a text that is all there is. Free them also if this fails. */
rf_status rf_message_list_paths(const rf_message_schema *schema, rf_cursor example, rf_names *out,
                                rf_error *err);

typedef struct rf_message_number {
    double real;
    uint64_t integer; /* exact, in its low bytes */
} rf_message_number;

/* What a path leads to. Under a message or a list of them, that is all they hold, in order. */
typedef struct rf_selection {
    bool keeps_bytes; /* set by the caller: a list of uint8 is one text, and not numbers */
    bool is_found, is_list;
    rf_dtype dtype; /* of the numbers: float64 if they differ, and 0 if no field is of numbers */
    RF_VEC(rf_message_number) numbers;
    RF_VEC(rf_bytes) texts; /* in the message, or in `tree` */
    struct json_t *tree;
} rf_selection;

/* select.c. Zero the selection to begin, and free it also if this fails. */
rf_status rf_message_select(const rf_message_schema *schema, rf_cursor message, const char *path,
                            rf_selection *out, rf_error *err);
void rf_selection_free(rf_selection *selection);
/* For a field that has one text or run of bytes, or one number. What JSON has is no part of the
 * message's own bytes, so it is added to `copies`, and refused if that is NULL. Its field "data" is
 * in base64. */
rf_status rf_message_bytes(const rf_message_schema *schema, rf_cursor message, const char *path,
                           rf_names *copies, rf_bytes *out, rf_error *err);
rf_status rf_message_integer(const rf_message_schema *schema, rf_cursor message, const char *path,
                             uint64_t *out, rf_error *err);

#endif
