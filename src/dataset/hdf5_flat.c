/* Layouts in which each column is one array that holds all episodes. */
#include <inttypes.h>

#include "dataset/hdf5_layouts.h"

static const rf_h5_node *at_root(const rf_h5_file *file, const char *path)
{
    return rf_h5_find(file, file->nodes.items, path);
}

/* Which arrays line up with the episodes. */
typedef struct fit {
    uint64_t least_rows, most_rows;
    const char *const *index_names; /* arrays that only say where the episodes are */
    rf_skip_kind misfit;
} fit;

static rf_status add_leaf(rf_dataset *dataset, const rf_h5_node *node, const fit *f, rf_error *err)
{
    const char *name = node->path;
    if (rf_has_name(f->index_names, rf_count_names(f->index_names), name))
        return rf_dataset_skip(dataset, name, RF_SKIP_EXPECTED, "it marks the episodes", err);
    if (node->kind != RF_H5_ARRAY)
        return rf_dataset_skip(dataset, name, RF_SKIP_UNSUPPORTED, node->problem, err);
    if (!rf_hdf5_has_rows(node))
        return rf_dataset_skip(dataset, name, RF_SKIP_EXPECTED, "it has no rows", err);
    if (node->problem)
        return rf_dataset_skip(dataset, name, RF_SKIP_UNSUPPORTED, node->problem, err);
    if (node->array.rows >= f->least_rows && node->array.rows <= f->most_rows)
        return rf_dataset_add_column(dataset, name, node->array.column, err);
    rf_text reason = {0};
    rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64, node->array.rows, f->least_rows);
    return rf_dataset_skip(dataset, name, f->misfit, reason.chars, err);
}

static rf_status add_columns(rf_dataset *dataset, fit f, rf_error *err)
{
    rf_h5_leaves leaves = {0};
    rf_status status = rf_hdf5_list_leaves(dataset->h5, dataset->h5->nodes.items, &leaves, err);
    for (size_t i = 0; status == RF_OK && i < leaves.count; i++)
        status = add_leaf(dataset, leaves.items[i], &f, err);
    rf_free(leaves.items);
    return status;
}

static bool has_one_number_a_row(const rf_column *column)
{
    return column && !rf_dtype_is_variable(column->dtype) &&
           rf_product(column->shape, column->ndim) == 1;
}

static rf_status read_numbers(const rf_dataset *dataset, const rf_h5_node *node,
                              const rf_array **out, rf_error *err)
{
    if (node->problem)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", node->path, node->problem);
    if (!has_one_number_a_row(node->array.column))
        return rf_fail(err, RF_ERR_FORMAT, "'%s' must have one number a row", node->path);
    /* Chunks that were never written cost the file nothing, but would be read all the same. */
    if (node->array.rows > rf_add(rf_mul(dataset->info.stored_bytes, 64), RF_MIB(1)))
        return rf_fail(err, RF_ERR_CORRUPT, "'%s' claims more rows than the file can hold",
                       node->path);
    return rf_dataset_read_all(dataset, node->path, node->array.column, out, err);
}

/* stable-worldmodel: ep_len and ep_offset. */

static bool has_lengths(const rf_h5_file *file)
{
    return rf_hdf5_has_rows(at_root(file, "ep_len")) &&
           rf_hdf5_has_rows(at_root(file, "ep_offset"));
}

static rf_status read_counts(rf_dataset *dataset, const char *name, uint64_t *out, rf_error *err)
{
    const rf_array *array;
    RF_TRY(read_numbers(dataset, at_root(dataset->h5, name), &array, err));
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < dataset->info.episodes; e++) {
        double value = rf_array_number(array, e);
        out[e] = value >= 0 && value <= (double)RF_MAX_ROWS ? (uint64_t)value : 0;
        if ((double)out[e] != value)
            status = rf_fail(err, RF_ERR_CORRUPT,
                             "%s[%" PRIu64 "] is %g, which is no count of rows", name, e, value);
    }
    rf_array_release(array);
    return status;
}

static rf_status build_from_lengths(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    static const char *const index_names[] = {"ep_len", "ep_offset", NULL};
    uint64_t episodes = at_root(dataset->h5, "ep_len")->array.rows, end = 0;
    uint64_t offsets = at_root(dataset->h5, "ep_offset")->array.rows;
    if (episodes != offsets)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "ep_len has %" PRIu64 " entries, but ep_offset %" PRIu64, episodes, offsets);
    RF_TRY(rf_dataset_set_episodes(dataset, episodes, err));
    RF_TRY(read_counts(dataset, "ep_len", dataset->lengths, err));
    RF_TRY(read_counts(dataset, "ep_offset", dataset->starts, err));
    for (uint64_t e = 0; e < episodes; e++)
        end = rf_max(end, dataset->starts[e] + dataset->lengths[e]);
    /* Longer is fine: a writer adds an episode's rows before its length. */
    return add_columns(dataset, (fit){end, UINT64_MAX, index_names, RF_SKIP_MISFIT}, err);
}

const rf_hdf5_layout rf_hdf5_lengths_layout = {"stable-worldmodel", "arrays ep_len and ep_offset",
                                               has_lengths, build_from_lengths};

/* D4RL: an episode ends on a row where either flag is set, and at the last row. */

static const char *const flag_names[] = {"terminals", "timeouts"};

