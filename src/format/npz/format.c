#include "format/npz/npz.h"
#include "os/path.h"

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    return rf_npz_open(plan->index, container->source, out, err);
}

const rf_container_format rf_npz_format = {
    .name = "npz",
    .noun = "a NumPy file",
    .plural = ".npz files",
    .has_signature = rf_npz_has_signature,
    .suffixes = {".npz"},
    .is_last_resort = true,
    .list = list,
};

static rf_status add_member(const rf_source *folder, const char *path, rf_plan *plan,
                            rf_stored_arrays *out, rf_error *err)
{
    rf_stored_arrays own = {0};
    rf_source *source = rf_source_create(folder, "%s/%s", folder->path, path);
    rf_status status = source ? rf_npz_open(plan->index, source, &own, err) : rf_no_memory(err);
    if (status == RF_OK && own.count != 1)
        status = rf_fail(err, RF_ERR_FORMAT, "%s: it is not one array", source->path);
    if (status == RF_OK) {
        rf_path name = rf_path_of("%.*s", (int)(strlen(path) - strlen(".npy")), path);
        rf_stored_array array = own.items[0];
        array.name = name.chars;
        status = rf_stored_arrays_copy(out, array, err);
    }
    rf_stored_arrays_free(&own);
    rf_source_release(source);
    return status;
}

static rf_status list_folder(rf_container *container, rf_plan *plan, const char *const *raw,
                             rf_stored_arrays *out, rf_error *err)
{
    for (size_t i = 0; i < container->members->count; i++)
        RF_TRY(add_member(container->source, container->members->items[i], plan, out, err));
    return RF_OK;
}

const rf_container_format rf_npy_folder_format = {
    .name = "npy",
    .list = list_folder,
};
