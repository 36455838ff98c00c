#include "write/guards.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dataset/names.h"
#include "write/folder_files.h"

rf_path rf_side_table_path(const char *table, const char *ending)
{
    if (!rf_path_has_suffix(table, ".lance"))
        return (rf_path){""};
    return rf_path_of("%.*s%s.lance", (int)(strlen(table) - strlen(".lance")), table, ending);
}

rf_path rf_table_in_folder(const char *folder)
{
    return rf_path_of("%s/%s.lance", folder, rf_path_name(folder));
}

bool rf_is_taken(const char *path)
{
    if (!rf_is_folder(path))
        return rf_exists(path);
    rf_names names = {0};
    bool is_empty = rf_list_folder(path, &names, NULL) == RF_OK && !names.count;
    rf_names_free(&names);
    return !is_empty;
}

typedef struct ownership {
    const char *folder;
    rf_owns_fn *owns;
    const void *owner;
} ownership;

static rf_status check_owned(void *user, const rf_walk_entry *entry, rf_error *err)
{
    const ownership *o = user;
    if (!*entry->name || o->owns(o->owner, entry->name, entry))
        return RF_OK;
    return rf_fail(err, RF_ERR_EXISTS,
                   "%s: the folder will not be replaced, since '%s' in it is no part of a dataset",
                   o->folder, entry->name);
}

rf_status rf_check_all_owned(const char *folder, rf_owns_fn *owns, const void *owner, rf_error *err)
{
    ownership o = {.folder = folder, .owns = owns, .owner = owner};
    return rf_walk(folder, RF_FOLDERS_FIRST, check_owned, &o, err);
}

static bool folder_owns(const void *dataset, const char *name, const rf_walk_entry *entry)
{
    return rf_folder_dataset_owns(dataset, name, S_ISDIR(entry->info.st_mode));
}

static rf_status check_folder_dataset(const char *path, rf_error *err)
{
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

/* A damaged file is replaced too, if its name says what it was. */
static bool is_dataset_file(const char *path, const struct stat *info)
{
    return S_ISREG(info->st_mode) &&
           (!info->st_size || rf_path_has_suffix(path, ".h5") ||
            rf_path_has_suffix(path, ".hdf5") || rf_has_magic(path, "\x89HDF\r\n\x1a\n", 0));
}

static rf_status check_replaceable(const char *path, rf_error *err)
{
    struct stat info;
    if (lstat(path, &info) != 0 || is_dataset_file(path, &info))
        return RF_OK;
    if (!S_ISDIR(info.st_mode))
        return rf_fail(err, RF_ERR_EXISTS, "%s: it is no dataset, and will not be replaced", path);
    if (rf_has_entry(path, "_versions"))
        return rf_guard_table(path, err);
    if (rf_has_entry(path, "ep_len.npz") || rf_has_entry(path, "ep_len.npy"))
        return check_folder_dataset(path, err);
    return rf_guard_folder_of_tables(path, err);
}

rf_status rf_refuse_existing(const char *path, rf_error *err)
{
    return rf_fail(err, RF_ERR_EXISTS, "%s exists: choose to append to it or to overwrite it",
                   path);
}

rf_status rf_guard_target(const char *target, bool may_replace, rf_error *err)
{
    if (!may_replace && rf_is_taken(target))
        return rf_refuse_existing(target, err);
    rf_path pending = rf_path_of("%s" RF_PENDING_SUFFIX, target);
    if (!may_replace && rf_has_entry(pending.chars, "0.h5"))
        return rf_refuse_existing(pending.chars, err);
    RF_TRY(check_replaceable(target, err));
    return rf_guard_sides(target, may_replace, err);
}

enum {
    PARTS = 4
};

/* All that a writer may change. Those that do not apply are empty. */
static rf_path part_of(const char *target, int part)
{
    if (part < 2)
        return rf_path_of("%s%s", target, part ? RF_PENDING_SUFFIX : "");
    return rf_side_table_path(target, part == 2 ? RF_EPISODES_ENDING : RF_VIDEOS_ENDING);
}

/* By identity, so that no link or second mount hides it. */
static bool is_within(const char *inner, const char *outer)
{
    struct stat wanted, found;
    rf_path path;
    if (stat(outer, &wanted) != 0)
        return false;
    if (!realpath(inner, path.chars))
        path = rf_path_of("%s", inner);
    for (; *path.chars == '/' && path.chars[1]; path = rf_path_parent(path.chars))
        if (stat(path.chars, &found) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino)
            return true;
    return false;
}

rf_status rf_guard_source(const char *target, const rf_dataset *source, rf_error *err)
{
    for (size_t i = 0; i < rf_max(source->storage.count, 1); i++) {
        const char *stored =
            source->storage.count ? source->storage.items[i]->path : source->info.path;
        bool overlaps = is_within(target, stored);
        for (int part = 0; part < PARTS; part++)
            overlaps |= is_within(stored, part_of(target, part).chars);
        if (overlaps)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%s: the target is also a source, or overlaps one: %s", target, stored);
    }
    return RF_OK;
}
