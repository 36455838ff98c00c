/* A leaf of a table as a column. A unit is a run of rows of numbers, or one variable row, and its
 * tag has the size of its values. */
#include <inttypes.h>

#include "base/search.h"
#include "format/lance/reader.h"
#include "format/wire/arrow.h"
#include "io/identity.h"

#define UNIT_BYTES RF_KIB(256)
/* Rows at each end of the table whose lists tell the column's shape. */
#define SURVEYED_ROWS 256

typedef struct lance_column {
    rf_column column;
    rf_lance_table *table;
    const rf_lance_leaf *leaf;
    bool is_ragged;
} lance_column;

/* Reads up to `*count` rows from `row` on, as many as are stored one after another. */
static rf_status read_run(rf_lance_reader *r, uint64_t row, uint64_t *count)
{
    const rf_lance_table *table = r->table;
    size_t f = rf_first_above(table->ends.items, table->ends.count, row);
    const rf_lance_fragment *fragment = &table->fragments.items[f];
    *count = rf_min(*count, table->ends.items[f] - row);
    row -= f ? table->ends.items[f - 1] : 0;
    if (fragment->deleted_rows) {
        const uint32_t *deleted;
        uint64_t total, before = 0;
        RF_TRY(rf_lance_deleted_rows(r->plan, fragment, &deleted, &total, r->err));
        /* deleted[i] - i rows are left before the ith deleted one. */
        for (size_t after = total; before < after;) {
            size_t middle = (before + after) / 2;
            if (deleted[middle] - middle <= row)
                before = middle + 1;
            else
                after = middle;
        }
        row += before;
        *count = before < total ? rf_min(*count, deleted[before] - row) : *count;
    }
    return rf_lance_read_rows(r, fragment, row, *count);
}

static rf_lance_reader reader_of(const lance_column *lance, rf_plan *plan, rf_error *err)
{
    return (rf_lance_reader){.plan = plan,
                             .err = err,
                             .table = lance->table,
                             .leaf = lance->leaf,
                             .lengths = lance->is_ragged ? NULL : lance->column.shape,
                             .first_excerpt = plan->ranges.count};
}

static rf_status add_unit(const rf_lance_reader *r, const rf_column *column, rf_rows rows)
{
    size_t excerpts = r->plan->ranges.count - r->first_excerpt;
    const rf_range *first = excerpts ? &r->plan->ranges.items[r->first_excerpt] : NULL;
    bool is_text = !r->leaf->item_bytes;
    if (!column->is_variable
            ? r->bytes != rows.count * column->row_bytes
            : is_text && column->ndim && r->values != column->row_bytes / sizeof(rf_value))
        return rf_lance_damaged(r->err, "the row's structure");
    if (r->bytes > RF_MAX_ROW_BYTES)
        return rf_fail(r->err, RF_ERR_UNSUPPORTED, "a row of over 1 GiB is not supported");
    bool needs_joining =
        is_text ? !column->ndim && r->values > 1 : excerpts > 1 || (first && first->tag);
    rf_unit unit = {.column = column,
                    .rows = rows,
                    .scratch_bytes = needs_joining ? r->bytes + 1 : 0,
                    .value_bytes = column->is_variable ? r->bytes : 0,
                    .tag = r->bytes | (needs_joining ? RF_LANCE_JOIN : 0)};
    return rf_plan_unit(r->plan, unit, r->err);
}

