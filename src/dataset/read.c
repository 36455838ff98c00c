/* Runs of rows, read through the same engine as a loader's batches. */
#include <inttypes.h>

#include "base/number.h"
#include "column/sizes.h"
#include "dataset/dataset.h"

rf_output rf_output_of(const char *name, const rf_column *column, uint64_t rows, bool has_axis,
                       bool planar)
{
    rf_output output = {.name = name,
                        .column = column,
                        .rows = rows,
                        .planar = planar && column->is_image &&
                                  column->channel_axis == RF_CHANNELS_LAST &&
                                  !column->is_channels_last,
                        .dtype = column->dtype,
                        .ndim = has_axis + column->ndim,
                        .shape = {rows}};
    memcpy(output.shape + has_axis, column->shape, column->ndim * sizeof *column->shape);
    for (uint32_t d = 0; output.planar && d < 3; d++)
        output.shape[output.ndim - 3 + d] = column->shape[column->ndim - 3 + (d + 2) % 3];
    return output;
}

typedef struct run {
    const rf_output *outputs;
    size_t count;
    uint64_t first;
    const uint64_t *listed; /* in place of a run */
} run;

static uint64_t choose_run(const void *user, uint64_t sample, void *const *slots)
{
    const run *r = user;
    for (size_t k = 0; k < r->count; k++)
        for (uint64_t i = 0; i < r->outputs[k].rows; i++)
            ((uint64_t *)slots[k])[i] = rf_column_first_alike(
                r->outputs[k].column, r->listed ? r->listed[i] : r->first + i);
    return 0;
}

static rf_status read_run(const rf_dataset *dataset, const run *r, rf_batch **out, rf_error *err)
{
    rf_job_spec spec = {.outputs = r->outputs,
                        .output_count = r->count,
                        .choose = choose_run,
                        .user = r,
                        .samples = 1};
    rf_blame blame;
    rf_status status = rf_run_now(&spec, out, &blame, err);
    if (status != RF_OK)
        rf_dataset_blame(dataset, &blame, err);
    return status;
}

static rf_status read_one(const rf_dataset *dataset, const run *r, const rf_array **out,
                          rf_error *err)
{
    rf_batch *batch;
    RF_TRY(read_run(dataset, r, &batch, err));
    *out = rf_array_retain(rf_batch_at(batch, 0));
    rf_batch_release(batch);
    return RF_OK;
}

rf_status rf_dataset_read(const rf_dataset *dataset, const rf_output *outputs, size_t count,
                          uint64_t first, rf_batch **out, rf_error *err)
{
    return read_run(dataset, &(run){.outputs = outputs, .count = count, .first = first}, out, err);
}

rf_status rf_dataset_read_rows(const rf_dataset *dataset, const char *name, const rf_column *column,
                               uint64_t first, uint64_t count, const rf_array **out, rf_error *err)
{
    rf_output output = rf_output_of(name, column, count, true, false);
    return read_one(dataset, &(run){.outputs = &output, .count = 1, .first = first}, out, err);
}

rf_status rf_dataset_read_listed(const rf_dataset *dataset, const rf_named_column *named,
                                 const uint64_t *rows, size_t count, const rf_array **out,
                                 rf_error *err)
{
    rf_column *column;
    RF_TRY(rf_sized_column_create(named->column, rows, &(uint64_t){1}, count == 1, &column, err));
    rf_output output = rf_output_of(named->info.name, column, count, true, false);
    rf_status status =
        read_one(dataset, &(run){.outputs = &output, .count = 1, .listed = rows}, out, err);
    rf_column_release(column);
    return status;
}

double rf_array_number(const rf_array *array, size_t index)
{
    return rf_number_at(array->dtype, array->data, index);
}

int64_t rf_array_integer(const rf_array *array, size_t index)
{
    return rf_dtype_size(array->dtype) == 8 ? ((const int64_t *)array->data)[index]
                                            : (int64_t)rf_array_number(array, index);
}

static rf_status check_episode(const rf_dataset *dataset, uint64_t episode, rf_error *err)
{
    if (episode >= dataset->info.episodes)
        return rf_fail(err, RF_ERR_RANGE, "%s: no episode %" PRIu64 "; there are %" PRIu64,
                       dataset->info.path, episode, dataset->info.episodes);
    return RF_OK;
}

