/* What a dataset says of itself, beside its rows: one JSON object, which is fixed once it is open.
 */
#include "dataset/dataset.h"

rf_status rf_dataset_set_metadata(rf_dataset *dataset, const char *name, json_t *value,
                                  rf_error *err)
{
    if (!dataset->metadata)
        dataset->metadata = json_object();
    return json_object_set_new(dataset->metadata, name, value) == 0 ? RF_OK : rf_no_memory(err);
}

rf_status rf_dataset_add_split(rf_dataset *dataset, const char *name, json_t *episodes,
                               rf_error *err)
{
    if (!json_object_get(dataset->metadata, "splits"))
        (void)rf_dataset_set_metadata(dataset, "splits", json_object(), err);
    json_t *splits = json_object_get(dataset->metadata, "splits"),
           *before = json_object_get(splits, name);
    bool is_text = rf_is_utf8(rf_cursor_over(name, strlen(name)));
    int result = !is_text ? 0
                 : before ? json_array_extend(before, episodes)
                          : json_object_set(splits, name, episodes);
    json_decref(episodes);
    return result == 0 ? RF_OK : rf_no_memory(err);
}

/* NULL if memory ran out. Episodes that stay where they were keep the order of the list. */
static json_t *renumber(const json_t *members, uint64_t first, const uint64_t *episodes,
                        uint64_t count)
{
    uint64_t end = 0;
    for (uint64_t i = 0; episodes && i < count; i++)
        end = rf_max(end, episodes[i] + 1);
    json_t *own = json_array();
    bool *is_member = rf_calloc(end, sizeof *is_member), ok = own && is_member;
    for (size_t i = 0; ok && i < json_array_size(members); i++) {
        uint64_t e = (uint64_t)json_integer_value(json_array_get(members, i));
        if (e < end)
            is_member[e] = true;
        if (!episodes && e < count)
            ok = json_array_append_new(own, json_integer((json_int_t)first + (json_int_t)e)) == 0;
    }
    for (uint64_t i = 0; ok && episodes && i < count; i++)
        if (is_member[episodes[i]])
            ok = json_array_append_new(own, json_integer((json_int_t)first + (json_int_t)i)) == 0;
    rf_free(is_member);
    if (ok)
        return own;
    json_decref(own);
    return NULL;
}

rf_status rf_dataset_add_splits_of(rf_dataset *dataset, uint64_t first, json_t *splits,
                                   const uint64_t *episodes, uint64_t count, rf_error *err)
{
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at))
        RF_TRY(rf_dataset_add_split(dataset, json_object_iter_key(at),
                                    renumber(json_object_iter_value(at), first, episodes, count),
                                    err));
    return RF_OK;
}

rf_status rf_dataset_metadata(rf_dataset *dataset, const char *name, char **json, rf_error *err)
{
    const json_t *value = json_object_get(dataset->metadata, name);
    if (strcmp(name, "stats") == 0)
        RF_TRY(rf_dataset_stats(dataset, &value, err));
    if (!value || json_is_null(value))
        return rf_fail(err, RF_ERR_KEY, "%s: it has no '%s'", dataset->info.path, name);
    *json = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return *json ? RF_OK : rf_no_memory(err);
}
