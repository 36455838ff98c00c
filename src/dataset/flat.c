#include "dataset/flat.h"

#include <inttypes.h>

static const rf_leaf *find(const rf_leaves *leaves, const char *name)
{
    name += *name == '/';
    for (size_t i = 0; i < leaves->count; i++)
        if (strcmp(leaves->items[i].name, name) == 0)
            return &leaves->items[i];
    return NULL;
}

static bool has_rows(const rf_leaf *leaf)
{
    return leaf && leaf->has_rows;
}

/* Which arrays line up with the episodes. */
typedef struct fit {
    uint64_t least_rows, most_rows;
    const char *const *index_names; /* arrays that only say where the episodes are */
    rf_skip_kind misfit;
} fit;

static rf_status add_leaf(rf_dataset *dataset, const rf_leaf *leaf, const fit *f, rf_error *err)
{
    if (rf_has_name(f->index_names, rf_count_names(f->index_names), leaf->name))
        return rf_dataset_skip(dataset, leaf->name, RF_SKIP_INDEX, "it marks the episodes", err);
    if (leaf->problem)
        return rf_dataset_skip(dataset, leaf->name,
                               leaf->has_rows || !leaf->rows ? RF_SKIP_UNSUPPORTED
                                                             : RF_SKIP_EXPECTED,
                               leaf->problem, err);
    if (!leaf->has_rows)
        return rf_dataset_skip(dataset, leaf->name, RF_SKIP_EXPECTED, "it has no rows", err);
    if (leaf->rows >= f->least_rows && leaf->rows <= f->most_rows)
        return rf_dataset_add_column(dataset, leaf->name, leaf->column, err);
    rf_text reason = {0};
    rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64, leaf->rows, f->least_rows);
    return rf_dataset_skip(dataset, leaf->name, f->misfit, reason.chars, err);
}

static rf_status add_columns(const rf_opener *o, const rf_leaves *leaves, fit f)
{
    for (size_t i = 0; i < leaves->count; i++)
        RF_TRY(add_leaf(o->dataset, &leaves->items[i], &f, o->err));
    return RF_OK;
}

static rf_status read_numbers(const rf_opener *o, const rf_leaf *leaf, const rf_array **out)
{
    const rf_column *column = leaf->column;
    if (leaf->problem)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", leaf->name,
                       leaf->problem);
    if (!rf_column_is_one_number(column))
        return rf_fail(o->err, RF_ERR_FORMAT, "'%s' must have one number a row", leaf->name);
    /* Chunks that were never written cost an HDF5 file nothing, but would be read all the same. */
    if (o->dataset->h5 && leaf->rows > rf_add(rf_mul(o->dataset->source->size, 64), RF_MIB(1)))
        return rf_fail(o->err, RF_ERR_CORRUPT, "'%s' claims more rows than the file can hold",
                       leaf->name);
    return rf_dataset_read_rows(o->dataset, leaf->name, column, 0, leaf->rows, out, o->err);
}

/* stable-worldmodel: ep_len and ep_offset. */

bool rf_flat_has_lengths(const rf_leaves *leaves)
{
    return has_rows(find(leaves, "ep_len")) && has_rows(find(leaves, "ep_offset"));
}

static rf_status read_counts(const rf_opener *o, const rf_leaf *leaf, uint64_t *out)
{
    const rf_array *array;
    RF_TRY(read_numbers(o, leaf, &array));
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < o->dataset->info.episodes; e++) {
        double value = rf_array_number(array, e);
        out[e] = value >= 0 && value <= (double)RF_MAX_ROWS ? (uint64_t)value : 0;
        if ((double)out[e] != value)
            status =
                rf_fail(o->err, RF_ERR_CORRUPT, "%s[%" PRIu64 "] is %g, which is no count of rows",
                        leaf->name, e, value);
    }
    rf_array_release(array);
    return status;
}

