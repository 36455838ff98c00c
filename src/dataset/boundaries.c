/* The ways in which arrays say where the episodes are. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/xxh3.h"
#include "dataset/leaves.h"

#define WINDOW_ROWS ((uint64_t)1 << 18)
#define MOST_LAGGING_EPISODES 16

static rf_status check_marks(const rf_opener *o, const rf_leaf *leaf, bool may_be_text)
{
    const rf_column *column = leaf->column;
    if (leaf->problem)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", leaf->name,
                       leaf->problem);
    if (!leaf->has_rows ||
        !(rf_column_is_one_number(column) || (may_be_text && column->is_variable && !column->ndim)))
        return rf_fail(o->err, RF_ERR_FORMAT, "'%s' must have one number a row", leaf->name);
    /* Chunks that were never written cost nothing, but would be read all the same. */
    if (leaf->rows > (o->dataset->h5 ? rf_add(rf_mul(o->dataset->source->size, 64), RF_MIB(1))
                                     : RF_MAX_MARKED_ROWS))
        return rf_fail(o->err, RF_ERR_CORRUPT, "'%s' claims more rows than the file can hold",
                       leaf->name);
    return RF_OK;
}

static rf_status read_counts(const rf_opener *o, const rf_leaf *leaf, uint64_t *out)
{
    const rf_array *array;
    uint64_t count = o->dataset->info.episodes;
    RF_TRY(rf_dataset_read_rows(o->dataset, leaf->name, leaf->column, 0, count, &array, o->err));
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < count; e++) {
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

/* A writer lengthens each of the two arrays before it fills them in, so the last entry of either
 * may still be 0. The writer may also have added an episode since a column's length was read. */
static void keep_complete(rf_dataset *dataset, const rf_leaves *leaves)
{
    uint64_t count = dataset->info.episodes;
    const uint64_t *starts = dataset->starts, *lengths = dataset->lengths;
    while (count &&
           (!lengths[count - 1] || (count > 1 && !starts[count - 1] && lengths[count - 2])))
        count--;
    for (size_t i = 0; i < leaves->count; i++) {
        const rf_leaf *leaf = &leaves->items[i];
        if (!leaf->has_rows || leaf->rows <= dataset->info.episodes + 1)
            continue; /* it may have a row for each episode */
        for (uint64_t e = count, first = rf_sub(count, MOST_LAGGING_EPISODES); e-- > first;)
            count = starts[e] == leaf->rows ? e : count;
    }
    dataset->info.episodes = count;
    rf_source_look_again(dataset->source); /* indexes that were read before may lack these rows */
}

rf_status rf_episodes_from_lengths(const rf_opener *o, const rf_leaves *leaves,
                                   const rf_leaf *lengths, const rf_leaf *starts, uint64_t *rows)
{
    rf_dataset *dataset = o->dataset;
    bool is_unfinished = starts && dataset->source->is_unfinished;
    RF_TRY(check_marks(o, lengths, false));
    RF_TRY(starts ? check_marks(o, starts, false) : RF_OK);
    /* A folder's writer replaces one file after the other, the lengths last. */
    if (starts && !is_unfinished &&
        (dataset->h5 ? lengths->rows != starts->rows : lengths->rows > starts->rows))
        return rf_fail(o->err, RF_ERR_CORRUPT, "%s has %" PRIu64 " entries, but %s %" PRIu64,
                       lengths->name, lengths->rows, starts->name, starts->rows);
    RF_TRY(rf_dataset_set_episodes(
        dataset, rf_min(lengths->rows, starts ? starts->rows : UINT64_MAX), o->err));
    RF_TRY(read_counts(o, lengths, dataset->lengths));
    rf_dataset_pack_episodes(dataset);
    RF_TRY(starts ? read_counts(o, starts, dataset->starts) : RF_OK);
    if (is_unfinished)
        keep_complete(dataset, leaves);
    *rows = rf_dataset_extent(dataset);
    return RF_OK;
}

rf_status rf_episodes_from_ends(const rf_opener *o, const rf_leaf *ends, uint64_t *rows)
{
    rf_dataset *dataset = o->dataset;
    RF_TRY(check_marks(o, ends, false));
    RF_TRY(rf_dataset_set_episodes(dataset, ends->rows, o->err));
    RF_TRY(read_counts(o, ends, dataset->lengths));
    *rows = 0;
    for (uint64_t e = 0; e < ends->rows; e++) {
        uint64_t end = dataset->lengths[e];
        if (end < *rows)
            return rf_fail(o->err, RF_ERR_CORRUPT, "%s[%" PRIu64 "] is less than the one before",
                           ends->name, e);
        dataset->starts[e] = *rows;
        dataset->lengths[e] = end - *rows;
        *rows = end;
    }
    return RF_OK;
}

typedef struct cut {
    uint64_t row, id; /* where an episode begins */
} cut;

typedef RF_VEC(cut) cuts;

static int by_row(const void *a, const void *b)
{
    return (((const cut *)a)->row > ((const cut *)b)->row) -
           (((const cut *)a)->row < ((const cut *)b)->row);
}

static int by_id(const void *a, const void *b)
{
    uint64_t x = ((const cut *)a)->id, y = ((const cut *)b)->id;
    return x != y ? (x > y) - (x < y) : by_row(a, b);
}

static uint64_t id_at(const rf_array *array, size_t i)
{
    uint64_t id = 0, width = rf_dtype_size(array->dtype);
    const uint8_t *data = array->data;
    if (array->offsets)
        return rf_xxh3(data + array->offsets[i], array->offsets[i + 1] - array->offsets[i], 0);
    memcpy(&id, data + i * width, width);
    return id;
}

static rf_status find_cuts(const rf_opener *o, const rf_leaf *leaf, bool is_flag, cuts *found)
{
    RF_TRY(check_marks(o, leaf, !is_flag));
    rf_status status = RF_OK;
    for (uint64_t first = 0; status == RF_OK && first < leaf->rows; first += WINDOW_ROWS) {
        const rf_array *window;
        RF_TRY(rf_dataset_read_rows(o->dataset, leaf->name, leaf->column, first,
                                    rf_min(WINDOW_ROWS, leaf->rows - first), &window, o->err));
        for (uint64_t i = 0; status == RF_OK && i < window->shape[0]; i++) {
            cut here = {first + i + is_flag, id_at(window, i)};
            bool cuts_here = is_flag
                                 ? rf_array_number(window, i) != 0 && here.row < leaf->rows
                                 : !found->count || found->items[found->count - 1].id != here.id;
            if (cuts_here && found->count > 2 * RF_MAX_EPISODES)
                status = rf_dataset_set_episodes(o->dataset, found->count, o->err);
            else if (cuts_here && !RF_VEC_APPEND(*found, &here, 1))
                status = rf_no_memory(o->err);
        }
        rf_array_release(window);
    }
    return status;
}

static rf_status cut_episodes(const rf_opener *o, cuts *all, uint64_t rows)
{
    size_t count = 0;
    if (all->count)
        qsort(all->items, all->count, sizeof *all->items, by_row);
    for (size_t i = 0; i < all->count; i++)
        if (!count || all->items[i].row != all->items[count - 1].row)
            all->items[count++] = all->items[i];
    RF_TRY(rf_dataset_set_episodes(o->dataset, count, o->err));
    for (size_t e = 0; e < count; e++)
        o->dataset->lengths[e] = (e + 1 < count ? all->items[e + 1].row : rows) - all->items[e].row;
    rf_dataset_pack_episodes(o->dataset);
    return RF_OK;
}

rf_status rf_episodes_from_flags(const rf_opener *o, const rf_leaf *const *flags, size_t count,
                                 uint64_t *rows)
{
    cuts all = {0};
    *rows = flags[0]->rows;
    rf_status status = !*rows || RF_VEC_APPEND(all, &(cut){0}, 1) ? RF_OK : rf_no_memory(o->err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        status = flags[i]->rows == *rows
                     ? find_cuts(o, flags[i], true, &all)
                     : rf_fail(o->err, RF_ERR_CORRUPT, "%s and %s differ in length", flags[0]->name,
                               flags[i]->name);
    if (status == RF_OK)
        status = cut_episodes(o, &all, *rows);
    rf_free(all.items);
    return status;
}

rf_status rf_episodes_from_ids(const rf_opener *o, const rf_leaf *ids, uint64_t *rows)
{
    cuts all = {0};
    rf_status status = find_cuts(o, ids, false, &all);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_id);
    for (size_t i = 1; status == RF_OK && i < all.count; i++)
        if (all.items[i].id == all.items[i - 1].id)
            status = rf_fail(o->err, RF_ERR_FORMAT,
                             "the '%s' of row %" PRIu64 " comes back at row %" PRIu64
                             ": an episode's rows must lie together",
                             ids->name, all.items[i - 1].row, all.items[i].row);
    if (status == RF_OK)
        status = cut_episodes(o, &all, *rows = ids->rows);
    rf_free(all.items);
    return status;
}
