#include "cli/yaml_tree.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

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
                                                                         : cli_string(text);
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

/* Reads the file if there is one, or else the text. */
static json_t *load(FILE *file, const char *text, size_t size, rf_error *err)
{
    yaml_parser_t parser;
    yaml_document_t document;
    json_t *tree = NULL;
    if (!yaml_parser_initialize(&parser)) {
        cli_refuse(err, "out of memory");
        return NULL;
    }
    if (file)
        yaml_parser_set_input_file(&parser, file);
    else
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    if (yaml_parser_load(&parser, &document)) {
        tree = convert(&(converter){&document, 0}, 1, 0);
        if (!tree)
            cli_refuse(err, "it is too large or too deep, or has a key that is not text");
        yaml_document_delete(&document);
    } else {
        cli_refuse(err, "line %zu: %s", parser.problem_mark.line + 1,
                   parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    return tree;
}

json_t *yaml_tree_from_file(FILE *file, rf_error *err)
{
    return load(file, NULL, 0, err);
}

json_t *yaml_tree_from_text(const char *text, size_t size, rf_error *err)
{
    return load(NULL, text, size, err);
}

/* The member or item that a step of a path names. A missing mapping is made. */
static json_t *step_into(json_t *node, const char *step)
{
    if (json_is_array(node)) {
        uint64_t index;
        rf_error unused;
        return cli_parse_count("", step, 0, UINT32_MAX, &index, &unused)
                   ? json_array_get(node, index)
                   : NULL;
    }
    const json_t *member = json_object_get(node, step);
    if (!member || json_is_null(member))
        json_object_set_new(node, step, json_object());
    return json_object_get(node, step);
}

bool yaml_tree_override(json_t *root, const char *assignment, rf_error *err)
{
    char path[256];
    assignment += strspn(assignment, "+"); /* Hydra's mark for a key that the file lacks */
    size_t length = strcspn(assignment, "=");
    if (!assignment[length] || length >= sizeof path)
        return cli_refuse(err, "an override has the form section.key=value");
    snprintf(path, sizeof path, "%.*s", (int)length, assignment);

    json_t *node = root;
    char *step = path;
    for (char *dot; node && (dot = strchr(step, '.')); step = dot + 1) {
        *dot = '\0';
        node = step_into(node, step);
    }
    const char *text = assignment + length + 1;
    json_t *value = yaml_tree_from_text(text, strlen(text), err);
    if (!value || json_object_set_new(node, step, value) != 0)
        return cli_refuse(err, "cannot set %.*s to that value", (int)length, assignment);
    return true;
}
