/* A wrong length in the metadata would give an episode its neighbour's rows. Reading every row's
 * episode_index at opening would be a scan, so an episode's first and last rows, and those next to
 * them, are looked at when it is first read. */
#include <inttypes.h>

#include "column/inline_read.h"
#include "layout/lerobot/lerobot.h"

struct rf_episode_check {
    rf_refs refs;
    rf_column *ids;
    rf_parquet_table *files;
    uint64_t episodes, *ends, *numbers;
    atomic_bool *is_checked; /* it only saves work, so the columns still never change */
};

typedef struct checked_column {
    rf_column column;
    rf_column *inner;
    rf_episode_check *check;
    bool checks_all;
} checked_column;

rf_status rf_episode_check_create(const rf_lerobot *l, rf_column *ids, rf_episode_check **out)
{
    const rf_dataset *dataset = l->o.dataset;
    uint64_t count = dataset->info.episodes;
    rf_episode_check *check =
        rf_calloc(1, sizeof *check + count * (2 * sizeof(uint64_t) + sizeof(atomic_bool)));
    if (!check)
        return rf_no_memory(l->o.err);
    *check = (rf_episode_check){.refs = 1,
                                .ids = rf_column_retain(ids),
                                .files = l->data,
                                .episodes = count,
                                .ends = (uint64_t *)(check + 1)};
    rf_ref(&l->data->refs);
    check->numbers = check->ends + count;
    check->is_checked = (atomic_bool *)(check->numbers + count);
    for (uint64_t e = 0; e < count; e++) {
        check->ends[e] = dataset->starts[e] + dataset->lengths[e];
        check->numbers[e] = dataset->numbers[e];
    }
    *out = check;
    return RF_OK;
}

void rf_episode_check_release(rf_episode_check *check)
{
    if (!check || !rf_unref(&check->refs))
        return;
    rf_column_release(check->ids);
    rf_parquet_release(check->files);
    rf_free(check);
}

static size_t file_of(const rf_episode_check *check, uint64_t row)
{
    return rf_first_above(check->files->ends.items, check->files->ends.count, row);
}

/* The rows that lie in the episode must have its number, and the others must not. */
static rf_status compare(const rf_episode_check *check, uint64_t e, rf_rows rows, rf_plan *plan,
                         rf_error *err)
{
    uint64_t first = e ? check->ends[e - 1] : 0;
    const uint64_t *blame = plan->blame;
    rf_scratch scratch = {0};
    double *ids;
    rf_status status = rf_read_numbers_inline(plan, check->ids, rows, &scratch, &ids, err);
    plan->blame = blame;
    for (size_t i = 0; status == RF_OK && i < rows.count; i++) {
        uint64_t row = rf_row(rows, i);
        size_t file = file_of(check, row);
        bool is_inside = row >= first && row < check->ends[e];
        if (is_inside != (ids[i] == (double)check->numbers[e]))
            status = rf_fail(err, RF_ERR_CORRUPT,
                             "%s: row %" PRIu64
                             " has the episode_index %.0f, but by the episodes' lengths it is %s "
                             "episode %" PRIu64 RF_TO_READ_UNCHECKED,
                             check->files->sources.items[file]->path,
                             row - (file ? check->files->ends.items[file - 1] : 0), ids[i],
                             is_inside ? "in" : "outside", check->numbers[e]);
    }
    rf_scratch_free(&scratch, plan->index);
    return status;
}

static rf_status check_ends(rf_episode_check *check, uint64_t e, rf_plan *plan, rf_error *err)
{
    if (atomic_load_explicit(&check->is_checked[e], memory_order_relaxed))
        return RF_OK;
    uint64_t first = e ? check->ends[e - 1] : 0, end = check->ends[e], rows[4];
    size_t count = 0, file = file_of(check, first);
    if (first && file_of(check, first - 1) == file)
        rows[count++] = first - 1;
    rows[count++] = first;
    if (end - 1 > first)
        rows[count++] = end - 1;
    if (file_of(check, end) == file)
        rows[count++] = end;
    RF_TRY(compare(check, e, (rf_rows){.ids = rows, .count = count}, plan, err));
    atomic_store_explicit(&check->is_checked[e], true, memory_order_relaxed);
    return RF_OK;
}

/* The inner column is located after a miss too, so that both are fetched in one round. */
static rf_status checked_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const checked_column *c = (const checked_column *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t e = rf_rows_run(rows, first, c->check->ends, c->check->episodes, &end);
        plan->blame = &rows.ids[first];
        RF_TRY(rf_note_miss(check_ends(c->check, e, plan, err), &missed));
        if (c->checks_all)
            RF_TRY(rf_note_miss(compare(c->check, e, rf_rows_between(rows, first, end), plan, err),
                                &missed));
    }
    RF_TRY(rf_note_miss(c->inner->ops->locate(c->inner, rows, plan, err), &missed));
    return missed ? RF_AGAIN : RF_OK;
}

static void checked_describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const checked_column *)column)->inner;
    inner->ops->describe(inner, text);
}

static void checked_destroy(rf_column *column)
{
    checked_column *c = (checked_column *)column;
    rf_column_release(c->inner);
    rf_episode_check_release(c->check);
    rf_free(c);
}

rf_status rf_checked_column_create(rf_episode_check *check, rf_column *inner, bool checks_all,
                                   rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {
        .locate = checked_locate, .describe = checked_describe, .destroy = checked_destroy};
    checked_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    rf_column_init_like(&c->column, &ops, inner);
    c->column.unit_bytes = rf_add(inner->unit_bytes, check->ids->unit_bytes);
    c->inner = rf_column_retain(inner);
    c->check = check;
    c->checks_all = checks_all;
    rf_ref(&check->refs);
    *out = &c->column;
    return RF_OK;
}
