/* What reelfeed's writer keeps beside LeRobot's own files, and the episodes that it has logged. */
#include "dataset/names.h"
#include "layout/lerobot/lerobot.h"

static rf_status add_episode_columns(const rf_opener *o, rf_parquet_table *table)
{
    rf_dataset *dataset = o->dataset;
    rf_names names;
    bool is_in_order = table->ends.items[0] == dataset->info.episodes;
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        is_in_order &= dataset->episode_rows[e] == e;
    if (!is_in_order) {
        rf_dataset_note(dataset, "left out its episode data, since another program has added or "
                                 "removed episodes");
        return RF_OK;
    }
    rf_source_try_to_hold(table->sources.items[0]); /* an append replaces it */
    rf_status status = rf_parquet_list(o->plan, table, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        rf_column *column = NULL;
        status = rf_parquet_column_create(o->plan, table, names.items[i], RF_PARQUET_ARRAYS, 0,
                                          &column, o->err);
        if (status == RF_OK && !rf_dataset_column_named(dataset, names.items[i], true))
            status = rf_dataset_add_episode_column(dataset, names.items[i], column, o->err);
        rf_column_release(column);
    }
    rf_names_free(&names);
    return status;
}

rf_status rf_lerobot_read_additions(const rf_lerobot *l)
{
    const rf_opener *o = &l->o;
    rf_parquet_table *table = NULL;
    rf_status status = rf_opener_read_json(o, RF_LEROBOT_METADATA, &o->dataset->stored);
    if (status == RF_ERR_DENIED) /* as a bucket that may not be listed does for what it lacks */
        return RF_OK;
    if (status == RF_OK && json_is_true(json_object_get(o->dataset->stored, "has_episode_data")))
        status = rf_lerobot_open_table(o, RF_LEROBOT_EPISODE_DATA, &table);
    if (status == RF_OK && table)
        status = add_episode_columns(o, table);
    rf_parquet_release(table);
    return status == RF_ABSENT ? RF_OK : status;
}

static rf_status add_tasks(rf_task_list *tasks, const rf_array *lists, rf_error *err)
{
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < lists->shape[0]; e++) {
        json_t *list = NULL;
        status = rf_json_parse((const char *)lists->data + lists->offsets[e],
                               lists->offsets[e + 1] - lists->offsets[e], &list, err);
        for (size_t i = 0; status == RF_OK && i < json_array_size(list); i++) {
            const json_t *text = json_array_get(list, i);
            rf_bytes bytes = {(const uint8_t *)json_string_value(text), json_string_length(text)};
            status = rf_task_list_number(tasks, bytes, &(int64_t){0}, err);
        }
        json_decref(list);
    }
    return status;
}

/* The one split that has all of a dataset grows with it. */
static rf_status extend_split(rf_dataset *dataset, uint64_t before, rf_error *err)
{
    json_t *splits = json_object_get(dataset->metadata, "splits");
    json_t *members = json_object_iter_value(json_object_iter(splits));
    if (json_object_size(splits) != 1 || json_array_size(members) != before)
        return RF_OK;
    for (uint64_t e = before; e < dataset->info.episodes; e++)
        if (json_array_append_new(members, json_integer((json_int_t)e)) != 0)
            return rf_no_memory(err);
    return RF_OK;
}

rf_status rf_lerobot_add_logged(const rf_opener *o, const rf_dataset *logged)
{
    rf_dataset *dataset = o->dataset;
    const rf_column *column = rf_dataset_column_named(logged, "tasks", true);
    const rf_array *lists;
    if (!column || column->dtype != RF_STRING || column->ndim)
        return rf_fail(o->err, RF_ERR_CORRUPT, "%s: it has no tasks", logged->info.path);
    RF_TRY(extend_split(dataset, dataset->info.episodes - logged->info.episodes, o->err));
    RF_TRY(rf_dataset_read_rows(logged, "tasks", column, 0, column->rows, &lists, o->err));
    /* They were numbered as they came, and so they are here. */
    rf_task_list tasks = {0};
    rf_status status = rf_task_list_add(&tasks, dataset, o->err);
    if (status == RF_OK)
        status = add_tasks(&tasks, lists, o->err);
    rf_array_release(lists);
    json_t *totals = json_pack("{sI sI sI}", "total_episodes", (json_int_t)dataset->info.episodes,
                               "total_frames", (json_int_t)rf_dataset_extent(dataset),
                               "total_tasks", (json_int_t)json_array_size(tasks.texts));
    if (json_object_update_new(json_object_get(dataset->metadata, "info"), totals) != 0 &&
        status == RF_OK)
        status = rf_no_memory(o->err);
    return rf_task_list_end(&tasks, dataset, status, o->err);
}
