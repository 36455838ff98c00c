/* LeRobot's Lance storage. meta/ is as usual. The rows are in frames.lance, where a column has "_"
 * for each dot in its feature's name, and videos.lance has a row for each MP4 file. */
#include "format/lance/lance.h"

#include "layout/lerobot/lerobot.h"

struct rf_lerobot_lance {
    rf_lance_table *frames, *videos; /* the second is opened for the first camera */
    rf_column *blobs;
    json_t *blob_rows; /* by a file's usual path */
};

static rf_status open_table(const rf_opener *o, const char *name, rf_lance_table **out)
{
    const rf_source *root = o->dataset->source;
    rf_source *folder = rf_source_create(root, "%s/%s", root->path, name);
    rf_status status =
        folder ? rf_lance_open(o->plan, folder, 0, out, o->err) : rf_no_memory(o->err);
    rf_source_release(folder);
    return status;
}

rf_status rf_lerobot_lance_open(rf_lerobot *l)
{
    if (!(l->lance = rf_calloc(1, sizeof *l->lance)))
        return rf_no_memory(l->o.err);
    RF_TRY(open_table(&l->o, "frames.lance", &l->lance->frames));
    const rf_lance_table *frames = l->lance->frames;
    if (frames->rows != rf_dataset_extent(l->o.dataset))
        return rf_fail(l->o.err, RF_ERR_CORRUPT,
                       "frames.lance does not have as many rows as its episodes");
    /* To the check of the episodes, the table is one file. */
    return rf_parquet_add(l->data, rf_source_retain(frames->folder), frames->rows, l->o.err);
}

void rf_lerobot_lance_free(rf_lerobot_lance *lance)
{
    if (!lance)
        return;
    rf_lance_release(lance->frames);
    rf_lance_release(lance->videos);
    rf_column_release(lance->blobs);
    json_decref(lance->blob_rows);
    rf_free(lance);
}

rf_status rf_lerobot_lance_column(const rf_lerobot *l, const char *name, rf_parquet_form form,
                                  rf_column **out)
{
    const rf_opener *o = &l->o;
    rf_path stored = rf_path_of("%s", name);
    for (char *dot = stored.chars; (dot = strchr(dot, '.'));)
        *dot = '_';
    const rf_lance_leaf *leaf = rf_lance_find(l->lance->frames, stored.chars);
    if (!leaf)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "frames.lance lacks it, or has it as structs");
    return rf_lance_column_create(o->plan, l->lance->frames, leaf, form == RF_PARQUET_RAGGED, out,
                                  o->err);
}

static rf_status video_column(const rf_lerobot *l, const char *name, rf_dtype dtype,
                              rf_column **out)
{
    const rf_lance_leaf *leaf = rf_lance_find(l->lance->videos, name);
    if (!leaf || leaf->dtype != dtype || leaf->lists || leaf->ndim)
        return rf_fail(l->o.err, RF_ERR_FORMAT, "videos.lance needs a column %s of %s", name,
                       rf_dtype_name(dtype));
    return rf_lance_column_create(l->o.plan, l->lance->videos, leaf, false, out, l->o.err);
}

static rf_status read_video_column(const rf_lerobot *l, const char *name, rf_dtype dtype,
                                   const rf_array **out)
{
    rf_column *column;
    RF_TRY(video_column(l, name, dtype, &column));
    rf_status status =
        rf_dataset_read_rows(l->o.dataset, name, column, 0, column->rows, out, l->o.err);
    rf_column_release(column);
    return status;
}

static rf_status list_videos(const rf_lerobot *l)
{
    rf_lerobot_lance *lance = l->lance;
    const rf_array *keys = NULL, *chunks = NULL, *files = NULL;
    RF_TRY(open_table(&l->o, "videos.lance", &lance->videos));
    if (lance->videos->rows > RF_MAX_EPISODES)
        return rf_fail(l->o.err, RF_ERR_CORRUPT, "videos.lance has over 2^26 rows");
    RF_TRY(video_column(l, "video_bytes", RF_BYTES, &lance->blobs));
    lance->blob_rows = json_object();
    rf_status status = read_video_column(l, "video_key", RF_STRING, &keys);
    if (status == RF_OK)
        status = read_video_column(l, "chunk_index", RF_INT64, &chunks);
    if (status == RF_OK)
        status = read_video_column(l, "file_index", RF_INT64, &files);
    for (uint64_t row = 0; status == RF_OK && row < lance->videos->rows; row++) {
        rf_path camera = rf_path_of("%.*s", (int)(keys->offsets[row + 1] - keys->offsets[row]),
                                    (const char *)keys->data + keys->offsets[row]);
        rf_source *source = NULL;
        status = rf_lerobot_file(l, camera.chars, (uint64_t)rf_array_integer(chunks, row),
                                 (uint64_t)rf_array_integer(files, row), &source);
        if (status == RF_OK && json_object_set_new_nocheck(lance->blob_rows, source->path,
                                                           json_integer((json_int_t)row)) != 0)
            status = rf_no_memory(l->o.err);
        status = status == RF_ABSENT ? RF_OK : status;
        rf_source_release(source);
    }
    rf_array_release(keys);
    rf_array_release(chunks);
    rf_array_release(files);
    return status;
}

rf_status rf_lerobot_lance_video(const rf_lerobot *l, const char *path, rf_video_file *out)
{
    if (!l->lance->videos)
        RF_TRY(list_videos(l));
    const json_t *row = json_object_get(l->lance->blob_rows, path);
    if (!row)
        return rf_fail(l->o.err, RF_ERR_NOT_FOUND, "videos.lance has no row for %s", path);
    *out = (rf_video_file){.blobs = l->lance->blobs,
                           .blob_row = (uint64_t)json_integer_value(row),
                           .id = rf_unique_id()};
    return RF_OK;
}
