/* Chooses a column's type and shape. The schema does not give a list's length, so the first and the
 * last segment of the sample file are looked at. */
#include "base/hash.h"
#include "base/number.h"
#include "base/search.h"
#include "format/parquet/column.h"

typedef struct survey {
    rf_plan *plan;
    rf_parquet_column *column;
    rf_dtype dtype;
    uint64_t shape[RF_MAX_RANK], largest_chunk;
    bool is_irregular;
} survey;

/* A slot's level is that of the outermost list in which it begins a new item. */
static void make_pattern(const uint64_t *lengths, uint8_t lists, uint8_t *reps, uint64_t slots)
{
    uint64_t stride = 1;
    for (uint8_t level = lists; level; stride *= lengths[--level])
        for (uint64_t slot = 0; slot < slots; slot += stride)
            reps[slot] = level;
    reps[0] = 0;
}

static rf_status set_pattern(survey *s, const uint8_t *reps, uint64_t slots, rf_error *err)
{
    rf_parquet_column *column = s->column;
    uint64_t outer = 1;
    for (uint8_t level = 1; level <= column->lists; outer *= s->shape[level++]) {
        uint64_t items = 1;
        for (uint64_t slot = 1; slot < slots; slot++)
            items += reps[slot] <= level;
        s->shape[level] = rf_max(items / outer, 1);
    }
    uint8_t *own = rf_malloc(outer);
    if (!own)
        return rf_no_memory(err);
    make_pattern(s->shape + 1, column->lists, own, outer);
    column->pattern = (rf_parquet_pattern){outer, own};
    return RF_OK;
}

/* As NumPy gets them from pyarrow. */
static void allow_nulls(survey *s)
{
    if (!rf_dtype_is_float(s->dtype) && !rf_dtype_is_text(s->dtype))
        s->dtype = RF_FLOAT64;
}

static rf_status look_at_rows(survey *s, rf_parquet_reader *r, const rf_parquet_node *field,
                              uint64_t row)
{
    rf_parquet_segment segment;
    const rf_parquet_block *block;
    const rf_parquet_pattern *pattern = &s->column->pattern;
    r->dtype = r->leaf->dtype;
    r->pattern.slots = 0;
    RF_TRY(rf_parquet_find_segment(r, row, &segment));
    RF_TRY(rf_parquet_block_get(r, &segment, &block));
    for (const uint32_t *at = block->starts; at < block->starts + segment.rows; at++) {
        uint64_t slots = at[1] - at[0];
        if (rf_parquet_is_null_row(field, block->def[*at]) && rf_dtype_is_float(r->dtype))
            continue;
        if (!pattern->slots)
            RF_TRY(set_pattern(s, block->rep + *at, slots, r->err));
        s->is_irregular |=
            slots != pattern->slots || memcmp(block->rep + *at, pattern->reps, slots) != 0;
        for (uint32_t slot = at[0]; slot < at[1]; slot++) {
            if (block->def[slot] < rf_parquet_item_level(r->leaf))
                s->is_irregular = true;
            else if (block->def[slot] < r->leaf->def)
                allow_nulls(s);
        }
    }
    return RF_OK;
}

static rf_status check_leaves(const rf_parquet_node *field, bool as_json, rf_error *err)
{
    for (const rf_parquet_node *leaf = field; leaf < field + field->size; leaf++) {
        if (leaf->is_leaf && !leaf->dtype)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "decimals are not supported");
        if (as_json && leaf->dtype == RF_BYTES)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "bytes in lists that vary are not supported");
    }
    return RF_OK;
}