static rf_status check_episode_keys(const rf_dataset *dataset, const char *const *keys,
                                    rf_error *err)
{
    const rf_named_columns *columns = &dataset->episode_columns;
    for (; keys && *keys; keys++) {
        size_t i = 0;
        while (i < columns->count && strcmp(columns->items[i].info.name, *keys) != 0)
            i++;
        if (i < columns->count)
            continue;
        rf_error_set(err, RF_ERR_KEY, "%s: no episode column '%s'; there are %zu",
                     dataset->info.path, *keys, columns->count);
        for (i = 0; i < columns->count; i++)
            rf_error_append(err, "%s %s", i ? "," : ":", columns->items[i].info.name);
        return RF_ERR_KEY;
    }
    return RF_OK;
}

rf_status rf_dataset_episode_data(rf_dataset *dataset, uint64_t episode, const char *const *keys,
                                  rf_batch **out, rf_error *err)
{
    const rf_named_columns *columns = &dataset->episode_columns;
    RF_TRY(check_episode(dataset, episode, err));
    RF_TRY(check_episode_keys(dataset, keys, err));
    uint64_t row = columns->count ? dataset->episode_rows[episode] : 0;
    if (row == UINT64_MAX)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: its table of episodes has no row for episode %" PRIu64,
                       dataset->info.path, episode);
    rf_output *outputs = rf_calloc(columns->count, sizeof *outputs);
    if (!outputs)
        return rf_no_memory(err);
    size_t count = 0;
    for (const rf_named_column *named = columns->items;
         named && named < columns->items + columns->count; named++)
        if (!keys || rf_has_name(keys, rf_count_names(keys), named->info.name))
            outputs[count++] = rf_output_of(named->info.name, named->column, 1, false, false);
    rf_job_spec spec = {.outputs = outputs,
                        .output_count = count,
                        .choose = choose_run,
                        .user = &(run){.outputs = outputs, .count = count, .first = row},
                        .samples = 1};
    rf_blame blame;
    rf_status status = rf_run_now(&spec, out, &blame, err);
    if (status != RF_OK) {
        rf_error_prefix(err, "'%s' of episode %" PRIu64,
                        blame.output ? blame.output->name : "the data", episode);
        rf_dataset_blame(dataset, NULL, err);
    }
    rf_free(outputs);
    return status;
}

rf_status rf_dataset_episode_values(rf_dataset *dataset, const char *name, rf_batch **out,
                                    rf_error *err)
{
    RF_TRY(check_episode_keys(dataset, (const char *[]){name, NULL}, err));
    if (!rf_dataset_has_all_episode_rows(dataset))
        return rf_fail(err, RF_ERR_CORRUPT, "%s: its table of episodes has no row for some",
                       dataset->info.path);
    rf_output output = rf_output_of(name, rf_dataset_column_named(dataset, name, true),
                                    dataset->info.episodes, true, false);
    rf_dataset blamed = {.info.path = dataset->info.path}; /* the rows are not its episodes' */
    return read_run(
        &blamed, &(run){.outputs = &output, .count = 1, .listed = dataset->episode_rows}, out, err);
}

/* Its column is a new reference, which has the size of that episode's images. */
static rf_status episode_output(const rf_dataset *dataset, const rf_named_column *named,
                                uint64_t episode, rf_output *out, rf_error *err)
{
    rf_column *column;
    RF_TRY(rf_sized_column_create(named->column, &dataset->starts[episode],
                                  &dataset->lengths[episode], 1, &column, err));
    *out = rf_output_of(named->info.name, column, dataset->lengths[episode], true, true);
    return RF_OK;
}

rf_status rf_dataset_episode(rf_dataset *dataset, uint64_t episode, const char *const *keys,
                             rf_batch **out, rf_error *err)
{
    RF_TRY(check_episode(dataset, episode, err));
    size_t asked = keys ? rf_count_names(keys) : dataset->info.columns, count = 0;
    rf_output *outputs = rf_calloc(asked, sizeof *outputs);
    rf_status status = outputs ? RF_OK : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < asked; i++) {
        const rf_named_column *named = keys ? NULL : &dataset->columns.items[i];
        if (keys && rf_has_name(keys, i, keys[i]))
            continue;
        if (keys)
            status = rf_dataset_find(dataset, keys[i], &named, err);
        if (status == RF_OK)
            status = episode_output(dataset, named, episode, &outputs[count++], err);
    }
    if (status == RF_OK)
        status = rf_dataset_read(dataset, outputs, count, dataset->starts[episode], out, err);
    while (count)
        rf_column_release((rf_column *)outputs[--count].column);
    rf_free(outputs);
    return status;
}
