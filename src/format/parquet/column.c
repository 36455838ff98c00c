/* Rows of numbers go from their block to the sink as they are located. Each other row is a unit,
 * with a range for each of its values. */
#include "format/parquet/column.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/search.h"
#include "io/identity.h"

/* A range's tag. That of Snappy blocks also has the value's start in them, and their plain size. */
enum {
    AS_IT_IS,
    IS_NULL,
    IN_SNAPPY
};

typedef struct locator {
    const rf_parquet_column *column;
    rf_parquet_reader r;
    const rf_parquet_footer *footer;
    const rf_parquet_node *field;
} locator;

static bool fits(const rf_parquet_column *column, const rf_parquet_node *field)
{
    const rf_parquet_node *leaf = rf_parquet_lone_leaf(field);
    rf_dtype dtype = column->column.dtype;
    if (column->form != RF_PARQUET_JSON)
        return leaf && leaf->dtype && leaf->rep == column->lists &&
               (leaf->dtype == dtype ||
                !(rf_dtype_is_text(dtype) || rf_dtype_is_text(leaf->dtype)));
    for (leaf = field; leaf < field + field->size; leaf++)
        if (leaf->is_leaf && (!leaf->dtype || leaf->dtype == RF_BYTES))
            return false;
    return true;
}

rf_status rf_parquet_open_field(const rf_parquet_column *column, size_t file, rf_parquet_reader *r,
                                const rf_parquet_footer **footer, const rf_parquet_node **field)
{
    const rf_parquet_table *table = column->table;
    *r = (rf_parquet_reader){.plan = r->plan,
                             .err = r->err,
                             .source = table->sources.items[file],
                             .owner = column->id,
                             .file = file,
                             .dtype = column->column.dtype,
                             .pattern = column->pattern};
    RF_TRY(rf_parquet_footer_get(r->plan->index, table, file, footer, r->err));
    uint64_t rows = table->ends.items[file] - (file ? table->ends.items[file - 1] : 0);
    if ((*footer)->rows != rows)
        return rf_fail(r->err, RF_ERR_CORRUPT,
                       "it has %" PRIu64 " rows, but its episodes have %" PRIu64, (*footer)->rows,
                       rows);
    if (!(*field = rf_parquet_find(*footer, column->path_hash)))
        return rf_fail(r->err, r->dtype ? RF_ERR_CORRUPT : RF_ERR_KEY,
                       "it does not have the column");
    if (r->dtype && !fits(column, *field))
        return rf_fail(r->err, RF_ERR_CORRUPT, "the column has another type there than in %s",
                       table->sources.items[table->sample]->path);
    return RF_OK;
}

static rf_status refuse_null(const locator *l)
{
    return rf_fail(l->r.err, RF_ERR_UNSUPPORTED, "it holds a null, which %s has no value for",
                   rf_dtype_name(l->r.dtype));
}

static rf_status check_row(const locator *l, const rf_parquet_block *block, uint64_t first,
                           uint64_t count)
{
    const rf_parquet_reader *r = &l->r;
    bool is_shaped =
        l->column->form != RF_PARQUET_ARRAYS ||
        (count == r->pattern.slots && memcmp(block->rep + first, r->pattern.reps, count) == 0);
    bool can_be_null = rf_dtype_is_float(r->dtype) || rf_dtype_is_text(r->dtype);
    for (uint64_t slot = first; slot < first + count; slot++) {
        is_shaped &= block->def[slot] >= rf_parquet_item_level(r->leaf);
        if (is_shaped && !can_be_null && block->def[slot] < r->leaf->def)
            return refuse_null(l);
    }
    return is_shaped ? RF_OK
                     : rf_fail(r->err, RF_ERR_UNSUPPORTED,
                               "its list has another length than the column's first; name the "
                               "column in raw_columns to get lists of any length");
}

