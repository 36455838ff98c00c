#include "dataset/hdf5_layouts.h"

static rf_status build(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    static const rf_hdf5_layout *const layouts[] = {&rf_hdf5_lengths_layout, &rf_hdf5_groups_layout,
                                                    &rf_hdf5_flags_layout, &rf_hdf5_arrays_layout};
    for (size_t i = 0; i < RF_COUNT_OF(layouts); i++) {
        const rf_hdf5_layout *layout = layouts[i];
        if (opts->layout && strcmp(opts->layout, layout->name) != 0)
            continue;
        if (!layout->matches || layout->matches(dataset->h5)) {
            dataset->info.layout = layout->name;
            return layout->build(dataset, opts, err);
        }
        if (opts->layout)
            return rf_fail(err, RF_ERR_FORMAT, "the %s layout needs %s", layout->name,
                           layout->needs);
    }
    rf_error_set(err, RF_ERR_ARGUMENT, "no layout '%s'; those for HDF5 are:", opts->layout);
    for (size_t i = 0; i < RF_COUNT_OF(layouts); i++)
        rf_error_append(err, "%s %s", i ? "," : "", layouts[i]->name);
    return RF_ERR_ARGUMENT;
}

rf_status rf_hdf5_dataset_open(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    rf_context *context;
    rf_source *source;
    RF_TRY(rf_shared_context(&context, err));
    RF_TRY(rf_source_open(dataset->info.path, &source, err));
    dataset->info.format = "hdf5";
    dataset->info.stored_bytes = source->size;
    rf_index index;
    rf_context_index(context, &index);
    rf_status status = rf_h5_open(&index, source, &dataset->h5, err);
    rf_index_destroy(&index);
    rf_context_settle(context);
    rf_source_release(source);
    return status == RF_OK ? build(dataset, opts, err) : status;
}

rf_status rf_hdf5_list_leaves(const rf_h5_file *file, const rf_h5_node *group, rf_h5_leaves *leaves,
                              rf_error *err)
{
    for (size_t i = 0; i < group->child_count; i++) {
        const rf_h5_node *child = &file->nodes.items[group->first_child + i];
        RF_TRY(rf_hdf5_list_leaves(file, child, leaves, err));
        if (child->kind != RF_H5_ARRAY && !child->problem)
            continue;
        const rf_h5_node **slot = RF_VEC_PUSH(*leaves);
        if (!slot)
            return rf_no_memory(err);
        *slot = child;
    }
    return RF_OK;
}

uint64_t rf_hdf5_majority_rows(const rf_h5_leaves *leaves)
{
    /* Boyer and Moore's vote: only a majority can survive being paired off against the rest. */
    uint64_t candidate = UINT64_MAX, lead = 0, votes = 0, voters = 0;
    for (size_t i = 0; i < leaves->count; i++) {
        if (!rf_hdf5_has_rows(leaves->items[i]))
            continue;
        candidate = lead ? candidate : leaves->items[i]->array.rows;
        lead = leaves->items[i]->array.rows == candidate ? lead + 1 : lead - 1;
        voters++;
    }
    for (size_t i = 0; i < leaves->count; i++)
        votes += rf_hdf5_has_rows(leaves->items[i]) && leaves->items[i]->array.rows == candidate;
    return votes > voters / 2 ? candidate : UINT64_MAX;
}
