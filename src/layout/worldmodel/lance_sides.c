/* The tables beside the main one, whose rows are matched to episodes by episode_idx. They are read
 * at their newest version. Rows for episodes that the main table lacks are ignored, and of two for
 * one episode the later counts: so an append that died half way does no harm. */
#include <inttypes.h>

#include "layout/worldmodel/lance.h"
#include "layout/worldmodel/names.h"

typedef struct side {
    const rf_opener *o;
    const rf_episode_ids *ids;
    rf_lance_table *table;
    const rf_array *own_ids;
} side;

/* Of one of the side table's rows, or the number of episodes. */
static size_t episode_of(const side *s, uint64_t row)
{
    return rf_place_of_id(s->ids->items, s->ids->count, rf_array_integer(s->own_ids, row));
}

static rf_status add_episode_data(const side *s)
{
    const rf_opener *o = s->o;
    rf_dataset *dataset = o->dataset;
    size_t bytes = (s->ids->count + 1) * sizeof *dataset->episode_rows;
    dataset->episode_rows = rf_malloc(bytes);
    if (!dataset->episode_rows)
        return rf_no_memory(o->err);
    memset(dataset->episode_rows, 0xff, bytes);
    for (uint64_t row = 0; row < s->table->rows; row++)
        dataset->episode_rows[episode_of(s, row)] = row;
    for (size_t i = 0; i < s->table->leaves.count; i++) {
        const rf_lance_leaf *leaf = &s->table->leaves.items[i];
        if (strcmp(leaf->name, "episode_idx") == 0)
            continue;
        rf_column *column = NULL;
        bool ragged = leaf->lists == 1 && leaf->item_bytes && !leaf->ndim;
        rf_status status = rf_lance_column_create(o->plan, s->table, leaf, ragged, &column, o->err);
        if (status == RF_OK)
            status = rf_dataset_add_episode_column(dataset, leaf->name, column, o->err);
        rf_column_release(column);
        RF_TRY(rf_opener_skip_unsupported(o, leaf->name, status));
    }
    return RF_OK;
}

static rf_bytes key_at(const rf_array *keys, uint64_t row)
{
    return (rf_bytes){(const uint8_t *)keys->data + keys->offsets[row],
                      keys->offsets[row + 1] - keys->offsets[row]};
}

static bool is_key(const rf_array *keys, uint64_t row, const char *name)
{
    rf_bytes key = key_at(keys, row);
    return key.size == strlen(name) && memcmp(key.data, name, key.size) == 0;
}

static rf_status add_camera(const side *s, const rf_array *keys, rf_column *blobs, const char *name)
{
    const rf_opener *o = s->o;
    size_t count = s->ids->count, e = 0;
    rf_video_file *files = rf_calloc(count + 1, sizeof *files);
    if (!files)
        return rf_no_memory(o->err);
    for (uint64_t row = 0; row < s->table->rows; row++)
        if (is_key(keys, row, name))
            files[episode_of(s, row)] = (rf_video_file){NULL, blobs, row, rf_unique_id()};
    while (e < count && files[e].blobs)
        e++;
    rf_text reason = {0};
    rf_text_add(&reason, "episode %zu has no video", e);
    rf_status status =
        e == count ? rf_opener_add_videos(o, name, files)
                   : rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, reason.chars, o->err);
    rf_free(files);
    return status;
}

static rf_status add_cameras(const side *s, const rf_array *keys, rf_column *blobs)
{
    rf_names names = {0};
    rf_status status = RF_OK;
    for (uint64_t row = 0; status == RF_OK && row < s->table->rows; row++) {
        size_t i = 0;
        while (i < names.count && !is_key(keys, row, names.items[i]))
            i++;
        if (i < names.count)
            continue;
        rf_bytes key = key_at(keys, row);
        char **name = names.count < RF_MAX_CAMERAS ? RF_VEC_PUSH(names) : NULL;
        if (name)
            *name = rf_strndup((const char *)key.data, key.size);
        if (name && *name)
            status = add_camera(s, keys, blobs, *name);
        else if (names.count == RF_MAX_CAMERAS)
            status = rf_fail(s->o->err, RF_ERR_UNSUPPORTED, "over %d video keys are not supported",
                             RF_MAX_CAMERAS);
        else
            status = rf_no_memory(s->o->err);
    }
    rf_names_free(&names);
    return status;
}

