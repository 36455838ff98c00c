#include "io/path.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

rf_status rf_path_resolve(const char *path, char **out, rf_error *err)
{
    if (!*path)
        return rf_fail(err, RF_ERR_ARGUMENT, "the path is empty");
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (strncmp(path + scheme, "://", 3) == 0)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: only local paths can be read, not %.*s://",
                       path, (int)scheme, path);
    const char *home = getenv("HOME");
    char folder[PATH_MAX];
    char *resolved;
    if (path[0] == '/')
        resolved = rf_strdup(path);
    else if (home && path[0] == '~' && (path[1] == '/' || !path[1]))
        resolved = rf_format("%s%s", home, path + 1);
    else if (getcwd(folder, sizeof folder))
        resolved = rf_format("%s/%s", folder[1] ? folder : "", path);
    else
        return rf_fail_errno(err, errno, "the current directory");
    if (!resolved)
        return rf_no_memory(err);
    for (size_t length = strlen(resolved); length > 1 && resolved[length - 1] == '/';)
        resolved[--length] = '\0';
    *out = resolved;
    return RF_OK;
}

rf_status rf_folder_check(const rf_source *source, rf_error *err)
{
    struct stat info;
    return stat(source->path, &info) == 0 && S_ISDIR(info.st_mode) ? RF_OK : RF_END;
}

bool rf_path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(path + length - wanted, suffix) == 0;
}

bool rf_path_stays_inside(const char *name, size_t length)
{
    if (!length || name[0] == '/' || memchr(name, '\0', length))
        return false;
    for (size_t at = 0; at + 1 < length; at++)
        if ((!at || name[at - 1] == '/') && name[at] == '.' && name[at + 1] == '.' &&
            (at + 2 == length || name[at + 2] == '/'))
            return false;
    return true;
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(*(char *const *)a, *(char *const *)b);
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

rf_status rf_folder_list(const rf_source *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    DIR *dir = opendir(folder->path);
    if (!dir)
        return rf_fail_errno(err, errno, folder->path);
    rf_status status = read_names(dir, folder->path, names, err);
    closedir(dir);
    if (status != RF_OK)
        rf_names_free(names);
    else if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    return status;
}

rf_status rf_source_measure(const rf_source *source, uint64_t *bytes, rf_error *err)
{
    /* Links are followed: the Hub's cache is made of them. */
    FTS *walk = fts_open((char *[]){(char *)source->path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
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

bool rf_names_have(const rf_names *names, const char *name)
{
    return names->count &&
           bsearch(&name, names->items, names->count, sizeof *names->items, by_name);
}

void rf_names_free(rf_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        rf_free(names->items[i]);
    rf_free(names->items);
    *names = (rf_names){0};
}
