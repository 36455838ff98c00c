/* Runs of rows, read through the same engine as a loader's batches. */
#include <inttypes.h>
#include <math.h>

#include "dataset/dataset.h"

rf_output rf_output_of(const char *name, const rf_column *column, uint64_t rows, bool has_axis,
                       bool planar)
{
    rf_output output = {name,          column,
                        rows,          planar && rf_column_is_image(column),
                        column->dtype, has_axis + column->ndim,
                        {rows}};
    for (uint32_t d = 0; d < column->ndim; d++)
        output.shape[has_axis + d] = column->shape[output.planar ? (d + 2) % 3 : d];
    return output;
}

typedef struct run {
    const rf_output *outputs;
    size_t count;
    uint64_t first;
} run;

static void choose_run(const void *user, uint64_t sample, void *const *slots)
{
    const run *r = user;
    for (size_t k = 0; k < r->count; k++)
        for (uint64_t i = 0; i < r->outputs[k].rows; i++)
            ((uint64_t *)slots[k])[i] = r->first + i;
}

rf_status rf_dataset_read(const rf_dataset *dataset, const rf_output *outputs, size_t count,
                          uint64_t first, rf_batch **out, rf_error *err)
{
    rf_job_spec spec = {outputs, count, choose_run, &(run){outputs, count, first}, .samples = 1};
    rf_blame blame;
    rf_status status = rf_run_now(&spec, out, &blame, err);
    if (status != RF_OK)
        rf_dataset_blame(dataset, &blame, err);
    return status;
}

rf_status rf_dataset_read_all(const rf_dataset *dataset, const char *name, const rf_column *column,
                              const rf_array **out, rf_error *err)
{
    rf_output output = rf_output_of(name, column, column->rows, true, false);
    rf_batch *batch;
    RF_TRY(rf_dataset_read(dataset, &output, 1, 0, &batch, err));
    *out = rf_array_retain(rf_batch_at(batch, 0));
    rf_batch_release(batch);
    return RF_OK;
}

static double half_to_double(uint16_t bits)
{
    int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                  : exponent     ? ldexp(mantissa + 1024, exponent - 25)
                                 : ldexp(mantissa, -24);
    return bits >> 15 ? -size : size;
}

double rf_array_number(const rf_array *array, size_t index)
{
#define ELEMENT(type) ((const type *)array->data)[index]
    switch (array->dtype) {
    case RF_BOOL:
    case RF_UINT8:
        return ELEMENT(uint8_t);
    case RF_INT8:
        return ELEMENT(int8_t);
    case RF_INT16:
        return ELEMENT(int16_t);
    case RF_UINT16:
        return ELEMENT(uint16_t);
    case RF_INT32:
        return ELEMENT(int32_t);
    case RF_UINT32:
        return ELEMENT(uint32_t);
    case RF_INT64:
        return (double)ELEMENT(int64_t);
    case RF_UINT64:
        return (double)ELEMENT(uint64_t);
    case RF_FLOAT16:
        return half_to_double(ELEMENT(uint16_t));
    case RF_FLOAT32:
        return ELEMENT(float);
    case RF_FLOAT64:
        return ELEMENT(double);
    default:
        return NAN;
    }
#undef ELEMENT
}

rf_status rf_dataset_episode(rf_dataset *dataset, uint64_t episode, const char *const *keys,
                             rf_batch **out, rf_error *err)
{
    if (episode >= dataset->info.episodes)
        return rf_fail(err, RF_ERR_RANGE, "%s: no episode %" PRIu64 "; there are %" PRIu64,
                       dataset->info.path, episode, dataset->info.episodes);
    size_t asked = keys ? rf_count_names(keys) : dataset->columns.count, count = 0;
    rf_output *outputs = rf_calloc(asked, sizeof *outputs);
    rf_status status = outputs ? RF_OK : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < asked; i++) {
        const rf_named_column *named = keys ? NULL : &dataset->columns.items[i];
        if (keys && rf_has_name(keys, i, keys[i]))
            continue;
        if (keys)
            status = rf_dataset_find(dataset, keys[i], &named, err);
        if (status == RF_OK)
            outputs[count++] = rf_output_of(named->info.name, named->column,
                                            dataset->lengths[episode], true, true);
    }
    if (status == RF_OK)
        status = rf_dataset_read(dataset, outputs, count, dataset->starts[episode], out, err);
    rf_free(outputs);
    return status;
}
