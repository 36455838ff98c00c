#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "config/json.h"

/* Aliases can make a few lines stand for an endless or enormous tree. */
#define MOST_DEPTH 32
#define MOST_NODES 100000

typedef struct converter {
    yaml_document_t *document;
    size_t nodes;
} converter;

static json_t *convert(converter *c, int id, int depth);

static json_t *convert_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    bool is_null = !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
    return is_null && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? json_null()
                                                                         : json_string(text);
}

static bool add_pair(converter *c, json_t *object, const yaml_node_pair_t *pair, int depth)
{
    json_t *key = convert(c, pair->key, depth), *value = convert(c, pair->value, depth);
    const char *name = json_string_value(key);
    bool added = name && value &&
                 (strcmp(name, "<<") == 0 ? json_object_update_missing(object, value)
                                          : json_object_set(object, name, value)) == 0;
    json_decref(key);
    json_decref(value);
    return added;
}

static json_t *convert(converter *c, int id, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(c->document, id);
    if (!node)
        return json_null();
    if (depth > MOST_DEPTH || ++c->nodes > MOST_NODES)
        return NULL;
    if (node->type == YAML_SCALAR_NODE)
        return convert_scalar(node);
    bool ok = true;
    json_t *value;
    if (node->type == YAML_SEQUENCE_NODE) {
        value = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             ok && item < node->data.sequence.items.top; item++)
            ok = json_array_append_new(value, convert(c, *item, depth + 1)) == 0;
    } else {
        value = json_object();
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             ok && pair < node->data.mapping.pairs.top; pair++)
            ok = add_pair(c, value, pair, depth + 1);
    }
    if (ok)
        return value;
    json_decref(value);
    return NULL;
}

/* libyaml's time grows with the square of the depth, so this is checked before it loads. */
static bool is_too_large(const char *text, size_t size)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int depth = 0, events = 0;
    yaml_event_t event;
    while (depth <= MOST_DEPTH + 1 && events++ <= 2 * MOST_NODES &&
           yaml_parser_parse(&parser, &event) && event.type != YAML_NO_EVENT) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return depth > MOST_DEPTH + 1 || events > 2 * MOST_NODES;
}

rf_status rf_yaml_parse(const char *text, size_t size, json_t **out, rf_error *err)
{
    yaml_parser_t parser;
    yaml_document_t document;
    *out = NULL;
    if (is_too_large(text, size))
        return rf_fail(err, RF_ERR_ARGUMENT, "it is too large or too deep");
    if (!yaml_parser_initialize(&parser))
        return rf_no_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    if (yaml_parser_load(&parser, &document)) {
        if (!(*out = convert(&(converter){&document, 0}, 1, 0)))
            rf_error_set(err, RF_ERR_ARGUMENT,
                         "it is too large or too deep, or has a key that is not text");
        yaml_document_delete(&document);
    } else {
        rf_error_set(err, RF_ERR_ARGUMENT, "line %zu: %s", parser.problem_mark.line + 1,
                     parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    return *out ? RF_OK : RF_ERR_ARGUMENT;
}
