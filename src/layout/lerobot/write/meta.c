/* The files of meta/ that are of the dataset as a whole. */
#include <inttypes.h>
#include <math.h>

#include "dataset/names.h"
#include "layout/lerobot/write/write.h"
#include "transaction/json_file.h"

/* LeRobot wants the texts as the index of a pandas frame. */
static const char pandas_metadata[] =
    "{\"index_columns\": [\"task\"], \"column_indexes\": [], \"columns\": ["
    "{\"name\": \"task_index\", \"field_name\": \"task_index\", \"pandas_type\": \"int64\", "
    "\"numpy_type\": \"int64\", \"metadata\": null}, "
    "{\"name\": \"task\", \"field_name\": \"task\", \"pandas_type\": \"unicode\", "
    "\"numpy_type\": \"object\", \"metadata\": null}], \"pandas_version\": \"2.0.0\"}";

/* Takes over the tree. */
static rf_status write_json(const rf_lerobot_writer *l, const char *name, json_t *tree,
                            rf_error *err)
{
    rf_status status = rf_json_write(rf_path_of("%s/%s", l->root.chars, name).chars, tree, err);
    json_decref(tree);
    return status;
}

static json_t *unless_failed(json_t *value, bool ok)
{
    if (ok)
        return value;
    json_decref(value);
    return NULL;
}

static json_t *rate_of(const rf_transaction *t)
{
    return t->fps == floor(t->fps) ? json_integer((json_int_t)t->fps) : json_real(t->fps);
}

static json_t *describe_video(const rf_transaction *t, size_t k)
{
    const rf_lerobot_writer *l = t->target;
    const uint64_t *shape = t->fields->items[k].stored.shape;
    return json_pack("{sI sI ss ss so si sb sb}", "video.height", (json_int_t)shape[0],
                     "video.width", (json_int_t)shape[1], "video.codec", l->features[k].codec,
                     "video.pix_fmt", l->features[k].pixel_format, "video.fps", rate_of(t),
                     "video.channels", 3, "has_audio", false,
                     l->is_v3 ? "is_depth_map" : "video.is_depth_map", false);
}

/* A camera's say which of its axes is which, and here the channels come last. */
static json_t *names_of(const rf_transaction *t, const rf_field *f)
{
    const json_t *given = json_object_get(json_object_get(t->metadata, "info"), "features");
    json_t *names = json_object_get(json_object_get(given, f->name), "names");
    const char *last = json_string_value(json_array_get(names, 2));
    if (f->stored.is_frames && !(last && strncmp(last, "channel", 7) == 0))
        return json_pack("[sss]", "height", "width", "channels");
    return names && f->treatment != RF_MADE ? json_incref(names) : json_null();
}

static json_t *describe_feature(const rf_transaction *t, size_t k)
{
    const rf_field *f = &t->fields->items[k];
    const char *dtype = f->treatment == RF_AS_VIDEO    ? "video"
                        : f->stored.is_frames          ? "image"
                        : f->stored.dtype == RF_STRING ? "string"
                                                       : rf_dtype_name(f->stored.dtype);
    json_t *shape = json_array();
    bool ok = true;
    for (uint32_t d = 0; ok && d < rf_max(f->stored.ndim, 1); d++)
        ok = json_array_append_new(
                 shape, json_integer(f->stored.ndim ? (json_int_t)f->stored.shape[d] : 1)) == 0;
    json_t *feature = json_pack("{ss so so}", "dtype", dtype, "shape", unless_failed(shape, ok),
                                "names", names_of(t, f));
    return unless_failed(feature,
                         f->treatment != RF_AS_VIDEO ||
                             json_object_set_new(feature, "info", describe_video(t, k)) == 0);
}

static size_t count_videos(const rf_transaction *t)
{
    size_t count = 0;
    for (size_t k = 0; k < t->fields->count; k++)
        count += t->fields->items[k].treatment == RF_AS_VIDEO;
    return count;
}

