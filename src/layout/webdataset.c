/* A WebDataset shard: neighbours whose paths agree up to their names' first dot are a sample, and
 * what follows that dot names a column. Nothing says that samples follow each other in time, so
 * each is an episode of one row, unless the user says that they are steps. */
#include "layout/webdataset.h"

#include <libavutil/avstring.h>

#include "column/files.h"
#include "column/texts.h"
#include "format/npz/npz.h"
#include "io/archive.h"

#define SAMPLES_LAYOUT "webdataset"
#define STEPS_LAYOUT "webdataset-steps"

typedef struct shard {
    json_t *keys;  /* of the samples */
    json_t *paths; /* by column, a list */
    bool has_images, has_arrays, has_episodes, has_strays;
} shard;

static void note_kind(shard *s, const char *path)
{
    s->has_images |= rf_image_has_name(path);
    s->has_episodes |= rf_video_has_name(path) || rf_path_has_suffix(path, ".mcap");
    for (size_t i = 0; rf_format_at(i); i++)
        if (rf_format_has_suffix(rf_format_at(i), path))
            *(rf_format_at(i)->is_last_resort ? &s->has_arrays : &s->has_episodes) = true;
}

/* False if memory ran out. */
static bool add_member(shard *s, const char *path)
{
    const char *name = rf_path_name(path), *dot = strchr(name, '.');
    if (*name == '.' || strncmp(path, "__", 2) == 0)
        return true;
    if (!dot || !rf_is_utf8(rf_cursor_over(path, strlen(path))) ||
        json_object_size(s->paths) == RF_MAX_COLUMNS) {
        s->has_strays = true;
        return true;
    }
    note_kind(s, path);
    size_t length = (size_t)(dot - path);
    const json_t *last = json_array_get(s->keys, json_array_size(s->keys) - 1);
    bool is_new = !last || json_string_length(last) != length ||
                  memcmp(json_string_value(last), path, length) != 0;
    if (is_new && json_array_append_new(s->keys, json_stringn(path, length)) != 0)
        return false;
    rf_path column = rf_path_of("%s", dot + 1);
    for (char *c = column.chars; *c; c++)
        *c = (char)av_tolower(*c);
    if (!json_object_get(s->paths, column.chars) &&
        json_object_set_new(s->paths, column.chars, json_array()) != 0)
        return false;
    json_t *paths = json_object_get(s->paths, column.chars);
    s->has_strays |= json_array_size(paths) == json_array_size(s->keys);
    return json_array_append_new(paths, json_string(path)) == 0;
}

static bool looks_like_samples(const shard *s)
{
    size_t whole = 0;
    for (void *at = json_object_iter(s->paths); at; at = json_object_iter_next(s->paths, at))
        whole += json_array_size(json_object_iter_value(at)) == json_array_size(s->keys);
    return whole > 1 && !s->has_strays && !s->has_episodes && (s->has_images || !s->has_arrays);
}

static bool is_text(const char *path)
{
    static const char *const suffixes[] = {".txt", ".text", ".json", ".cls"};
    for (size_t i = 0; i < RF_COUNT_OF(suffixes); i++)
        if (rf_path_has_suffix(path, suffixes[i]))
            return true;
    return false;
}

typedef struct arrays {
    rf_column *files, *rows;
} arrays;

static rf_status make_arrays(void *user, rf_cursor example, rf_error *err)
{
    arrays *a = user;
    return rf_npy_rows_column_create(a->files, example, &a->rows, err);
}

/* Takes over the files. */
static rf_status add_arrays(const rf_opener *o, const char *name, const char *first,
                            rf_column *files)
{
    arrays a = {.files = files};
    rf_status status = rf_opener_read_file(o, first, make_arrays, &a);
    rf_column_release(files);
    if (status == RF_ABSENT)
        return rf_fail(o->err, RF_ERR_CORRUPT, "its member %s lies outside it", first);
    return status == RF_OK ? rf_opener_add(o, name, a.rows)
                           : rf_opener_skip_unsupported(o, name, status);
}

static rf_status add_column(const rf_opener *o, const char *name, json_t *paths, uint64_t rows)
{
    if (json_array_size(paths) != rows)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, "not every sample has it", o->err);
    rf_column *listed, *files;
    const char *first = json_string_value(json_array_get(paths, 0));
    bool is_raw = rf_opener_is_raw(o, name), has_text = is_text(first) && !is_raw;
    RF_TRY(rf_texts_column_create(paths, NULL, rows, &listed, o->err));
    rf_status status =
        has_text ? rf_text_files_column_create(o->dataset->source, listed, &files, o->err)
                 : rf_listed_files_column_create(o->dataset->source, listed, NULL, &files, o->err);
    rf_column_release(listed);
    RF_TRY(status);
    if (rf_path_has_suffix(first, ".npy") && !is_raw)
        return add_arrays(o, name, first, files);
    return has_text ? rf_opener_add(o, name, files)
                    : rf_opener_add_bytes(o, name, files, (rf_image_reading){0});
}

static rf_status fill(const rf_opener *o, rf_source *root, const shard *s, bool are_steps)
{
    rf_dataset *dataset = o->dataset;
    uint64_t rows = json_array_size(s->keys);
    if (!rows || s->has_strays)
        return rf_fail(o->err, RF_ERR_FORMAT,
                       "its members are not all named SAMPLE.COLUMN, and each once");
    rf_source_release(dataset->source);
    dataset->source = rf_source_retain(root);
    dataset->info.path = root->path;
    dataset->info.format = "tar";
    RF_TRY(rf_opener_set_layout(o, are_steps ? STEPS_LAYOUT : SAMPLES_LAYOUT));
    RF_TRY(rf_dataset_set_episodes(dataset, are_steps ? 1 : rows, o->err));
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        dataset->lengths[e] = are_steps ? rows : 1;
    rf_dataset_pack_episodes(dataset);
    for (void *at = json_object_iter(s->paths); at; at = json_object_iter_next(s->paths, at))
        RF_TRY(add_column(o, json_object_iter_key(at), json_object_iter_value(at), rows));
    rf_column *keys;
    RF_TRY(rf_texts_column_create(s->keys, NULL, rows, &keys, o->err));
    return rf_opener_add(o, "__key__", keys);
}

rf_status rf_webdataset_open(const rf_opener *o, rf_source *root, rf_cursor index)
{
    const char *asked = rf_opener_asked_layout(o);
    bool are_steps = asked && av_strcasecmp(asked, STEPS_LAYOUT) == 0;
    if (asked && !are_steps && av_strcasecmp(asked, SAMPLES_LAYOUT) != 0)
        return RF_DECLINED;
    shard s = {.keys = json_array(), .paths = json_object()};
    bool ok = s.keys && s.paths;
    for (rf_archive_member member; ok && rf_archive_index_next(&index, &member);)
        ok = add_member(&s, member.path);
    rf_status status = ok ? RF_DECLINED : rf_no_memory(o->err);
    if (ok && (asked || looks_like_samples(&s)))
        status = fill(o, root, &s, are_steps);
    json_decref(s.keys);
    json_decref(s.paths);
    return status;
}
