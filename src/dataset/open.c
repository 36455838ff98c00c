/* From a path to the format that reads it. */
#include "base/opts.h"
#include "dataset/hdf5_layouts.h"
#include "io/path.h"

static bool is_hdf5_name(const char *name)
{
    return rf_path_has_suffix(name, ".h5") || rf_path_has_suffix(name, ".hdf5");
}

/* Replaces the dataset's path, a folder, with that of the one HDF5 file in it. */
static rf_status enter_folder(rf_dataset *dataset, rf_error *err)
{
    rf_names names;
    RF_TRY(rf_path_list(dataset->info.path, &names, err));
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        if (is_hdf5_name(names.items[i]) && !count++)
            found = names.items[i];
    char *path = count == 1 ? rf_format("%s/%s", dataset->info.path, found) : NULL;
    rf_status status = RF_OK;
    if (path) {
        rf_free(dataset->info.path);
        dataset->info.path = path;
    } else if (count == 1) {
        status = rf_no_memory(err);
    } else if (count) {
        status = rf_fail(err, RF_ERR_FORMAT,
                         "the folder holds %zu HDF5 files: name one, such as %s", count, found);
    } else {
        status = rf_fail(err, RF_ERR_FORMAT, "the folder holds no dataset that reelfeed can read");
    }
    rf_names_free(&names);
    return status;
}

static rf_status open_path(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    if (rf_path_is_folder(dataset->info.path))
        RF_TRY(enter_folder(dataset, err));
    RF_TRY(rf_hdf5_dataset_open(dataset, opts, err));
    return rf_dataset_seal(dataset, opts->columns, err);
}

rf_status rf_dataset_open(const char *path, const rf_dataset_opts *user_opts, rf_dataset **out,
                          rf_error *err)
{
    rf_dataset_opts opts;
    char *resolved;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (opts.columns && !opts.columns[0])
        return rf_fail(err, RF_ERR_ARGUMENT, "the list of columns is empty");
    RF_TRY(rf_path_resolve(path, &resolved, err));
    rf_dataset *dataset = rf_dataset_create(resolved);
    if (!dataset)
        return rf_no_memory(err);
    rf_status status = open_path(dataset, &opts, err);
    if (status == RF_OK) {
        *out = dataset;
        return RF_OK;
    }
    rf_dataset_blame(dataset, NULL, err);
    rf_dataset_release(dataset);
    return status;
}
