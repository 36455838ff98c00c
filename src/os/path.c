#include "os/path.h"
#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

bool rf_path_is_url(const char *path)
{
    return strncmp(path + strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789"), "://", 3) == 0;
}

rf_status rf_path_resolve(const char *path, char **out, rf_error *err)
{
    if (!*path)
        return rf_fail(err, RF_ERR_ARGUMENT, "the path is empty");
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

rf_path rf_path_of(const char *format, ...)
{
    rf_path path;
    va_list args;
    va_start(args, format);
    if ((size_t)vsnprintf(path.chars, sizeof path.chars, format, args) >= sizeof path.chars)
        path.chars[0] = '\0';
    va_end(args);
    return path;
}

const char *rf_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

rf_path rf_path_parent(const char *path)
{
    int length = (int)(rf_path_name(path) - path);
    return rf_path_of("%.*s", length > 1 ? length - 1 : length, path);
}

bool rf_path_is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!length || !path[length] || path[length] == '/');
}
