#include <inttypes.h>
#include <stdlib.h>

#include "column/derived.h"
#include "column/inline_read.h"

/* What planning takes for each of the inner rows, which may be a unit of its own. */
#define PLAN_BYTES 512

typedef struct gathered_column {
    rf_column column;
    rf_column *inner;
    uint32_t rank;
    uint64_t steps[RF_MAX_RANK];
    uint64_t parts; /* of a row */
} gathered_column;

typedef struct part {
    uint64_t row, place; /* in the inner column, and among those that are wanted */
} part;

static int by_row(const void *a, const void *b)
{
    uint64_t x = ((const part *)a)->row, y = ((const part *)b)->row;
    return (x > y) - (x < y);
}

static uint64_t inner_row(const gathered_column *g, uint64_t row, uint64_t part_of_row)
{
    row *= g->steps[0];
    for (uint32_t d = g->rank; --d; part_of_row /= g->column.shape[d - 1])
        row += part_of_row % g->column.shape[d - 1] * g->steps[d];
    return row;
}

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const gathered_column *g = (const gathered_column *)column;
    size_t count = rows.count * g->parts, bytes = g->inner->row_bytes;
    part *parts;
    uint64_t *ids;
    uint8_t *in, *out;
    RF_TRY(rf_scratch_take(scratch, plan->index, count * sizeof *parts, &parts, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, count * sizeof *ids, &ids, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, count * bytes, &in, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, count * bytes, &out, err));
    for (size_t i = 0; i < count; i++)
        parts[i] = (part){inner_row(g, rf_row(rows, i / g->parts), i % g->parts), i};
    qsort(parts, count, sizeof *parts, by_row);
    for (size_t i = 0; i < count; i++)
        ids[i] = parts[i].row;
    rf_status status =
        rf_read_inline(plan, g->inner, (rf_rows){.ids = ids, .count = count}, in, err);
    plan->blame = rows.ids;
    RF_TRY(status);
    for (size_t i = 0; i < count; i++)
        memcpy(out + parts[i].place * bytes, in + i * bytes, bytes);
    for (size_t i = 0; i < rows.count; i++)
        rf_sink_row(plan->sink, &rows.ids[i], out + i * column->row_bytes);
    return RF_OK;
}

static uint64_t bytes_for_a_row(const gathered_column *g)
{
    return rf_add(rf_mul(g->parts, PLAN_BYTES), rf_mul(g->column.row_bytes, 2));
}

static rf_status gathered_locate(const rf_column *column, rf_rows rows, rf_plan *plan,
                                 rf_error *err)
{
    if (!column->row_bytes)
        return RF_OK;
    return rf_derive_rows(column, rows, bytes_for_a_row((const gathered_column *)column), make_rows,
                          plan, err);
}

static void gathered_describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const gathered_column *)column)->inner;
    inner->ops->describe(inner, text);
    rf_text_add(text, ", each row in %" PRIu64 " parts", ((const gathered_column *)column)->parts);
}

static void gathered_destroy(rf_column *column)
{
    rf_column_release(((gathered_column *)column)->inner);
    rf_free(column);
}

rf_status rf_gathered_column_create(rf_column *inner, const uint64_t *shape, const uint64_t *steps,
                                    uint32_t rank, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {
        .locate = gathered_locate, .describe = gathered_describe, .destroy = gathered_destroy};
    uint64_t whole[RF_MAX_RANK], parts = rf_product(shape + 1, rank - 1);
    if (inner->is_variable)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "rows of texts that lie apart are not supported");
    if (rank + inner->ndim > RF_MAX_RANK || parts > RF_MAX_CHUNKS_PER_ROW ||
        shape[0] > RF_MAX_ROWS || rf_mul(parts, inner->row_bytes) > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its rows have too many axes or bytes, or lie in over 2^20 parts");
    gathered_column *g = rf_calloc(1, sizeof *g);
    if (!g)
        return rf_no_memory(err);
    memcpy(whole, shape, rank * sizeof *shape);
    memcpy(whole + rank, inner->shape, inner->ndim * sizeof *shape);
    rf_column_init(&g->column, &ops, inner->dtype, whole, rank + inner->ndim);
    memcpy(g->steps, steps, rank * sizeof *steps);
    g->inner = rf_column_retain(inner);
    g->rank = rank;
    g->parts = parts;
    g->column.delivers_inline = true;
    g->column.unit_bytes = rf_mul(rf_add(inner->unit_bytes, bytes_for_a_row(g)), 2);
    *out = &g->column;
    return RF_OK;
}
