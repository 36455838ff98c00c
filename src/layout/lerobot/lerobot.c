#include "layout/lerobot/lerobot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "column/texts.h"
#include "layout/layout.h"

typedef struct data {
    rf_lerobot *l;
    rf_parquet_table *table;
    const rf_array *firsts; /* each episode's dataset_from_index */
    rf_column *task_numbers;
} data;

static rf_status add_data_file(void *user, uint64_t e, rf_source *source)
{
    const data *d = user;
    const rf_dataset *dataset = d->l->o.dataset;
    rf_error *err = d->l->o.err;
    if (source)
        RF_TRY(rf_parquet_add(d->table, source, 0, err));
    else if (d->firsts && rf_array_number(d->firsts, dataset->episode_rows[e]) -
                                  rf_array_number(d->firsts, dataset->episode_rows[e - 1]) !=
                              (double)dataset->lengths[e - 1])
        return rf_fail(err, RF_ERR_CORRUPT,
                       "by its dataset_from_index, episode %" PRIu64
                       " does not follow the one before it",
                       dataset->numbers[e]);
    d->table->ends.items[d->table->ends.count - 1] += dataset->lengths[e];
    if (e == d->l->sample)
        d->table->sample = d->table->ends.count - 1;
    return RF_OK;
}

static rf_status add_data_column(data *d, const char *name)
{
    const rf_opener *o = &d->l->o;
    rf_column *column;
    const char *declared =
        rf_json_text(json_object_get(json_object_get(d->l->info, "features"), name), "dtype");
    rf_parquet_form form = strcasecmp(declared, "language") == 0 ? RF_PARQUET_JSON
                           : rf_opener_is_raw(o, name)           ? RF_PARQUET_RAGGED
                                                                 : RF_PARQUET_ARRAYS;
    if (strcasecmp(declared, "video") == 0)
        return RF_OK;
    rf_status status = rf_parquet_column_create(o->plan, d->table, name, form, &column, o->err);
    if (status != RF_OK)
        return rf_opener_skip_unsupported(o, name, status);
    if (column->dtype == RF_BYTES)
        return rf_opener_add_bytes(o, name, column, false);
    if (*declared && !column->is_variable &&
        strcasecmp(declared, rf_dtype_name(column->dtype)) != 0)
        rf_dataset_note(o->dataset, "'%s' is stored and read as %s, not %s", name,
                        rf_dtype_name(column->dtype), declared);
    if (rf_column_is_one_number(column) && strcmp(name, "timestamp") == 0)
        d->l->timestamps = column;
    if (rf_column_is_one_number(column) && strcmp(name, "task_index") == 0)
        d->task_numbers = column;
    return rf_opener_add(o, name, column);
}

static bool has(const rf_dataset *dataset, const char *name)
{
    return rf_dataset_column_named(dataset, name, false) || rf_dataset_has_skipped(dataset, name);
}

static rf_status add_tasks(const data *d)
{
    const rf_opener *o = &d->l->o;
    json_t *tasks;
    rf_column *column;
    rf_status status = rf_lerobot_read_tasks(o, &tasks);
    if (status == RF_OK)
        RF_TRY(rf_dataset_set_metadata(o->dataset, "tasks", tasks, o->err));
    else if (status != RF_ABSENT)
        return status;
    if (status == RF_OK && d->task_numbers)
        rf_named_columns_find(&o->dataset->columns, "task_index")->is_task_index = true;
    if (has(o->dataset, "task"))
        return RF_OK;
    if (status == RF_ABSENT || !d->task_numbers)
        return rf_dataset_skip(o->dataset, "task", RF_SKIP_MISFIT,
                               "there is no table of tasks, or no task_index", o->err);
    RF_TRY(rf_texts_column_create(tasks, d->task_numbers, d->task_numbers->rows, &column, o->err));
    return rf_opener_add(o, "task", column);
}

static rf_status add_columns(data *d)
{
    const rf_opener *o = &d->l->o;
    rf_names names;
    RF_TRY(rf_lerobot_episode_numbers(d->l, NULL, "dataset_from_index", &d->firsts));
    RF_TRY(rf_lerobot_walk_files(d->l, NULL, add_data_file, d));
    rf_status status = rf_parquet_list(o->plan, d->table, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++)
        status = add_data_column(d, names.items[i]);
    rf_names_free(&names);
    RF_TRY(status);
    json_t *features = json_object_get(d->l->info, "features");
    if (json_object_size(features) > RF_MAX_COLUMNS)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "it has too many features");
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *name = json_object_iter_key(at);
        if (strcasecmp(rf_json_text(json_object_iter_value(at), "dtype"), "video") == 0)
            RF_TRY(rf_lerobot_add_camera(d->l, name, json_object_iter_value(at)));
        else if (!has(o->dataset, name))
            RF_TRY(rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, "it is listed, but not stored",
                                   o->err));
    }
    return add_tasks(d);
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

static rf_status build(data *d)
{
    rf_lerobot *l = d->l;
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
    RF_TRY(choose_sample(l));
    d->table = rf_parquet_create();
    return d->table ? add_columns(d) : rf_no_memory(l->o.err);
}

static rf_status open_lerobot(const rf_opener *o)
{
    rf_lerobot l = {.o = *o};
    data d = {.l = &l};
    rf_status status = rf_lerobot_read_json(o, "meta/info.json", &l.info);
    if (status != RF_OK)
        return status == RF_ABSENT ? RF_DECLINED : status;
    RF_TRY(rf_dataset_set_metadata(o->dataset, "info", l.info, o->err));
    status = build(&d);
    rf_array_release(d.firsts);
    rf_parquet_release(d.table);
    rf_parquet_release(l.episodes);
    return status;
}

static rf_status from_folder(const rf_opener *o)
{
    return rf_names_have(o->entries, "meta") ? open_lerobot(o) : RF_DECLINED;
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
    .from_unlisted = from_unlisted,
};
