#include "cli/bench_config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/choices.h"

/* A mistyped key would otherwise measure something else without a word. */
static bool check_keys(json_t *object, const char *where, const char *known, rf_error *err)
{
    if (!json_is_object(object))
        return cli_refuse(err, "%s must be a mapping", where);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        rf_choices choices = {json_object_iter_key(at)};
        rf_choices_add_words(&choices, known);
        if (*choices.given && strcasecmp(choices.given, choices.nearest) == 0)
            continue;
        rf_choices_explain(&choices, RF_ERR_ARGUMENT, "key", err);
        rf_error_prefix(err, "%s", where);
        return false;
    }
    return true;
}

json_t *bench_value_of(const json_t *object, const char *key)
{
    json_t *members = (json_t *)object, *found = NULL; /* the last, so that an override wins */
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        if (strcasecmp(json_object_iter_key(at), key) == 0)
            found = json_object_iter_value(at);
    return json_is_null(found) ? NULL : found;
}

static bool read_count(const json_t *object, const char *key, uint64_t least, uint64_t most,
                       uint64_t *out, rf_error *err)
{
    const json_t *value = bench_value_of(object, key);
    return !value || cli_parse_count(key, json_string_value(value), least, most, out, err);
}

static bool read_text(const json_t *object, const char *key, const char **out, rf_error *err)
{
    const json_t *value = bench_value_of(object, key);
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
    const json_t *value = bench_value_of(object, key);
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

/* Other sections are allowed, as places for anchors and for Hydra. */
static bool check_not_mistyped(json_t *root, const char *section, rf_error *err)
{
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        rf_choices choices = {json_object_iter_key(at)};
        rf_choices_add(&choices, section);
        if (*choices.nearest && choices.distance)
            return cli_refuse(err, "no section '%s'; did you mean '%s'?", choices.given, section);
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
    json_t *section = bench_value_of(root, "benchmark");
    const char *memory = NULL, *frames = NULL,
               *order = json_string_value(bench_value_of(section, "shuffle"));
    out->grouped = order && strcasecmp(order, "grouped") == 0;
    out->shuffle |= out->grouped;
    if (!section)
        return check_not_mistyped(root, "benchmark", err);
    return check_keys(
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
           (!frames || rf_parse_bytes(frames, &out->frame_cache, err) == RF_OK);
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
    out->transforms = json_dumps(bench_value_of(item, "transforms"), JSON_ENCODE_ANY);
    if (!out->name) {
        const char *path = out->path ? out->path : "?";
        size_t end = out->path && strncmp(path, "http", 4) == 0
                         ? strcspn(path, "?")
                         : strlen(path); /* a query may be secret */
        const char *slash = memrchr(path, '/', end - (end > 0)), *name = slash ? slash + 1 : path;
        out->name = out->own_name = strndup(name, end - (size_t)(name - path));
        out->name = out->name ? out->name : "?";
    }
    if (ok && out->path && !bench_value_of(item, "source") && strstr(out->path, "://"))
        out->source = out->path[0] == 's' ? "s3" : out->path[1] == 'f' ? "hf" : "http";
    if (ok && !out->path)
        return cli_refuse(err, "it has no path");
    static const char *const sources[] = {"local", "s3", "http", "hf"};
    rf_choices choices = {out->source};
    for (size_t i = 0; i < CLI_COUNT(sources); i++) {
        if (!ok || strcasecmp(out->source, sources[i]) == 0)
            return ok;
        rf_choices_add(&choices, sources[i]);
    }
    rf_choices_explain(&choices, RF_ERR_ARGUMENT, "source", err);
    return false;
}

void bench_entry_free(bench_entry *entry)
{
    free(entry->own_name);
    free(entry->transforms);
    free(entry->keys_to_load);
    free(entry->keys_to_cache);
}
