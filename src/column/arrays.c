#include "column/arrays.h"

#include <stdlib.h>

rf_status rf_stored_arrays_add(rf_stored_arrays *arrays, const char *name, rf_status status,
                               rf_column *column, rf_error *err)
{
    if (status != RF_OK && status != RF_ERR_UNSUPPORTED)
        return status;
    rf_stored_array *array = RF_VEC_PUSH(*arrays);
    if (!array) {
        rf_column_release(status == RF_OK ? column : NULL);
        return rf_no_memory(err);
    }
    *array = status == RF_OK
                 ? (rf_stored_array){.name = rf_strdup(name),
                                     .column = column,
                                     .has_rows = true,
                                     .rows = column->rows}
                 : (rf_stored_array){.name = rf_strdup(name), .problem = rf_strdup(err->message)};
    return array->name && (array->column || array->problem) ? RF_OK : rf_no_memory(err);
}

rf_status rf_stored_arrays_copy(rf_stored_arrays *arrays, rf_stored_array array, rf_error *err)
{
    rf_stored_array *copy = RF_VEC_PUSH(*arrays);
    if (!copy)
        return rf_no_memory(err);
    *copy = array;
    copy->name = rf_strdup(array.name);
    copy->problem = array.problem ? rf_strdup(array.problem) : NULL;
    if (array.column)
        rf_column_retain(array.column);
    return copy->name && (copy->problem || !array.problem) ? RF_OK : rf_no_memory(err);
}

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(((const rf_stored_array *)a)->name,
                              ((const rf_stored_array *)b)->name);
}

void rf_stored_arrays_sort(rf_stored_arrays *arrays)
{
    if (arrays->count)
        qsort(arrays->items, arrays->count, sizeof *arrays->items, by_name);
}

void rf_stored_arrays_free(rf_stored_arrays *arrays)
{
    for (size_t i = 0; i < arrays->count; i++) {
        rf_free(arrays->items[i].name);
        rf_free(arrays->items[i].problem);
        rf_column_release(arrays->items[i].column);
    }
    rf_free(arrays->items);
    *arrays = (rf_stored_arrays){0};
}
