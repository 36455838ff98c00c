#include "io/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define SMALL_FILE_BYTES RF_MIB(1)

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

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(*(char *const *)a, *(char *const *)b);
}

void rf_names_sort(rf_names *names)
{
    size_t kept = 0;
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    for (size_t i = 0; i < names->count; i++) {
        if (kept && strcmp(names->items[kept - 1], names->items[i]) == 0)
            rf_free(names->items[i]);
        else
            names->items[kept++] = names->items[i];
    }
    names->count = kept;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void rf_names_sort_by_bytes(rf_names *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_bytes);
}

char *rf_names_keep(rf_names *names, char *text)
{
    if (text && RF_VEC_APPEND(*names, &text, 1))
        return text;
    rf_free(text);
    return NULL;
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

rf_status rf_make_parents(const char *path, rf_error *err)
{
    char folder[PATH_MAX];
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(end - path), path);
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return rf_fail_errno(err, errno, folder);
    }
    return RF_OK;
}

rf_status rf_read_small_file(const char *path, char **out, rf_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return rf_fail_errno(err, errno, path);
    char *text = rf_malloc(SMALL_FILE_BYTES);
    size_t size = text ? fread(text, 1, SMALL_FILE_BYTES, file) : 0;
    while (size && (uint8_t)text[size - 1] <= ' ')
        size--;
    *out = text && !ferror(file) ? rf_strndup(text, size) : NULL;
    rf_status status = *out ? RF_OK : rf_fail_errno(err, errno, path);
    fclose(file);
    rf_free(text);
    return status;
}
