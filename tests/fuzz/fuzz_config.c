/* The input is a benchmark file, and perhaps a NUL and an override. */
#include <stdlib.h>
#include <string.h>

#include "cli/bench_config.h"
#include "cli/yaml_tree.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    size_t length = strnlen(text, size);
    rf_error err;
    json_t *root = yaml_tree_from_text(text, length, &err);
    if (root && length < size) {
        char *override = strndup(text + length + 1, size - length - 1);
        yaml_tree_override(root, override, &err);
        free(override);
    }
    bench_settings settings;
    bench_read_settings(root, false, &settings, &err);
    const json_t *datasets = json_object_get(root, "datasets");
    for (size_t i = 0; i < json_array_size(datasets); i++) {
        bench_entry entry;
        bench_read_entry(json_array_get(datasets, i), &entry, &err);
        bench_entry_free(&entry);
    }
    json_decref(root);
    return 0;
}
