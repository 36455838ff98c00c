/* A lone .npz or .npy file. */
#include "format/npz/npz.h"

#include "dataset/flat.h"

static rf_status build(const rf_opener *o, const rf_npz_arrays *arrays)
{
    rf_leaves leaves = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; i < arrays->count && status == RF_OK; i++) {
        const rf_npz_array *array = &arrays->items[i];
        rf_leaf leaf = {array->name, array->problem, array->column,
                        array->column && !array->is_scalar,
                        array->column ? array->column->rows : 0};
        if (!RF_VEC_APPEND(leaves, &leaf, 1))
            status = rf_no_memory(o->err);
    }
    if (status == RF_OK)
        status = rf_flat_build(o, &leaves);
    rf_free(leaves.items);
    return status;
}

rf_status rf_npz_dataset_open(const rf_opener *o)
{
    o->dataset->info.format = "npz";
    rf_npz_arrays arrays;
    rf_status status = rf_npz_open(o->plan->index, o->dataset->source, &arrays, o->err);
    if (status == RF_OK)
        status = build(o, &arrays);
    rf_npz_arrays_free(&arrays);
    return status;
}