static rf_status lance_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    uint64_t most = column->is_variable ? 1 : rf_max(UNIT_BYTES / column->row_bytes, 1);
    bool missed = false;
    size_t run_end = 0; /* kept, or each small fragment would search the rest of the run again */
    for (size_t first = 0; first < rows.count && !plan->index->wanted;) {
        run_end = rf_max(run_end, first + 1);
        while (run_end - first < most && run_end < rows.count &&
               rf_row(rows, run_end) == rf_row(rows, run_end - 1) + 1)
            run_end++;
        uint64_t count = run_end - first;
        rf_lance_reader r = reader_of((const lance_column *)column, plan, err);
        plan->blame = &rows.ids[first];
        rf_status status = read_run(&r, rf_row(rows, first), &count);
        if (status == RF_OK && !missed)
            status = add_unit(&r, column, rf_rows_between(rows, first, first + count));
        RF_TRY(rf_note_miss(status, &missed));
        first += count;
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status lance_decode(const rf_decode *work, rf_error *err)
{
    return rf_lance_decode(work, ((const lance_column *)work->unit->column)->leaf, err);
}

static rf_status lance_place(const rf_column *column, uint64_t row, rf_plan *plan, rf_range *out,
                             rf_error *err)
{
    rf_plan own = {.index = plan->index, .codecs = plan->codecs};
    rf_lance_reader r = reader_of((const lance_column *)column, &own, err);
    rf_status status = read_run(&r, row, &(uint64_t){1});
    if (status == RF_OK && own.ranges.count == 1 && own.ranges.items->source &&
        !own.ranges.items->tag)
        *out = *own.ranges.items;
    else if (status == RF_OK)
        status = rf_fail(err, RF_ERR_UNSUPPORTED,
                         "%s: row %" PRIu64 " of '%s' is null, or is not stored as a blob",
                         r.table->folder->path, row, r.leaf->name);
    rf_plan_clear(&own);
    return status;
}

/* By the row's fragment and not the table's version, so that it outlasts an append. */
static rf_status lance_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    const lance_column *lance = (const lance_column *)column;
    const rf_lance_table *table = lance->table;
    size_t f = rf_first_above(table->ends.items, table->ends.count, row);
    const rf_lance_fragment *fragment = &table->fragments.items[f];
    rf_digest_number(digest, table->ends.items[f]);
    rf_digest_bytes(digest, lance->leaf->field_ids,
                    (lance->leaf->lists + 1) * sizeof *lance->leaf->field_ids);
    if (fragment->deletions)
        RF_TRY(rf_source_identify(plan->index, fragment->deletions, digest, err));
    for (size_t i = 0; i < fragment->file_count; i++) {
        const rf_lance_file *file = &table->files.items[fragment->first_file + i];
        for (size_t c = 0; c < file->column_count; c++)
            rf_digest_bytes(digest, &table->columns.items[file->first_column + c],
                            sizeof(rf_lance_place));
        RF_TRY(rf_source_identify(plan->index, file->source, digest, err));
    }
    return RF_OK;
}

static void lance_describe(const rf_column *column, rf_text *text)
{
    const lance_column *lance = (const lance_column *)column;
    size_t fragments = lance->table->fragments.count;
    rf_text_add(text, "%s in %zu fragment%s", lance->leaf->is_blob ? "blobs" : "pages", fragments,
                fragments == 1 ? "" : "s");
}

static void lance_destroy(rf_column *column)
{
    rf_lance_release(((lance_column *)column)->table);
    rf_free(column);
}

static rf_status survey_end(void *user, size_t end, rf_error *err)
{
    rf_lance_reader r = *(const rf_lance_reader *)user;
    r.err = err;
    uint64_t left = rf_min(r.table->rows, SURVEYED_ROWS), row = end ? r.table->rows - left : 0;
    bool missed = false;
    /* One at a time, so that long lists are let go of as it goes. */
    for (; left && !r.survey->is_irregular; left--, row++) {
        size_t pins_before = r.plan->index->pins.count;
        rf_status status = read_run(&r, row, &(uint64_t){1});
        if (status == RF_OK)
            rf_index_unpin(r.plan->index, pins_before);
        RF_TRY(rf_note_miss(status, &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

rf_status rf_lance_column_create(rf_plan *plan, rf_lance_table *table, const rf_lance_leaf *leaf,
                                 bool ragged, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = lance_locate,
                                      .decode = lance_decode,
                                      .describe = lance_describe,
                                      .destroy = lance_destroy,
                                      .place = lance_place,
                                      .identify = lance_identify};
    if (leaf->problem)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s", leaf->problem);
    rf_lance_survey survey = {.is_irregular = ragged || !table->rows};
    if (leaf->lists)
        RF_TRY(rf_index_run(plan->index, survey_end,
                            &(rf_lance_reader){plan, err, table, leaf, .survey = &survey}, 2, err));
    ragged = leaf->lists && survey.is_irregular;
    if (ragged && (leaf->lists > 1 || !leaf->item_bytes))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "lists of %s that vary in length are not supported",
                       leaf->lists > 1 ? "lists" : "strings or bytes");
    uint64_t shape[RF_MAX_RANK] = {table->rows};
    memcpy(shape + 1, survey.lengths, leaf->lists * sizeof *shape);
    memcpy(shape + 1 + leaf->lists, leaf->shape, leaf->ndim * sizeof *shape);
    rf_column column;
    rf_column_init(&column, &ops, leaf->dtype, shape, ragged ? 1 : 1 + leaf->lists + leaf->ndim);
    if (ragged)
        rf_column_make_ragged(&column);
    if (!column.row_bytes || column.row_bytes > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "a row of over 1 GiB is not supported");
    /* Input and scratch, and the blocks that a planner pins and decodes. */
    column.unit_bytes = 2 * rf_max(column.row_bytes, UNIT_BYTES) + RF_MIB(1);
    lance_column *lance = rf_malloc(sizeof *lance);
    if (!lance)
        return rf_no_memory(err);
    *lance = (lance_column){column, rf_lance_retain(table), leaf, ragged};
    *out = &lance->column;
    return rf_arrow_shape_tensor(leaf->tensor_options, out, err);
}
