/* Rows that the frame cache has. A job marks their ids, which sorts them after the rest, and they
 * are then planned as the rows of a column that reads nothing. */
#include "engine/internal.h"

#define MARK ((uint64_t)1 << 63)
#define UNIT_ROWS_BYTES (RF_TASK_BYTES / 2)

static rf_status locate_cached(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    size_t most = rf_max(UNIT_ROWS_BYTES / ((const rf_batch_sink *)plan->sink)->row_bytes, 1);
    for (size_t first = 0; first < rows.count; first += most) {
        rf_unit unit = {.column = column,
                        .rows = rf_rows_between(rows, first, rf_min(first + most, rows.count)),
                        .is_cached = true};
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return RF_OK;
}

static rf_status deliver_cached(const rf_decode *work, rf_error *err)
{
    rf_rows rows = work->unit->rows;
    rf_batch_sink *sink = (rf_batch_sink *)work->sink;
    for (size_t i = 0; i < rows.count; i++)
        rf_batch_sink_cached_row(sink, &rows.ids[i],
                                 rf_frame_cache_find(sink->cache, sink->column, rf_row(rows, i)));
    return RF_OK;
}

static const rf_column_ops ops = {.locate = locate_cached, .decode = deliver_cached};
const rf_column rf_cached_rows_column = {.ops = &ops, .is_frames = true};

bool rf_frame_cache_takes(const rf_frame_cache *cache, const rf_column *column)
{
    return cache && column && !column->is_variable &&
           (cache->takes_all || rf_column_has_frames(column));
}

size_t rf_mark_cached(rf_row_requests *requests, rf_frame_cache *cache, const rf_column *column)
{
    size_t hits = 0;
    for (size_t i = 0; i < requests->count; i++) {
        bool is_cached = rf_frame_cache_find(cache, column, requests->ids[i]);
        requests->ids[i] |= is_cached ? MARK : 0;
        hits += is_cached;
    }
    rf_count(&cache->hits, hits);
    rf_count(&cache->misses, requests->count - hits);
    return hits;
}

rf_rows rf_cached_rows(const rf_row_requests *requests)
{
    size_t first = rf_first_above(requests->ids, requests->count, MARK - 1);
    return (rf_rows){requests->ids + first, requests->count - first, MARK};
}
