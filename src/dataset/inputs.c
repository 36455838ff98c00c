/* A caller's arrays as a dataset. Recording takes this way too, and then that of converting. */
#include <inttypes.h>

#include <reelfeed/views.h>

#include "base/opts.h"
#include "column/memory.h"
#include "dataset/dataset.h"

/* Each column holds a reference. */
typedef struct loan {
    rf_refs refs;
    rf_arrays_opts opts;
} loan;

static void give_back(const void *owner)
{
    loan *l = (loan *)owner;
    if (!rf_unref(&l->refs))
        return;
    if (l->opts.release)
        l->opts.release(l->opts.user);
    rf_free(l);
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
    if (rf_dtype_is_text(input->dtype)
            ? !input->offsets
            : !input->dtype || input->dtype > RF_FLOAT64 || input->offsets)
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

static rf_status add_inputs(rf_dataset *dataset, const rf_input *first, bool per_episode, loan *l,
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
        rf_ref(&l->refs);
        RF_TRY(rf_memory_column_create(
            &like, (rf_memory_rows){input->data, input->offsets, NULL, l, give_back}, &column,
            err));
        rf_status status = (per_episode ? rf_dataset_add_episode_column
                                        : rf_dataset_add_column)(dataset, input->name, column, err);
        rf_column_release(column);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status set_episodes(rf_dataset *dataset, uint64_t rows, const rf_arrays_opts *opts,
                              rf_error *err)
{
    if (!opts->lengths)
        return rf_dataset_set_one_episode(dataset, rows, err);
    RF_TRY(rf_dataset_set_episodes(dataset, opts->episodes, err));
    memcpy(dataset->lengths, opts->lengths, opts->episodes * sizeof *opts->lengths);
    rf_dataset_pack_episodes(dataset);
    if (rf_dataset_extent(dataset) != rows)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the lengths add up to %" PRIu64 ", but there are %" PRIu64 " rows",
                       rf_dataset_extent(dataset), rows);
    return RF_OK;
}

static rf_status fill(rf_dataset *dataset, const rf_input *columns, const rf_input *data, loan *l,
                      rf_error *err)
{
    if (!columns || !columns->name)
        return rf_fail(err, RF_ERR_ARGUMENT, "an episode needs a column");
    dataset->is_in_memory = true;
    dataset->info.format = "memory";
    dataset->info.layout = "arrays";
    dataset->info.fps = l->opts.fps;
    RF_TRY(add_inputs(dataset, columns, false, l, err));
    RF_TRY(add_inputs(dataset, data, true, l, err));
    RF_TRY(set_episodes(dataset, columns->shape[0], &l->opts, err));
    RF_TRY(rf_dataset_number_episode_rows(dataset, err));
    return rf_dataset_seal(dataset, NULL, err);
}

static rf_status make(const char *name, const rf_input *columns, const rf_input *data,
                      rf_arrays_opts opts, rf_dataset **out, rf_error *err)
{
    loan *l = rf_malloc(sizeof *l);
    if (!l) {
        if (opts.release)
            opts.release(opts.user);
        return rf_no_memory(err);
    }
    *l = (loan){1, opts};
    rf_dataset *dataset = rf_dataset_create(rf_source_create(NULL, "%s", name));
    rf_status status = dataset ? fill(dataset, columns, data, l, err) : rf_no_memory(err);
    if (status == RF_OK)
        *out = dataset;
    else
        rf_dataset_release(dataset);
    give_back(l);
    return status;
}

rf_status rf_dataset_of_inputs(const rf_input *columns, const rf_input *data, rf_dataset **out,
                               rf_error *err)
{
    return make("the episode", columns, data, (rf_arrays_opts){0}, out, err);
}

rf_status rf_dataset_from_arrays(const rf_input *columns, const rf_arrays_opts *user_opts,
                                 rf_dataset **out, rf_error *err)
{
    rf_arrays_opts opts = {0};
    rf_status status = rf_opts_read(&opts, sizeof opts, user_opts, err);
    if (status != RF_OK && user_opts->release)
        user_opts->release(user_opts->user);
    return status == RF_OK ? make("the arrays", columns, NULL, opts, out, err) : status;
}
