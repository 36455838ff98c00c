#include "write/guards.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dataset/names.h"
#include "io/path.h"

rf_path rf_side_table_path(const char *table, const char *ending)
{
    if (!rf_path_has_suffix(table, ".lance"))
        return (rf_path){""};
    return rf_path_of("%.*s%s.lance", (int)(strlen(table) - strlen(".lance")), table, ending);
}

bool rf_is_taken(const char *path)
{
    FTS *walk = rf_exists(path) ? rf_open_walk(path) : NULL;
    if (!walk)
        return rf_exists(path);
    const FTSENT *top = fts_read(walk);
    bool is_empty = top && top->fts_info == FTS_D && !fts_children(walk, FTS_NAMEONLY) && !errno;
    fts_close(walk);
    return !is_empty;
}

static bool has(const char *folder, const char *name)
{
    return rf_exists(rf_path_of("%s/%s", folder, name).chars);
}

typedef struct survey {
    bool has_arrays; /* it is of the folder or the video format */
    rf_path stem;    /* of the one dataset whose tables it may hold */
} survey;

static bool is_own_table(survey *s, const char *name)
{
    rf_path stem = rf_path_of("%.*s", (int)(strlen(name) - strlen(".lance")), name);
    if (rf_path_has_suffix(stem.chars, RF_EPISODES_ENDING) ||
        rf_path_has_suffix(stem.chars, RF_VIDEOS_ENDING))
        *strrchr(stem.chars, '_') = '\0';
    if (!*s->stem.chars)
        s->stem = stem;
    return strcmp(stem.chars, s->stem.chars) == 0;
}

static bool belongs(survey *s, FTS *walk, FTSENT *entry)
{
    const char *name = entry->fts_name;
    bool is_folder = entry->fts_info == FTS_D;
    if (s->has_arrays)
        return is_folder ? *name != '.'
                         : strncmp(name, "ep_", 3) == 0 || rf_path_has_suffix(name, ".npz") ||
                               rf_path_has_suffix(name, ".npy");
    if (has(rf_parent_of(entry->fts_path).chars, "_versions")) {
        fts_set(walk, entry, FTS_SKIP);
        return *name == '_' || strcmp(name, "data") == 0;
    }
    return is_folder && rf_path_has_suffix(name, ".lance") && has(entry->fts_path, "_versions") &&
           is_own_table(s, name);
}

static rf_status check_replaceable(const char *path, rf_error *err)
{
    struct stat info;
    if (lstat(path, &info) != 0 || S_ISREG(info.st_mode))
        return RF_OK;
    if (!S_ISDIR(info.st_mode))
        return rf_fail(err, RF_ERR_EXISTS, "%s: it is no dataset, and will not be replaced", path);
    FTS *walk = rf_open_walk(path);
    if (!walk)
        return rf_fail_errno(err, errno, path);
    survey s = {has(path, "ep_len.npz") || has(path, "ep_len.npy")};
    rf_status status = RF_OK;
    for (FTSENT *entry; status == RF_OK && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR)
            status = rf_fail_errno(err, entry->fts_errno, entry->fts_path);
        else if (entry->fts_level && entry->fts_info != FTS_DP && !belongs(&s, walk, entry))
            status = rf_fail(
                err, RF_ERR_EXISTS,
                "%s: the folder will not be replaced, since '%s' in it is no part of a dataset",
                path, entry->fts_path + strlen(path) + 1);
    }
    fts_close(walk);
    return status;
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

rf_status rf_guard_target(const char *target, bool may_replace, rf_error *err)
{
    for (int part = 0; part < PARTS; part++) {
        rf_path path = part_of(target, part);
        if (!may_replace && rf_is_taken(path.chars))
            return rf_fail(err, RF_ERR_EXISTS,
                           "%s exists: choose to append to it or to overwrite it", path.chars);
        if (part != 1)
            RF_TRY(check_replaceable(path.chars, err));
    }
    return RF_OK;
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
    for (; *path.chars == '/' && path.chars[1]; path = rf_parent_of(path.chars))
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
