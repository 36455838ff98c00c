#include "io/remote/hub_cache.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/json.h"

rf_status rf_hub_cache_load_tree(rf_store *store, const char *path, rf_error *err)
{
    json_t *root = json_load_file(path, 0, NULL), *files = json_object_get(root, "files");
    bool ok = true, is_known = rf_json_count(json_object_get(root, "format_version")) == 1;
    for (void *at = json_object_iter(files); ok && is_known && at;
         at = json_object_iter_next(files, at))
        ok = rf_names_keep(&store->tree, rf_strdup(json_object_iter_key(at)));
    json_decref(root);
    rf_names_sort_by_bytes(&store->tree);
    return ok ? RF_OK : rf_no_memory(err);
}

static size_t first_not_below(const rf_names *tree, const char *path)
{
    size_t low = 0;
    for (size_t high = tree->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(tree->items[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

rf_status rf_hub_cache_list(const rf_source *folder, rf_names *names, rf_error *err)
{
    const rf_names *tree = &folder->store->tree;
    char prefix[PATH_MAX];
    snprintf(prefix, sizeof prefix, "%s%s", rf_source_key(folder),
             *rf_source_key(folder) ? "/" : "");
    size_t skip = strlen(prefix), first = first_not_below(tree, prefix), at = first;
    for (; at < tree->count && strncmp(tree->items[at], prefix, skip) == 0; at++) {
        const char *name = tree->items[at] + skip;
        size_t length = strcspn(name, "/");
        if (!names)
            return RF_OK;
        if (at == first || strncmp(tree->items[at - 1] + skip, name, length + 1) != 0)
            RF_TRY(rf_listing_add(&(rf_listing){.names = names}, name, length, err));
    }
    return at > first ? RF_OK : RF_END;
}

bool rf_hub_cache_should_have(const rf_source *file)
{
    const rf_names *tree = &file->store->tree;
    size_t at = first_not_below(tree, rf_source_key(file));
    return at < tree->count && strcmp(tree->items[at], rf_source_key(file)) == 0;
}

/* With no listing, the cache has a mark for each file that the Hub has said is not there. */
bool rf_source_is_surely_absent(const rf_source *source)
{
    const rf_store *store = source->store;
    if (!store || !store->is_offline || store->tree.count)
        return true;
    const char *commit = strrchr(store->snapshot, '/');
    char mark[PATH_MAX];
    snprintf(mark, sizeof mark, "%.*s/.no_exist%s/%s",
             (int)((size_t)(commit - store->snapshot) - strlen("/snapshots")), store->snapshot,
             commit, rf_source_key(source));
    return access(mark, F_OK) == 0;
}

bool rf_source_may_be_partial(const rf_source *folder)
{
    return folder->store && folder->store->is_offline && !folder->store->tree.count;
}
