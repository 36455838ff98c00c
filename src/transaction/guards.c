#include "transaction/guards.h"

bool rf_is_taken(const char *path)
{
    if (!rf_is_folder(path))
        return rf_exists(path);
    rf_names names = {0};
    bool is_empty = rf_list_folder(path, &names, NULL) == RF_OK && !names.count;
    rf_names_free(&names);
    return !is_empty;
}

typedef struct ownership {
    const char *folder;
    rf_owns_fn *owns;
    const void *owner;
} ownership;

static rf_status check_owned(void *user, const rf_walk_entry *entry, rf_error *err)
{
    const ownership *o = user;
    if (!*entry->name || o->owns(o->owner, entry->name, entry))
        return RF_OK;
    return rf_fail(err, RF_ERR_EXISTS,
                   "%s: the folder will not be replaced, since '%s' in it is no part of a dataset",
                   o->folder, entry->name);
}

rf_status rf_check_all_owned(const char *folder, rf_owns_fn *owns, const void *owner, rf_error *err)
{
    ownership o = {.folder = folder, .owns = owns, .owner = owner};
    return rf_walk(folder, RF_FOLDERS_FIRST, check_owned, &o, err);
}

rf_status rf_refuse_existing(const char *path, rf_error *err)
{
    return rf_fail(err, RF_ERR_EXISTS, "%s exists: choose to append to it or to overwrite it",
                   path);
}
