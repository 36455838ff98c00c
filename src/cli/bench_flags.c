#include "cli/bench_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"

#define MOST_OFFSETS 65536

enum {
    NUM_STEPS = 256,
    FRAMESKIP,
    BATCH_SIZE,
    STEPS
};
static const char *const setting_names[] = {"num_steps", "frameskip", "batch_size", "steps"};

const struct option bench_options[] = {{"config", required_argument, NULL, 'c'},
                                       {"config-name", required_argument, NULL, 'n'},
                                       {"keys", required_argument, NULL, 'k'},
                                       {"window", required_argument, NULL, 'w'},
                                       {"num-steps", required_argument, NULL, NUM_STEPS},
                                       {"frameskip", required_argument, NULL, FRAMESKIP},
                                       {"batch-size", required_argument, NULL, BATCH_SIZE},
                                       {"steps", required_argument, NULL, STEPS},
                                       {"original", required_argument, NULL, 'o'},
                                       {"json", no_argument, NULL, 'j'},
                                       {"help", no_argument, NULL, 'h'},
                                       {0}};

/* "FIRST..LAST", or one number. */
static bool add_offsets(json_t *list, const char *text)
{
    char *end;
    long first = strtol(text, &end, 10), last = first;
    if (end > text && strncmp(end, "..", 2) == 0) {
        text = end + 2;
        last = strtol(text, &end, 10);
    }
    if (end == text || *end || first < INT32_MIN || last > INT32_MAX || last < first ||
        last - first >= MOST_OFFSETS)
        return false;
    for (long offset = first; offset <= last; offset++)
        json_array_append_new(list, cli_format("%ld", offset));
    return true;
}

static bool add_window(json_t *entry, char *text, rf_error *err)
{
    const char *key = rf_take_until(&text, '=');
    json_t *list = json_array();
    bool ok = text;
    while (ok && text)
        ok = add_offsets(list, rf_take_until(&text, ','));
    if (!json_object_get(entry, "offsets"))
        json_object_set_new(entry, "offsets", json_object());
    json_object_set_new_nocheck(json_object_get(entry, "offsets"), key, list);
    return ok ||
           cli_refuse(err, "--window takes a key and its rows, as action=0..15 or pixels=-2,0");
}

bool bench_take_flag(bench_flags *flags, int code, char *text, rf_error *err)
{
    if (code == 'w')
        return add_window(flags->entry, text, err);
    if (code == 'c') {
        snprintf(flags->config, sizeof flags->config, "%s", text);
    } else if (code == 'n') {
        const char *dot = strrchr(text, '.');
        snprintf(flags->config, sizeof flags->config, "configs/%s%s", text,
                 dot && strcmp(dot, ".yaml") == 0 ? "" : ".yaml");
    } else if (code == 'k') {
        json_t *keys = json_array();
        while (text)
            json_array_append_new(keys, json_string_nocheck(rf_take_until(&text, ',')));
        json_object_set_new(flags->entry, "keys_to_load", keys);
    } else if (code == 'o') {
        flags->original = text;
    } else if (code == 'j') {
        flags->as_json = true;
    } else {
        json_object_set_new(flags->settings, setting_names[code - NUM_STEPS], cli_string(text));
    }
    return true;
}

void bench_apply_flags(const bench_flags *flags, json_t *root)
{
    if (json_object_size(flags->settings) && !rf_option_value(root, "benchmark"))
        json_object_set_new(root, "benchmark", json_object());
    json_object_update(rf_option_value(root, "benchmark"), flags->settings);
    const json_t *datasets = rf_option_value(root, "datasets");
    for (size_t i = 0; i < json_array_size(datasets); i++)
        json_object_update(json_array_get(datasets, i), flags->entry);
}
