/* Paths as text. Nothing here looks at a file. */
#ifndef RF_OS_PATH_H
#define RF_OS_PATH_H

#include <limits.h>

#include "base/error.h"

typedef struct rf_path {
    char chars[PATH_MAX];
} rf_path;

/* Empty if it is too long, so that any use of it fails. */
rf_path rf_path_of(const char *format, ...) RF_PRINTF(1);
rf_path rf_path_parent(const char *path);
/* What follows its last slash. */
const char *rf_path_name(const char *path);

bool rf_path_is_url(const char *path);
/* Expands "~/" and makes the path absolute, so that it survives a change of directory. Symbolic
 * links are left alone: a link's name and its neighbours are what describe a dataset. */
rf_status rf_path_resolve(const char *path, char **out, rf_error *err);
/* Whether the name ends with this suffix, in any letter case. */
bool rf_path_has_suffix(const char *path, const char *suffix);
/* Whether the path is this folder, or lies under it. */
bool rf_path_is_under(const char *path, const char *folder);
/* Whether a name from a file can only mean something inside the folder that it is joined to. */
bool rf_path_stays_inside(const char *name, size_t length);

#endif