static rf_status look(void *user, size_t step, rf_error *err)
{
    survey *s = user;
    rf_parquet_column *column = s->column;
    rf_parquet_reader r = {.plan = s->plan, .err = err};
    const rf_parquet_footer *footer;
    const rf_parquet_node *field;
    RF_TRY(rf_parquet_open_field(column, column->table->sample, &r, &footer, &field));
    RF_TRY(check_leaves(field, false, err));
    const rf_parquet_node *leaf = rf_parquet_lone_leaf(field);
    s->dtype = leaf ? leaf->dtype : RF_STRING;
    for (const rf_parquet_node *node = field; node < field + field->size; node++) {
        for (uint64_t group = 0; node->is_leaf && group < footer->group_count; group++) {
            rf_parquet_aim(&r, footer, node, group);
            column->codec = r.chunk->codec;
            s->largest_chunk =
                rf_max(s->largest_chunk, rf_add(r.chunk->plain_size, r.chunk->slots * (uint64_t)8));
            if (r.chunk->has_nulls && !node->rep) /* in lists, empty ones count too */
                allow_nulls(s);
        }
    }
    column->lists = leaf ? leaf->rep : 0;
    if (!leaf || leaf->rep >= RF_MAX_RANK)
        column->form = RF_PARQUET_JSON;
    for (size_t end = 0;
         column->lists && column->form != RF_PARQUET_JSON && footer->rows && end < 2; end++) {
        uint64_t row = end ? footer->rows - 1 : 0;
        size_t group = rf_first_above(footer->group_ends, footer->group_count, row);
        rf_parquet_aim(&r, footer, leaf, group);
        RF_TRY(look_at_rows(s, &r, field, end ? r.rows - 1 : 0));
    }
    if (column->form == RF_PARQUET_ARRAYS && column->lists &&
        (s->is_irregular || !column->pattern.slots))
        column->form = RF_PARQUET_RAGGED;
    if (column->form == RF_PARQUET_RAGGED && !column->lists)
        column->form = RF_PARQUET_ARRAYS;
    if (column->form == RF_PARQUET_RAGGED && (column->lists > 1 || rf_dtype_is_text(s->dtype)))
        column->form = RF_PARQUET_JSON;
    return check_leaves(field, column->form == RF_PARQUET_JSON, err);
}

static rf_status set_up(survey *s, rf_error *err)
{
    rf_parquet_column *column = s->column;
    const rf_parquet_table *table = column->table;
    RF_TRY(rf_index_run(s->plan->index, look, s, 1, err));
    bool is_arrays = column->form == RF_PARQUET_ARRAYS;
    if (is_arrays && !column->lists)
        RF_TRY(set_pattern(s, &(uint8_t){0}, 1, err));
    column->pattern.slots *= is_arrays;
    column->id = rf_unique_id(); /* the survey's blocks are of another form */
    s->shape[0] = table->ends.items[table->ends.count - 1];
    rf_column_init(&column->column, &rf_parquet_column_ops,
                   column->form == RF_PARQUET_JSON ? RF_STRING : s->dtype, s->shape,
                   is_arrays ? column->lists + 1u : 1);
    if (column->form == RF_PARQUET_RAGGED)
        rf_column_make_ragged(&column->column);
    column->column.delivers_inline = !column->column.is_variable;
    /* A segment as stored, plain, decoded and in its block. */
    column->column.unit_bytes = 4 * rf_min(s->largest_chunk, RF_MIB(16));
    return RF_OK;
}

rf_status rf_parquet_column_create(rf_plan *plan, rf_parquet_table *table, const char *name,
                                   rf_parquet_form form, rf_column **out, rf_error *err)
{
    rf_parquet_column *column = rf_malloc(sizeof *column);
    if (!column)
        return rf_no_memory(err);
    rf_ref(&table->refs);
    *column = (rf_parquet_column){.column = {0},
                                  .table = table,
                                  .id = rf_unique_id(),
                                  .path_hash = rf_hash_text(0, name),
                                  .form = form};
    rf_status status = set_up(&(survey){.plan = plan, .column = column}, err);
    if (status == RF_OK) {
        *out = &column->column;
        return RF_OK;
    }
    if (status != RF_ERR_UNSUPPORTED) {
        rf_error_prefix(err, "'%s'", name);
        rf_error_name_file(err, table->sources.items[table->sample]->path);
    }
    rf_parquet_column_ops.destroy(&column->column);
    return status;
}
