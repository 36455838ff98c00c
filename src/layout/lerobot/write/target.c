/* Takes each episode's rows to the data, and its packets to the videos. */
#include <stdlib.h>
#include <unistd.h>

#include "layout/lerobot/write/write.h"
#include "transaction/json_file.h"

#define USUAL_CHUNKS_SIZE 1000
#define MOST_AXES 5 /* of an array in Hugging Face's datasets */

extern const rf_target rf_lerobot_v2_target;

static const char *obstacle_in(const rf_transaction *t)
{
    const rf_lerobot_writer *l = t->target;
    const rf_dataset *existing = t->existing;
    const char *data = rf_json_text(l->old_info, "data_path"),
               *videos = rf_json_text(l->old_info, "video_path");
    if (strcmp(rf_json_text(l->old_info, "storage_format"), "lance") == 0)
        return "its storage is Lance";
    if (!l->is_v3 && strcmp(rf_json_text(l->old_info, "codebase_version"), "v2.1") != 0)
        return "it is of version 2.0";
    if (!l->is_v3 && !rf_has_entry(t->path.chars, "meta/episodes_stats.jsonl"))
        return "it has no meta/episodes_stats.jsonl";
    if (l->is_v3 && t->settings->target == &rf_lerobot_v2_target)
        return "it is of version 3";
    if ((*data && strcmp(data, rf_lerobot_path_template(l->is_v3, false)) != 0) ||
        (*videos && strcmp(videos, rf_lerobot_path_template(l->is_v3, true)) != 0))
        return "its files are not in the usual places";
    if (existing->numbers[existing->info.episodes - 1] != existing->info.episodes - 1)
        return "its episodes are not numbered from 0 without a gap";
    return NULL;
}

static rf_status go_on(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    l->old_info = json_object_get(t->existing->metadata, "info");
    l->is_v3 = strcmp(t->existing->info.layout, "lerobot-v3") == 0;
    uint64_t chunks_size = rf_json_count(json_object_get(l->old_info, "chunks_size"));
    l->chunks_size = chunks_size && chunks_size != UINT64_MAX ? chunks_size : l->chunks_size;
    const char *obstacle = obstacle_in(t);
    if (obstacle)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: cannot append, since %s; convert it first",
                       t->path.chars, obstacle);
    return rf_dataset_stats(t->existing, &(const json_t *){NULL}, err);
}

static rf_status settle_rate(rf_transaction *t, rf_error *err)
{
    if (t->fps > RF_MOST_VIDEO_FPS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "LeRobot is written with at most 1000 fps");
    if (t->fps > 0)
        return RF_OK;
    t->fps = RF_USUAL_VIDEO_FPS;
    return rf_announce(t->settings, err,
                       "LeRobot needs a rate and the episodes have none, so they get %d fps: give "
                       "fps to set theirs",
                       RF_USUAL_VIDEO_FPS);
}

static rf_status begin_episode_data(rf_transaction *t, size_t k, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    const rf_field *f = &t->fields->items[k];
    if (!l->episode_data.out.path)
        RF_TRY(rf_parquet_writer_open(
            &l->episode_data, rf_path_of("%s/" RF_LEROBOT_EPISODE_DATA, l->root.chars).chars, err));
    RF_TRY(rf_parquet_declare(&l->episode_data, f->name, f->stored.dtype, f->stored.shape,
                              f->stored.ndim, &l->features[k].leaf, err));
    return rf_transaction_carry(t, k, err);
}

static rf_status begin_field(rf_transaction *t, size_t k, rf_error *err)
{
    rf_feature_writer *own = &((rf_lerobot_writer *)t->target)->features[k];
    const rf_field *f = &t->fields->items[k];
    own->leaf = SIZE_MAX;
    if (f->treatment != RF_DROP && !rf_is_utf8(rf_cursor_over(f->name, strlen(f->name))))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "the name '%s' is not UTF-8", f->name);
    if (f->per_episode && rf_field_is_read(f))
        return begin_episode_data(t, k, err);
    if (!rf_lerobot_is_feature(f) || f->stored.dtype == RF_STRING)
        return RF_OK;
    RF_TRY(rf_feature_stats_init(&own->own, f, err));
    RF_TRY(rf_feature_stats_init(&own->all, f, err));
    if (t->existing) {
        own->lacks_old_stats =
            !rf_feature_stats_parse(json_object_get(t->existing->stats, f->name), &own->all);
        own->all.rows = t->rows_before;
    }
    return f->treatment == RF_AS_VIDEO
               ? rf_lerobot_first_free(t, rf_path_of("videos/%s", f->name).chars, &own->place, err)
               : RF_OK;
}

/* Tasks that no row has are left out, unless other columns number them too. The sources have one
 * list by now. */
