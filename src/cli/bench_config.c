#include "cli/bench_config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/choices.h"

static rf_status read_shuffle(rf_option_input *in, void *field)
{
    bool is_on = true;
    if (strcasecmp(in->text, "grouped") == 0)
        *(rf_shuffle *)field = RF_SHUFFLE_GROUPED;
    else if (strcasecmp(in->text, "block") == 0)
        *(rf_shuffle *)field = RF_SHUFFLE_BLOCK;
    else if (rf_parse_flag(in->text, &is_on))
        *(rf_shuffle *)field = is_on ? RF_SHUFFLE_EXACT : RF_SHUFFLE_NONE;
    else
        return rf_option_expect(in, "true, false, block or grouped");
    return RF_OK;
}

static rf_status read_frame_cache(rf_option_input *in, void *field)
{
    bool is_on;
    if (!rf_parse_flag(in->text, &is_on))
        return rf_option_size(in, field);
    *(uint64_t *)field = is_on ? RF_FRAME_CACHE_AUTO : RF_FRAME_CACHE_OFF;
    return RF_OK;
}

#define SETTING(field, ...)                                                                        \
    {                                                                                              \
        RF_OPTION(bench_settings, field), __VA_ARGS__                                              \
    }
static const rf_option_spec settings[] = {
    SETTING(num_steps, .read = rf_option_count, .least = 1, .most = UINT32_MAX),
    SETTING(frameskip, .read = rf_option_count, .least = 1, .most = UINT32_MAX),
    SETTING(batch_size, .read = rf_option_count, .least = 1, .most = UINT32_MAX),
    SETTING(num_workers, .read = rf_option_count, .most = 1024),
    SETTING(warmup, .read = rf_option_count, .most = UINT32_MAX),
    SETTING(steps, .read = rf_option_count, .least = 1, .most = UINT32_MAX),
    SETTING(shuffle, .read = read_shuffle),
    SETTING(seed, .read = rf_option_count, .most = 0x1p63 - 1024),
    SETTING(memory, .read = rf_option_size),
    SETTING(frame_cache, .read = read_frame_cache),
    {0},
};

#define KEY(field, reader)                                                                         \
    {                                                                                              \
        RF_OPTION(bench_entry, field), .read = reader                                              \
    }
static const rf_option_spec entry_keys[] = {
    KEY(name, rf_option_text),
    KEY(format, rf_option_text),
    KEY(source, rf_option_text),
    KEY(path, rf_option_text),
    KEY(keys_to_load, rf_option_names),
    KEY(keys_to_cache, rf_option_names),
    KEY(aws_region, rf_option_text),
    KEY(aws_access_key_id, rf_option_text),
    KEY(aws_secret_access_key, rf_option_text),
    KEY(transforms, rf_option_tree),
    KEY(offsets, rf_option_tree),
    {0},
};

/* Other sections are allowed, as places for anchors and for Hydra. */
static bool check_not_mistyped(json_t *root, const char *section, rf_error *err)
{
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at)) {
        rf_choices choices = {.given = json_object_iter_key(at)};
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
                            .shuffle = shuffle ? RF_SHUFFLE_EXACT : RF_SHUFFLE_NONE};
    json_t *section = rf_option_value(root, "benchmark");
    out->has_order = shuffle || rf_option_value(section, "shuffle");
    if (!section)
        return check_not_mistyped(root, "benchmark", err);
    if (rf_options_read(settings, section, "key", out, NULL, err) == RF_OK)
        return true;
    rf_error_prefix(err, "benchmark");
    return false;
}

/* The last part of its path, without a query, which may be secret. */
static char *name_of(const char *path)
{
    size_t end = strncmp(path, "http", 4) == 0 ? strcspn(path, "?") : strlen(path);
    size_t start = end - (end > 0);
    while (start && path[start - 1] != '/')
        start--;
    return strndup(path + start, end - start);
}

static const char *source_of(const char *path)
{
    if (!path || !strstr(path, "://"))
        return "local";
    if (strncmp(path, "s3", 2) == 0)
        return "s3";
    return strncmp(path, "hf", 2) == 0 ? "hf" : "http";
}

static bool read_window(const char *key, const json_t *list, rf_key_offsets *out, rf_error *err)
{
    rf_option_spec spec = {
        .name = "an offset", .read = rf_option_number, .least = INT32_MIN, .most = INT32_MAX};
    int64_t *offsets = calloc(json_array_size(list) + 1, sizeof *offsets);
    *out = (rf_key_offsets){.key = key, .offsets = offsets, .count = json_array_size(list)};
    if (!offsets)
        return cli_refuse(err, "out of memory");
    for (size_t i = 0; i < out->count; i++) {
        const char *text = json_string_value(json_array_get(list, i));
        double offset;
        if (rf_option_read_text(&spec, text ? text : "", &offset, err) != RF_OK)
            return false;
        offsets[i] = (int64_t)offset;
        if ((double)offsets[i] != offset)
            return cli_refuse(err, "an offset must be a whole number of rows, not %s", text);
    }
    return true;
}

static bool read_windows(bench_entry *entry, rf_error *err)
{
    json_t *offsets = entry->offsets;
    if (!json_object_size(offsets))
        return cli_refuse(err, "offsets must be a mapping from keys to lists of rows");
    if (!(entry->windows = calloc(json_object_size(offsets) + 1, sizeof *entry->windows)))
        return cli_refuse(err, "out of memory");
    rf_key_offsets *window = entry->windows;
    for (void *at = json_object_iter(offsets); at; at = json_object_iter_next(offsets, at))
        if (!read_window(json_object_iter_key(at), json_object_iter_value(at), window++, err))
            return false;
    return true;
}

bool bench_read_entry(json_t *item, bench_entry *out, rf_error *err)
{
    static const char *const sources[] = {"local", "s3", "http", "hf", NULL};
    *out = (bench_entry){.aws_region = "us-east-2"};
    rf_status status = rf_options_read(entry_keys, item, "key", out, &out->lists, err);

    /* An entry that is refused is reported by these two. */
    const char *path = json_string_value(rf_option_value(item, "path"));
    out->name = json_string_value(rf_option_value(item, "name"));
    if (!out->name && path)
        out->name = out->own_name = name_of(path);
    out->name = out->name ? out->name : "?";
    out->source = out->source ? out->source : source_of(path);
    if (status != RF_OK)
        return false;
    if (!path)
        return cli_refuse(err, "it has no path");

    /* An empty list is the same as none. */
    if (out->keys_to_load && !*out->keys_to_load)
        out->keys_to_load = NULL;
    if (out->keys_to_cache && !*out->keys_to_cache)
        out->keys_to_cache = NULL;
    if (out->offsets && !read_windows(out, err))
        return false;
    out->transforms_text = json_dumps(out->transforms, JSON_ENCODE_ANY);
    return rf_choose_word(sources, out->source, "source", &(size_t){0}, err) == RF_OK;
}

void bench_entry_free(bench_entry *entry)
{
    for (const rf_key_offsets *window = entry->windows; window && window->key; window++)
        free((void *)window->offsets);
    free(entry->windows);
    free(entry->own_name);
    free(entry->transforms_text);
    rf_arena_free(&entry->lists);
}
