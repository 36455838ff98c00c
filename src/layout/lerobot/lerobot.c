#include "layout/lerobot/lerobot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "layout/layout.h"

static bool has(const rf_dataset *dataset, const char *name)
{
    return rf_dataset_column_named(dataset, name, false) || rf_dataset_has_skipped(dataset, name);
}

static rf_status list_features(json_t *features, rf_names *out, rf_error *err)
{
    for (void *at = json_object_iter(features); at && out->count < RF_MAX_COLUMNS;
         at = json_object_iter_next(features, at))
        if (!rf_names_add(out, rf_strdup(json_object_iter_key(at))))
            return rf_no_memory(err);
    return RF_OK;
}

static rf_status add_columns(rf_lerobot *l)
{
    const rf_opener *o = &l->o;
    json_t *features = json_object_get(l->info, "features");
    rf_names names = {0};
    RF_TRY(rf_lerobot_open_data(l));
    rf_status status = l->lance ? list_features(features, &names, o->err)
                                : rf_parquet_list(o->plan, l->data, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++)
        status =
            rf_lerobot_add_feature(l, names.items[i], json_object_get(features, names.items[i]));
    rf_names_free(&names);
    RF_TRY(status);
    if (json_object_size(features) > RF_MAX_COLUMNS)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "it has too many features");
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *name = json_object_iter_key(at);
        if (strcasecmp(rf_json_text(json_object_iter_value(at), "dtype"), "video") == 0)
            RF_TRY(rf_lerobot_add_camera(l, name, json_object_iter_value(at)));
        else if (!has(o->dataset, name))
            RF_TRY(rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, "it is listed, but not stored",
                                   o->err));
    }
    return rf_lerobot_add_tasks(l);
}

/* Each is "first:end", and may reach past the episodes. */
static rf_status add_splits(const rf_lerobot *l)
{
    rf_dataset *dataset = l->o.dataset;
    json_t *splits = json_object_get(l->info, "splits");
    size_t left = 64; /* each may list every episode */
    for (void *at = json_object_iter(splits); at && left--;
         at = json_object_iter_next(splits, at)) {
        char *colon;
        uint64_t first = strtoull(rf_json_text(splits, json_object_iter_key(at)), &colon, 10);
        if (*colon != ':')
            continue;
        uint64_t end = colon[1] ? strtoull(colon + 1, NULL, 10) : UINT64_MAX;
        json_t *episodes = json_array();
        bool ok = true;
        for (uint64_t e = 0; e < dataset->info.episodes; e++)
            if (dataset->numbers[e] >= first && dataset->numbers[e] < end)
                ok &= json_array_append_new(episodes, json_integer((json_int_t)e)) == 0;
        RF_TRY(rf_dataset_add_split(dataset, json_object_iter_key(at), episodes, l->o.err));
        if (!ok)
            return rf_no_memory(l->o.err);
    }
    return RF_OK;
}

/* Only the chosen episodes' files need be there. */
static rf_status choose_sample(rf_lerobot *l)
{
    const rf_dataset *dataset = l->o.dataset;
    uint8_t *is_chosen;
    rf_status status = rf_opener_choose_episodes(&l->o, &is_chosen);
    while (status == RF_OK && l->sample + 1 < dataset->info.episodes &&
           !(is_chosen[l->sample] && dataset->lengths[l->sample]))
        l->sample++;
    l->o.sample_row = dataset->starts[l->sample];
    rf_free(is_chosen);
    return status;
}

static void check_total(const rf_lerobot *l, const char *key, uint64_t found)
{
    uint64_t said = rf_json_count(json_object_get(l->info, key));
    if (said != found && said != UINT64_MAX)
        rf_dataset_note(l->o.dataset, "%s is %" PRIu64 ", but its episodes come to %" PRIu64, key,
                        said, found);
}

static rf_status build(rf_lerobot *l)
{
    rf_dataset *dataset = l->o.dataset;
    const char *version = rf_json_text(l->info, "codebase_version");
    dataset->info.format = "lerobot";
    dataset->read_stats = rf_lerobot_read_stats;
    if (strncasecmp(version, "v2.", 3) != 0 && strncasecmp(version, "v3.", 3) != 0)
        return rf_fail(l->o.err, RF_ERR_UNSUPPORTED,
                       "LeRobot's format '%s' is not supported, only v2.0, v2.1 and v3.0", version);
    RF_TRY(rf_opener_set_layout(&l->o, version[1] == '2' ? "lerobot-v2" : "lerobot-v3"));
    dataset->info.fps = rf_json_number(json_object_get(l->info, "fps"), 0);
    if (!(dataset->info.fps > 0))
        return rf_fail(l->o.err, RF_ERR_CORRUPT, "meta/info.json has no fps");
    l->chunks_size = rf_json_count(json_object_get(l->info, "chunks_size"));
    l->chunks_size = l->chunks_size && l->chunks_size != UINT64_MAX ? l->chunks_size : 1000;
    RF_TRY(rf_lerobot_read_episodes(l));
    check_total(l, "total_episodes", dataset->info.episodes);
    check_total(l, "total_frames", rf_dataset_extent(dataset));
    RF_TRY(add_splits(l));
    RF_TRY(rf_lerobot_read_additions(l));
    RF_TRY(rf_lerobot_read_modality(&l->o));
    RF_TRY(choose_sample(l));
    return add_columns(l);
}

static rf_status open_lerobot(const rf_opener *o)
{
    rf_lerobot l = {.o = *o};
    rf_status status = rf_opener_read_json(o, "meta/info.json", &l.info);
    if (status != RF_OK)
        return status == RF_ABSENT ? RF_DECLINED : status;
    RF_TRY(rf_dataset_set_metadata(o->dataset, "info", l.info, o->err));
    status = build(&l);
    rf_episode_check_release(l.check);
    rf_lerobot_lance_free(l.lance);
    rf_free(l.stored_rows);
    rf_parquet_release(l.data);
    rf_parquet_release(l.episodes);
    return status;
}

static rf_status from_folder(const rf_opener *o)
{
    return rf_names_have(o->entries, "meta") ? open_lerobot(o) : RF_DECLINED;
}

static bool claims_folder(const rf_names *entries)
{
    return rf_names_have(entries, "meta") &&
           (rf_names_have(entries, "data") || rf_names_have(entries, "frames.lance"));
}

/* Until its info has been read, a failure says nothing about what the folder is. */
static rf_status from_unlisted(const rf_opener *o)
{
    rf_status status = open_lerobot(o);
    return o->dataset->metadata ? status : RF_DECLINED;
}

const rf_layout rf_lerobot_layout = {
    .name = "lerobot",
    .from_folder = from_folder,
    .claims_folder = claims_folder,
    .from_unlisted = from_unlisted,
};
