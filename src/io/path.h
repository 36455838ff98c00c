/* Paths, and lists of names. */
#ifndef RF_IO_PATH_H
#define RF_IO_PATH_H

#include "base/vec.h"
#include "io/source.h"

typedef RF_VEC(char *) rf_names;

bool rf_path_is_url(const char *path);

/* Expands "~/" and makes the path absolute, so that it survives a change of directory. Symbolic
 * links are left alone: a link's name and its neighbours are what describe a dataset. */
rf_status rf_path_resolve(const char *path, char **out, rf_error *err);

/* Whether the name ends with this suffix, in any letter case. */
bool rf_path_has_suffix(const char *path, const char *suffix);

/* Whether a name from a file can only mean something inside the folder that it is joined to. */
bool rf_path_stays_inside(const char *name, size_t length);

/* Makes the folders that an absolute path lies in. */
rf_status rf_make_parents(const char *path, rf_error *err);

/* Up to 1 MiB of a local file, less the white space at its end, for rf_free. */
rf_status rf_read_small_file(const char *path, char **out, rf_error *err);

/* Takes over the text, and returns it. NULL if that is, or if memory ran out. */
char *rf_names_keep(rf_names *names, char *text);
void rf_names_sort_by_bytes(rf_names *names);
/* In natural order, each once. */
void rf_names_sort(rf_names *names);
bool rf_names_have(const rf_names *names, const char *name);
void rf_names_free(rf_names *names);

#endif
