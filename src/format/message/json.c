/* JSON messages. Any number may be a fraction in the next one, so all are float64. */
#include "config/json.h"

#include <math.h>

#include "format/message/encodings.h"

static rf_status add_real(rf_walk *walk, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return rf_walk_add_number(walk, RF_FLOAT64, bits);
}

static rf_status read_value(rf_walk *walk, json_t *value, const char *path, uint64_t item)
{
    RF_TRY(rf_walk_enter(walk, 0));
    walk->out->is_list |= json_is_array(value) && item == RF_ALL_ITEMS;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (item == RF_ALL_ITEMS || item == i)
            RF_TRY(read_value(walk, json_array_get(value, i), path, RF_ALL_ITEMS));
    /* Keys have no order, so an object's numbers could change places from message to message. */
    if (json_is_object(value) && !*path)
        return rf_fail(walk->err, RF_ERR_UNSUPPORTED, "it is a JSON object: name one of its keys");
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *rest = rf_walk_follow(walk, path, json_object_iter_key(at), &item);
        if (rest)
            RF_TRY(read_value(walk, json_object_iter_value(at), rest, item));
    }
    walk->depth--;
    if (*path || json_is_array(value))
        return RF_OK;
    if (json_is_string(value))
        return rf_walk_add_text(
            walk, rf_cursor_over(json_string_value(value), json_string_length(value)));
    if (json_is_boolean(value))
        return rf_walk_add_number(walk, RF_BOOL, json_is_true(value));
    return add_real(walk, json_is_null(value) ? NAN : json_number_value(value));
}

rf_status rf_json_walk(rf_walk *walk, rf_cursor message, const char *path)
{
    RF_TRY(rf_json_parse(message.at, message.left, &walk->out->tree, walk->err));
    return read_value(walk, walk->out->tree, path, RF_ALL_ITEMS);
}

static rf_status list_keys(json_t *object, const char *prefix, uint32_t depth, rf_names *out,
                           rf_error *err)
{
    for (void *at = json_object_iter(object); at && out->count < RF_MAX_COLUMNS;
         at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        const json_t *first = json_is_array(value) ? json_array_get(value, 0) : value;
        bool is_inner = json_is_object(value) && depth < RF_MAX_NESTING &&
                        strcmp(json_object_iter_key(at), "header") != 0;
        if (!is_inner && !json_is_number(first) && !json_is_boolean(first))
            continue;
        char *path = rf_format("%s%s%s", prefix, depth ? "." : "", json_object_iter_key(at));
        if (!path || (!is_inner && !rf_names_add(out, path)))
            return rf_no_memory(err);
        if (is_inner) {
            rf_status status = list_keys(value, path, depth + 1, out, err);
            rf_free(path);
            RF_TRY(status);
        }
    }
    return RF_OK;
}

rf_status rf_json_list_paths(rf_cursor example, rf_names *out, rf_error *err)
{
    json_t *root;
    RF_TRY(rf_json_parse(example.at, example.left, &root, err));
    rf_status status = list_keys(root, "", 0, out, err);
    json_decref(root);
    return status;
}