static rf_status add_text(locator *l, const rf_parquet_block *block, uint64_t slot, rf_unit *unit)
{
    rf_parquet_reader *r = &l->r;
    if (block->def && block->def[slot] < r->leaf->def)
        return rf_plan_range(r->plan, (rf_range){.tag = IS_NULL}, r->err);
    rf_parquet_text text = ((const rf_parquet_text *)block->values)[slot];
    const rf_parquet_body *body = &block->bodies[text.body];
    const uint8_t *data = body->data;
    unit->value_bytes += text.size;
    if (!text.size || (!data && !body->is_compressed))
        return rf_plan_range(
            r->plan,
            (rf_range){.source = r->source, .offset = body->offset + text.at, .size = text.size},
            r->err);
    if (!data && (!body->snappy_blocks || l->column->lists))
        RF_TRY(rf_parquet_body_get(r, body, &data));
    if (data || !body->snappy_blocks)
        return rf_plan_pinned(r->plan, data + text.at, text.size, AS_IT_IS, r->err);
    uint64_t first = text.at / RF_SNAPPY_BLOCK,
             end = rf_ceil_div(text.at + text.size, RF_SNAPPY_BLOCK);
    uint64_t plain = rf_min(end * RF_SNAPPY_BLOCK, body->size) - first * RF_SNAPPY_BLOCK;
    rf_range range = {.source = r->source,
                      .offset = body->offset + body->snappy_blocks[first],
                      .size = body->snappy_blocks[end] - body->snappy_blocks[first],
                      .tag = plain << 32 | text.at % RF_SNAPPY_BLOCK << 8 | IN_SNAPPY};
    unit->tag = text.size;
    unit->scratch_bytes = plain + range.size + RF_SNAPPY_PREFIX;
    return rf_plan_range(r->plan, range, r->err);
}

static rf_status add_value(locator *l, rf_rows row, rf_value value)
{
    RF_TRY(rf_plan_pinned(l->r.plan, value.data, value.size, value.data ? AS_IT_IS : IS_NULL,
                          l->r.err));
    return rf_plan_unit(
        l->r.plan, (rf_unit){.column = &l->column->column, .rows = row, .value_bytes = value.size},
        l->r.err);
}

static rf_status add_null_array(locator *l, rf_rows row)
{
    const rf_column *column = &l->column->column;
    uint8_t *nans;
    RF_TRY(rf_parquet_take(&l->r, column->row_bytes, &nans));
    bool has_nan = rf_fill_nan(column->dtype, nans, column->row_bytes);
    if (has_nan)
        rf_sink_row(l->r.plan->sink, row.ids, nans);
    rf_scratch_free(&l->r.scratch, l->r.plan->index);
    return has_nan ? RF_OK : refuse_null(l);
}

static rf_status add_row(locator *l, const rf_parquet_block *block, uint64_t at, rf_rows row)
{
    const rf_column *column = &l->column->column;
    uint64_t first = block->starts ? block->starts[at] : at * l->r.pattern.slots;
    uint64_t count = block->starts ? block->starts[at + 1] - first : l->r.pattern.slots;
    size_t size = rf_dtype_size(column->dtype);
    if (block->starts) {
        bool is_null = rf_parquet_is_null_row(l->field, block->def[first]);
        if (l->column->form == RF_PARQUET_RAGGED &&
            block->def[first] < rf_parquet_item_level(l->r.leaf))
            return add_value(l, row, is_null ? RF_NULL_VALUE : rf_value_of(NULL, 0));
        if (is_null && size)
            return add_null_array(l, row);
        RF_TRY(check_row(l, block, first, count));
    }
    if (!column->is_variable) {
        rf_sink_row(l->r.plan->sink, row.ids, block->values + first * size);
        return RF_OK;
    }
    if (size)
        return add_value(l, row, rf_value_of(block->values + first * size, count * size));
    rf_unit unit = {.column = column, .rows = row};
    for (uint64_t slot = first; slot < first + count; slot++)
        RF_TRY(add_text(l, block, slot, &unit));
    return rf_plan_unit(l->r.plan, unit, l->r.err);
}

/* Takes the first of the rows, which count from the file's start, and those that lie with it. */
static rf_status locate_some(locator *l, rf_rows rows, size_t *taken)
{
    const rf_parquet_footer *footer = l->footer;
    size_t group = rf_first_above(footer->group_ends, footer->group_count, rf_row(rows, 0));
    rows.base += group ? footer->group_ends[group - 1] : 0;
    *taken = 1;
    if (l->column->form == RF_PARQUET_JSON) {
        rf_value text;
        RF_TRY(rf_parquet_json_get(&l->r, footer, l->field, group, rf_row(rows, 0), &text));
        return add_value(l, rf_rows_between(rows, 0, 1), text);
    }
    rf_parquet_segment segment;
    const rf_parquet_block *block;
    rf_parquet_aim(&l->r, footer, rf_parquet_lone_leaf(l->field), group);
    RF_TRY(rf_parquet_find_segment(&l->r, rf_row(rows, 0), &segment));
    rows.base += segment.first_row;
    while (*taken < rows.count && rf_row(rows, *taken) < segment.rows)
        ++*taken;
    RF_TRY(rf_parquet_block_get(&l->r, &segment, &block));
    for (size_t i = 0; i < *taken; i++) {
        l->r.plan->blame = &rows.ids[i];
        RF_TRY(add_row(l, block, rf_row(rows, i), rf_rows_between(rows, i, i + 1)));
    }
    return RF_OK;
}

