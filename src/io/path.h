/* Paths and folders. */
#ifndef RF_IO_PATH_H
#define RF_IO_PATH_H

#include "base/vec.h"

typedef RF_VEC(char *) rf_names;

/* Expands "~/" and makes the path absolute, so that it survives a change of directory. Symbolic
 * links are left alone: a link's name and its neighbours are what describe a dataset. */
rf_status rf_path_resolve(const char *path, char **out, rf_error *err);

bool rf_path_is_folder(const char *path);
/* Whether the name ends with this suffix, in any letter case. */
bool rf_path_has_suffix(const char *path, const char *suffix);

/* The names in a folder, in natural order, less those that begin with a dot. */
rf_status rf_path_list(const char *folder, rf_names *names, rf_error *err);
void rf_names_free(rf_names *names);

#endif
