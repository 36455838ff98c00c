#include "cli/bench_config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A mistyped key would otherwise measure something else without a word. */
static bool check_keys(json_t *object, const char *where, const char *known, rf_error *err)
{
    if (!json_is_object(object))
        return cli_refuse(err, "%s must be a mapping", where);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        char word[64];
        const char *key = json_object_iter_key(at);
        if (snprintf(word, sizeof word, " %s,", key) >= (int)sizeof word || !strstr(known, word))
            return cli_refuse(err, "%s has no key '%s'; its keys are%.*s", where, key,
                              (int)strlen(known) - 1, known);
    }
    return true;
}

/* NULL if the key is absent or has no value. */
static json_t *value_of(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool read_count(const json_t *object, const char *key, uint64_t least, uint64_t most,
                       uint64_t *out, rf_error *err)
{
    const json_t *value = value_of(object, key);
    return !value || cli_parse_count(key, json_string_value(value), least, most, out, err);
}

static bool read_text(const json_t *object, const char *key, const char **out, rf_error *err)
{
    const json_t *value = value_of(object, key);
    if (value && !json_is_string(value))
        return cli_refuse(err, "%s must be a single value", key);
    *out = value ? json_string_value(value) : *out;
    return true;
}

static bool read_flag(const json_t *object, const char *key, bool *out, rf_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    const char *text = *out ? "true" : "false";
    if (!read_text(object, key, &text, err))
        return false;
    for (size_t i = 0; i < CLI_COUNT(words); i++) {
        *out = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return cli_refuse(err, "%s must be true or false, not '%s'", key, text);
}

static bool read_names(const json_t *object, const char *key, const char ***out, rf_error *err)
{
    const json_t *value = value_of(object, key);
    size_t count = json_is_array(value) ? json_array_size(value) : value != NULL;
    if (!count)
        return true;
    *out = calloc(count + 1, sizeof **out);
    if (!*out)
        return cli_refuse(err, "out of memory");
    for (size_t i = 0; i < count; i++) {
        (*out)[i] = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (!(*out)[i])
            return cli_refuse(err, "%s must be a list of names", key);
    }
    return true;
}

bool bench_read_settings(json_t *root, bool shuffle, bench_settings *out, rf_error *err)
{
    *out = (bench_settings){.num_steps = 4,
                            .frameskip = 5,
                            .batch_size = 64,
                            .num_workers = BENCH_ALL_CORES,
                            .warmup = 5,
                            .steps = 100,
                            .shuffle = shuffle};
    json_t *section = value_of(root, "benchmark");
    const char *memory = NULL, *frames = NULL,
               *order = json_string_value(value_of(section, "shuffle"));
    out->grouped = order && strcmp(order, "grouped") == 0;
    out->shuffle |= out->grouped;
    return !section ||
           (check_keys(
                section, "benchmark",
                " num_steps, frameskip, batch_size, num_workers, warmup, steps, shuffle, seed,"
                " memory, frame_cache,",
                err) &&
            read_count(section, "num_steps", 1, UINT32_MAX, &out->num_steps, err) &&
            read_count(section, "frameskip", 1, UINT32_MAX, &out->frameskip, err) &&
            read_count(section, "batch_size", 1, UINT32_MAX, &out->batch_size, err) &&
            read_count(section, "num_workers", 0, 1024, &out->num_workers, err) &&
            read_count(section, "warmup", 0, UINT32_MAX, &out->warmup, err) &&
            read_count(section, "steps", 1, UINT32_MAX, &out->steps, err) &&
            read_count(section, "seed", 0, INT64_MAX, &out->seed, err) &&
            (out->grouped || read_flag(section, "shuffle", &out->shuffle, err)) &&
            read_text(section, "memory", &memory, err) &&
            (!memory || rf_parse_bytes(memory, &out->memory, err) == RF_OK) &&
            read_text(section, "frame_cache", &frames, err) &&
            (!frames || rf_parse_bytes(frames, &out->frame_cache, err) == RF_OK));
}

bool bench_read_entry(json_t *item, bench_entry *out, rf_error *err)
{
    *out = (bench_entry){.source = "local", .aws_region = "us-east-2"};
    bool ok = read_text(item, "name", &out->name, err) &&
              read_text(item, "path", &out->path, err) &&
              read_text(item, "format", &out->format, err) &&
              read_text(item, "source", &out->source, err) &&
              check_keys(item, "a dataset",
                         " name, format, source, path, keys_to_load, keys_to_cache, aws_region,"
                         " aws_access_key_id, aws_secret_access_key, transforms,",
                         err) &&
              read_text(item, "aws_region", &out->aws_region, err) &&
              read_text(item, "aws_access_key_id", &out->aws_access_key_id, err) &&
              read_text(item, "aws_secret_access_key", &out->aws_secret_access_key, err) &&
              read_names(item, "keys_to_load", &out->keys_to_load, err) &&
              read_names(item, "keys_to_cache", &out->keys_to_cache, err);
    out->transforms = json_dumps(value_of(item, "transforms"), JSON_ENCODE_ANY);
    if (!out->name) {
        const char *path = out->path ? out->path : "?";
        size_t end = out->path && strncmp(path, "http", 4) == 0
                         ? strcspn(path, "?")
                         : strlen(path); /* a query may be secret */
        const char *slash = memrchr(path, '/', end - (end > 0)), *name = slash ? slash + 1 : path;
        out->name = out->own_name = strndup(name, end - (size_t)(name - path));
        out->name = out->name ? out->name : "?";
    }
    if (ok && out->path && !value_of(item, "source") && strstr(out->path, "://"))
        out->source = out->path[0] == 's' ? "s3" : out->path[1] == 'f' ? "hf" : "http";
    if (ok && !out->path)
        return cli_refuse(err, "it has no path");
    static const char *const sources[] = {"local", "s3", "http", "hf"};
    for (size_t i = 0; i < CLI_COUNT(sources); i++)
        if (!ok || strcasecmp(out->source, sources[i]) == 0)
            return ok;
    return cli_refuse(err, "source must be local, s3, http or hf, not '%s'", out->source);
}

void bench_entry_free(bench_entry *entry)
{
    free(entry->own_name);
    free(entry->transforms);
    free(entry->keys_to_load);
    free(entry->keys_to_cache);
}