static rf_status keep_numbered_tasks(rf_transaction *t, rf_error *err)
{
    for (size_t i = 0; t->intake && i < t->intake->source_count; i++) {
        const rf_dataset *source = t->intake->sources[i];
        for (const rf_field *f = t->fields->items; f < t->fields->items + t->fields->count; f++)
            if (rf_field_is_read(f) && !f->per_episode &&
                rf_named_columns_find(&source->columns, f->given_name)->is_task_index)
                RF_TRY(rf_task_list_add(&t->tasks, source, err));
    }
    return RF_OK;
}

/* GR00T cannot read a dataset without it. */
static rf_status copy_modality(const rf_transaction *t, rf_error *err)
{
    const rf_dataset *source = t->intake && !t->existing ? t->intake->sources[0] : NULL;
    while (source && source->parts.count)
        source = source->parts.items[0];
    const rf_lerobot_writer *l = t->target;
    json_t *modality = source ? json_object_get(source->metadata, RF_MODALITY_KEY) : NULL;
    return modality ? rf_json_write(rf_path_of("%s/" RF_LEROBOT_MODALITY, l->root.chars).chars,
                                    modality, err)
                    : RF_OK;
}

static rf_status lerobot_begin(rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target =
        rf_calloc(1, sizeof *l + t->fields->count * sizeof *l->features);
    if (!l)
        return rf_no_memory(err);
    l->root = rf_staged_path(t);
    l->is_v3 = t->settings->target != &rf_lerobot_v2_target;
    l->chunks_size = USUAL_CHUNKS_SIZE;
    if (t->existing)
        RF_TRY(go_on(t, err));
    RF_TRY(settle_rate(t, err));
    RF_TRY(rf_make_folder(rf_path_of("%s/meta", l->root.chars).chars, err));
    for (size_t k = 0; k < t->fields->count; k++)
        RF_TRY(begin_field(t, k, err));
    l->episode_data.rows = t->episodes_before;
    RF_TRY(keep_numbered_tasks(t, err));
    RF_TRY(copy_modality(t, err));
    RF_TRY(rf_lerobot_first_free(t, "data", &l->data_place, err));
    RF_TRY(rf_lerobot_find_known_stats(t, err));
    return rf_lerobot_begin_episodes(t, err);
}

static rf_status open_data(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    RF_TRY(
        rf_parquet_writer_open(&l->data, rf_lerobot_file_path(l, NULL, l->data_place).chars, err));
    for (size_t k = 0; k < t->fields->count; k++) {
        const rf_field *f = &t->fields->items[k];
        size_t *leaf = &l->features[k].leaf;
        if (f->treatment == RF_AS_IMAGES)
            RF_TRY(rf_parquet_declare_images(&l->data, f->name, leaf, err));
        else if (rf_lerobot_is_feature(f) && f->treatment != RF_AS_VIDEO)
            RF_TRY(rf_parquet_declare(&l->data, f->name, f->stored.dtype, f->stored.shape,
                                      f->stored.ndim, leaf, err));
    }
    return RF_OK;
}

/* Version 2.1 has Hugging Face's datasets find out from the file which columns are images. */
static rf_status finish_data(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    json_t *images = json_object();
    bool ok = images;
    for (const rf_field *f = t->fields->items; ok && f < t->fields->items + t->fields->count; f++)
        if (f->treatment == RF_AS_IMAGES)
            ok = json_object_set_new(images, f->name, json_pack("{ss}", "_type", "Image")) == 0;
    const char *key = json_object_size(images) ? "huggingface" : NULL;
    json_t *tree = json_pack("{s{so}}", "info", "features", images);
    char *text = ok ? json_dumps(tree, 0) : NULL;
    rf_status status =
        text ? rf_parquet_writer_finish(&l->data, key, text, err) : rf_no_memory(err);
    free(text);
    json_decref(tree);
    rf_parquet_writer_free(&l->data);
    l->data_place = rf_lerobot_next_place(l, l->data_place);
    return status;
}

static rf_status finish_video(const rf_transaction *t, size_t k, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    rf_feature_writer *camera = &l->features[k];
    RF_TRY(rf_video_joiner_finish(camera->video, err));
    rf_video_joiner_free(camera->video);
    camera->video = NULL;
    if (!camera->pixel_format && !t->existing)
        camera->pixel_format = rf_mp4_pixel_format(
            rf_lerobot_file_path(l, t->fields->items[k].name, camera->place).chars);
    camera->place = rf_lerobot_next_place(l, camera->place);
    return RF_OK;
}

