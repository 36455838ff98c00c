/* What a dataset says of itself, beside its rows: one JSON object, which is fixed once it is open.
 */
#include "dataset/lerobot/lerobot.h"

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

rf_status rf_dataset_add_metadata_of(rf_dataset *dataset, const rf_dataset *part,
                                     uint64_t first_episode, rf_error *err)
{
    json_t *splits = json_object_get(part->metadata, "splits");
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at)) {
        json_t *episodes = json_deep_copy(json_object_iter_value(at));
        for (size_t i = 0; i < json_array_size(episodes); i++) {
            json_t *episode = json_array_get(episodes, i);
            json_integer_set(episode, json_integer_value(episode) + (json_int_t)first_episode);
        }
        RF_TRY(rf_dataset_add_split(dataset, json_object_iter_key(at), episodes, err));
    }
    json_t *own = json_object_get(part->metadata, "tasks"),
           *all = json_object_get(dataset->metadata, "tasks");
    if (own && !all)
        return rf_dataset_set_metadata(dataset, "tasks", json_copy(own), err);
    return !own || json_array_extend(all, own) == 0 ? RF_OK : rf_no_memory(err);
}

rf_status rf_dataset_metadata(rf_dataset *dataset, const char *name, char **json, rf_error *err)
{
    json_t *value = json_incref(json_object_get(dataset->metadata, name));
    if (strcmp(name, "stats") == 0 && json_object_get(dataset->metadata, "info"))
        RF_TRY(rf_lerobot_read_stats(dataset, &value, err));
    if (!value)
        return rf_fail(err, RF_ERR_KEY, "%s: it has no '%s'", dataset->info.path, name);
    *json = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return *json ? RF_OK : rf_no_memory(err);
}
