/* The ways in which arrays say where the episodes are. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/xxh3.h"
#include "layout/arrays.h"

#define WINDOW_ROWS ((uint64_t)1 << 18)

static rf_status check_marks(const rf_opener *o, const rf_stored_array *array, bool may_be_text)
{
    const rf_column *column = array->column;
    if (array->problem)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", array->name,
                       array->problem);
    if (!array->has_rows ||
        !(rf_column_is_one_number(column) || (may_be_text && column->is_variable && !column->ndim)))
        return rf_fail(o->err, RF_ERR_FORMAT, "'%s' must have one number a row", array->name);
    /* Chunks that were never written cost nothing, but would be read all the same. */
    uint64_t most = RF_MAX_MARKED_ROWS;
    if (o->container && o->container->format->stores_all_rows)
        most = rf_add(rf_mul(o->container->source->size, 64), RF_MIB(1));
    if (array->rows > most)
        return rf_fail(o->err, RF_ERR_CORRUPT, "'%s' claims more rows than the file can hold",
                       array->name);
    return RF_OK;
}

static rf_status read_counts(const rf_opener *o, const rf_stored_array *array, uint64_t *out)
{
    const rf_array *values;
    uint64_t count = o->dataset->info.episodes;
    RF_TRY(rf_dataset_read_rows(o->dataset, array->name, array->column, 0, count, &values, o->err));
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < count; e++) {
        double value = rf_array_number(values, e);
        out[e] = value >= 0 && value <= (double)RF_MAX_ROWS ? (uint64_t)value : 0;
        if ((double)out[e] != value)
            status =
                rf_fail(o->err, RF_ERR_CORRUPT, "%s[%" PRIu64 "] is %g, which is no count of rows",
                        array->name, e, value);
    }
    rf_array_release(values);
    return status;
}

static rf_status check_starts(const rf_opener *o, const rf_stored_array *lengths,
                              const rf_stored_array *starts)
{
    RF_TRY(check_marks(o, starts, false));
    /* A writer may be between the two, of which it writes the lengths last. */
    bool is_complete = o->container && o->container->format->marks_unfinished;
    if (o->dataset->source->is_unfinished || lengths->rows == starts->rows ||
        (lengths->rows < starts->rows && !is_complete))
        return RF_OK;
    return rf_fail(o->err, RF_ERR_CORRUPT, "%s has %" PRIu64 " entries, but %s %" PRIu64,
                   lengths->name, lengths->rows, starts->name, starts->rows);
}

rf_status rf_episodes_from_lengths(const rf_opener *o, const rf_stored_array *lengths,
                                   const rf_stored_array *starts)
{
    rf_dataset *dataset = o->dataset;
    RF_TRY(check_marks(o, lengths, false));
    if (starts)
        RF_TRY(check_starts(o, lengths, starts));
    RF_TRY(rf_dataset_set_episodes(
        dataset, rf_min(lengths->rows, starts ? starts->rows : UINT64_MAX), o->err));
    RF_TRY(read_counts(o, lengths, dataset->lengths));
    if (starts)
        return read_counts(o, starts, dataset->starts);
    rf_dataset_pack_episodes(dataset);
    return RF_OK;
}

rf_status rf_episodes_from_ends(const rf_opener *o, const rf_stored_array *ends)
{
    rf_dataset *dataset = o->dataset;
    RF_TRY(check_marks(o, ends, false));
    RF_TRY(rf_dataset_set_episodes(dataset, ends->rows, o->err));
    RF_TRY(read_counts(o, ends, dataset->lengths));
    for (uint64_t e = 0, start = 0; e < ends->rows; e++) {
        uint64_t end = dataset->lengths[e];
        if (end < start)
            return rf_fail(o->err, RF_ERR_CORRUPT, "%s[%" PRIu64 "] is less than the one before",
                           ends->name, e);
        dataset->starts[e] = start;
        dataset->lengths[e] = end - start;
        start = end;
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

static uint64_t id_at(const rf_array *values, size_t i)
{
    uint64_t id = 0, width = rf_dtype_size(values->dtype);
    const uint8_t *data = values->data;
    if (values->offsets)
        return rf_xxh3(data + values->offsets[i], values->offsets[i + 1] - values->offsets[i], 0);
    memcpy(&id, data + i * width, width);
    return id;
}

static rf_status find_cuts(const rf_opener *o, const rf_stored_array *array, bool is_flag,
                           cuts *found)
{
    RF_TRY(check_marks(o, array, !is_flag));
    rf_status status = RF_OK;
    for (uint64_t first = 0; status == RF_OK && first < array->rows; first += WINDOW_ROWS) {
        const rf_array *window;
        RF_TRY(rf_dataset_read_rows(o->dataset, array->name, array->column, first,
                                    rf_min(WINDOW_ROWS, array->rows - first), &window, o->err));
        for (uint64_t i = 0; status == RF_OK && i < window->shape[0]; i++) {
            cut here = {first + i + is_flag, id_at(window, i)};
            bool cuts_here = is_flag
                                 ? rf_array_number(window, i) != 0 && here.row < array->rows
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

rf_status rf_episodes_from_flags(const rf_opener *o, const rf_stored_array *const *flags,
                                 size_t count)
{
    cuts all = {0};
    uint64_t rows = flags[0]->rows;
    rf_status status = !rows || RF_VEC_APPEND(all, &(cut){0}, 1) ? RF_OK : rf_no_memory(o->err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        status = flags[i]->rows == rows
                     ? find_cuts(o, flags[i], true, &all)
                     : rf_fail(o->err, RF_ERR_CORRUPT, "%s and %s differ in length", flags[0]->name,
                               flags[i]->name);
    if (status == RF_OK)
        status = cut_episodes(o, &all, rows);
    rf_free(all.items);
    return status;
}

rf_status rf_episodes_from_ids(const rf_opener *o, const rf_stored_array *ids)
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
        status = cut_episodes(o, &all, ids->rows);
    rf_free(all.items);
    return status;
}