static json_t *make_info(const rf_transaction *t)
{
    const rf_lerobot_writer *l = t->target;
    json_t *features = json_object(), *given = json_object_get(t->metadata, "info");
    bool ok = features;
    for (size_t k = 0; ok && k < t->fields->count; k++)
        if (rf_lerobot_is_feature(&t->fields->items[k]))
            ok = json_object_set_new(features, t->fields->items[k].name, describe_feature(t, k)) ==
                 0;
    json_t *info =
        json_pack("{ss sn so si ss ss? so}", "codebase_version", l->is_v3 ? "v3.0" : "v2.1",
                  "robot_type", "fps", rate_of(t), "chunks_size", (int)l->chunks_size, "data_path",
                  rf_lerobot_path_template(l->is_v3, false), "video_path",
                  count_videos(t) ? rf_lerobot_path_template(l->is_v3, true) : NULL, "features",
                  unless_failed(features, ok));
    ok = info &&
         (!l->is_v3 || json_object_update_new(
                           info, json_pack("{si si}", "data_files_size_in_mb", RF_LEROBOT_DATA_MIB,
                                           "video_files_size_in_mb", RF_LEROBOT_VIDEO_MIB)) == 0);
    for (void *at = json_object_iter(given); ok && at; at = json_object_iter_next(given, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, "features") != 0 && strcmp(key, "storage_format") != 0)
            ok = json_object_set(info, key, json_object_iter_value(at)) == 0;
    }
    return unless_failed(info, ok);
}

/* Of episodes that ascend. NULL unless they are consecutive. */
static json_t *as_range(const json_t *members)
{
    json_int_t count = (json_int_t)json_array_size(members);
    json_int_t first = json_integer_value(json_array_get(members, 0));
    if (!count ||
        json_integer_value(json_array_get(members, (size_t)count - 1)) != first + count - 1)
        return NULL;
    return json_sprintf("%" JSON_INTEGER_FORMAT ":%" JSON_INTEGER_FORMAT, first, first + count);
}

/* An append leaves them as they are, but for the one split that has all episodes. */
static rf_status set_splits(const rf_transaction *t, json_t *info, rf_error *err)
{
    json_t *given = json_object_get(t->existing ? t->existing->metadata : t->metadata, "splits");
    void *at = json_object_iter(given);
    bool has_all = t->existing && json_object_size(given) == 1 &&
                   json_array_size(json_object_iter_value(at)) == t->episodes_before;
    if (!at || has_all) {
        json_t *all = json_pack("{so}", at ? json_object_iter_key(at) : "train",
                                json_sprintf("0:%" PRIu64, t->episodes_before + t->episodes));
        return json_object_set_new(info, "splits", all) == 0 ? RF_OK : rf_no_memory(err);
    }
    if (t->existing)
        return RF_OK;
    json_t *splits = json_object();
    if (json_object_set_new(info, "splits", splits) != 0)
        return rf_no_memory(err);
    for (; at; at = json_object_iter_next(given, at)) {
        json_t *range = as_range(json_object_iter_value(at));
        if (range && json_object_set_new(splits, json_object_iter_key(at), range) != 0)
            return rf_no_memory(err);
        if (!range && json_array_size(json_object_iter_value(at)))
            RF_TRY(rf_announce(t->settings, err,
                               "the split '%s' is left out: LeRobot's are consecutive episodes",
                               json_object_iter_key(at)));
    }
    return RF_OK;
}

static rf_status write_info(const rf_transaction *t, rf_error *err)
{
    const rf_lerobot_writer *l = t->target;
    json_int_t episodes = (json_int_t)t->episodes_before + (json_int_t)t->episodes;
    json_t *info = l->old_info ? json_copy(l->old_info) : make_info(t);
    json_t *totals = json_pack("{sI sI sI}", "total_episodes", episodes, "total_frames",
                               (json_int_t)t->rows_before + (json_int_t)t->rows, "total_tasks",
                               (json_int_t)json_array_size(t->tasks.texts));
    bool ok = json_object_update_new(info, totals) == 0;
    if (ok && !l->is_v3)
        ok = json_object_update_new(
                 info, json_pack("{sI sI}", "total_videos", episodes * (json_int_t)count_videos(t),
                                 "total_chunks",
                                 (json_int_t)rf_ceil_div((uint64_t)episodes, l->chunks_size))) == 0;
    rf_status status = ok ? set_splits(t, info, err) : rf_no_memory(err);
    if (status == RF_OK)
        return write_json(l, "meta/info.json", info, err);
    json_decref(info);
    return status;
}

