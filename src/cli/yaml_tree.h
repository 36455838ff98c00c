/* YAML as a tree of JSON values, which is easier to walk and to change. Scalars stay strings, so a
 * quoted number is as good as a bare one. */
#ifndef RF_CLI_YAML_TREE_H
#define RF_CLI_YAML_TREE_H

#include "cli/cli.h"

/* Both return NULL on failure. An empty document is a JSON null. */
json_t *yaml_tree_from_file(FILE *file, rf_error *err);
json_t *yaml_tree_from_text(const char *text, size_t size, rf_error *err);

/* Applies "a.b.0.c=value", where a number picks from a list and the value is YAML. */
bool yaml_tree_override(json_t *root, const char *assignment, rf_error *err);

#endif
