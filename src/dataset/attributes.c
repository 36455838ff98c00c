#include "dataset/dataset.h"

static rf_status read_values(const rf_dataset *dataset, const rf_h5_attributes *attributes,
                             rf_batch **out, rf_error *err)
{
    rf_output *outputs = rf_calloc(attributes->count, sizeof *outputs);
    if (!outputs)
        return rf_no_memory(err);
    for (size_t i = 0; i < attributes->count; i++) {
        const rf_h5_array *array = &attributes->items[i].array;
        outputs[i] = rf_output_of(attributes->items[i].name, array->column, array->rows,
                                  array->extent != RF_H5_SCALAR, false);
    }
    rf_status status = rf_dataset_read(dataset, outputs, attributes->count, 0, out, err);
    rf_free(outputs);
    return status;
}

rf_status rf_dataset_attributes(rf_dataset *dataset, const char *object, rf_batch **out,
                                rf_error *err)
{
    dataset = dataset->parent ? dataset->parent : dataset;
    if (!dataset->h5)
        return rf_fail(err, RF_ERR_KEY, "%s: only HDF5 files have attributes", dataset->info.path);
    const rf_h5_node *node = rf_h5_find(dataset->h5, dataset->h5->nodes.items, object);
    if (!node || node->address == UINT64_MAX)
        return rf_fail(err, RF_ERR_KEY, "%s: no object '%s'", dataset->info.path, object);
    rf_own_plan own;
    rf_h5_attributes attributes;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = rf_h5_list_attributes(&own.index, dataset->h5, node, &attributes, err);
    rf_own_plan_end(&own);
    if (status == RF_OK) {
        status = read_values(dataset, &attributes, out, err);
    } else {
        rf_error_prefix(err, "the attributes of '%s'", object);
        rf_dataset_blame(dataset, NULL, err);
    }
    rf_h5_attributes_free(&attributes);
    return status;
}
