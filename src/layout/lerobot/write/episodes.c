/* What is listed of each episode: where its rows and frames are, its tasks and its statistics. */
#include <inttypes.h>

#include "layout/lerobot/write/write.h"
#include "transaction/json_file.h"

/* The table's columns are gone through once to declare them, and then for each row. */
typedef struct row {
    const rf_transaction *t;
    rf_lerobot_writer *l;
    bool declares;
    size_t leaf;
    rf_error *err;
} row;

/* LeRobot reads all files of the table with the columns of the first. */
static bool is_wanted(const row *r, const char *name)
{
    return !r->t->existing || rf_names_have(&r->l->episode_columns, name);
}

static rf_status put_array(row *r, const char *name, rf_dtype dtype, const uint64_t *shape,
                           uint32_t ndim, const void *data)
{
    if (!is_wanted(r, name))
        return RF_OK;
    if (r->declares)
        return rf_parquet_declare(&r->l->episodes, name, dtype, shape, ndim, NULL, r->err);
    rf_values values = {1, data, rf_product(shape, ndim) * rf_dtype_size(dtype), NULL, NULL};
    return rf_parquet_put(&r->l->episodes, r->leaf++, values, r->err);
}

static rf_status put_count(row *r, const char *name, uint64_t count)
{
    return put_array(r, name, RF_INT64, NULL, 0, &count);
}

static rf_status put_place(row *r, const char *folder, rf_file_place place)
{
    RF_TRY(put_count(r, rf_path_of("%s/chunk_index", folder).chars, place.chunk));
    return put_count(r, rf_path_of("%s/file_index", folder).chars, place.file);
}

static rf_status put_texts(rf_parquet_writer *w, size_t leaf, const json_t *texts, rf_error *err)
{
    rf_byte_vec bytes = {0};
    size_t count = json_array_size(texts);
    uint64_t *offsets = rf_calloc(count + 1, sizeof *offsets);
    bool ok = offsets;
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *text = json_array_get(texts, i);
        ok = RF_VEC_APPEND(bytes, json_string_value(text), json_string_length(text));
        offsets[i + 1] = bytes.count;
    }
    rf_values items = {count, bytes.items, bytes.count, offsets, NULL};
    rf_status status = ok ? rf_parquet_put_list(w, leaf, items, err) : rf_no_memory(err);
    rf_free(bytes.items);
    rf_free(offsets);
    return status;
}

static rf_status put_tasks(row *r)
{
    if (!is_wanted(r, "tasks"))
        return RF_OK;
    return r->declares ? rf_parquet_declare(&r->l->episodes, "tasks", RF_STRING, &(uint64_t){1}, 1,
                                            NULL, r->err)
                       : put_texts(&r->l->episodes, r->leaf++, r->l->episode_tasks, r->err);
}

static rf_status put_video(row *r, const char *name, const rf_feature_writer *camera, uint64_t rows)
{
    double from = (double)camera->first_frame / r->t->fps,
           to = (double)(camera->first_frame + rows) / r->t->fps;
    RF_TRY(put_place(r, rf_path_of("videos/%s", name).chars, camera->place));
    RF_TRY(put_array(r, rf_path_of("videos/%s/from_timestamp", name).chars, RF_FLOAT64, NULL, 0,
                     &from));
    return put_array(r, rf_path_of("videos/%s/to_timestamp", name).chars, RF_FLOAT64, NULL, 0, &to);
}

static rf_status put_stats(row *r, const char *name, const rf_feature_stats *stats)
{
    uint64_t shape[] = {stats->width, 1, 1};
    for (size_t s = 0; s < RF_STATS; s++) {
        if (s == RF_STAT_FIRST_QUANTILE)
            RF_TRY(put_array(r, rf_path_of("stats/%s/count", name).chars, RF_INT64, shape + 1, 1,
                             &stats->rows));
        RF_TRY(put_array(r, rf_path_of("stats/%s/%s", name, rf_statistic_names[s]).chars,
                         RF_FLOAT64, shape, stats->is_by_channel ? 3 : 1,
                         stats->values + s * stats->width));
    }
    return RF_OK;
}

