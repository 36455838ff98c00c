/* What a writer refuses to touch. */
#ifndef RF_WRITE_GUARDS_H
#define RF_WRITE_GUARDS_H

#include "dataset/dataset.h"
#include "os/files.h"

/* NAME.lance's side table with this ending; empty if the path is no table's. */
rf_path rf_side_table_path(const char *table, const char *ending);

/* The main table of a folder for tables. */
rf_path rf_table_in_folder(const char *folder);

/* Whether anything but an empty folder is at the path. */
bool rf_is_taken(const char *path);

/* Fails if the mode does not allow for what is there, or if replacing it would remove anything
 * that is not shown to be a part of the dataset. */
rf_status rf_guard_target(const char *target, bool may_replace, rf_error *err);
rf_status rf_refuse_existing(const char *path, rf_error *err);

/* Fails if writing the target would change the source. */
rf_status rf_guard_source(const char *target, const rf_dataset *source, rf_error *err);

/* `name` is the entry's path from the folder. */
typedef bool rf_owns_fn(const void *owner, const char *name, const rf_walk_entry *entry);
/* Fails at the first thing under the folder that is not the owner's. */
rf_status rf_check_all_owned(const char *folder, rf_owns_fn *owns, const void *owner,
                             rf_error *err);

/* lance_guards.c: the parts of rf_guard_target. */
rf_status rf_guard_table(const char *table, rf_error *err);
rf_status rf_guard_folder_of_tables(const char *path, rf_error *err);
rf_status rf_guard_sides(const char *target, bool may_replace, rf_error *err);
/* For what has the name of one side table. Unless `may_go`, it is a dataset of its own. */
rf_status rf_guard_side(const char *table, const char *ending, bool *may_go, rf_error *err);
/* Fails in that case. */
rf_status rf_guard_side_name(const char *table, const char *ending, rf_error *err);

#endif