rf_status rf_flat_read_lengths(const rf_opener *o, const rf_leaves *leaves, uint64_t *end)
{
    rf_dataset *dataset = o->dataset;
    const rf_leaf *lengths = find(leaves, "ep_len"), *offsets = find(leaves, "ep_offset");
    if (!has_rows(lengths) || !has_rows(offsets))
        return rf_fail(o->err, RF_ERR_FORMAT,
                       "the stable-worldmodel layout needs arrays ep_len and ep_offset");
    /* A folder's writer replaces one file after the other, ep_len last. */
    if (dataset->h5 ? lengths->rows != offsets->rows : lengths->rows > offsets->rows)
        return rf_fail(o->err, RF_ERR_CORRUPT,
                       "ep_len has %" PRIu64 " entries, but ep_offset %" PRIu64, lengths->rows,
                       offsets->rows);
    RF_TRY(rf_dataset_set_episodes(dataset, lengths->rows, o->err));
    RF_TRY(read_counts(o, lengths, dataset->lengths));
    RF_TRY(read_counts(o, offsets, dataset->starts));
    *end = 0;
    for (uint64_t e = 0; e < lengths->rows; e++)
        *end = rf_max(*end, dataset->starts[e] + dataset->lengths[e]);
    return RF_OK;
}

static rf_status build_from_lengths(const rf_opener *o, const rf_leaves *leaves)
{
    static const char *const index_names[] = {"ep_len", "ep_offset", NULL};
    uint64_t end;
    RF_TRY(rf_flat_read_lengths(o, leaves, &end));
    /* Longer is fine: a writer adds an episode's rows before its length. */
    return add_columns(o, leaves, (fit){end, UINT64_MAX, index_names, RF_SKIP_MISFIT});
}

/* D4RL: an episode ends on a row where either flag is set, and at the last row. */

static const char *const flag_names[] = {"terminals", "timeouts"};

static bool has_flags(const rf_leaves *leaves)
{
    return has_rows(find(leaves, flag_names[0])) || has_rows(find(leaves, flag_names[1]));
}

static bool ends_episode(const rf_array *const *flags, size_t count, uint64_t row)
{
    bool ends = row + 1 == flags[0]->shape[0];
    for (size_t i = 0; i < count; i++)
        ends |= rf_array_number(flags[i], row) != 0;
    return ends;
}

static rf_status cut_at_flags(const rf_opener *o, const rf_leaves *leaves,
                              const rf_array *const *flags, size_t count)
{
    rf_dataset *dataset = o->dataset;
    if (!count)
        return rf_fail(o->err, RF_ERR_FORMAT,
                       "the terminal-flags layout needs an array terminals or timeouts");
    uint64_t rows = flags[0]->shape[0], episodes = 0;
    if (flags[count - 1]->shape[0] != rows)
        return rf_fail(o->err, RF_ERR_CORRUPT, "terminals and timeouts differ in length");
    for (uint64_t row = 0; row < rows; row++)
        episodes += ends_episode(flags, count, row);
    RF_TRY(rf_dataset_set_episodes(dataset, episodes, o->err));
    for (uint64_t row = 0, e = 0; row < rows; row++) {
        dataset->starts[e] = row - dataset->lengths[e]++;
        e += ends_episode(flags, count, row);
    }
    /* Other lengths are usual here: D4RL keeps the policy's weights in the same file. */
    return add_columns(o, leaves, (fit){rows, rows, NULL, RF_SKIP_EXPECTED});
}

static rf_status build_from_flags(const rf_opener *o, const rf_leaves *leaves)
{
    const rf_array *flags[RF_COUNT_OF(flag_names)] = {NULL};
    size_t count = 0;
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < RF_COUNT_OF(flag_names); i++) {
        const rf_leaf *leaf = find(leaves, flag_names[i]);
        if (has_rows(leaf))
            status = read_numbers(o, leaf, &flags[count++]);
    }
    if (status == RF_OK)
        status = cut_at_flags(o, leaves, flags, count);
    for (size_t i = 0; i < count; i++)
        rf_array_release(flags[i]);
    return status;
}

/* Anything else: equally long arrays are one episode. */

static void append_arrays(const rf_leaves *leaves, rf_error *err)
{
    for (size_t i = 0; i < leaves->count; i++)
        rf_error_append(err, "%s %s (%" PRIu64 ")", i ? "," : "", leaves->items[i].name,
                        leaves->items[i].rows);
}

