/* stable-worldmodel's folder and video layouts: a NumPy file for each column of numbers, and a
 * folder of images or of videos for each camera. */
#include <inttypes.h>
#include <stdio.h>

#include "column/files.h"
#include "column/remap.h"
#include "dataset/names.h"
#include "format/npz/npz.h"
#include "layout/arrays.h"
#include "layout/worldmodel/names.h"

#define MOST_DEPTH 8

typedef struct builder {
    const rf_opener *o;
    uint64_t *offsets; /* of the episodes in the arrays; NULL if they lie end to end */
    uint64_t end;      /* of the rows that an array must have */
    uint64_t first;    /* episode with rows */
    rf_column *stored; /* the bytes of RF_METADATA_NAME */
} builder;

static bool is_numpy(const char *name)
{
    return rf_path_has_suffix(name, ".npz") || rf_path_has_suffix(name, ".npy");
}

static bool has_lengths(const rf_names *names)
{
    return rf_names_have(names, "ep_len.npz") || rf_names_have(names, "ep_len.npy");
}

static bool has_npz_twin(const rf_names *names, const char *name)
{
    char twin[RF_MAX_PATH];
    snprintf(twin, sizeof twin, "%.*sz", (int)strlen(name) - 1, name);
    return rf_path_has_suffix(name, ".npy") && rf_names_have(names, twin);
}

/* A file's one array: arr_0, or its only one. What is found lasts as long as `arrays`. `stored` is
 * for the file of the lengths, which has more. */
static rf_status open_array(const rf_opener *o, const char *file, rf_stored_arrays *arrays,
                            rf_stored_array *found, rf_column **stored)
{
    const rf_source *root = o->dataset->source;
    rf_source *source = rf_source_create(root, "%s/%s", root->path, file);
    if (source && o->role == RF_FILE_ALONE)
        rf_source_try_to_hold(source); /* an append replaces it */
    rf_status status =
        source ? rf_npz_open(o->plan->index, source, arrays, o->err) : rf_no_memory(o->err);
    rf_source_release(source);
    RF_TRY(status);
    found->problem = "its file has no array arr_0";
    for (size_t i = 0; i < arrays->count; i++) {
        const rf_stored_array *array = &arrays->items[i];
        const char *name = stored && array->column ? rf_episode_data_name(array->name) : NULL;
        rf_text member = {0};
        rf_text_add(&member, "%s/%s", file, array->name);
        if (arrays->count == 1 || strcmp(array->name, "arr_0") == 0)
            *found = (rf_stored_array){.name = found->name,
                                       .column = array->column,
                                       .problem = array->problem,
                                       .has_rows = array->has_rows,
                                       .rows = array->rows};
        else if (name)
            RF_TRY(rf_dataset_add_episode_column(o->dataset, name, array->column, o->err));
        else if (stored && !*stored && array->column && strcmp(array->name, RF_METADATA_NAME) == 0)
            *stored = rf_column_retain(array->column);
        else
            RF_TRY(rf_dataset_skip(o->dataset, member.chars, RF_SKIP_EXPECTED, "only arr_0 is read",
                                   o->err));
    }
    return RF_OK;
}

