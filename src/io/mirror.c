#include "io/mirror.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/http/store.h"

void rf_mirror_free(rf_mirror *mirror)
{
    rf_free(mirror->folder);
    rf_free(mirror->absences);
    rf_names_free(&mirror->tree);
}

/* It may have only some of a folder's files, so folders go by it only offline. */
bool rf_mirror_find_copy(rf_source *source)
{
    const rf_store *store = source->store;
    struct stat info;
    if (!store || !store->mirror.folder || strlen(source->path) < store->root_length)
        return true;
    source->copy = rf_format("%s%s", store->mirror.folder, source->path + store->root_length);
    if (!source->copy)
        return false;
    if (!store->mirror.is_offline && (stat(source->copy, &info) != 0 || !S_ISREG(info.st_mode))) {
        rf_free(source->copy);
        source->copy = NULL;
    }
    return true;
}

bool rf_source_is_listed_offline(const rf_source *source)
{
    return source->store && source->store->mirror.tree.count;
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

rf_status rf_mirror_list(const rf_source *folder, rf_names *names, rf_error *err)
{
    const rf_names *tree = &folder->store->mirror.tree;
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
    return at > first ? RF_OK : RF_ABSENT;
}

rf_status rf_mirror_check_absent(const rf_source *file, rf_error *err)
{
    if (!rf_source_is_listed_offline(file))
        return RF_OK;
    const rf_mirror *mirror = &file->store->mirror;
    size_t at = first_not_below(&mirror->tree, rf_source_key(file));
    if (at == mirror->tree.count || strcmp(mirror->tree.items[at], rf_source_key(file)) != 0)
        return RF_OK;
    return rf_fail(err, RF_ERR_IO,
                   "%s: it is not in %s, which has only a part of the dataset, and %s", file->path,
                   mirror->name, mirror->why_offline);
}

const char *rf_source_partial_mirror(const rf_source *folder)
{
    const rf_mirror *mirror = folder->store ? &folder->store->mirror : NULL;
    return mirror && mirror->is_offline && !mirror->tree.count ? mirror->name : NULL;
}

bool rf_source_is_surely_absent(const rf_source *source)
{
    if (!rf_source_partial_mirror(source))
        return true;
    rf_path mark = rf_path_of("%s/%s", source->store->mirror.absences, rf_source_key(source));
    return access(mark.chars, F_OK) == 0;
}
