/* What the targets' checks share. A writer refuses what it cannot prove is the dataset's. */
#ifndef RF_TRANSACTION_GUARDS_H
#define RF_TRANSACTION_GUARDS_H

#include "os/files.h"

/* Whether anything but an empty folder is at the path. */
bool rf_is_taken(const char *path);
rf_status rf_refuse_existing(const char *path, rf_error *err);

/* `name` is the entry's path from the folder. */
typedef bool rf_owns_fn(const void *owner, const char *name, const rf_walk_entry *entry);
/* Fails at the first thing under the folder that is not the owner's. */
rf_status rf_check_all_owned(const char *folder, rf_owns_fn *owns, const void *owner,
                             rf_error *err);

#endif
