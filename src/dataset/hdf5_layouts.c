#include "dataset/hdf5_layouts.h"

#include "dataset/names.h"

rf_status rf_hdf5_list_leaves(const rf_h5_file *file, const rf_h5_node *group, rf_leaves *leaves,
                              rf_error *err)
{
    for (size_t i = 0; i < group->child_count; i++) {
        const rf_h5_node *child = &file->nodes.items[group->first_child + i];
        RF_TRY(rf_hdf5_list_leaves(file, child, leaves, err));
        rf_leaf leaf = {child->path, child->problem, child->array.column, rf_hdf5_has_rows(child),
                        child->array.rows};
        if ((child->kind == RF_H5_ARRAY || child->problem) && !RF_VEC_APPEND(*leaves, &leaf, 1))
            return rf_no_memory(err);
    }
    return RF_OK;
}

static rf_status build(const rf_opener *o, const rf_leaves *leaves)
{
    rf_dataset *dataset = o->dataset;
    const char *asked = o->opts->layout;
    bool has_groups = rf_hdf5_has_episode_groups(dataset->h5);
    if (asked ? strcmp(asked, "episode-groups") != 0 : !has_groups || rf_flat_has_lengths(leaves))
        return rf_flat_build(o, leaves);
    if (!has_groups)
        return rf_fail(o->err, RF_ERR_FORMAT,
                       "the episode-groups layout needs groups named like data/demo_0");
    dataset->info.layout = "episode-groups";
    return rf_hdf5_build_from_groups(dataset, o->err);
}

static rf_status add_episode_data(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    rf_h5_attributes attributes;
    rf_status status = rf_h5_list_attributes(o->plan->index, dataset->h5, dataset->h5->nodes.items,
                                             &attributes, o->err);
    for (size_t i = 0; status == RF_OK && i < attributes.count; i++) {
        const char *name = rf_episode_data_name(attributes.items[i].name);
        if (name)
            status = rf_dataset_add_episode_column(dataset, name, attributes.items[i].array.column,
                                                   o->err);
    }
    rf_h5_attributes_free(&attributes);
    return status == RF_OK ? rf_dataset_number_episode_rows(dataset, o->err) : status;
}

static rf_status warn_of_pending(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    rf_source *folder =
        rf_source_create(dataset->source, "%s" RF_PENDING_SUFFIX, dataset->source->path);
    if (!folder)
        return rf_no_memory(o->err);
    if (!folder->store && rf_folder_check(NULL, folder, NULL) == RF_OK)
        rf_error_append(
            &dataset->warning,
            "%sthe episodes in %s, which join it when their writer closes or another appends",
            *dataset->warning.message ? ", " : "left out ", folder->path);
    rf_source_release(folder);
    return RF_OK;
}

rf_status rf_hdf5_dataset_open(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    dataset->info.format = "hdf5";
    RF_TRY(rf_h5_open(o->plan->index, dataset->source, &dataset->h5, o->err));
    rf_leaves leaves = {0};
    rf_status status = rf_hdf5_list_leaves(dataset->h5, dataset->h5->nodes.items, &leaves, o->err);
    if (status == RF_OK)
        status = build(o, &leaves);
    rf_free(leaves.items);
    if (status != RF_OK || strcmp(dataset->info.layout, "stable-worldmodel") != 0)
        return status;
    RF_TRY(add_episode_data(o));
    return warn_of_pending(o);
}