/* At most so many go into the file that this run begins; 0 if that is not known. */
static uint64_t expect_frames(const rf_transaction *t, const rf_packet_run *run)
{
    const rf_lerobot_writer *l = t->target;
    uint64_t count = run->packets.count, bytes = 0, left = rf_sub(l->known_rows, t->rows);
    if (!l->is_v3)
        return count;
    for (size_t i = 0; i < count; i++)
        bytes += run->packets.items[i].size;
    uint64_t fitting = RF_MIB(RF_LEROBOT_VIDEO_MIB) / rf_max(bytes / rf_max(count, 1), 1);
    return left > count ? rf_min(left, count + 2 * fitting) : 0;
}

static rf_status add_packets(const rf_transaction *t, const rf_piece *piece, rf_index_reader *index,
                             rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    rf_feature_writer *camera = &l->features[piece->field];
    if (camera->video) {
        camera->first_frame = rf_video_joiner_frames(camera->video);
        bool has_room =
            l->is_v3 && rf_video_joiner_bytes(camera->video) < RF_MIB(RF_LEROBOT_VIDEO_MIB);
        rf_status status =
            has_room ? rf_video_joiner_add(camera->video, piece->packets, index, err) : RF_DECLINED;
        if (status != RF_DECLINED)
            return status;
        RF_TRY(finish_video(t, piece->field, err));
    }
    rf_path path = rf_lerobot_file_path(l, t->fields->items[piece->field].name, camera->place);
    camera->first_frame = 0;
    if (!camera->codec)
        camera->codec = rf_video_codec_name(piece->packets->params.codec);
    RF_TRY(rf_make_folder(rf_path_parent(path.chars).chars, err));
    RF_TRY(rf_video_joiner_open(path.chars, piece->packets, t->fps,
                                expect_frames(t, piece->packets), &camera->video, err));
    return rf_video_joiner_add(camera->video, piece->packets, index, err);
}

static rf_status put_video(const rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = add_packets(t, piece, &own.index, err);
    rf_own_plan_end(&own);
    if (piece->video)
        unlink(piece->video);
    return status;
}

static rf_status check_texts(const rf_field *f, rf_values values, rf_error *err)
{
    for (uint64_t i = 0; i < values.rows * rf_product(f->stored.shape, f->stored.ndim); i++)
        if (values.offsets[i + 1] > values.offsets[i] &&
            !rf_is_utf8(rf_cursor_over(values.data + values.offsets[i],
                                       values.offsets[i + 1] - values.offsets[i])))
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "'%s' has a string that is not UTF-8, which Parquet cannot hold",
                           f->name);
    return RF_OK;
}

static rf_status count_piece(const rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    rf_feature_writer *own = &((rf_lerobot_writer *)t->target)->features[piece->field];
    const rf_column *stored = &t->fields->items[piece->field].stored;
    if (!stored->is_frames)
        return rf_tally_numbers(&own->tally, own->own.width, stored->dtype, piece->values, err);
    own->uses_known = !piece->levels;
    if (piece->levels)
        rf_tally_levels(&own->tally, piece->levels);
    else
        memcpy(own->own.values, rf_lerobot_known_stats(t, piece),
               RF_STATS * own->own.width * sizeof(double));
    return RF_OK;
}

static rf_status lerobot_put(rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    const rf_field *f = &t->fields->items[piece->field];
    const rf_feature_writer *own = &l->features[piece->field];
    if (f->per_episode && f->treatment == RF_MADE) {
        json_decref(l->episode_tasks);
        l->episode_tasks = NULL;
        return rf_json_parse(piece->values.data, piece->values.bytes, &l->episode_tasks, err);
    }
    if (f->stored.dtype == RF_STRING)
        RF_TRY(check_texts(f, piece->values, err));
    if (own->own.width)
        RF_TRY(count_piece(t, piece, err));
    if (piece->packets)
        return put_video(t, piece, err);
    if (!f->per_episode && !l->data.out.path)
        RF_TRY(open_data(t, err));
    return own->leaf == SIZE_MAX ? RF_OK
                                 : rf_parquet_put(f->per_episode ? &l->episode_data : &l->data,
                                                  own->leaf, piece->values, err);
}

static rf_status lerobot_end_episode(rf_transaction *t, uint64_t rows, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    for (size_t k = 0; k < t->fields->count; k++) {
        rf_feature_writer *own = &l->features[k];
        if (!own->own.width)
            continue;
        own->own.rows = rows;
        if (!t->fields->items[k].stored.is_frames)
            RF_TRY(rf_tally_end_numbers(&own->tally, &own->own, err));
        else if (!own->uses_known)
            rf_tally_end_levels(&own->tally, &own->own);
        rf_feature_stats_merge(&own->all, &own->own);
    }
    RF_TRY(rf_lerobot_add_episode(t, rows, err));
    if (l->episode_data.out.path)
        RF_TRY(rf_parquet_end_rows(&l->episode_data, 1, err));
    RF_TRY(rf_parquet_end_rows(&l->data, rows, err));
    return !l->is_v3 || l->data.out.size >= RF_MIB(RF_LEROBOT_DATA_MIB) ? finish_data(t, err)
                                                                        : RF_OK;
}