/* Lets go of what a step has pinned, unless a unit refers to it. */
static rf_status end_step(rf_plan *plan, rf_status status, size_t pins_before, bool needed_pins)
{
    if (status == RF_OK && !plan->needs_pins)
        rf_index_let_go(plan->index, pins_before);
    plan->needs_pins |= needed_pins;
    return status;
}

static rf_status locate_file(locator *l, size_t file, rf_rows rows)
{
    rf_plan *plan = l->r.plan;
    RF_TRY(rf_parquet_open_field(l->column, file, &l->r, &l->footer, &l->field));
    bool missed = false;
    for (size_t taken; rows.count && !plan->index->wanted;
         rows = rf_rows_between(rows, taken, rows.count)) {
        size_t pins_before = plan->index->pins.count;
        bool needed_pins = plan->needs_pins;
        plan->needs_pins = false;
        plan->blame = rows.ids;
        RF_TRY(rf_note_miss(end_step(plan, locate_some(l, rows, &taken), pins_before, needed_pins),
                            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status parquet_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    locator l = {.column = (const rf_parquet_column *)column, .r = {.plan = plan, .err = err}};
    const rf_parquet_table *table = l.column->table;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t file = rf_rows_run(rows, first, table->ends.items, table->ends.count, &end);
        rf_rows own = rf_rows_between(rows, first, end);
        own.base += file ? table->ends.items[file - 1] : 0;
        size_t pins_before = plan->index->pins.count;
        bool needed_pins = plan->needs_pins;
        plan->needs_pins = false;
        plan->blame = own.ids;
        rf_status status = end_step(plan, locate_file(&l, file, own), pins_before, needed_pins);
        if (status < 0)
            rf_error_name_file(err, table->sources.items[file]->path);
        RF_TRY(rf_note_miss(status, &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status parquet_decode(const rf_decode *work, rf_error *err)
{
    for (size_t i = 0; i < work->unit->range_count; i++) {
        const rf_range *range = &work->ranges[i];
        rf_value value =
            range->tag == IS_NULL ? RF_NULL_VALUE : rf_value_of(range->data, range->size);
        if ((range->tag & 0xff) == IN_SNAPPY) {
            size_t plain = range->tag >> 32;
            RF_TRY(rf_snappy_decode_blocks((rf_bytes){range->data, range->size}, work->scratch,
                                           plain, work->scratch + plain, err));
            value = rf_value_of(work->scratch + ((uint32_t)range->tag >> 8), work->unit->tag);
        }
        RF_TRY(rf_sink_value(work->sink, work->unit->rows.ids, i, value, err));
    }
    return RF_OK;
}

static rf_status parquet_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                  rf_digest *digest, rf_error *err)
{
    const rf_parquet_column *parquet = (const rf_parquet_column *)column;
    const rf_parquet_table *table = parquet->table;
    size_t file = rf_first_above(table->ends.items, table->ends.count, row);
    const uint64_t place[] = {table->ends.items[file], parquet->path_hash, parquet->form};
    rf_digest_bytes(digest, place, sizeof place);
    return rf_source_identify(plan->index, table->sources.items[file], digest, err);
}

static void parquet_describe(const rf_column *column, rf_text *text)
{
    static const char *const codecs[] = {"plain",  "Snappy", "gzip", "LZO",
                                         "Brotli", "LZ4",    "zstd", "LZ4"};
    const rf_parquet_column *parquet = (const rf_parquet_column *)column;
    size_t files = parquet->table->ends.count;
    rf_text_add(text, "%s%s pages in %zu file%s",
                parquet->form == RF_PARQUET_JSON ? "JSON from " : "",
                parquet->codec < RF_COUNT_OF(codecs) ? codecs[parquet->codec] : "unknown", files,
                files == 1 ? "" : "s");
}

static void parquet_destroy(rf_column *column)
{
    rf_parquet_column *parquet = (rf_parquet_column *)column;
    rf_parquet_release(parquet->table);
    rf_free(parquet->pattern.reps);
    rf_free(parquet);
}

const rf_column_ops rf_parquet_column_ops = {.locate = parquet_locate,
                                             .decode = parquet_decode,
                                             .describe = parquet_describe,
                                             .destroy = parquet_destroy,
                                             .identify = parquet_identify};