static rf_status open_column(const side *s, const char *name, rf_dtype dtype, rf_column **out)
{
    const rf_lance_leaf *leaf = rf_lance_find(s->table, name);
    if (!leaf || leaf->dtype != dtype || leaf->lists)
        return rf_fail(s->o->err, RF_ERR_FORMAT, "%s: it needs a column %s of %s",
                       s->table->folder->path, name, rf_dtype_name(dtype));
    return rf_lance_column_create(s->o->plan, s->table, leaf, false, out, s->o->err);
}

static rf_status add_videos(const side *s)
{
    rf_column *key_column = NULL, *blobs = NULL;
    const rf_array *keys = NULL;
    s->o->dataset->info.format = "lance_video";
    rf_status status = open_column(s, "video_key", RF_STRING, &key_column);
    if (status == RF_OK)
        status = open_column(s, "video_bytes", RF_BYTES, &blobs);
    if (status == RF_OK)
        status = rf_dataset_read_rows(s->o->dataset, "video_key", key_column, 0, s->table->rows,
                                      &keys, s->o->err);
    if (status == RF_OK)
        status = add_cameras(s, keys, blobs);
    rf_array_release(keys);
    rf_column_release(key_column);
    rf_column_release(blobs);
    return status;
}

bool rf_lance_is_namesake(const rf_lance_table *table, const char *ending)
{
    if (strcmp(ending, RF_VIDEOS_ENDING) == 0)
        return !rf_lance_find(table, "video_key") && !rf_lance_find(table, "video_bytes");
    const rf_lance_leaf *step = rf_lance_find(table, "step_idx");
    return !rf_lance_find(table, "episode_idx") ||
           (step && step->dtype == RF_INT32 && !step->lists);
}

static rf_status read_side(side *s, rf_source *folder, const char *ending,
                           rf_status (*add)(const side *s))
{
    const rf_opener *o = s->o;
    RF_TRY(rf_lance_open(o->plan, folder, 0, &s->table, o->err));
    if (rf_lance_is_namesake(s->table, ending))
        return RF_ABSENT;
    RF_TRY(rf_dataset_add_storage(o->dataset, rf_source_retain(folder), o->err));
    if (s->table->rows > RF_MAX_EPISODES)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "%s: over 2^26 rows are not supported",
                       folder->path);
    rf_column *ids;
    RF_TRY(rf_lance_episode_column(o, s->table, &ids));
    rf_status status =
        rf_dataset_read_rows(o->dataset, "episode_idx", ids, 0, ids->rows, &s->own_ids, o->err);
    rf_column_release(ids);
    return status == RF_OK ? add(s) : status;
}

/* RF_ABSENT if the dataset has none. */
static rf_status find_side(const rf_opener *o, const char *ending, bool has_incoming,
                           rf_source **out)
{
    const rf_source *table = o->dataset->source;
    if (has_incoming) {
        rf_names names;
        *out = rf_source_create(table, "%s/" RF_INCOMING_FOLDER "/%s", table->path, ending);
        rf_status status =
            *out ? rf_folder_list(o->plan->index->io, *out, &names, o->err) : rf_no_memory(o->err);
        if (status == RF_OK) {
            status = names.count ? RF_OK : RF_ABSENT;
            rf_names_free(&names);
        }
        if (status != RF_ERR_NOT_FOUND)
            return status;
        rf_source_release(*out);
    }
    *out = rf_source_create(table, "%.*s%s.lance", (int)(strlen(table->path) - strlen(".lance")),
                            table->path, ending);
    rf_status status =
        *out ? rf_folder_check(o->plan->index->io, *out, o->err) : rf_no_memory(o->err);
    return status == RF_ERR_UNSUPPORTED ? rf_lance_check_unlisted(o->plan, *out, o->err) : status;
}

static rf_status add_side(side s, const char *ending, bool has_incoming,
                          rf_status (*add)(const side *s))
{
    rf_source *folder;
    rf_status status = find_side(s.o, ending, has_incoming, &folder);
    if (status == RF_OK)
        status = read_side(&s, folder, ending, add);
    rf_array_release(s.own_ids);
    rf_lance_release(s.table);
    rf_source_release(folder);
    return status == RF_ABSENT ? RF_OK : status;
}

rf_status rf_lance_add_side_tables(const rf_opener *o, const rf_episode_ids *ids, bool has_incoming)
{
    if (!ids->count || !rf_path_has_suffix(o->dataset->source->path, ".lance"))
        return RF_OK;
    RF_TRY(add_side((side){.o = o, .ids = ids}, RF_VIDEOS_ENDING, has_incoming, add_videos));
    return add_side((side){.o = o, .ids = ids}, RF_EPISODES_ENDING, has_incoming, add_episode_data);
}
