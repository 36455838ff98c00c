/* Paths and folders. */
#ifndef RF_IO_PATH_H
#define RF_IO_PATH_H

#include "base/vec.h"
#include "io/source.h"

typedef RF_VEC(char *) rf_names;

/* Expands "~/" and makes the path absolute, so that it survives a change of directory. Symbolic
 * links are left alone: a link's name and its neighbours are what describe a dataset. */
rf_status rf_path_resolve(const char *path, char **out, rf_error *err);

/* Whether the name ends with this suffix, in any letter case. */
bool rf_path_has_suffix(const char *path, const char *suffix);

/* Whether a name from a file can only mean something inside the folder that it is joined to. */
bool rf_path_stays_inside(const char *name, size_t length);

/* RF_OK for a folder, RF_END for a file or for nothing. */
rf_status rf_folder_check(const rf_source *source, rf_error *err);
/* The names in a folder, in natural order, less those that begin with a dot. */
rf_status rf_folder_list(const rf_source *folder, rf_names *names, rf_error *err);
/* Adds the size of a file, or of all the files under a folder. */
rf_status rf_source_measure(const rf_source *source, uint64_t *bytes, rf_error *err);
bool rf_names_have(const rf_names *names, const char *name);
void rf_names_free(rf_names *names);

#endif