static rf_status put_task(const rf_lerobot_writer *l, rf_parquet_writer *table, rf_out *lines,
                          const json_t *text, int64_t number, rf_error *err)
{
    const char *chars = json_is_string(text) ? json_string_value(text) : "";
    uint64_t offsets[] = {0, strlen(chars)};
    if (!l->is_v3)
        return rf_json_write_line(
            lines, json_pack("{sI ss}", "task_index", (json_int_t)number, "task", chars), err);
    RF_TRY(rf_parquet_put(table, 0, (rf_values){1, (uint8_t *)&number, sizeof number, NULL, NULL},
                          err));
    RF_TRY(rf_parquet_put(table, 1,
                          (rf_values){1, (const uint8_t *)chars, offsets[1], offsets, NULL}, err));
    return rf_parquet_end_rows(table, 1, err);
}

static rf_status put_tasks(const rf_transaction *t, rf_parquet_writer *table, rf_out *lines,
                           rf_error *err)
{
    const rf_lerobot_writer *l = t->target;
    rf_path path = rf_path_of("%s/meta/tasks.%s", l->root.chars, l->is_v3 ? "parquet" : "jsonl");
    if (l->is_v3) {
        RF_TRY(rf_parquet_writer_open(table, path.chars, err));
        RF_TRY(rf_parquet_declare(table, "task_index", RF_INT64, NULL, 0, NULL, err));
        RF_TRY(rf_parquet_declare(table, "task", RF_STRING, NULL, 0, NULL, err));
    } else {
        RF_TRY(rf_out_open(lines, path.chars, err));
    }
    for (size_t i = 0; i < json_array_size(t->tasks.texts); i++)
        RF_TRY(put_task(l, table, lines, json_array_get(t->tasks.texts, i), (int64_t)i, err));
    return l->is_v3 ? rf_parquet_writer_finish(table, "pandas", pandas_metadata, err)
                    : rf_out_close(lines, err);
}

static rf_status write_tasks(const rf_transaction *t, rf_error *err)
{
    rf_parquet_writer table = {0};
    rf_out lines = {0};
    rf_status status = put_tasks(t, &table, &lines, err);
    rf_parquet_writer_free(&table);
    (void)rf_out_close(&lines, NULL);
    return status;
}

static json_t *make_stats(const rf_transaction *t)
{
    const rf_lerobot_writer *l = t->target;
    json_t *stats = json_object();
    bool ok = stats;
    for (size_t k = 0; ok && k < t->fields->count; k++)
        if (l->features[k].all.width && !l->features[k].lacks_old_stats)
            ok = json_object_set_new(stats, t->fields->items[k].name,
                                     rf_feature_stats_json(&l->features[k].all)) == 0;
    return unless_failed(stats, ok);
}

static json_t *make_own_metadata(const rf_transaction *t)
{
    const rf_lerobot_writer *l = t->target;
    const char *const kept[] = {rf_forms_key(false), rf_forms_key(true), RF_ENDED_LOG_KEY,
                                "encodings"};
    json_t *own = json_pack("{sb}", "has_episode_data", l->episode_data.leaves.count > 0);
    bool ok = own;
    for (size_t i = 0; ok && i < RF_COUNT_OF(kept); i++) {
        json_t *value = json_object_get(t->metadata, kept[i]);
        ok = !value || json_object_set(own, kept[i], value) == 0;
    }
    return unless_failed(own, ok);
}

rf_status rf_lerobot_write_meta(const rf_transaction *t, rf_error *err)
{
    RF_TRY(write_info(t, err));
    RF_TRY(write_tasks(t, err));
    RF_TRY(write_json(t->target, "meta/stats.json", make_stats(t), err));
    return write_json(t->target, RF_LEROBOT_METADATA, make_own_metadata(t), err);
}
