/* Episodes by their lengths, their ends or flags. */
#include <inttypes.h>
#include <stdlib.h>

#include "column/remap.h"
#include "layout/arrays.h"

rf_status rf_check_marks(const rf_opener *o, const rf_stored_array *array, bool may_be_text)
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
    RF_TRY(rf_check_marks(o, starts, false));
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
    RF_TRY(rf_check_marks(o, lengths, false));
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
    RF_TRY(rf_check_marks(o, ends, false));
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

void rf_cutting_free(rf_cutting *cutting)
{
    rf_free(cutting->lengths.items);
    rf_free(cutting->ids.items);
    rf_free(cutting->starts.items);
    rf_free(cutting->run_rows.items);
    *cutting = (rf_cutting){0};
}

rf_status rf_cutting_set_episodes(const rf_opener *o, const rf_cutting *cutting)
{
    rf_dataset *dataset = o->dataset;
    RF_TRY(rf_dataset_set_episodes(dataset, cutting->lengths.count, o->err));
    for (size_t e = 0; e < cutting->lengths.count; e++)
        dataset->lengths[e] = cutting->lengths.items[e];
    rf_dataset_pack_episodes(dataset);
    return RF_VEC_APPEND(dataset->ids, cutting->ids.items, cutting->ids.count)
               ? RF_OK
               : rf_no_memory(o->err);
}

rf_status rf_cutting_move_rows(const rf_opener *o, const rf_cutting *cutting)
{
    for (size_t i = 0; cutting->starts.count && i < o->dataset->columns.count; i++) {
        rf_named_column *named = &o->dataset->columns.items[i];
        rf_column *moved;
        RF_TRY(rf_remap_column_create(named->column, cutting->starts.items, cutting->run_rows.items,
                                      cutting->starts.count, &moved, o->err));
        rf_named_column_replace(named, moved);
    }
    return RF_OK;
}

typedef struct flag_scan {
    const rf_opener *o;
    rf_cutting *out; /* whose lengths are at first the rows at which episodes end */
    bool was_set;
    uint64_t first_run; /* the first row that is set, as the next is too; else UINT64_MAX */
    uint64_t runs;
} flag_scan;

static rf_status add_ends(flag_scan *s, const rf_array *window, uint64_t first, bool is_first)
{
    for (uint64_t i = 0; i < window->shape[0]; i++) {
        bool is_set = rf_array_number(window, i) != 0;
        uint64_t end = first + i + !is_first;
        s->runs += is_set && !s->was_set;
        if (is_set && s->was_set)
            s->first_run = rf_min(s->first_run, first + i - 1);
        s->was_set = is_set;
        if (is_set && s->out->lengths.count > 2 * RF_MAX_EPISODES)
            return rf_dataset_set_episodes(s->o->dataset, s->out->lengths.count, s->o->err);
        if (is_set && end && !RF_VEC_APPEND(s->out->lengths, &end, 1))
            return rf_no_memory(s->o->err);
    }
    return RF_OK;
}

static rf_status scan_flag(const rf_opener *o, const rf_flags *flags, size_t number,
                           rf_cutting *out)
{
    const rf_stored_array *array = flags->items[number].array;
    bool is_first = flags->items[number].is_first;
    flag_scan s = {.o = o, .out = out, .first_run = UINT64_MAX};
    size_t before = out->lengths.count;
    RF_TRY(rf_check_marks(o, array, false));
    for (uint64_t first = 0; first < array->rows; first += RF_MARK_WINDOW_ROWS) {
        const rf_array *window;
        RF_TRY(rf_dataset_read_rows(o->dataset, array->name, array->column, first,
                                    rf_min(RF_MARK_WINDOW_ROWS, array->rows - first), &window,
                                    o->err));
        rf_status status = add_ends(&s, window, first, is_first);
        rf_array_release(window);
        RF_TRY(status);
    }
    if (!flags->are_guessed || s.first_run == UINT64_MAX)
        return RF_OK;
    /* One of many files, in which it is set from some row to the end, is an episode that succeeded.
     */
    if (o->role == RF_FILE_IN_SERIES && !is_first && s.runs == 1 && s.was_set) {
        out->lengths.count = before;
        return RF_OK;
    }
    return rf_fail(
        o->err, RF_ERR_FORMAT,
        "'%s' is true at both row %" PRIu64 " and the next, so it may mark success and "
        "not where episodes %s. Name the arrays that do, as in layout={\"%s\": [\"%s\"]}, "
        "or give layout=\"arrays\" for an episode a file",
        array->name, s.first_run, is_first ? "begin" : "end", is_first ? "first_flags" : "flags",
        array->name);
}

static int by_value(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

rf_status rf_cut_by_flags(const rf_opener *o, const rf_flags *flags, rf_cutting *out)
{
    const rf_stored_array *first = flags->items[0].array;
    for (size_t i = 0; i < flags->count; i++) {
        if (flags->items[i].array->rows != first->rows)
            return rf_fail(o->err, RF_ERR_CORRUPT, "%s and %s differ in length", first->name,
                           flags->items[i].array->name);
        RF_TRY(scan_flag(o, flags, i, out));
    }
    if (!RF_VEC_APPEND(out->lengths, &first->rows, 1))
        return rf_no_memory(o->err);
    uint64_t *values = out->lengths.items, start = 0;
    size_t count = 0;
    qsort(values, out->lengths.count, sizeof *values, by_value);
    for (size_t i = 0; i < out->lengths.count; i++) {
        uint64_t end = values[i];
        if (end > start)
            values[count++] = end - start;
        start = end;
    }
    out->lengths.count = count;
    return RF_OK;
}
