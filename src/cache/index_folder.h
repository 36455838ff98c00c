/* Indexes that cost a scan, kept in the user's cache folder under a digest of all that they depend
 * on. It is only a cache: whatever fails here costs a scan, and is no error. docs/storage.md
 * describes its files. */
#ifndef RF_CACHE_INDEX_FOLDER_H
#define RF_CACHE_INDEX_FOLDER_H

#include <stdatomic.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/vec.h"
#include "os/path.h"

/* Makes it if need be. Empty if there is to be none, or if it is not the user's own. */
rf_path rf_index_folder_find(void);

/* Adds an index's bytes to `out`, which is empty. */
typedef rf_status rf_make_index_fn(void *user, rf_byte_vec *out, rf_error *err);

/* The bytes that are kept under the key, or else those that `make` gives, which are then kept.
 * While one caller makes them, others on this machine wait, until `cancelled`, which is optional,
 * is set. Free `out` also if this fails. */
rf_status rf_index_folder_get(rf_digest key, rf_make_index_fn *make, void *user,
                              const atomic_bool *cancelled, rf_byte_vec *out, rf_error *err);

#endif
