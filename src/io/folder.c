#include "io/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "io/archive.h"
#include "io/http/store.h"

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
    if (source->archive)
        return rf_archive_list(source, NULL, err);
    if (rf_source_is_listed_offline(source))
        return rf_mirror_list(source, NULL, err);
    if (!rf_source_is_remote(source))
        return stat(rf_source_local_path(source), &info) == 0 && S_ISDIR(info.st_mode) ? RF_OK
                                                                                       : RF_ABSENT;
    rf_names names = {0};
    rf_status status =
        list_remote(io, source, &(rf_listing){.needs_one = true, .names = &names}, err);
    rf_names_free(&names);
    return status == RF_ERR_NOT_FOUND ? RF_ABSENT : status;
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
    RF_TRY(rf_list_folder(rf_source_local_path(folder), names, err));
    size_t shown = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (*names->items[i] == '.')
            rf_free(names->items[i]);
        else
            names->items[shown++] = names->items[i];
    }
    names->count = shown;
    return RF_OK;
}

rf_status rf_folder_list(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    rf_status status;
    if (folder->archive)
        status = rf_archive_list(folder, names, err);
    else if (rf_source_is_listed_offline(folder))
        status = rf_mirror_list(folder, names, err);
    else if (rf_source_is_remote(folder))
        status = list_remote(io, folder, &(rf_listing){.names = names}, err);
    else
        status = list_local(folder, names, err);
    if (status == RF_ABSENT)
        status = rf_fail_errno(err, ENOENT, folder->path);
    if (status == RF_OK)
        rf_names_sort(names);
    else
        rf_names_free(names);
    return status;
}

rf_status rf_folder_list_files(rf_io *io, const rf_source *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    if (!rf_source_is_remote(folder))
        return folder->archive ? rf_folder_list(io, folder, names, err)
                               : list_local(folder, names, err);
    if (folder->archive || !folder->store->ops->lists_whole)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: it cannot be listed whole", folder->path);
    return list_remote(io, folder, &(rf_listing){.is_deep = true, .names = names}, err);
}

typedef struct outer_folder {
    const struct outer_folder *outer;
    dev_t device;
    ino_t inode;
} outer_folder;

/* Links are followed, since a mirror may be made of them, but not round a circle. Below the top,
 * what cannot be read counts for nothing. */
static rf_status measure_local(const char *path, const outer_folder *outer, uint64_t *bytes,
                               rf_error *err)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return outer ? RF_OK : rf_fail_errno(err, errno, path);
    if (S_ISREG(info.st_mode))
        *bytes += (uint64_t)info.st_size;
    if (!S_ISDIR(info.st_mode))
        return RF_OK;
    for (const outer_folder *seen = outer; seen; seen = seen->outer)
        if (seen->device == info.st_dev && seen->inode == info.st_ino)
            return RF_OK;

    outer_folder own = {.outer = outer, .device = info.st_dev, .inode = info.st_ino};
    rf_names names = {0};
    rf_status status = rf_list_folder(path, &names, err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        char *inner = rf_format("%s/%s", path, names.items[i]);
        status = inner ? measure_local(inner, &own, bytes, err) : rf_no_memory(err);
        rf_free(inner);
    }
    rf_names_free(&names);
    return outer && status != RF_ERR_NOMEM ? RF_OK : status;
}

rf_status rf_source_measure(rf_io *io, const rf_source *source, uint64_t *bytes, rf_error *err)
{
    if (source->archive) {
        *bytes = rf_add(*bytes, rf_archive_bytes(source));
        return RF_OK;
    }
    if (!rf_source_is_remote(source))
        return measure_local(rf_source_local_path(source), NULL, bytes, err);
    rf_listing listing = {.is_deep = true,
                          .bytes = source->size == RF_SIZE_UNKNOWN ? 0 : source->size};
    if (!listing.bytes)
        RF_TRY(list_remote(io, source, &listing, err));
    *bytes = rf_add(*bytes, listing.bytes);
    return RF_OK;
}