static rf_status read_episodes(builder *b, const rf_names *names)
{
    rf_dataset *dataset = b->o->dataset;
    rf_stored_arrays files[2] = {{0}};
    rf_stored_array marks[2] = {{.name = "ep_len"}, {.name = "ep_offset"}};
    /* ep_len first: a writer that appends replaces it last. */
    rf_status status =
        open_array(b->o, rf_names_have(names, "ep_len.npz") ? "ep_len.npz" : "ep_len.npy",
                   &files[0], &marks[0], &b->stored);
    if (status == RF_OK)
        status = open_array(b->o,
                            rf_names_have(names, "ep_offset.npy") &&
                                    !rf_names_have(names, "ep_offset.npz")
                                ? "ep_offset.npy"
                                : "ep_offset.npz",
                            &files[1], &marks[1], NULL);
    if (status == RF_OK)
        status = rf_episodes_from_lengths(b->o, &marks[0], &marks[1]);
    dataset->begun_episodes = marks[1].rows;
    rf_stored_arrays_free(&files[0]);
    rf_stored_arrays_free(&files[1]);
    RF_TRY(status);

    b->end = rf_dataset_extent(dataset);
    size_t count = dataset->info.episodes, bytes = count * sizeof *b->offsets;
    b->offsets = rf_malloc(bytes);
    if (!b->offsets)
        return rf_no_memory(b->o->err);
    memcpy(b->offsets, dataset->starts, bytes);
    rf_dataset_pack_episodes(dataset);
    if (memcmp(b->offsets, dataset->starts, bytes) == 0) {
        rf_free(b->offsets);
        b->offsets = NULL;
    }
    while (b->first < count && !dataset->lengths[b->first])
        b->first++;
    return rf_dataset_number_episode_rows(dataset, b->o->err);
}

typedef struct parts {
    const builder *b;
    rf_column *array;
    rf_source *folder;
    const char *suffix;
} parts;

static rf_status make_rows(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const parts *p = user;
    return rf_remap_column_create(p->array, &p->b->offsets[e], &p->b->o->dataset->lengths[e], 1,
                                  out, err);
}

static rf_status add_found(const builder *b, const rf_stored_array *found)
{
    const rf_opener *o = b->o;
    if (found->problem)
        return rf_dataset_skip(o->dataset, found->name, RF_SKIP_UNSUPPORTED, found->problem,
                               o->err);
    if (!found->has_rows || found->rows < b->end) {
        rf_text reason = {0};
        rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64,
                    found->has_rows ? found->rows : 0, b->end);
        return rf_dataset_skip(o->dataset, found->name, RF_SKIP_MISFIT, reason.chars, o->err);
    }
    if (!b->offsets)
        return rf_dataset_add_column(o->dataset, found->name, found->column, o->err);
    rf_column *column;
    RF_TRY(rf_opener_join(o, make_rows, &(parts){.b = b, .array = found->column}, &column));
    return rf_opener_add(o, found->name, column);
}

static rf_status add_array(const builder *b, const char *file)
{
    char name[RF_MAX_PATH];
    snprintf(name, sizeof name, "%.*s", (int)strlen(file) - 4, file);
    if (rf_is_episode_mark(name))
        return rf_dataset_skip(b->o->dataset, name, RF_SKIP_INDEX, "it marks the episodes",
                               b->o->err);
    rf_stored_arrays arrays = {0};
    rf_stored_array found = {.name = name};
    rf_status status = open_array(b->o, file, &arrays, &found, NULL);
    if (status == RF_OK)
        status = add_found(b, &found);
    rf_stored_arrays_free(&arrays);
    return status;
}

static rf_status add_videos(const builder *b, const char *name, const rf_source *folder)
{
    const rf_opener *o = b->o;
    size_t count = o->dataset->info.episodes, made = 0;
    rf_video_file *files = rf_calloc(count, sizeof *files);
    for (; files && made < count; made++) {
        files[made] =
            (rf_video_file){.source = rf_source_create(folder, "%s/ep_%zu.mp4", folder->path, made),
                            .id = rf_unique_id()};
        if (!files[made].source)
            break;
    }
    o->dataset->info.format = "video";
    rf_status status =
        files && made == count ? rf_opener_add_videos(o, name, files) : rf_no_memory(o->err);
    while (made)
        rf_source_release(files[--made].source);
    rf_free(files);
    return status;
}

static rf_status make_files(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const parts *p = user;
    char prefix[48];
    snprintf(prefix, sizeof prefix, "ep_%" PRIu64 "_step_", e);
    return rf_files_column_create(p->folder, prefix, p->suffix, p->b->o->dataset->lengths[e], out,
                                  err);
}

