/* Reads what a writer stored beside the rows, under RF_METADATA_NAME. Other programs may have added
 * or removed episodes since, so only what still holds is taken. */
#include <stdlib.h>

#include "dataset/names.h"
#include "layout/opener.h"

static int by_id(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

size_t rf_place_of_id(const int64_t *ids, size_t count, int64_t id)
{
    const int64_t *found = count ? bsearch(&id, ids, count, sizeof id, by_id) : NULL;
    return found ? (size_t)(found - ids) : count;
}

static rf_status add_split(const rf_opener *o, const char *name, const json_t *members,
                           const int64_t *ids)
{
    uint64_t count = o->dataset->info.episodes;
    json_t *episodes = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        int64_t id = json_integer_value(member);
        uint64_t e = ids ? rf_place_of_id(ids, count, id) : (uint64_t)id;
        if (json_is_integer(member) && e < count)
            ok = json_array_append_new(episodes, json_integer((json_int_t)e)) == 0;
    }
    RF_TRY(rf_dataset_add_split(o->dataset, name, episodes, o->err));
    return ok ? RF_OK : rf_no_memory(o->err);
}

static rf_status add_tasks(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    json_t *tasks = json_object_get(dataset->stored, "tasks");
    const json_t *numbering = json_object_get(dataset->stored, "task_columns");
    if (!json_is_array(tasks))
        return RF_OK;
    for (size_t i = 0; i < json_array_size(numbering); i++) {
        const char *name = json_string_value(json_array_get(numbering, i));
        rf_named_column *named = name ? rf_named_columns_find(&dataset->columns, name) : NULL;
        if (named)
            named->is_task_index = rf_column_is_one_number(named->column);
    }
    return rf_dataset_set_metadata(dataset, "tasks", json_incref(tasks), o->err);
}

static rf_status apply(const rf_opener *o, const int64_t *ids)
{
    rf_dataset *dataset = o->dataset;
    json_t *stored = dataset->stored, *splits = json_object_get(stored, "splits");
    json_t *stats = json_object_get(stored, "stats"), *info = json_object_get(stored, "info");
    double fps = rf_json_number(json_object_get(stored, "fps"), 0);
    dataset->info.fps = fps > 0 && fps < 1e9 ? fps : 0;
    RF_TRY(add_tasks(o));
    if (json_is_object(info))
        RF_TRY(rf_dataset_set_metadata(dataset, "info", json_incref(info), o->err));
    uint64_t episodes = rf_json_count(json_object_get(stored, "episodes"));
    if (json_object_size(stats) && episodes == dataset->info.episodes)
        dataset->stats = json_incref(stats);
    if (json_object_size(splits) && !ids && episodes > dataset->info.episodes) {
        rf_dataset_note(dataset, "left out its splits, since episodes have been removed");
        return RF_OK;
    }
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at))
        RF_TRY(add_split(o, json_object_iter_key(at), json_object_iter_value(at), ids));
    return RF_OK;
}

rf_status rf_opener_apply_stored(const rf_opener *o, rf_cursor text, const int64_t *ids)
{
    rf_status status = rf_json_parse(text.at, text.left, &o->dataset->stored, o->err);
    if (status == RF_OK)
        return apply(o, ids);
    rf_error_prefix(o->err, RF_METADATA_NAME);
    return status;
}

rf_status rf_opener_read_stored(const rf_opener *o, const rf_column *column)
{
    const rf_array *text;
    if (rf_mul(column->rows, column->row_bytes) > RF_MAX_STORED_METADATA_BYTES)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, RF_METADATA_NAME " is over 256 MiB");
    RF_TRY(
        rf_dataset_read_rows(o->dataset, RF_METADATA_NAME, column, 0, column->rows, &text, o->err));
    rf_status status = rf_opener_apply_stored(o, rf_cursor_over(text->data, text->bytes), NULL);
    rf_array_release(text);
    return status;
}
