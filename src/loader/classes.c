/* The classes of a stratified partition, from a column or from the caller. */
#include "loader/loader.h"

#define LABEL_WINDOW ((uint64_t)1 << 16)

static uint64_t label_of(const rf_array *array, uint64_t row, uint64_t rows)
{
    uint64_t label = 0, first = array->bytes / rows * row, end = first + array->bytes / rows;
    if (array->offsets) {
        uint64_t elements = rf_product(array->shape, array->ndim) / rows;
        first = array->offsets[row * elements];
        end = array->offsets[(row + 1) * elements];
    }
    while (first < end)
        label = rf_hash_add(label, ((const uint8_t *)array->data)[first++]);
    return label;
}

/* A window of a column's rows, which moves on as they are asked for. */
typedef struct labels {
    const rf_dataset *dataset;
    const rf_named_column *named;
    const rf_array *window;
    uint64_t first, rows;
} labels;

static rf_status read_label(labels *l, uint64_t row, uint64_t *out, rf_error *err)
{
    const rf_column *column = l->named->column;
    if (row >= column->rows)
        return rf_fail(err, RF_ERR_CORRUPT, "%s: '%s' has no value for some episodes",
                       l->dataset->info.path, l->named->info.name);
    if (row - l->first >= l->rows) {
        rf_array_release(l->window);
        l->window = NULL;
        l->first = row - row % LABEL_WINDOW;
        l->rows = rf_min(LABEL_WINDOW, column->rows - l->first);
        RF_TRY(rf_dataset_read_rows(l->dataset, l->named->info.name, column, l->first, l->rows,
                                    &l->window, err));
    }
    *out = label_of(l->window, row - l->first, l->rows);
    return RF_OK;
}

static rf_status find_column(labels *l, const char *name, bool *per_episode, rf_error *err)
{
    const rf_dataset *dataset = l->dataset;
    for (size_t i = 0; i < dataset->episode_columns.count; i++)
        if (strcmp(dataset->episode_columns.items[i].info.name, name) == 0)
            l->named = &dataset->episode_columns.items[i];
    if (!(*per_episode = l->named))
        RF_TRY(rf_dataset_find(dataset, name, &l->named, err));
    if (l->named->column->row_bytes > 256)
        return rf_fail(err, RF_ERR_ARGUMENT, "the rows of '%s' are too large to be classes", name);
    return RF_OK;
}

static rf_status add_labels(rf_strata *strata, const rf_clips *clips, const rf_partition_opts *opts,
                            labels *l, rf_error *err)
{
    const rf_dataset *dataset = l->dataset;
    bool per_episode = true;
    if (opts->column)
        RF_TRY(find_column(l, opts->column, &per_episode, err));
    for (uint64_t id = 0, count, label; id < clips->count; id += count) {
        rf_place at = rf_clips_place(clips, id, (rf_sample_key){0});
        uint64_t row =
            dataset->starts[at.episode] + rf_min(at.row, dataset->lengths[at.episode] - 1);
        count = per_episode && clips->dataset ? clips->ends[at.episode] - id : 1;
        if (opts->column)
            RF_TRY(
                read_label(l, per_episode ? dataset->episode_rows[at.episode] : row, &label, err));
        RF_TRY(rf_strata_add(strata, opts->column ? label : opts->episode_classes[at.episode],
                             count, err));
    }
    return RF_OK;
}

rf_status rf_loader_add_strata(rf_strata *strata, const rf_clips *clips,
                               const rf_partition_opts *opts, rf_error *err)
{
    if (!opts->column == !opts->episode_classes)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a stratified partition takes a column, or else the episodes' classes");
    labels l = {.dataset = rf_clips_output_owner(clips)->dataset};
    rf_status status = add_labels(strata, clips, opts, &l, err);
    rf_array_release(l.window);
    return status;
}
