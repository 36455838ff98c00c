#include "io/path.h"

#include <dirent.h>
#include <errno.h>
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

bool rf_path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool rf_path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(path + length - wanted, suffix) == 0;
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

rf_status rf_path_list(const char *folder, rf_names *names, rf_error *err)
{
    *names = (rf_names){0};
    DIR *dir = opendir(folder);
    if (!dir)
        return rf_fail_errno(err, errno, folder);
    rf_status status = read_names(dir, folder, names, err);
    closedir(dir);
    if (status != RF_OK)
        rf_names_free(names);
    else if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    return status;
}

void rf_names_free(rf_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        rf_free(names->items[i]);
    rf_free(names->items);
    *names = (rf_names){0};
}
