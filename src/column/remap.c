#include "column/remap.h"

#include "column/missing.h"

typedef struct remap_column {
    rf_column column;
    rf_column *whole;
    size_t count;
    uint64_t *ends, *shifts; /* of the runs; from a row here to the whole's, wrapping */
} remap_column;

static rf_status remap_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const remap_column *remap = (const remap_column *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t run = rf_rows_run(rows, first, remap->ends, remap->count, &end);
        rf_rows own = rf_rows_within(rf_rows_between(rows, first, end),
                                     run ? remap->ends[run - 1] : 0, remap->ends[run]);
        own.base -= remap->shifts[run];
        RF_TRY(rf_note_miss(remap->whole->ops->locate(remap->whole, own, plan, err), &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status remap_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                    uint64_t shift, rf_missing_search *search, rf_error *err)
{
    const remap_column *remap = (const remap_column *)column;
    for (size_t run = rf_first_above(remap->ends, remap->count, first); first < end;
         first = remap->ends[run++]) {
        uint64_t moved = remap->shifts[run];
        RF_TRY(rf_column_find_missing(remap->whole, first + moved,
                                      rf_min(end, remap->ends[run]) + moved, shift - moved, search,
                                      err));
    }
    return RF_OK;
}

static const rf_column *remap_inner(const rf_column *column, uint64_t *row)
{
    const remap_column *remap = (const remap_column *)column;
    *row += remap->shifts[rf_first_above(remap->ends, remap->count, *row)];
    return remap->whole;
}

static void remap_describe(const rf_column *column, rf_text *text)
{
    const rf_column *whole = ((const remap_column *)column)->whole;
    whole->ops->describe(whole, text);
}

static void remap_destroy(rf_column *column)
{
    rf_column_release(((remap_column *)column)->whole);
    rf_free(column);
}

rf_status rf_remap_column_create(rf_column *whole, const uint64_t *starts, const uint64_t *lengths,
                                 size_t count, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = remap_locate,
                                      .decode = NULL,
                                      .describe = remap_describe,
                                      .destroy = remap_destroy,
                                      .find_missing = remap_find_missing,
                                      .inner = remap_inner};
    size_t runs = 0;
    uint64_t rows = 0, shift = 0;
    for (size_t i = 0; i < count; rows += lengths ? lengths[i] : 1, i++) {
        runs += !i || starts[i] - rows != shift;
        shift = starts[i] - rows;
    }
    if (runs == 1 && !shift && rows == whole->rows) {
        *out = rf_column_retain(whole);
        return RF_OK;
    }
    remap_column *remap = rf_calloc(1, sizeof *remap + 2 * runs * sizeof(uint64_t));
    if (!remap)
        return rf_no_memory(err);
    rf_column_init_like(&remap->column, &ops, whole);
    remap->column.rows = rows = 0;
    remap->whole = rf_column_retain(whole);
    remap->ends = (uint64_t *)(remap + 1);
    remap->shifts = remap->ends + runs;
    for (size_t i = 0; i < count; i++) {
        if (!i || starts[i] - rows != remap->shifts[remap->count - 1])
            remap->shifts[remap->count++] = starts[i] - rows;
        remap->column.rows = remap->ends[remap->count - 1] = rows += lengths ? lengths[i] : 1;
    }
    *out = &remap->column;
    return RF_OK;
}
