/* Videos that are an episode each: which of them the episode table leaves, and their episode data.
 */
#include "column/files.h"
#include "column/json_values.h"
#include "layout/episode_table.h"
#include "layout/folder/folder.h"

#define NAMED_IN_WARNING 3

static rf_status leave_out_unlisted(const rf_opener *o, rf_recordings *recordings, uint64_t *rows,
                                    uint64_t *episodes)
{
    rf_text names = {0};
    size_t left_out = 0;
    *episodes = 0;
    for (size_t i = 0; i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        rf_item *file = recordings->files.items[r->first];
        if (!r->camera)
            continue;
        if (rows[r->episode] != RF_NO_TABLE_ROW) {
            rows[*episodes] = rows[r->episode];
            r->episode = (*episodes)++;
            continue;
        }
        if (left_out++ < NAMED_IN_WARNING)
            rf_text_add(&names, "%s%s", *names.chars ? ", " : "", file->path);
        file->is_used = true;
        rf_free(r->camera);
        r->camera = NULL;
    }
    if (left_out)
        rf_dataset_note(o->dataset,
                        "left out %zu video%s that the episode table has no row for: %s%s",
                        left_out, left_out == 1 ? "" : "s", names.chars,
                        left_out > NAMED_IN_WARNING ? "..." : "");
    return RF_OK;
}

rf_status rf_collection_keep_listed(const rf_opener *o, rf_recordings *recordings, uint64_t *rows,
                                    uint64_t *episodes)
{
    const rf_source **files = rf_calloc(*episodes, sizeof(rf_source *));
    if (!files)
        return rf_no_memory(o->err);
    for (size_t i = 0; i < recordings->all.count; i++)
        if (recordings->all.items[i].camera)
            files[recordings->all.items[i].episode] = recordings->all.items[i].video.source;
    rf_status status = rf_episode_table_match(o->table, files, *episodes, rows, o->err);
    rf_free((void *)files);
    return status == RF_OK ? leave_out_unlisted(o, recordings, rows, episodes) : status;
}

typedef enum fact {
    PATH,
    HEIGHT,
    WIDTH,
    FPS,
    CAPTION,
    FACTS
} fact;

typedef struct describer {
    const rf_opener *o;
    rf_source *root;
    json_t *values[FACTS];
    bool has_captions;
    rf_path folder; /* that has been listed, from the root */
    rf_names texts; /* in it */
    bool has_listed;
} describer;

/* Videos come folder by folder. */
static rf_status list_texts(describer *d, const char *path)
{
    size_t length = (size_t)(rf_path_name(path) - path);
    if (d->has_listed && strncmp(d->folder.chars, path, length) == 0 && !d->folder.chars[length])
        return RF_OK;
    d->has_listed = true;
    d->folder = rf_path_of("%.*s", (int)length, path);
    rf_names_free(&d->texts);
    rf_source *folder = rf_source_create(d->root, "%s%s%.*s", d->root->path, length ? "/" : "",
                                         (int)rf_sub(length, 1), path);
    if (!folder)
        return rf_no_memory(d->o->err);
    rf_names listed = {0};
    const rf_names *all = length ? &listed : d->o->entries;
    rf_status status = RF_OK;
    if (length)
        status = (folder->store ? rf_folder_list : rf_folder_list_files)(
            d->o->plan->index->io, folder, &listed, d->o->err);
    for (size_t i = 0; status == RF_OK && i < all->count; i++)
        if (rf_path_has_suffix(all->items[i], ".txt") &&
            !rf_names_add(&d->texts, rf_strdup(all->items[i])))
            status = rf_no_memory(d->o->err);
    rf_names_sort(&d->texts);
    rf_names_free(&listed);
    rf_source_release(folder);
    return status;
}

/* "a.txt", or "a.mp4.txt". */
static json_t *caption_path(describer *d, const char *path)
{
    const size_t ends[] = {rf_stem_end(path), strlen(path)};
    for (size_t i = 0; d->texts.count && i < RF_COUNT_OF(ends); i++) {
        rf_path own = rf_path_of("%.*s.txt", (int)ends[i], path);
        if (rf_names_have(&d->texts, rf_path_name(own.chars))) {
            d->has_captions = true;
            return json_string_nocheck(own.chars);
        }
    }
    return json_null();
}

static rf_status add_video(describer *d, const char *path, const rf_video_info *info, bool looks)
{
    if (looks)
        RF_TRY(list_texts(d, path));
    uint64_t shape[2];
    rf_video_upright_shape(&info->params, shape);
    json_t *own[FACTS] = {[PATH] = json_string_nocheck(path),
                          [HEIGHT] = json_integer((json_int_t)shape[0]),
                          [WIDTH] = json_integer((json_int_t)shape[1]),
                          [FPS] = json_real(info->mean_fps),
                          [CAPTION] = caption_path(d, path)};
    bool ok = true;
    for (fact f = 0; f < FACTS; f++)
        ok &= json_array_append_new(d->values[f], own[f]) == 0;
    return ok ? RF_OK : rf_no_memory(d->o->err);
}

static rf_status add_fact(const describer *d, fact f)
{
    static const char *const names[FACTS] = {"path", "height", "width", "fps", "caption"};
    rf_dataset *dataset = d->o->dataset;
    rf_column *values, *texts = NULL;
    RF_TRY(rf_json_values_column_create(d->values[f], &values, d->o->err));
    rf_status status =
        f == CAPTION ? rf_text_files_column_create(d->root, values, &texts, d->o->err) : RF_OK;
    if (status == RF_OK)
        status =
            rf_dataset_add_episode_column(dataset, names[f], texts ? texts : values, d->o->err);
    if (status == RF_OK)
        dataset->episode_columns.items[dataset->episode_columns.count - 1].is_attribute =
            f != CAPTION;
    rf_column_release(texts);
    rf_column_release(values);
    return status;
}

static describer begin(const rf_opener *o)
{
    describer d = {.o = o, .root = o->dataset->source};
    for (fact f = 0; f < FACTS; f++)
        d.values[f] = json_array();
    return d;
}

static rf_status end(describer *d, rf_status status, const uint64_t *rows)
{
    const rf_opener *o = d->o;
    for (fact f = 0; f < FACTS; f++) {
        if (status == RF_OK && (f != CAPTION || d->has_captions))
            status = add_fact(d, f);
        json_decref(d->values[f]);
    }
    rf_names_free(&d->texts);
    RF_TRY(status);
    RF_TRY(rf_dataset_number_episode_rows(o->dataset, o->err));
    return rows ? rf_episode_table_add(o->table, o->dataset, rows, "path", o->err) : RF_OK;
}

rf_status rf_collection_describe(const rf_opener *o, const rf_recordings *recordings,
                                 const uint64_t *rows)
{
    describer d = begin(o);
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < recordings->all.count; i++) {
        const rf_recording *r = &recordings->all.items[i];
        if (r->camera)
            status = add_video(&d, recordings->files.items[r->first]->path, &r->info, true);
    }
    return end(&d, status, rows);
}

rf_status rf_collection_describe_one(const rf_opener *o, const rf_video_info *info)
{
    const rf_source *file = o->dataset->source;
    uint64_t row = 0;
    if (o->table)
        RF_TRY(rf_episode_table_match(o->table, &file, 1, &row, o->err));
    describer d = begin(o);
    return end(&d, add_video(&d, rf_path_name(file->path), info, false), o->table ? &row : NULL);
}
