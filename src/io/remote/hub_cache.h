/* The cache of huggingface_hub, when it is all there is. It may have only some of a commit's files:
 * its own listing of them, if it has one, tells those that are absent from those never fetched. */
#ifndef RF_IO_REMOTE_HUB_CACHE_H
#define RF_IO_REMOTE_HUB_CACHE_H

#include "io/remote/store.h"

/* Sets the store's tree, unless the file is absent or of a kind that is not known. */
rf_status rf_hub_cache_load_tree(rf_store *store, const char *path, rf_error *err);

static inline bool rf_source_is_listed_offline(const rf_source *source)
{
    return source->store && source->store->tree.count;
}

/* RF_END if it is no folder. `names` may be NULL. */
rf_status rf_hub_cache_list(const rf_source *folder, rf_names *names, rf_error *err);
bool rf_hub_cache_should_have(const rf_source *file);

#endif
