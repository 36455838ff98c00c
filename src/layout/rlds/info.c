/* dataset_info.json: the splits, their shards, and how many episodes each of those holds. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "layout/rlds/rlds.h"

#define USUAL_TEMPLATE "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
#define MOST_SHARDS ((size_t)1 << 20)
#define MOST_EPISODES ((uint64_t)1 << 24)

/* Mirrors have stray files, so the names are worked out and not looked for. */
static rf_status name_shard(const json_t *root, const json_t *split, size_t index, size_t count,
                            char **out, rf_error *err)
{
    rf_text own = {0}, all = {0}, both = {0}, name = {0};
    rf_text_add(&all, "%05zu", count);
    rf_text_add(&own, "%0*zu", (int)strlen(all.chars), index);
    rf_text_add(&both, "%s-of-%s", own.chars, all.chars);
    const char *const values[][2] = {{"{DATASET}", rf_json_text(root, "name")},
                                     {"{SPLIT}", rf_json_text(split, "name")},
                                     {"{FILEFORMAT}", "tfrecord"},
                                     {"{SHARD_INDEX}", own.chars},
                                     {"{NUM_SHARDS}", all.chars},
                                     {"{SHARD_X_OF_Y}", both.chars}};
    const char *at = rf_json_text(split, "filepathTemplate");
    if (strlen(at) >= sizeof name.chars)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "the template of its shards' names is too long");
    for (at = *at ? at : USUAL_TEMPLATE; *at;) {
        size_t i = 0;
        while (i < RF_COUNT_OF(values) && strncmp(at, values[i][0], strlen(values[i][0])) != 0)
            i++;
        bool is_variable = i < RF_COUNT_OF(values);
        size_t length = is_variable ? strlen(values[i][0]) : 1 + strcspn(at + 1, "{");
        if (is_variable)
            rf_text_add(&name, "%s", values[i][1]);
        else
            rf_text_add(&name, "%.*s", (int)length, at);
        at += length;
    }
    if (!rf_path_stays_inside(name.chars, strlen(name.chars)))
        return rf_fail(err, RF_ERR_CORRUPT, "the shard '%s' is outside its folder", name.chars);
    return (*out = rf_strdup(name.chars)) ? RF_OK : rf_no_memory(err);
}

static rf_status add_split(const rf_opener *o, const char *name, uint64_t first, uint64_t end)
{
    json_t *episodes = json_array();
    bool ok = true;
    for (uint64_t e = first; ok && e < end; e++)
        ok = json_array_append_new(episodes, json_integer((json_int_t)e)) == 0;
    RF_TRY(rf_dataset_add_split(o->dataset, name, episodes, o->err));
    return ok ? RF_OK : rf_no_memory(o->err);
}

/* One end of a slice of so many episodes, which is left as it is if the text has none. */
static const char *take_bound(const char *text, uint64_t count, uint64_t *out)
{
    char *end;
    double bound = (double)strtoll(text, &end, 10), all = (double)count;
    if (end == text)
        return text;
    if (*end == '%') {
        bound = nearbyint(bound * all / 100);
        end++;
    }
    *out = (uint64_t)fmin(fmax(bound < 0 ? all + bound : bound, 0), all);
    return end;
}

/* A split that is asked for as TFDS spells a part of one, such as "train[:95%]". */
static rf_status add_asked_slice(const rf_opener *o, const char *name, uint64_t first,
                                 uint64_t count)
{
    const char *asked = o->opts->split;
    if (!asked || strncmp(asked, name, strlen(name)) != 0 || asked[strlen(name)] != '[')
        return RF_OK;
    uint64_t start = 0, end = count;
    const char *colon = take_bound(asked + strlen(name) + 1, count, &start);
    if (*colon != ':' || strcmp(take_bound(colon + 1, count, &end), "]") != 0)
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "a part of a split is written as %s[:95%%] or %s[10:20], not as %s", name,
                       name, asked);
    return add_split(o, asked, first + start, first + end);
}

static rf_status add_shards(const rf_opener *o, const json_t *root, const json_t *split,
                            rf_rlds_shards *out, uint64_t *episodes)
{
    const json_t *lengths = json_object_get(split, "shardLengths");
    size_t count = json_array_size(lengths);
    for (size_t i = 0; i < count; i++) {
        rf_rlds_shard shard = {.episodes = rf_json_count(json_array_get(lengths, i))};
        *episodes = rf_add(*episodes, shard.episodes);
        if (*episodes > MOST_EPISODES || out->count == MOST_SHARDS)
            return rf_fail(o->err, RF_ERR_UNSUPPORTED,
                           RF_RLDS_INFO " is damaged, or lists over 2^24 episodes or 2^20 shards");
        RF_TRY(name_shard(root, split, i, count, &shard.name, o->err));
        if (!RF_VEC_APPEND(*out, &shard, 1)) {
            rf_free(shard.name);
            return rf_no_memory(o->err);
        }
    }
    return RF_OK;
}

rf_status rf_rlds_read_info(const rf_opener *o, const json_t *root, rf_rlds_shards *out)
{
    const char *format = rf_json_text(root, "fileFormat");
    if (*format && strcmp(format, "tfrecord") != 0)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED,
                       "its shards are %s files, and RLDS is read only from TFRecord files",
                       format);
    const json_t *splits = json_object_get(root, "splits");
    uint64_t episodes = 0;
    for (size_t i = 0; i < json_array_size(splits); i++) {
        const json_t *split = json_array_get(splits, i);
        uint64_t first = episodes;
        RF_TRY(add_shards(o, root, split, out, &episodes));
        RF_TRY(add_split(o, rf_json_text(split, "name"), first, episodes));
        RF_TRY(add_asked_slice(o, rf_json_text(split, "name"), first, episodes - first));
    }
    if (json_array_size(splits) > 1 && !o->opts->split && !o->opts->episodes)
        rf_dataset_note(
            o->dataset,
            "its splits, such as '%s' and '%s', are read together; choose one with split=",
            rf_json_text(json_array_get(splits, 0), "name"),
            rf_json_text(json_array_get(splits, 1), "name"));
    if (!episodes)
        return rf_fail(o->err, RF_ERR_FORMAT, RF_RLDS_INFO " lists no episodes");
    return rf_dataset_set_episodes(o->dataset, episodes, o->err);
}

void rf_rlds_shards_free(rf_rlds_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        rf_free(shards->items[i].name);
    rf_free(shards->items);
}
