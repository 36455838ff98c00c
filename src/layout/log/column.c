/* One column of all a log's episodes. However many those are, it is one small object. */
#include "layout/log/log.h"

/* Rows of one size are read together up to this, with whatever lies between them. */
#define RUN_BYTES RF_KIB(16)

typedef struct log_column {
    rf_column column;
    rf_log *log;
    size_t index;
    bool per_episode, is_file; /* the second: a row is all that its episode has */
} log_column;

/* An episode's part of the column. */
typedef struct part {
    uint64_t episode, first_row, rows;
    rf_range bytes;
    const rf_log_mapping *mapping;
} part;

static part part_with(const log_column *c, uint64_t row)
{
    const rf_log *log = c->log;
    uint64_t e = c->per_episode ? row : rf_first_above(log->ends.items, log->episodes, row);
    const uint64_t *entry = rf_log_entry(log, e), *place = entry + RF_ENTRY_COLUMNS + 2 * c->index;
    uint64_t rows = c->per_episode ? 1 : entry[RF_ENTRY_ROWS];
    size_t segment = rf_first_above(log->segment_ends.items, log->segment_ends.count, e);
    return (part){
        e,
        c->per_episode ? e : log->ends.items[e] - rows,
        rows,
        {.source = log->segments.items[segment].data, .offset = place[0], .size = place[1]},
        log->segments.items[segment].mapping};
}

static rf_status array_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    uint64_t size = column->row_bytes;
    for (size_t first = 0, end = 1; first < rows.count; first = end++) {
        uint64_t row = rf_row(rows, first);
        part p = part_with((const log_column *)column, row);
        while (end < rows.count && rf_row(rows, end) < p.first_row + p.rows &&
               (rf_row(rows, end) - row + 1) * size <= RUN_BYTES)
            end++;
        p.bytes.offset += (row - p.first_row) * size;
        p.bytes.size = (rf_row(rows, end - 1) - row + 1) * size;
        RF_TRY(p.mapping
                   ? rf_plan_pinned(plan, p.mapping->bytes + p.bytes.offset, p.bytes.size, 0, err)
                   : rf_plan_range(plan, p.bytes, err));
        RF_TRY(rf_plan_unit(
            plan, (rf_unit){.column = column, .rows = rf_rows_between(rows, first, end)}, err));
    }
    return RF_OK;
}

static rf_status array_decode(const rf_decode *work, rf_error *err)
{
    rf_rows rows = work->unit->rows;
    for (size_t i = 0; i < rows.count; i++)
        rf_sink_row(work->sink, &rows.ids[i],
                    work->ranges->data +
                        (rf_row(rows, i) - rf_row(rows, 0)) * work->unit->column->row_bytes);
    return RF_OK;
}

static uint64_t elements_of(const rf_column *column)
{
    return rf_product(column->shape, column->ndim);
}

static rf_status find_value(const log_column *c, uint64_t row, uint64_t element, rf_plan *plan,
                            rf_range *out, rf_error *err)
{
    part p = part_with(c, row);
    *out = p.bytes;
    if (c->is_file)
        return RF_OK;
    uint64_t elements = elements_of(&c->column);
    uint64_t data_bytes = p.bytes.size - (p.rows * elements + 1) * sizeof(uint64_t);
    uint64_t at = ((row - p.first_row) * elements + element) * sizeof(uint64_t);
    rf_cursor offsets;
    RF_TRY(rf_index_get(plan->index, p.bytes.source, p.bytes.offset + data_bytes + at,
                        2 * sizeof(uint64_t), &offsets, err));
    uint64_t start = rf_take_u64(&offsets), end = rf_take_u64(&offsets);
    uint64_t item = rf_dtype_is_text(c->column.dtype) ? 1 : rf_dtype_size(c->column.dtype);
    if (start > end || end > data_bytes || end - start > RF_MAX_ROW_BYTES || (end - start) % item)
        return rf_fail(err, RF_ERR_CORRUPT, "%s: the offsets of a value are damaged",
                       p.bytes.source->path);
    out->offset += start;
    out->size = end - start;
    return RF_OK;
}

static rf_status add_values(const log_column *c, rf_rows row, rf_plan *plan, rf_error *err)
{
    rf_unit unit = {.column = &c->column, .rows = row};
    rf_range range;
    /* A miss must not leave some of a unit's ranges in the plan. */
    for (uint64_t i = 1; i < elements_of(&c->column); i++)
        RF_TRY(find_value(c, rf_row(row, 0), i, plan, &range, err));
    for (uint64_t i = 0; i < elements_of(&c->column); i++) {
        RF_TRY(find_value(c, rf_row(row, 0), i, plan, &range, err));
        RF_TRY(rf_plan_range(plan, range, err));
        unit.value_bytes += range.size;
    }
    return rf_plan_unit(plan, unit, err);
}

static rf_status values_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < rows.count && !plan->index->wanted; i++) {
        plan->blame = &rows.ids[i];
        RF_TRY(rf_note_miss(
            add_values((const log_column *)column, rf_rows_between(rows, i, i + 1), plan, err),
            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status values_decode(const rf_decode *work, rf_error *err)
{
    for (size_t i = 0; i < work->unit->range_count; i++)
        RF_TRY(rf_sink_value(work->sink, work->unit->rows.ids, i,
                             rf_value_of(work->ranges[i].data, work->ranges[i].size), err));
    return RF_OK;
}

static rf_status values_place(const rf_column *column, uint64_t row, rf_plan *plan, rf_range *out,
                              rf_error *err)
{
    return find_value((const log_column *)column, row, 0, plan, out, err);
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    const log_column *c = (const log_column *)column;
    part p = part_with(c, row);
    rf_digest_text(digest, c->log->header.id);
    rf_digest_number(digest, rf_log_entry(c->log, p.episode)[RF_ENTRY_SALT]);
    rf_digest_number(digest, c->index);
    rf_digest_number(digest, p.first_row);
    return RF_OK;
}

static void describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "in an episode log");
}

static void destroy(rf_column *column)
{
    rf_log_release(((log_column *)column)->log);
    rf_free(column);
}

rf_status rf_log_column_create(rf_log *log, size_t index, rf_column **out, rf_error *err)
{
    static const rf_column_ops array_ops = {.locate = array_locate,
                                            .decode = array_decode,
                                            .describe = describe,
                                            .destroy = destroy,
                                            .identify = identify};
    static const rf_column_ops values_ops = {.locate = values_locate,
                                             .decode = values_decode,
                                             .describe = describe,
                                             .destroy = destroy,
                                             .place = values_place,
                                             .identify = identify};
    const rf_log_column *described = &log->header.columns.items[index];
    log_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    rf_ref(&log->refs);
    c->log = log;
    c->index = index;
    c->is_file = described->form == RF_LOG_VIDEO;
    c->per_episode = described->per_episode || c->is_file;
    const rf_column_ops *ops = described->form == RF_LOG_ARRAY ? &array_ops : &values_ops;
    if (described->form >= RF_LOG_IMAGES)
        rf_column_init(&c->column, ops, RF_BYTES, &log->episodes, 1);
    else
        rf_column_init_like(&c->column, ops, &described->like);
    c->column.rows = c->per_episode ? log->episodes : log->ends.items[log->episodes - 1];
    c->column.unit_bytes = rf_max(described->like.row_bytes, RUN_BYTES);
    *out = &c->column;
    return RF_OK;
}
