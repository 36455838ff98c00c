#include "layout/worldmodel/folder_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "layout/worldmodel/names.h"
#include "os/files.h"
#include "transaction/guards.h"

static const json_t *listed_columns(const rf_dataset *dataset)
{
    const json_t *names = json_object_get(dataset->stored, "columns");
    return json_is_array(names) ? names : NULL;
}

static bool is_listed(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *listed = json_string_value(json_array_get(names, i));
        if (listed && strcmp(listed, name) == 0)
            return true;
    }
    return false;
}

/* NULL unless it has just the episodes' rows, or its writer listed it. */
static const rf_column *own_column(const rf_dataset *dataset, const char *name)
{
    const rf_column *column = rf_dataset_column_named(dataset, name, false);
    if (listed_columns(dataset))
        return is_listed(listed_columns(dataset), name) ? column : NULL;
    return column && column->rows == dataset->info.rows ? column : NULL;
}

/* The episode whose frame or video has this name, or UINT64_MAX. */
static uint64_t episode_of_frame(const rf_dataset *dataset, const rf_column *camera,
                                 const char *name)
{
    if (strncmp(name, "ep_", 3) != 0)
        return UINT64_MAX;
    char *end;
    uint64_t e = strtoull(name + 3, &end, 10), step = 0;
    if (camera->decoder_bytes)
        return strcmp(name, rf_path_of("ep_%" PRIu64 ".mp4", e).chars) == 0 ? e : UINT64_MAX;
    if (strncmp(end, "_step_", 6) == 0)
        step = strtoull(end + 6, &end, 10);
    static const char *const suffixes[] = {".jpeg", ".jpg", ".png"};
    bool fits =
        rf_has_name(suffixes, RF_COUNT_OF(suffixes), end) &&
        strcmp(name, rf_path_of("ep_%" PRIu64 "_step_%" PRIu64 "%s", e, step, end).chars) == 0;
    return fits && (e >= dataset->info.episodes || step < dataset->lengths[e]) ? e : UINT64_MAX;
}

/* Readers find a camera's images by the one suffix that its first has. */
static bool has_suffix_of_camera(const rf_dataset *dataset, const char *camera, const char *name)
{
    uint64_t e = 0;
    while (e + 1 < dataset->info.episodes && !dataset->lengths[e])
        e++;
    const char *suffix = strrchr(name, '.');
    return strcmp(suffix, ".mp4") == 0 ||
           rf_exists(
               rf_path_of("%s/%s/ep_%" PRIu64 "_step_0%s", dataset->info.path, camera, e, suffix)
                   .chars);
}

static bool holds_own_column(const rf_dataset *dataset, const char *folder)
{
    size_t length = strlen(folder);
    for (size_t i = 0; i < dataset->columns.count; i++) {
        const char *name = dataset->columns.items[i].info.name;
        const rf_column *column = own_column(dataset, name);
        if (column && strncmp(name, folder, length) == 0 &&
            (name[length] == '/' || (!name[length] && column->is_frames)))
            return true;
    }
    return false;
}

static bool owns_array(const rf_dataset *dataset, const char *file)
{
    rf_path name = rf_path_of("%.*s", (int)strlen(file) - 4, file);
    const rf_column *column = own_column(dataset, name.chars);
    bool is_mark = rf_is_episode_mark(name.chars);
    bool is_twin = rf_path_has_suffix(file, ".npy") &&
                   rf_exists(rf_path_of("%s/%s.npz", dataset->info.path, name.chars).chars);
    return !is_twin && (is_mark || (column && !column->is_frames));
}

static bool folder_owns(const void *owner, const char *name, const rf_walk_entry *entry)
{
    const rf_dataset *dataset = owner;
    if (S_ISDIR(entry->info.st_mode))
        return holds_own_column(dataset, name);
    if (rf_path_has_suffix(name, ".npz") || rf_path_has_suffix(name, ".npy"))
        return owns_array(dataset, name);
    rf_path folder = rf_path_parent(name);
    const rf_column *camera = own_column(dataset, folder.chars);
    return camera && camera->is_frames &&
           episode_of_frame(dataset, camera, rf_path_name(name)) < dataset->begun_episodes &&
           has_suffix_of_camera(dataset, folder.chars, rf_path_name(name));
}

rf_status rf_folder_check_replaceable(const char *path, rf_error *err)
{
    if (!rf_is_folder(path) ||
        !(rf_has_entry(path, "ep_len.npz") || rf_has_entry(path, "ep_len.npy")))
        return RF_DECLINED;
    rf_dataset *dataset;
    rf_error failure;
    rf_status status = rf_dataset_open(path, NULL, &dataset, &failure);
    if (status == RF_ERR_NOMEM)
        return rf_no_memory(err);
    if (status != RF_OK)
        return rf_fail(err, RF_ERR_EXISTS,
                       "%s: the folder will not be replaced, since it does not open, which leaves "
                       "unknown what in it is no part of a dataset: %s",
                       path, failure.message);
    status = rf_check_all_owned(path, folder_owns, dataset, err);
    rf_dataset_release(dataset);
    return status;
}

bool rf_is_bystander(const rf_dataset *dataset, const char *name)
{
    const json_t *names = listed_columns(dataset);
    const char *member = strstr(name, ".npz/");
    rf_path own = rf_path_of("%.*s", (int)(member ? (size_t)(member - name) : strlen(name)), name);
    const rf_column *column = rf_dataset_column_named(dataset, own.chars, false);
    /* One that somebody has added for these very rows would be spoilt by more. */
    bool is_added = column && !strchr(own.chars, '/') && column->rows == dataset->info.rows;
    return names && !is_listed(names, own.chars) && !is_added && !rf_is_episode_mark(own.chars);
}

rf_status rf_remove_leftover_frames(const rf_dataset *dataset, const char *camera, rf_error *err)
{
    if (dataset->begun_episodes <= dataset->info.episodes)
        return RF_OK;
    const rf_column *column = rf_dataset_column_named(dataset, camera, false);
    rf_path folder = rf_path_of("%s/%s", dataset->info.path, camera);
    rf_names names = {0};
    rf_status status = rf_list_folder(folder.chars, &names, err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        uint64_t e = episode_of_frame(dataset, column, names.items[i]);
        rf_path path = rf_path_of("%s/%s", folder.chars, names.items[i]);
        if (e >= dataset->info.episodes && e < dataset->begun_episodes &&
            has_suffix_of_camera(dataset, camera, names.items[i]) && unlink(path.chars) != 0)
            status = rf_fail_errno(err, errno, path.chars);
    }
    rf_names_free(&names);
    return status == RF_OK ? rf_sync(folder.chars, err) : status;
}
