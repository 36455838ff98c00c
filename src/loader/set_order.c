/* From a loader's options and its clips to its order. */
#include "base/hash.h"
#include "base/opts.h"
#include "loader/loader.h"

#define LABEL_WINDOW ((uint64_t)1 << 16)
#define DEFAULT_RUN_LENGTH 8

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

static uint64_t clips_in(const rf_clips *clips, uint64_t episode)
{
    return clips->ends[episode] - (episode ? clips->ends[episode - 1] : 0);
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

static rf_status add_labels(rf_strata *strata, const rf_clips *clips, labels *l, const char *name,
                            rf_error *err)
{
    const rf_dataset *dataset = clips->dataset;
    for (size_t i = 0; i < dataset->episode_columns.count; i++)
        if (strcmp(dataset->episode_columns.items[i].info.name, name) == 0)
            l->named = &dataset->episode_columns.items[i];
    bool per_episode = l->named;
    if (!per_episode)
        RF_TRY(rf_dataset_find(dataset, name, &l->named, err));
    if (l->named->column->row_bytes > 256)
        return rf_fail(err, RF_ERR_ARGUMENT, "the rows of '%s' are too large to be classes", name);
    for (uint64_t e = 0, label; e < dataset->info.episodes; e++) {
        uint64_t count = clips_in(clips, e);
        for (uint64_t row = 0; row < (per_episode ? count > 0 : count); row++) {
            RF_TRY(read_label(l, per_episode ? dataset->episode_rows[e] : dataset->starts[e] + row,
                              &label, err));
            RF_TRY(rf_strata_add(strata, label, per_episode ? count : 1, err));
        }
    }
    return RF_OK;
}

static rf_status add_strata(rf_strata *strata, const rf_clips *clips, const rf_partition_opts *opts,
                            rf_error *err)
{
    if (!opts->column == !opts->episode_classes)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a stratified partition takes a column, or else the episodes' classes");
    for (uint64_t e = 0; !opts->column && e < clips->dataset->info.episodes; e++)
        RF_TRY(rf_strata_add(strata, opts->episode_classes[e], clips_in(clips, e), err));
    labels l = {clips->dataset};
    rf_status status = opts->column ? add_labels(strata, clips, &l, opts->column, err) : RF_OK;
    rf_array_release(l.window);
    return status;
}

static rf_status make_adaptive(rf_loader *loader, const rf_partition_opts *opts, rf_error *err)
{
    const rf_order *order = &loader->order;
    const rf_partition *p = &order->partition;
    double max_share = opts->max_share != 0 ? opts->max_share : 2,
           global = (double)rf_order_global_batch(order);
    if (p->kind == RF_PARTITION_RANGE || p->kind == RF_PARTITION_CUSTOM ||
        p->num_partitions % p->world_size)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "adaptive needs a base with equal shares: not range, custom, or hash "
                       "partitions that the ranks do not divide");
    if (!(opts->threshold > 0) || !(max_share >= 1) || global > INT32_MAX)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "adaptive needs a threshold above 0, a max_share of at least 1, and steps "
                       "of under 2^31 samples");
    loader->threshold = opts->threshold;
    loader->most_share =
        (uint32_t)(max_share * order->batch_size < global ? max_share * order->batch_size : global);
    loader->shares = rf_calloc(p->world_size, 2 * sizeof *loader->shares);
    if (!loader->shares)
        return rf_no_memory(err);
    loader->next_shares = loader->shares + p->world_size;
    for (uint32_t rank = 0; rank < p->world_size; rank++)
        loader->shares[rank] = loader->next_shares[rank] = order->batch_size;
    return RF_OK;
}

/* The keys are summed, since a converted dataset may list them in another order. */
static rf_fingerprint fingerprint_of(const rf_clips *clips)
{
    rf_fingerprint print = {clips->dataset->info.episodes};
    for (uint64_t e = 0; e < print.episodes; e++)
        print.lengths = rf_hash_add(print.lengths, clips->dataset->lengths[e]);
    for (size_t k = 0; k < clips->output_count; k++) {
        const rf_output *output = &clips->outputs[k];
        const rf_window *window = &clips->windows[k];
        uint64_t key = rf_hash_add(rf_hash_text(output->dtype, output->name), window->stride);
        for (uint32_t d = 0; d < output->ndim; d++)
            key = rf_hash_add(key, output->shape[d]);
        for (uint64_t i = 0; window->offsets && i < window->count; i++)
            key = rf_hash_add(key, (uint64_t)window->offsets[i]);
        print.keys += key;
    }
    return print;
}

rf_status rf_loader_set_order(rf_loader *loader, const rf_loader_opts *opts, rf_error *err)
{
    const rf_clips *clips = loader->clips;
    rf_order *order = &loader->order;
    rf_partition_opts partition;
    RF_TRY(rf_opts_read(&partition, sizeof partition, opts->partition, err));
    if ((unsigned)partition.kind > RF_PARTITION_CUSTOM)
        return rf_fail(err, RF_ERR_ARGUMENT, "the partition is unknown to reelfeed " RF_VERSION);
    bool is_grouped = opts->shuffle == RF_SHUFFLE_GROUPED;
    if (is_grouped && partition.kind != RF_PARTITION_ROUND_ROBIN)
        return rf_fail(err, RF_ERR_ARGUMENT, "a grouped shuffle needs the round robin partition");
    *order = (rf_order){{.clips = clips->count, .rank = opts->rank, .world_size = opts->world_size},
                        .seed = opts->seed,
                        opts->batch_size,
                        opts->shuffle,
                        !(opts->flags & RF_LOADER_UNEVEN),
                        opts->flags & RF_LOADER_DROP_LAST};
    if (is_grouped)
        order->grouping =
            (rf_grouping){clips->ends, clips->dataset->info.episodes, clips->frameskip,
                          opts->run_length ? opts->run_length : DEFAULT_RUN_LENGTH,
                          opts->lanes ? opts->lanes : rf_order_global_batch(order)};
    if (partition.kind == RF_PARTITION_STRATIFIED)
        RF_TRY(add_strata(&order->partition.strata, clips, &partition, err));
    RF_TRY(rf_partition_set_up(&order->partition, &partition, err));
    if (partition.threshold != 0)
        RF_TRY(make_adaptive(loader, &partition, err));
    loader->fingerprint = fingerprint_of(clips);
    rf_loader_place(loader, (rf_origin){0});
    loader->length = loader->delivered.order.steps;
    loader->largest_batch =
        rf_min(rf_max(loader->most_share, order->batch_size),
               rf_max(loader->shares ? clips->count : order->partition.most, 1));
    return RF_OK;
}
