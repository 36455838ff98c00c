/* From a path and its options to a dataset. */
#include "base/opts.h"
#include "io/http/store.h"
#include "io/store/table.h"
#include "layout/opener.h"

static rf_status make_source(const char *path, const rf_option *options, rf_source **out,
                             rf_error *err)
{
    if (!rf_path_is_url(path)) {
        char *resolved;
        RF_TRY(rf_path_resolve(path, &resolved, err));
        *out = rf_source_create(NULL, "%s", resolved);
        rf_free(resolved);
        return RF_OK;
    }
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = rf_remote_source_open(own.index.io, path, options, out, err);
    rf_own_plan_end(&own);
    return status;
}

static rf_status read_source(rf_opener o)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, o.err));
    o.plan = &own.plan;
    rf_status status = rf_opener_detect(&o);
    rf_own_plan_end(&own);
    return status;
}

rf_status rf_opener_open_part(const rf_opener *o, rf_source *source, rf_file_role role,
                              rf_dataset **out, rf_error *err)
{
    if (!(*out = rf_dataset_create(rf_source_retain(source))))
        return rf_no_memory(err);
    rf_opener own = {
        .dataset = *out, .opts = o->opts, .err = err, .described = o->described, .role = role};
    rf_status status = read_source(own);
    if (status == RF_OK) {
        rf_opener_note_former_columns(&own);
        return RF_OK;
    }
    err->status = status;
    rf_dataset_blame(*out, NULL, err);
    return status;
}

static rf_status fill(rf_dataset *dataset, rf_dataset_opts opts, rf_description *described,
                      rf_error *err)
{
    rf_opener o = {
        .dataset = dataset, .opts = &opts, .err = err, .described = described, .may_enter = true};
    if (rf_is_description(opts.layout)) {
        RF_TRY(rf_description_from_option(opts.layout, described, err));
        opts.layout = NULL;
    }
    rf_store *store = dataset->source->store;
    if (store && opts.snapshot) /* a worker that starts in an outage must outlive it too */
        store->is_open = true;
    RF_TRY(read_source(o));
    if (opts.version && !dataset->info.version)
        return rf_fail(err, RF_ERR_ARGUMENT, "its format, %s, has no versions",
                       dataset->info.format);
    RF_TRY(rf_opener_apply_choices(&o));
    if (opts.snapshot)
        RF_TRY(rf_dataset_restore(dataset, opts.snapshot, err));
    if (store && !store->disk_cache && *store->cache_problem.message)
        rf_dataset_note(dataset, "it is read without the disk cache: %s",
                        store->cache_problem.message);
    RF_TRY(rf_dataset_seal(dataset, opts.columns, err));
    if (store)
        store->is_open = true;
    return RF_OK;
}

rf_status rf_dataset_open(const char *path, const rf_dataset_opts *user_opts, rf_dataset **out,
                          rf_error *err)
{
    rf_dataset_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (opts.columns && !opts.columns[0])
        return rf_fail(err, RF_ERR_ARGUMENT, "the list of columns is empty");
    rf_source *source;
    rf_shared_context_join();
    rf_status status = make_source(path, opts.storage_options, &source, err);
    rf_dataset *dataset = status == RF_OK ? rf_dataset_create(source) : NULL;
    rf_shared_context_leave();
    RF_TRY(status);
    if (!dataset)
        return rf_no_memory(err);
    rf_error own; /* the reasons for skipping columns pass through it */
    rf_description layout = {0};
    status = fill(dataset, opts, &layout, &own);
    rf_description_free(&layout);
    if (status == RF_OK) {
        *out = dataset;
        return RF_OK;
    }
    own.status = status;
    rf_dataset_blame(dataset, NULL, &own);
    rf_dataset_release(dataset);
    return rf_error_copy(err, &own);
}