static bool has_flags(const rf_h5_file *file)
{
    return rf_hdf5_has_rows(at_root(file, flag_names[0])) ||
           rf_hdf5_has_rows(at_root(file, flag_names[1]));
}

static bool ends_episode(const rf_array *const *flags, size_t count, uint64_t row)
{
    bool ends = row + 1 == flags[0]->shape[0];
    for (size_t i = 0; i < count; i++)
        ends |= rf_array_number(flags[i], row) != 0;
    return ends;
}

static rf_status cut_at_flags(rf_dataset *dataset, const rf_array *const *flags, size_t count,
                              rf_error *err)
{
    uint64_t rows = flags[0]->shape[0], episodes = 0;
    if (flags[count - 1]->shape[0] != rows)
        return rf_fail(err, RF_ERR_CORRUPT, "terminals and timeouts differ in length");
    for (uint64_t row = 0; row < rows; row++)
        episodes += ends_episode(flags, count, row);
    RF_TRY(rf_dataset_set_episodes(dataset, episodes, err));
    for (uint64_t row = 0, e = 0; row < rows; row++) {
        dataset->starts[e] = row - dataset->lengths[e]++;
        e += ends_episode(flags, count, row);
    }
    /* Other lengths are usual here: D4RL keeps the policy's weights in the same file. */
    return add_columns(dataset, (fit){rows, rows, NULL, RF_SKIP_EXPECTED}, err);
}

static rf_status build_from_flags(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    const rf_array *flags[RF_COUNT_OF(flag_names)] = {NULL};
    size_t count = 0;
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < RF_COUNT_OF(flag_names); i++) {
        const rf_h5_node *node = at_root(dataset->h5, flag_names[i]);
        if (rf_hdf5_has_rows(node))
            status = read_numbers(dataset, node, &flags[count++], err);
    }
    if (status == RF_OK && count)
        status = cut_at_flags(dataset, flags, count, err);
    for (size_t i = 0; i < count; i++)
        rf_array_release(flags[i]);
    return status;
}

const rf_hdf5_layout rf_hdf5_flags_layout = {"terminal-flags", "an array terminals or timeouts",
                                             has_flags, build_from_flags};

/* Anything else: equally long arrays are one episode. */

static rf_status one_episode(rf_dataset *dataset, uint64_t rows, rf_error *err)
{
    RF_TRY(rf_dataset_set_episodes(dataset, 1, err));
    dataset->lengths[0] = rows;
    return RF_OK;
}

static void append_arrays(const rf_h5_leaves *leaves, rf_error *err)
{
    for (size_t i = 0; i < leaves->count; i++)
        rf_error_append(err, "%s %s (%" PRIu64 ")", i ? "," : "", leaves->items[i]->path,
                        leaves->items[i]->array.rows);
}

static rf_status add_chosen(rf_dataset *dataset, const char *const *names,
                            const rf_h5_leaves *leaves, rf_error *err)
{
    for (size_t i = 0; names[i]; i++) {
        const rf_h5_node *node = at_root(dataset->h5, names[i]);
        if (node && node->problem)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", names[i],
                           node->problem);
        if (!node || node->kind != RF_H5_ARRAY) {
            rf_error_set(err, RF_ERR_KEY,
                         "no array '%s'; the arrays and their rows are:", names[i]);
            append_arrays(leaves, err);
            return RF_ERR_KEY;
        }
        if (i == 0)
            RF_TRY(one_episode(dataset, node->array.rows, err));
        if (node->array.rows != dataset->lengths[0])
            return rf_fail(err, RF_ERR_ARGUMENT, "'%s' has %" PRIu64 " rows, but '%s' has %" PRIu64,
                           names[i], node->array.rows, names[0], dataset->lengths[0]);
        if (!rf_has_name(names, i, names[i]))
            RF_TRY(rf_dataset_add_column(dataset, names[i], node->array.column, err));
    }
    return RF_OK;
}

static rf_status add_majority(rf_dataset *dataset, const rf_h5_leaves *leaves, rf_error *err)
{
    uint64_t rows = rf_hdf5_majority_rows(leaves);
    if (!leaves->count)
        return rf_fail(err, RF_ERR_FORMAT, "the HDF5 file holds no arrays");
    if (rows == UINT64_MAX) {
        rf_error_set(err, RF_ERR_FORMAT,
                     "it has no known layout of episodes, and its arrays share no length; "
                     "choose some with the 'columns' option. The arrays and their rows are:");
        append_arrays(leaves, err);
        return RF_ERR_FORMAT;
    }
    RF_TRY(one_episode(dataset, rows, err));
    return add_columns(dataset, (fit){rows, rows, NULL, RF_SKIP_MISFIT}, err);
}

static rf_status build_from_arrays(rf_dataset *dataset, const rf_dataset_opts *opts, rf_error *err)
{
    rf_h5_leaves leaves = {0};
    rf_status status = rf_hdf5_list_leaves(dataset->h5, dataset->h5->nodes.items, &leaves, err);
    if (status == RF_OK)
        status = opts->columns ? add_chosen(dataset, opts->columns, &leaves, err)
                               : add_majority(dataset, &leaves, err);
    rf_free(leaves.items);
    return status;
}

const rf_hdf5_layout rf_hdf5_arrays_layout = {"arrays", NULL, NULL, build_from_arrays};
