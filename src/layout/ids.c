/* Episodes by an id in each row. Rows are gathered into *runs*, which lie together and have one id
 * and rising steps. Sorting the runs then shows whether any rows have to move, or cannot be placed.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/sort.h"
#include "base/xxh3.h"
#include "layout/arrays.h"

typedef struct run {
    uint64_t row, rows;
    int64_t id;
    double first_step, last_step;
    size_t file;
} run;

typedef struct episode {
    size_t first, end; /* among the runs */
    uint64_t row;      /* the first at which any of it is stored */
} episode;

typedef struct cutter {
    const rf_opener *o;
    rf_ids rule;
    bool needs_unbroken_steps; /* in a run, so that any row that belongs in a gap can go there */
    bool ids_are_of_file;      /* each numbers its episodes anew */
    RF_VEC(run) runs;
    RF_VEC(episode) episodes;
    const run *clash[2];
} cutter;

static int64_t id_at(const rf_array *values, size_t i)
{
    int64_t bits = 0;
    size_t width = rf_dtype_size(values->dtype);
    const uint8_t *data = values->data;
    if (values->offsets)
        return (int64_t)rf_xxh3(data + values->offsets[i],
                                values->offsets[i + 1] - values->offsets[i], 0);
    if (!rf_dtype_is_float(values->dtype))
        return rf_array_integer(values, i);
    memcpy(&bits, data + i * width, width);
    return bits;
}

static rf_status add_rows(cutter *c, uint64_t first, const rf_array *ids, const rf_array *steps)
{
    for (uint64_t i = 0; i < ids->shape[0]; i++) {
        run *last = c->runs.count ? &c->runs.items[c->runs.count - 1] : NULL;
        double step = steps ? rf_array_number(steps, i) : 0;
        run here = {first + i, 1, id_at(ids, i), step, step, last ? last->file : 0};
        while (here.file + 1 < c->rule.files && here.row >= c->rule.file_ends[here.file])
            here.file++;
        if (last && last->id == here.id && last->file == here.file &&
            (c->needs_unbroken_steps ? step == last->last_step + 1 : step >= last->last_step)) {
            last->rows++;
            last->last_step = step;
        } else if (c->runs.count > 2 * RF_MAX_EPISODES) {
            return rf_dataset_set_episodes(c->o->dataset, c->runs.count, c->o->err);
        } else if (!RF_VEC_APPEND(c->runs, &here, 1)) {
            return rf_no_memory(c->o->err);
        }
    }
    return RF_OK;
}

static rf_status read_window(const cutter *c, const rf_stored_array *array, uint64_t first,
                             const rf_array **out)
{
    return rf_dataset_read_rows(c->o->dataset, array->name, array->column, first,
                                rf_min(RF_MARK_WINDOW_ROWS, array->rows - first), out, c->o->err);
}

