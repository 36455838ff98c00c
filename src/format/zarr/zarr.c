/* Finds the arrays, a level of groups at a time, so that a server is asked for many at once. */
#include "format/zarr/zarr.h"

#include <stdio.h>

#include "format/zarr/store.h"
#include "io/folder.h"

static const char *const markers[] = {"zarr.json", ".zarray", ".zgroup"};

typedef struct walk {
    rf_plan *plan;
    rf_zarr_store *store;
    rf_stored_arrays *arrays;
    json_t *attributes;
    size_t root_length, nodes;
    rf_names folders,
        groups; /* to look at; those that were groups. Each is "" or ends with a slash */
} walk;

static rf_status add_name(rf_names *names, char *name, rf_error *err)
{
    return rf_names_add(names, name) ? RF_OK : rf_no_memory(err);
}

static rf_status add_array(walk *w, const char *folder, const char *marker, const json_t *metadata,
                           rf_error *err)
{
    char name[RF_MAX_PATH];
    const char *own = folder + w->root_length;
    snprintf(name, sizeof name, "%.*s", *own ? (int)strlen(own) - 1 : 5, *own ? own : "array");
    rf_zarr_array array;
    rf_column *column = NULL;
    rf_status status = rf_zarr_read_array(metadata, &array, err);
    array.marker = marker;
    if (status == RF_OK)
        status = rf_zarr_column_create(w->store, folder, &array, &column, err);
    status = rf_stored_arrays_add(w->arrays, name, status, column, err);
    if (status == RF_OK)
        w->arrays->items[w->arrays->count - 1].has_rows &= !array.is_scalar;
    else
        rf_error_prefix(err, "'%s'", name);
    return status;
}

/* Version 2 has them in a file of their own. */
static rf_status add_attributes(const walk *w, const char *folder, const json_t *metadata,
                                json_t *of_version_2, rf_error *err)
{
    char name[RF_MAX_PATH];
    const char *own = folder + w->root_length;
    json_t *mapping = of_version_2 ? of_version_2 : json_object_get(metadata, "attributes");
    snprintf(name, sizeof name, "%.*s", (int)rf_sub(strlen(own), 1), own);
    return json_object_set_nocheck(w->attributes, name, mapping ? mapping : json_null()) == 0
               ? RF_OK
               : rf_no_memory(err);
}

static rf_status look(void *user, size_t step, rf_error *err)
{
    walk *w = user;
    const char *folder = w->folders.items[step];
    json_t *metadata = NULL;
    const char *marker = NULL;
    bool missed = false;
    for (size_t i = 0; i < RF_COUNT_OF(markers) && !metadata; i++) {
        char name[RF_MAX_PATH + 16];
        marker = markers[i];
        snprintf(name, sizeof name, "%s%s", folder, marker);
        RF_TRY(rf_note_miss(rf_zarr_read_json(w->store, w->plan, name, &metadata, err), &missed));
    }
    rf_status status = RF_OK;
    json_t *attributes = NULL;
    if (marker != markers[0] && (metadata || missed)) {
        char name[RF_MAX_PATH + 16];
        snprintf(name, sizeof name, "%s.zattrs", folder);
        status = rf_zarr_read_json(w->store, w->plan, name, &attributes, err);
    }
    status = status == RF_OK && missed ? RF_AGAIN : status;
    if (status == RF_OK && metadata)
        status = add_attributes(w, folder, metadata, attributes, err);
    json_decref(attributes);
    if (status == RF_OK && metadata)
        status = json_object_get(metadata, "shape") ? add_array(w, folder, marker, metadata, err)
                                                    : add_name(&w->groups, rf_strdup(folder), err);
    json_decref(metadata);
    return status;
}

static rf_status list_group(walk *w, const char *group, rf_error *err)
{
    const rf_source *root = w->store->source;
    rf_source *folder = rf_source_create(root, "%s%s%.*s", root->path, *group ? "/" : "",
                                         (int)rf_sub(strlen(group), 1), group);
    rf_names names = {0};
    rf_status status =
        folder ? rf_folder_list(w->plan->index->io, folder, &names, err) : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++)
        if (strcmp(names.items[i], markers[0]) != 0)
            status = add_name(&w->folders, rf_format("%s%s/", group, names.items[i]), err);
    rf_names_free(&names);
    rf_source_release(folder);
    return status == RF_ERR_NOT_FOUND ? RF_OK : status; /* a bucket lists no hidden names */
}

static rf_status walk_folders(walk *w, rf_error *err)
{
    RF_TRY(add_name(&w->folders, rf_strdup(""), err));
    for (unsigned depth = 0; w->folders.count; depth++) {
        if (depth > RF_MAX_NESTING || (w->nodes += w->folders.count) > RF_MAX_OBJECTS)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "its groups are too many, or nested too deep");
        RF_TRY(rf_index_run(w->plan->index, look, w, w->folders.count, err));
        if (!depth && !w->groups.count && !w->arrays->count)
            return RF_DECLINED;
        rf_names_free(&w->folders);
        for (size_t i = 0; i < w->groups.count; i++)
            RF_TRY(list_group(w, w->groups.items[i], err));
        rf_names_free(&w->groups);
    }
    return RF_OK;
}

/* The store may be a folder in the zip. */
static rf_status walk_zip(walk *w, rf_error *err)
{
    for (size_t i = 0; i < w->store->entries.count; i++) {
        const char *path = w->store->entries.items[i].name, *slash = strrchr(path, '/');
        const char *name = slash ? slash + 1 : path;
        for (size_t m = 0; m < RF_COUNT_OF(markers); m++)
            if (strcmp(name, markers[m]) == 0)
                RF_TRY(add_name(&w->folders, rf_strndup(path, (size_t)(name - path)), err));
    }
    if (!w->folders.count)
        return RF_DECLINED;
    rf_names_sort(&w->folders);
    const char *root = w->folders.items[0];
    w->root_length = strlen(root);
    for (size_t i = 0; i < w->folders.count; i++)
        if (strncmp(w->folders.items[i], root, strlen(root)) != 0)
            w->root_length = 0;
    return rf_index_run(w->plan->index, look, w, w->folders.count, err);
}

static rf_status run_walk(walk w, rf_source *source, bool is_zip, rf_error *err)
{
    RF_TRY(rf_zarr_store_open(w.plan->index, source, is_zip, &w.store, err));
    rf_status status = is_zip ? walk_zip(&w, err) : walk_folders(&w, err);
    if (status == RF_OK && is_zip)
        status = rf_zarr_watch_zip(w.store, err);
    if (status == RF_OK)
        rf_stored_arrays_sort(w.arrays);
    rf_names_free(&w.folders);
    rf_names_free(&w.groups);
    rf_zarr_store_release(w.store);
    return status;
}

rf_status rf_zarr_open(rf_plan *plan, rf_source *source, bool is_zip, rf_stored_arrays *out,
                       json_t *attributes, rf_error *err)
{
    *out = (rf_stored_arrays){0};
    return run_walk((walk){.plan = plan, .arrays = out, .attributes = attributes}, source, is_zip,
                    err);
}
