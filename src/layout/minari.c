/* A Minari dataset's folder stands for the file in it, which has a group for each episode. */
#include "layout/layout.h"

static rf_status from_folder(const rf_opener *o)
{
    if (!o->may_enter || !rf_names_have(o->entries, "data"))
        return RF_DECLINED;
    const rf_source *root = o->dataset->source;
    rf_source *file = rf_source_create(root, "%s/data/main_data.hdf5", root->path);
    rf_status status = file ? rf_opener_probe(o, file) : rf_no_memory(o->err);
    if (status == RF_OK)
        return rf_opener_enter(o, file);
    rf_source_release(file);
    return status == RF_ERR_NOT_FOUND ? RF_DECLINED : status;
}

const rf_layout rf_minari_layout = {
    .name = "minari",
    .from_folder = from_folder,
    .is_last_resort = true,
};
