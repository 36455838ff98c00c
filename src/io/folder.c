#include "io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "io/remote/hub_cache.h"

/* In a bucket, a folder is there only as long as it holds something. */
static rf_status list_remote(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err)
{
    rf_status status = folder->store->ops->list(io, folder, listing, err);
    if (status == RF_OK && !listing->is_deep && !listing->names->count)
        return rf_fail_errno(err, ENOENT, folder->path);
    if (status != RF_OK)
        rf_error_name_file(err, folder->path);
    return status;
}

rf_status rf_folder_check(rf_io *io, const rf_source *source, rf_error *err)
{
    struct stat info;
    if (rf_source_is_listed_offline(source))
        return rf_hub_cache_list(source, NULL, err);
    if (!rf_source_is_remote(source))
        return stat(rf_source_local_path(source), &info) == 0 && S_ISDIR(info.st_mode) ? RF_OK
                                                                                       : RF_END;
    rf_names names = {0};
    rf_status status =
        list_remote(io, source, &(rf_listing){.needs_one = true, .names = &names}, err);
    rf_names_free(&names);
    return status == RF_ERR_NOT_FOUND ? RF_END : status;
}

static rf_status read_names(DIR *dir, const char *folder, rf_names *names, rf_error *err)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (!entry)
            return errno ? rf_fail_errno(err, errno, folder) : RF_OK;
        if (entry->d_name[0] == '.')
            continue;
        char **name = RF_VEC_PUSH(*names);
        if (name)
            *name = rf_strdup(entry->d_name);
        if (!name || !*name)
            return rf_no_memory(err);
    }
}

/* Once is no circle yet: the path that a user gives may have a link to ".". */
static bool is_reached_by_a_circle(const char *path)
{
    char outer[PATH_MAX];
    struct stat own, other;
    if (lstat(path, &own) != 0 || !S_ISLNK(own.st_mode) || stat(path, &own) != 0)
        return false;
    int meetings = 0;
    snprintf(outer, sizeof outer, "%s", path);
    for (char *slash; (slash = strrchr(outer, '/'));) {
        *slash = '\0';
        meetings += stat(*outer ? outer : "/", &other) == 0 && other.st_ino == own.st_ino &&
                    other.st_dev == own.st_dev;
    }
    return meetings > 1;
}

static rf_status list_local(const rf_source *folder, rf_names *names, rf_error *err)
{
    if (is_reached_by_a_circle(rf_source_local_path(folder)))
        return rf_fail(err, RF_ERR_CORRUPT, "%s: symbolic links lead round in a circle",
                       folder->path);
    DIR *dir = opendir(rf_source_local_path(folder));
    if (!dir)
        return rf_fail_errno(err, errno, folder->path);
    rf_status status = read_names(dir, folder->path, names, err);
    closedir(dir);
    return status;
}

rf_status rf_folder_list(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    rf_status status = rf_source_is_listed_offline(folder) ? rf_hub_cache_list(folder, names, err)
                       : rf_source_is_remote(folder)
                           ? list_remote(io, folder, &(rf_listing){.names = names}, err)
                           : list_local(folder, names, err);
    if (status == RF_END)
        status = rf_fail_errno(err, ENOENT, folder->path);
    (status == RF_OK ? rf_names_sort : rf_names_free)(names);
    return status;
}

rf_status rf_folder_list_files(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    if (!rf_source_is_remote(folder))
        return list_local(folder, names, err);
    if (folder->store->kind == RF_STORE_WEB) /* it would take a page for each folder */
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: it cannot be listed whole", folder->path);
    return list_remote(io, folder, &(rf_listing){.is_deep = true, .names = names}, err);
}

static rf_status measure_local(const rf_source *source, uint64_t *bytes, rf_error *err)
{
    /* Links are followed: the Hub's cache is made of them. */
    FTS *walk = fts_open((char *[]){(char *)rf_source_local_path(source), NULL},
                         FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return rf_fail_errno(err, errno, source->path);
    rf_status status = RF_OK;
    for (const FTSENT *entry; status == RF_OK && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F)
            *bytes += (uint64_t)entry->fts_statp->st_size;
        else if (entry->fts_errno && !entry->fts_level)
            status = rf_fail_errno(err, entry->fts_errno, source->path);
    }
    fts_close(walk);
    return status;
}

rf_status rf_source_measure(rf_io *io, const rf_source *source, uint64_t *bytes, rf_error *err)
{
    if (!rf_source_is_remote(source))
        return measure_local(source, bytes, err);
    rf_listing listing = {.is_deep = true,
                          .bytes = source->size == RF_SIZE_UNKNOWN ? 0 : source->size};
    if (!listing.bytes)
        RF_TRY(list_remote(io, source, &listing, err));
    *bytes = rf_add(*bytes, listing.bytes);
    return RF_OK;
}