/* RF_DECLINED if the folder is no camera's. It is not listed: it may hold millions of files. */
static rf_status add_camera(const builder *b, const char *name, rf_source *folder)
{
    static const char *const suffixes[] = {".mp4", ".jpeg", ".jpg", ".png"};
    const rf_opener *o = b->o;
    for (size_t i = 0; i < RF_COUNT_OF(suffixes) && b->first < o->dataset->info.episodes; i++) {
        rf_source *first = rf_source_create(folder, "%s/ep_%" PRIu64 "%s%s", folder->path, b->first,
                                            i ? "_step_0" : "", suffixes[i]);
        rf_status status = first ? rf_opener_probe(o, first) : rf_no_memory(o->err);
        rf_source_release(first);
        if (status == RF_ERR_NOT_FOUND)
            continue;
        RF_TRY(status);
        if (!i)
            return add_videos(b, name, folder);
        rf_column *files;
        RF_TRY(rf_opener_join(
            o, make_files, &(parts){.b = b, .array = NULL, .folder = folder, .suffix = suffixes[i]},
            &files));
        return rf_opener_add_bytes(o, name, files, (rf_image_reading){.is_flat = true});
    }
    return RF_DECLINED;
}

static rf_status add_entries(const builder *b, const char *inside, const rf_names *names,
                             int depth);

static rf_status add_folder(const builder *b, const char *name, rf_source *folder, int depth)
{
    const rf_opener *o = b->o;
    rf_status status = rf_folder_check(o->plan->index->io, folder, o->err);
    if (status != RF_OK)
        return status == RF_ABSENT ? RF_OK : status;
    status = add_camera(b, name, folder);
    if (status != RF_DECLINED)
        return status;
    rf_names names;
    RF_TRY(rf_folder_list(o->plan->index->io, folder, &names, o->err));
    size_t before = o->dataset->columns.count + o->dataset->skipped.count;
    if (has_lengths(&names))
        status =
            rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it is another dataset", o->err);
    else
        status = depth < MOST_DEPTH ? add_entries(b, name, &names, depth + 1) : RF_OK;
    if (status == RF_OK && names.count &&
        before == o->dataset->columns.count + o->dataset->skipped.count) {
        rf_text reason = {0};
        rf_text_add(&reason, "it has neither ep_%" PRIu64 ".mp4 nor ep_%" PRIu64 "_step_0.jpeg",
                    b->first, b->first);
        status = rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, reason.chars, o->err);
    }
    rf_names_free(&names);
    return status;
}

static rf_status add_entries(const builder *b, const char *inside, const rf_names *names, int depth)
{
    const rf_source *root = b->o->dataset->source;
    for (size_t i = 0; i < names->count; i++) {
        if (strncmp(names->items[i], "ep_", 3) == 0 && depth && !is_numpy(names->items[i]))
            continue; /* a frame or a video */
        rf_source *entry = rf_source_create(root, "%s/%s%s%s", root->path, inside, depth ? "/" : "",
                                            names->items[i]);
        if (!entry)
            return rf_no_memory(b->o->err);
        const char *name = entry->path + strlen(root->path) + 1;
        rf_status status = RF_OK;
        if (has_npz_twin(names, names->items[i]))
            status = rf_dataset_skip(b->o->dataset, name, RF_SKIP_MISFIT,
                                     "an .npz file has the same name", b->o->err);
        else
            status = is_numpy(name) ? add_array(b, name) : add_folder(b, name, entry, depth);
        rf_source_release(entry);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status from_folder(const rf_opener *o)
{
    const rf_names *names = o->entries;
    if (!has_lengths(names))
        return RF_DECLINED;
    o->dataset->info.format = "folder";
    RF_TRY(rf_opener_set_layout(o, RF_WORLDMODEL));
    builder b = {.o = o};
    rf_status status = read_episodes(&b, names);
    if (status == RF_OK)
        status = add_entries(&b, "", names, 0);
    if (status == RF_OK && b.stored)
        status = rf_opener_read_stored(o, b.stored);
    rf_column_release(b.stored);
    rf_free(b.offsets);
    return status;
}

const rf_layout rf_worldmodel_folder_layout = {
    .name = RF_WORLDMODEL,
    .from_folder = from_folder,
    .claims_folder = has_lengths,
};
