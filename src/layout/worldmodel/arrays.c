/* stable-worldmodel's layout in one file: each episode's length and offset, beside the columns. */
#include "layout/arrays.h"
#include "layout/worldmodel/names.h"

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *lengths = rf_arrays_with_rows(arrays, "ep_len");
    const rf_stored_array *starts = rf_arrays_with_rows(arrays, "ep_offset");
    if (!lengths || !starts)
        return RF_DECLINED;
    RF_TRY(rf_episodes_from_lengths(o, lengths, starts));
    if (o->dataset->source->is_unfinished)
        rf_arrays_drop_unfinished(o->dataset, arrays);
    return rf_arrays_add_fitting(
        o, arrays,
        (rf_array_fit){.marks = {lengths, starts}, .may_be_longer = true, .has_fixed_rows = true});
}

static rf_status warn_of_pending(const rf_opener *o)
{
    const rf_source *file = o->dataset->source;
    if (file->store || file->archive || o->container->is_folder)
        return RF_OK;
    rf_source *first = rf_source_create(file, "%s" RF_PENDING_SUFFIX "/0.h5", file->path);
    rf_status status = first ? rf_opener_probe(o, first) : rf_no_memory(o->err);
    if (status == RF_OK)
        rf_dataset_note(o->dataset,
                        "left out the episodes in %s" RF_PENDING_SUFFIX
                        ", which join it when their writer closes or another appends",
                        file->path);
    rf_source_release(first);
    return status == RF_ERR_NOMEM ? status : RF_OK;
}

static rf_status finish(const rf_opener *o)
{
    RF_TRY(rf_opener_add_attributes(o, "/"));
    if (o->role == RF_FILE_ALONE && !o->container->is_folder)
        rf_source_try_to_hold(o->dataset->source); /* an append replaces it */
    return warn_of_pending(o);
}

static bool is_pending(const rf_names *entries, const char *name)
{
    return rf_path_has_suffix(name, RF_PENDING_SUFFIX);
}

const rf_layout rf_worldmodel_arrays_layout = {
    .name = RF_WORLDMODEL,
    .from_arrays = from_arrays,
    .needs = "arrays ep_len and ep_offset",
    .finish = finish,
    .is_companion = is_pending,
};
