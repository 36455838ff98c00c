/* A caller's arrays as a dataset, so that recording and converting take the same way. */
#include <inttypes.h>

#include "column/memory.h"
#include "write/writer.h"

static void keep(const void *owner)
{
}

static rf_status check_input(const rf_input *input, const rf_input *first, bool per_episode,
                             rf_error *err)
{
    const char *name = input->name;
    size_t length = strlen(name);
    if (!length || length > 200 || *name == '/' || name[length - 1] == '/' || strstr(name, "//"))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' cannot be the name of a column", name);
    for (const rf_input *other = first; other < input; other++)
        if (strcmp(other->name, name) == 0)
            return rf_fail(err, RF_ERR_ARGUMENT, "'%s' is given twice", name);
    if (rf_dtype_is_text(input->dtype) ? !input->offsets
                                       : !rf_dtype_size(input->dtype) || input->offsets)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "'%s' must be numbers, or strings or bytes with offsets", name);
    if (input->ndim > (uint32_t)RF_MAX_RANK - per_episode ||
        (!per_episode && (!input->ndim || !input->shape[0])))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' must have rows, and at most %d axes", name,
                       RF_MAX_RANK);
    if (!per_episode && input->shape[0] != first->shape[0])
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' has %" PRIu64 " rows, but '%s' has %" PRIu64,
                       name, input->shape[0], first->name, first->shape[0]);
    return RF_OK;
}

static rf_status add_inputs(rf_dataset *dataset, const rf_input *first, bool per_episode,
                            rf_error *err)
{
    for (const rf_input *input = first; input && input->name; input++) {
        RF_TRY(check_input(input, first, per_episode, err));
        uint64_t shape[RF_MAX_RANK] = {1};
        for (uint32_t d = 0; d < input->ndim; d++)
            shape[per_episode + d] = input->shape[d];
        rf_column like, *column;
        rf_column_init(&like, NULL, input->dtype, shape, input->ndim + per_episode);
        if (like.row_bytes > RF_MAX_ROW_BYTES)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "'%s': a row of over 1 GiB is not supported",
                           input->name);
        RF_TRY(rf_memory_column_create(
            &like, (rf_memory_rows){input->data, input->offsets, .release = keep}, &column, err));
        rf_status status = (per_episode ? rf_dataset_add_episode_column
                                        : rf_dataset_add_column)(dataset, input->name, column, err);
        rf_column_release(column);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status fill(rf_dataset *dataset, const rf_input *columns, const rf_input *data,
                      rf_error *err)
{
    RF_TRY(add_inputs(dataset, columns, false, err));
    RF_TRY(add_inputs(dataset, data, true, err));
    RF_TRY(rf_dataset_set_one_episode(dataset, columns->shape[0], err));
    RF_TRY(rf_dataset_number_episode_rows(dataset, err));
    return rf_dataset_seal(dataset, NULL, err);
}

rf_status rf_dataset_of_inputs(const rf_input *columns, const rf_input *data, rf_dataset **out,
                               rf_error *err)
{
    if (!columns || !columns->name)
        return rf_fail(err, RF_ERR_ARGUMENT, "an episode needs a column");
    rf_dataset *dataset = rf_dataset_create(rf_source_create(NULL, "the episode"));
    rf_status status = dataset ? fill(dataset, columns, data, err) : rf_no_memory(err);
    if (status == RF_OK)
        *out = dataset;
    else
        rf_dataset_release(dataset);
    return status;
}
