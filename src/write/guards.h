/* What a writer refuses to touch. */
#ifndef RF_WRITE_GUARDS_H
#define RF_WRITE_GUARDS_H

#include "dataset/dataset.h"
#include "write/files.h"

/* NAME.lance's side table with this ending; empty if the path is no table's. */
rf_path rf_side_table_path(const char *table, const char *ending);

/* Whether anything but an empty folder is at the path. */
bool rf_is_taken(const char *path);

/* Fails if the mode does not allow for what is there, or if replacing it would remove anything
 * that is not a part of a dataset. */
rf_status rf_guard_target(const char *target, bool may_replace, rf_error *err);
rf_status rf_guard_source(const char *target, const rf_dataset *source, rf_error *err);

#endif