/* What another program has added meanwhile would be left out of the new lists. */
static rf_status check_unchanged(const rf_transaction *t, rf_error *err)
{
    const rf_lerobot_writer *l = t->target;
    json_t *info = NULL;
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status =
        rf_opener_read_json(&(rf_opener){.dataset = t->existing, .plan = &own.plan, .err = err},
                            "meta/info.json", &info);
    rf_own_plan_end(&own);
    if (status >= 0 && !json_equal(info, l->old_info))
        status =
            rf_fail(err, RF_ERR_IO, "%s: another program has changed it meanwhile", t->path.chars);
    json_decref(info);
    return status;
}

static rf_status lerobot_commit(rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    for (size_t k = 0; k < t->fields->count; k++)
        if (l->features[k].video)
            RF_TRY(finish_video(t, k, err));
    if (l->data.out.path)
        RF_TRY(finish_data(t, err));
    if (l->episode_data.out.path)
        RF_TRY(rf_parquet_writer_finish(&l->episode_data, NULL, NULL, err));
    RF_TRY(rf_lerobot_finish_episodes(t, err));
    RF_TRY(rf_lerobot_write_meta(t, err));
    if (t->existing) {
        RF_TRY(rf_lerobot_link_old_files(t, err));
        RF_TRY(check_unchanged(t, err));
    }
    return rf_transaction_publish(t, l->root.chars, err);
}

static void lerobot_destroy(rf_transaction *t)
{
    rf_lerobot_writer *l = t->target;
    for (rf_feature_writer *own = l->features; own < l->features + t->fields->count; own++) {
        rf_video_joiner_free(own->video);
        rf_free(own->own.values);
        rf_free(own->all.values);
        rf_free(own->tally.sums);
        rf_free(own->tally.sampled.items);
        rf_free(own->known);
    }
    rf_parquet_writer_free(&l->data);
    rf_parquet_writer_free(&l->episodes);
    rf_parquet_writer_free(&l->episode_data);
    (void)rf_out_close(&l->episode_lines, NULL);
    (void)rf_out_close(&l->stats_lines, NULL);
    rf_names_free(&l->episode_columns);
    json_decref(l->episode_tasks);
    rf_free(l);
}

/* LeRobot takes these for lists of messages, which are read here as text. */
static bool lerobot_is_reserved(const rf_field *f)
{
    return !f->per_episode &&
           (strcmp(f->name, "language_persistent") == 0 || strcmp(f->name, "language_events") == 0);
}

/* It allows no slash, and a camera's name is a folder's. */
static void lerobot_rename(rf_field *f)
{
    for (char *c = f->name; *c; c++)
        if (*c == '/' || (*c == '.' && c == f->name))
            *c = c == f->name ? '_' : '.';
}

static rf_treatment lerobot_fit(rf_field *f)
{
    const rf_column *given = &f->given;
    if ((given->is_variable && given->dtype != RF_STRING) || !given->row_bytes ||
        given->ndim > MOST_AXES)
        return RF_DROP;
    bool is_lone = !f->per_episode && given->ndim == 1 && given->shape[0] == 1;
    if (is_lone && !(f->existing && f->existing->ndim)) /* which it holds as a number */
        rf_field_store_as(f, given->dtype, given->shape, 0);
    return RF_AS_GIVEN;
}

static bool lerobot_knows_levels(const rf_transaction *t, const rf_piece *piece)
{
    return rf_lerobot_known_stats(t, piece);
}

static const rf_target_ops ops = {
    .layout = "lerobot-v",
    .holds_images = true,
    .takes_packets = true,
    .rebuilds_metadata = true,
    .has_own_names = true,
    .is_reserved = lerobot_is_reserved,
    .rename = lerobot_rename,
    .fit = lerobot_fit,
    .add_fields = rf_lerobot_add_fields,
    .make_rows = rf_lerobot_make_rows,
    .knows_levels = lerobot_knows_levels,
    .begin = lerobot_begin,
    .put = lerobot_put,
    .end_episode = lerobot_end_episode,
    .commit = lerobot_commit,
    .destroy = lerobot_destroy,
    .check_replaceable = rf_lerobot_check_replaceable,
};

const rf_target rf_lerobot_target = {
    .name = "lerobot",
    .frames = RF_FRAMES_AS_VIDEOS,
    .ops = &ops,
};

const rf_target rf_lerobot_v2_target = {
    .name = "lerobot-v2",
    .frames = RF_FRAMES_AS_VIDEOS,
    .ops = &ops,
};
