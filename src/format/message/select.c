#include <jansson.h>
#include <stdlib.h>

#include <libavutil/base64.h>
#include <limits.h>

#include "base/number.h"
#include "format/message/encodings.h"

#define LEAST_STEPS 4096
#define STEPS_A_BYTE 64
#define MOST_VALUES ((size_t)1 << 24)

const char *rf_walk_follow(rf_walk *walk, const char *path, const char *name, uint64_t *item)
{
    *item = RF_ALL_ITEMS;
    if (!path || !*path)
        return path;
    if (strncmp(path, name, strlen(name)) != 0)
        return NULL;
    path += strlen(name);
    if (*path == '[') {
        char *end;
        *item = rf_min(strtoull(path + 1, &end, 10), RF_ALL_ITEMS - 1);
        if (end == path + 1 || *end != ']')
            return NULL;
        path = end + 1;
    }
    walk->out->is_found |= !*path;
    return !*path ? path : *path == '.' && path[1] ? path + 1 : NULL;
}

rf_status rf_walk_enter(rf_walk *walk, uint64_t fields)
{
    if (++walk->depth > RF_MAX_NESTING || walk->steps_left <= fields)
        return rf_fail(walk->err, RF_ERR_UNSUPPORTED,
                       "a message is nested too deeply or too often");
    walk->steps_left -= fields + 1;
    return RF_OK;
}

rf_status rf_walk_damaged(const rf_walk *walk)
{
    return rf_fail(walk->err, RF_ERR_CORRUPT, "a message does not fit its schema");
}

rf_status rf_walk_undefined(const rf_walk *walk, const rf_message_field *field)
{
    return rf_fail(walk->err, RF_ERR_UNSUPPORTED, "the type of '%s', %s, is not known", field->name,
                   field->type_name);
}

void rf_walk_note_dtype(rf_walk *walk, rf_dtype dtype)
{
    rf_selection *out = walk->out;
    out->dtype = !out->dtype || out->dtype == dtype ? dtype : RF_FLOAT64;
}

rf_status rf_walk_add_number(rf_walk *walk, rf_dtype dtype, uint64_t bits)
{
    if (walk->out->numbers.count == MOST_VALUES)
        return rf_fail(walk->err, RF_ERR_UNSUPPORTED, "a field has over 2^24 numbers");
    bits = dtype == RF_BOOL ? bits != 0 : bits;
    union {
        uint64_t bits;
        uint8_t bytes[sizeof(uint64_t)];
    } stored = {bits};
    rf_message_number number = {rf_number_at(dtype, stored.bytes, 0), bits};
    rf_walk_note_dtype(walk, dtype);
    return RF_VEC_APPEND(walk->out->numbers, &number, 1) ? RF_OK : rf_no_memory(walk->err);
}

rf_status rf_walk_add_text(rf_walk *walk, rf_cursor text)
{
    return RF_VEC_APPEND(walk->out->texts, (&(rf_bytes){text.at, text.left}), 1)
               ? RF_OK
               : rf_no_memory(walk->err);
}

rf_status rf_message_select(const rf_message_schema *schema, rf_cursor message, const char *path,
                            rf_selection *out, rf_error *err)
{
    rf_walk walk = {.schema = schema,
                    .out = out,
                    .err = err,
                    .steps_left = LEAST_STEPS + STEPS_A_BYTE * message.left};
    out->is_found = !*path;
    if (schema->encoding == RF_ENCODING_JSON)
        return rf_json_walk(&walk, message, path);
    return schema->encoding == RF_ENCODING_PROTOBUF ? rf_protobuf_walk(&walk, message, path)
                                                    : rf_ros_walk(&walk, message, path);
}

void rf_selection_free(rf_selection *selection)
{
    rf_free(selection->numbers.items);
    rf_free(selection->texts.items);
    json_decref(selection->tree);
}

static rf_status lacks(const char *path, rf_error *err)
{
    return rf_fail(err, RF_ERR_UNSUPPORTED, "its messages lack the usual field '%s'", path);
}

static rf_status copy_from_json(rf_bytes *text, bool is_base64, rf_names *copies, rf_error *err)
{
    char *copy = rf_names_add(copies, rf_text_of(rf_cursor_over(text->data, text->size)));
    if (!copy)
        return rf_no_memory(err);
    int size = (int)rf_min(text->size, INT_MAX);
    if (is_base64)
        size = av_base64_decode((uint8_t *)copy, (const char *)text->data, size);
    *text = (rf_bytes){(const uint8_t *)copy, is_base64 ? (size_t)size : strlen(copy)};
    return size < 0 ? rf_fail(err, RF_ERR_CORRUPT, "its data is not base64") : RF_OK;
}

rf_status rf_message_bytes(const rf_message_schema *schema, rf_cursor message, const char *path,
                           rf_names *copies, rf_bytes *out, rf_error *err)
{
    bool is_json = schema->encoding == RF_ENCODING_JSON;
    if (is_json && !copies)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "video in JSON is not read");
    rf_selection found = {.keeps_bytes = true};
    rf_status status = rf_message_select(schema, message, path, &found, err);
    if (status == RF_OK && found.texts.count != 1)
        status = lacks(path, err);
    *out = status == RF_OK ? found.texts.items[0] : (rf_bytes){0};
    if (status == RF_OK && is_json)
        status = copy_from_json(out, strcmp(path, "data") == 0, copies, err);
    rf_selection_free(&found);
    return status;
}

rf_status rf_message_integer(const rf_message_schema *schema, rf_cursor message, const char *path,
                             uint64_t *out, rf_error *err)
{
    rf_selection found = {0};
    rf_status status = rf_message_select(schema, message, path, &found, err);
    if (status == RF_OK && found.numbers.count != 1)
        status = lacks(path, err);
    rf_message_number number = status == RF_OK ? found.numbers.items[0] : (rf_message_number){0};
    bool is_real = found.dtype == RF_FLOAT64 && number.real >= 0 && number.real <= UINT32_MAX;
    *out = is_real ? (uint64_t)number.real : number.integer;
    rf_selection_free(&found);
    return status;
}