static rf_status find_runs(cutter *c)
{
    rf_status status = RF_OK;
    c->runs.count = 0;
    for (uint64_t first = 0; status == RF_OK && first < c->rule.ids->rows;
         first += RF_MARK_WINDOW_ROWS) {
        const rf_array *ids = NULL, *steps = NULL;
        status = read_window(c, c->rule.ids, first, &ids);
        if (status == RF_OK && c->rule.steps)
            status = read_window(c, c->rule.steps, first, &steps);
        if (status == RF_OK)
            status = add_rows(c, first, ids, steps);
        rf_array_release(ids);
        rf_array_release(steps);
    }
    return status;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_episode(const cutter *c, const run *a, const run *b)
{
    return c->ids_are_of_file && a->file != b->file ? COMPARE(a->file, b->file)
                                                    : COMPARE(a->id, b->id);
}

static int by_episode_and_step(const void *first, const void *second, const void *c)
{
    const run *a = first, *b = second;
    int order = by_episode(c, a, b);
    order = order ? order : COMPARE(a->first_step, b->first_step);
    return order ? order : COMPARE(a->row, b->row);
}

static int by_row(const void *a, const void *b)
{
    return COMPARE(((const episode *)a)->row, ((const episode *)b)->row);
}

static bool lies_after(const run *a, const run *b)
{
    return a->row + a->rows == b->row;
}

/* RF_DECLINED, with the clash, if two runs of an episode cannot be put in order. */
static rf_status find_episodes(cutter *c)
{
    run *runs = c->runs.items;
    if (c->runs.count)
        rf_sort(runs, c->runs.count, sizeof *runs, by_episode_and_step, c);
    c->episodes.count = 0;
    for (size_t i = 0; i < c->runs.count; i++) {
        if (!i || by_episode(c, &runs[i - 1], &runs[i])) {
            if (!RF_VEC_APPEND(c->episodes, (&(episode){i, i + 1, runs[i].row}), 1))
                return rf_no_memory(c->o->err);
            continue;
        }
        c->clash[0] = &runs[i - 1];
        c->clash[1] = &runs[i];
        if (!(c->rule.steps ? runs[i - 1].last_step < runs[i].first_step
                            : lies_after(&runs[i - 1], &runs[i])))
            return RF_DECLINED;
        episode *last = &c->episodes.items[c->episodes.count - 1];
        last->end = i + 1;
        last->row = rf_min(last->row, runs[i].row);
    }
    return RF_OK;
}

/* Before the runs are sorted. Only parts of a table may all belong to one episode. */
static bool do_files_begin_alike(const cutter *c)
{
    const run *runs = c->runs.items;
    bool is_one_id = true;
    for (size_t i = 1; i < c->runs.count; i++) {
        if (runs[i].file != runs[i - 1].file && runs[i].id != runs[0].id)
            return false;
        is_one_id &= runs[i].id == runs[0].id;
    }
    return c->rule.files > 1 && !(is_one_id && c->rule.files_are_parts);
}

static rf_status refuse(const cutter *c)
{
    uint64_t a = rf_min(c->clash[0]->row, c->clash[1]->row),
             b = rf_max(c->clash[0]->row, c->clash[1]->row);
    if (c->rule.steps)
        return rf_fail(c->o->err, RF_ERR_FORMAT,
                       "the rows from %" PRIu64 " and from %" PRIu64
                       " have the same '%s', and repeat "
                       "a '%s'. Name what marks the episodes, as in layout={\"ids\": NAME} or "
                       "{\"flags\": [NAME]}, or give {\"steps\": False} if that numbers no steps",
                       a, b, c->rule.ids->name, c->rule.steps->name);
    return rf_fail(
        c->o->err, RF_ERR_FORMAT,
        "the '%s' of row %" PRIu64 " comes back at row %" PRIu64
        ", and nothing numbers the steps. Name what does, as in layout={\"steps\": NAME}, "
        "or what else marks the episodes, with \"ids\" or \"flags\"",
        c->rule.ids->name, a, b);
}

static rf_status place_runs(cutter *c)
{
    RF_TRY(find_runs(c));
    c->ids_are_of_file = !c->rule.steps && do_files_begin_alike(c);
    rf_status status = find_episodes(c);
    if (status == RF_DECLINED && c->rule.steps) {
        c->needs_unbroken_steps = true;
        RF_TRY(find_runs(c));
        status = find_episodes(c);
    }
    if (status == RF_DECLINED && c->rule.steps && c->rule.files > 1) {
        c->ids_are_of_file = true;
        status = find_episodes(c);
    }
    return status == RF_DECLINED ? refuse(c) : status;
}

static rf_status give_episodes(cutter *c, rf_cutting *out)
{
    const run *runs = c->runs.items;
    bool is_scattered = false, is_text = c->rule.ids->column->is_variable;
    bool has_numbers =
        !is_text && !rf_dtype_is_float(c->rule.ids->column->dtype) && !c->ids_are_of_file;
    for (size_t i = 1; i < c->runs.count; i++)
        is_scattered |=
            !by_episode(c, &runs[i - 1], &runs[i]) && !lies_after(&runs[i - 1], &runs[i]);
    if (c->episodes.count && (is_text || !(is_scattered || c->rule.sorts)))
        qsort(c->episodes.items, c->episodes.count, sizeof(episode), by_row);
    bool ok = true, moves = false;
    uint64_t next = 0;
    for (size_t e = 0; ok && e < c->episodes.count; e++) {
        episode own = c->episodes.items[e];
        uint64_t start = next;
        for (size_t i = own.first; ok && i < own.end; next += runs[i++].rows) {
            moves |= runs[i].row != next;
            ok = RF_VEC_APPEND(out->starts, &runs[i].row, 1) &&
                 RF_VEC_APPEND(out->run_rows, &runs[i].rows, 1);
        }
        ok = ok && RF_VEC_APPEND(out->lengths, &(uint64_t){next - start}, 1) &&
             (!has_numbers || RF_VEC_APPEND(out->ids, &runs[own.first].id, 1));
    }
    if (!moves)
        out->starts.count = out->run_rows.count = 0;
    return ok ? RF_OK : rf_no_memory(c->o->err);
}

rf_status rf_cut_by_ids(const rf_opener *o, rf_ids rule, rf_cutting *out)
{
    RF_TRY(rf_check_marks(o, rule.ids, true));
    if (rule.steps)
        RF_TRY(rf_check_marks(o, rule.steps, false));
    if (rule.steps && rule.steps->rows != rule.ids->rows)
        return rf_fail(o->err, RF_ERR_CORRUPT, "%s and %s differ in length", rule.ids->name,
                       rule.steps->name);
    cutter c = {.o = o, .rule = rule};
    rf_status status = place_runs(&c);
    if (status == RF_OK)
        status = give_episodes(&c, out);
    rf_free(c.runs.items);
    rf_free(c.episodes.items);
    return status;
}