static rf_status put_row(row r, uint64_t rows)
{
    const rf_transaction *t = r.t;
    RF_TRY(put_count(&r, "episode_index", t->episodes_before + t->episodes));
    RF_TRY(put_tasks(&r));
    RF_TRY(put_count(&r, "length", rows));
    RF_TRY(put_place(&r, "data", r.l->data_place));
    RF_TRY(put_count(&r, "dataset_from_index", t->rows_before + t->rows));
    RF_TRY(put_count(&r, "dataset_to_index", t->rows_before + t->rows + rows));
    for (size_t k = 0; k < t->fields->count; k++)
        if (t->fields->items[k].treatment == RF_AS_VIDEO)
            RF_TRY(put_video(&r, t->fields->items[k].name, &r.l->features[k], rows));
    for (size_t k = 0; k < t->fields->count; k++)
        if (r.l->features[k].own.width)
            RF_TRY(put_stats(&r, t->fields->items[k].name, &r.l->features[k].own));
    return put_place(&r, "meta/episodes", r.l->episodes_place);
}

static rf_status list_old_columns(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_lerobot old = {.o = {.dataset = t->existing, .plan = &own.plan, .err = err},
                      .info = l->old_info};
    rf_status status = rf_lerobot_find_episode_tables(&old);
    if (status == RF_OK)
        status = rf_parquet_list(&own.plan, old.episodes, &l->episode_columns, err);
    rf_names_sort(&l->episode_columns);
    rf_parquet_release(old.episodes);
    rf_own_plan_end(&own);
    return status == RF_ABSENT ? rf_fail(err, RF_ERR_IO, "its table of episodes has gone") : status;
}

/* It goes on from the old lines, whose last may lack its end. */
static rf_status open_lines(const rf_transaction *t, const char *name, rf_out *out, rf_error *err)
{
    const rf_lerobot_writer *l = t->target;
    rf_path old = rf_path_of("%s/%s", t->path.chars, name);
    RF_TRY(rf_out_open(out, rf_path_of("%s/%s", l->root.chars, name).chars, err));
    if (t->existing)
        rf_out_file(out, old.chars);
    if (out->size && !rf_has_magic(old.chars, "\n", -1))
        rf_out_write(out, "\n", 1);
    return rf_out_check(out, err);
}

rf_status rf_lerobot_begin_episodes(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    if (!l->is_v3) {
        RF_TRY(open_lines(t, "meta/episodes.jsonl", &l->episode_lines, err));
        return open_lines(t, "meta/episodes_stats.jsonl", &l->stats_lines, err);
    }
    if (t->existing)
        RF_TRY(list_old_columns(t, err));
    RF_TRY(rf_lerobot_first_free(t, "meta/episodes", &l->episodes_place, err));
    rf_path path = rf_path_of("%s/meta/episodes/chunk-%03" PRIu64 "/file-%03" PRIu64 ".parquet",
                              l->root.chars, l->episodes_place.chunk, l->episodes_place.file);
    RF_TRY(rf_parquet_writer_open(&l->episodes, path.chars, err));
    return put_row((row){.t = t, .l = l, .declares = true, .err = err}, 0);
}

static rf_status write_lines(const rf_transaction *t, uint64_t rows, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    json_int_t number = (json_int_t)t->episodes_before + (json_int_t)t->episodes;
    RF_TRY(rf_json_write_line(&l->episode_lines,
                              json_pack("{sI sO sI}", "episode_index", number, "tasks",
                                        l->episode_tasks, "length", (json_int_t)rows),
                              err));
    json_t *stats = json_object();
    for (size_t k = 0; stats && k < t->fields->count; k++) {
        rf_feature_stats own = l->features[k].own;
        own.has_quantiles = false; /* as in the lines that LeRobot writes */
        if (own.width && json_object_set_new(stats, t->fields->items[k].name,
                                             rf_feature_stats_json(&own)) != 0) {
            json_decref(stats);
            stats = NULL;
        }
    }
    return rf_json_write_line(&l->stats_lines,
                              json_pack("{sI so}", "episode_index", number, "stats", stats), err);
}

rf_status rf_lerobot_add_episode(const rf_transaction *t, uint64_t rows, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    if (!l->is_v3)
        return write_lines(t, rows, err);
    RF_TRY(put_row((row){.t = t, .l = l, .err = err}, rows));
    return rf_parquet_end_rows(&l->episodes, 1, err);
}

rf_status rf_lerobot_finish_episodes(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    if (l->is_v3)
        return rf_parquet_writer_finish(&l->episodes, NULL, NULL, err);
    RF_TRY(rf_out_close(&l->episode_lines, err));
    return rf_out_close(&l->stats_lines, err);
}
