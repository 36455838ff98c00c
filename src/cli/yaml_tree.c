#include "cli/yaml_tree.h"

#include <stdlib.h>
#include <string.h>

#include "config/json.h"

json_t *yaml_tree_from_text(const char *text, size_t size, rf_error *err)
{
    json_t *tree;
    return rf_yaml_parse(text, size, &tree, err) == RF_OK ? tree : NULL;
}

json_t *yaml_tree_from_file(FILE *file, rf_error *err)
{
    char *text = NULL;
    ssize_t size = getdelim(&text, &(size_t){0}, '\0', file);
    json_t *tree = yaml_tree_from_text(size > 0 ? text : "", size > 0 ? (size_t)size : 0, err);
    free(text);
    return tree;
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
