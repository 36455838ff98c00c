/* Local files and folders. */
#ifndef RF_OS_FILES_H
#define RF_OS_FILES_H

#include <sys/stat.h>

#include "base/names.h"
#include "os/path.h"

/* These follow no link at the path's end. */
bool rf_exists(const char *path);
bool rf_is_folder(const char *path);
bool rf_has_entry(const char *folder, const char *name);
/* Of up to 8 bytes, so far from the file's start, or if `offset` is below 0, from its end. */
bool rf_has_magic(const char *path, const char *magic, off_t offset);
/* Up to 1 MiB of a file, less the white space at its end, for rf_free. */
rf_status rf_read_small_file(const char *path, char **out, rf_error *err);
/* Adds the names in a folder but "." and "..", in any order. Free them also if this fails. */
rf_status rf_list_folder(const char *path, rf_names *names, rf_error *err);

typedef struct rf_walk_entry {
    const char *path;
    const char *name; /* its path from where the walk began; empty for that place itself */
    struct stat info;
} rf_walk_entry;

typedef enum rf_walk_order {
    RF_FOLDERS_FIRST, /* before what is in them */
    RF_FOLDERS_LAST,
} rf_walk_order;

typedef rf_status rf_visit_fn(void *user, const rf_walk_entry *entry, rf_error *err);
/* Visits a path and all that is under it, until a visit gives anything but RF_OK. It follows no
 * links, and passes over what is absent. */
rf_status rf_walk(const char *path, rf_walk_order order, rf_visit_fn *visit, void *user,
                  rf_error *err);

/* With its parents. It may be there. */
rf_status rf_make_folder(const char *path, rf_error *err);
/* Links are not followed. It may be absent. */
rf_status rf_remove_tree(const char *path, rf_error *err);

/* Makes one file or folder durable, or all that is under a path. */
rf_status rf_sync(const char *path, rf_error *err);
rf_status rf_sync_tree(const char *path, rf_error *err);

/* Renames, and makes that durable. RF_ERR_EXISTS unless it may replace what is there. */
rf_status rf_move(const char *from, const char *to, bool may_replace, rf_error *err);

/* RF_ERR_EXISTS if a name in the one folder is taken in the other. */
rf_status rf_check_contents_fit(const char *from, const char *to, rf_error *err);

/* Moves all files of one folder into another, over any of the same name. */
rf_status rf_move_contents(const char *from, const char *to, rf_error *err);

#endif