static rf_status add_chosen(const rf_opener *o, const rf_leaves *leaves)
{
    rf_dataset *dataset = o->dataset;
    const char *const *names = o->opts->columns;
    for (size_t i = 0; names[i]; i++) {
        const rf_leaf *leaf = find(leaves, names[i]);
        if (!leaf) {
            rf_error_set(o->err, RF_ERR_KEY,
                         "no array '%s'; the arrays and their rows are:", names[i]);
            append_arrays(leaves, o->err);
            return RF_ERR_KEY;
        }
        if (leaf->problem)
            return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", names[i],
                           leaf->problem);
        if (i == 0)
            RF_TRY(rf_dataset_set_one_episode(dataset, leaf->rows, o->err));
        if (leaf->rows != dataset->lengths[0])
            return rf_fail(o->err, RF_ERR_ARGUMENT,
                           "'%s' has %" PRIu64 " rows, but '%s' has %" PRIu64, names[i], leaf->rows,
                           names[0], dataset->lengths[0]);
        if (!rf_has_name(names, i, names[i]))
            RF_TRY(rf_dataset_add_column(dataset, names[i], leaf->column, o->err));
    }
    return RF_OK;
}

uint64_t rf_flat_majority_rows(const rf_leaves *leaves)
{
    /* Boyer and Moore's vote: only a majority can survive being paired off against the rest. */
    uint64_t candidate = UINT64_MAX, lead = 0, votes = 0, voters = 0;
    for (size_t i = 0; i < leaves->count; i++) {
        if (!leaves->items[i].has_rows)
            continue;
        candidate = lead ? candidate : leaves->items[i].rows;
        lead = leaves->items[i].rows == candidate ? lead + 1 : lead - 1;
        voters++;
    }
    for (size_t i = 0; i < leaves->count; i++)
        votes += leaves->items[i].has_rows && leaves->items[i].rows == candidate;
    return votes > voters / 2 ? candidate : UINT64_MAX;
}

static rf_status build_from_arrays(const rf_opener *o, const rf_leaves *leaves)
{
    if (o->opts->columns)
        return add_chosen(o, leaves);
    uint64_t rows = rf_flat_majority_rows(leaves);
    if (!leaves->count)
        return rf_fail(o->err, RF_ERR_FORMAT, "the file holds no arrays");
    if (rows == UINT64_MAX) {
        rf_error_set(o->err, RF_ERR_FORMAT,
                     "it has no known layout of episodes, and its arrays share no length; "
                     "choose some with the 'columns' option. The arrays and their rows are:");
        append_arrays(leaves, o->err);
        return RF_ERR_FORMAT;
    }
    RF_TRY(rf_dataset_set_one_episode(o->dataset, rows, o->err));
    return add_columns(o, leaves, (fit){rows, rows, NULL, RF_SKIP_MISFIT});
}

rf_status rf_flat_build(const rf_opener *o, const rf_leaves *leaves)
{
    static const struct {
        const char *name;
        bool (*matches)(const rf_leaves *leaves);
        rf_status (*build)(const rf_opener *o, const rf_leaves *leaves);
    } layouts[] = {{"stable-worldmodel", rf_flat_has_lengths, build_from_lengths},
                   {"terminal-flags", has_flags, build_from_flags},
                   {"arrays", NULL, build_from_arrays}};
    const char *asked = o->opts->layout;
    for (size_t i = 0; i < RF_COUNT_OF(layouts); i++) {
        if (asked ? strcmp(asked, layouts[i].name) == 0
                  : !layouts[i].matches || layouts[i].matches(leaves)) {
            o->dataset->info.layout = layouts[i].name;
            return layouts[i].build(o, leaves);
        }
    }
    return rf_fail(
        o->err, RF_ERR_ARGUMENT,
        "no layout '%s'; those for this format are: stable-worldmodel, %sterminal-flags, arrays",
        asked, o->dataset->h5 ? "episode-groups, " : "");
}
