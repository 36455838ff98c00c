/* Chooses a column's type and shape. The schema does not give a list's length, so the first and the
 * last segment of the sample file are looked at. */
#include <libavutil/base64.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/search.h"
#include "format/parquet/column.h"
#include "format/wire/arrow.h"

/* Spread evenly, for a type that is in doubt. */
#define MOST_OTHER_FILES 64

typedef struct survey {
    rf_plan *plan;
    rf_parquet_column *column;
    rf_dtype dtype;
    uint64_t shape[RF_MAX_RANK], largest_chunk;
    bool is_irregular;
    rf_dtype declared;
    rf_byte_vec arrow_schema;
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

static rf_status widen(void *user, size_t step, rf_error *err)
{
    survey *s = user;
    const rf_parquet_table *table = s->column->table;
    size_t files = table->sources.count;
    const rf_parquet_footer *footer;
    rf_status status = rf_parquet_footer_get(
        s->plan->index, table, step * files / rf_min(files, MOST_OTHER_FILES), &footer, err);
    if (status != RF_OK) /* what is wrong with it is for whoever reads it to hear */
        return rf_is_lasting_fault(status) ? RF_OK : status;
    const rf_parquet_node *field = rf_parquet_find(footer, s->column->path_hash);
    const rf_parquet_node *leaf = field ? rf_parquet_lone_leaf(field) : NULL;
    if (leaf && rf_dtype_size(leaf->dtype))
        s->dtype = rf_dtype_for_both(s->dtype, leaf->dtype);
    return RF_OK;
}

static rf_status read_arrow_schema(void *user, size_t step, rf_error *err)
{
    survey *s = user;
    const rf_parquet_table *table = s->column->table;
    const rf_parquet_footer *footer;
    rf_cursor text;
    RF_TRY(rf_parquet_footer_get(s->plan->index, table, table->sample, &footer, err));
    RF_TRY(rf_index_get(s->plan->index, table->sources.items[table->sample], footer->arrow_offset,
                        rf_min(footer->arrow_size, RF_MIB(16)), &text, err));
    char *ended = rf_strndup((const char *)text.at, text.left);
    bool has_space = ended && RF_VEC_APPEND(s->arrow_schema, NULL, text.left + 1);
    int size = has_space ? av_base64_decode(s->arrow_schema.items, ended, (int)text.left) : 0;
    s->arrow_schema.count = size > 0 ? (size_t)size : 0;
    rf_free(ended);
    return has_space ? RF_OK : rf_no_memory(err);
}

static rf_status set_up(survey *s, rf_error *err)
{
    rf_parquet_column *column = s->column;
    const rf_parquet_table *table = column->table;
    RF_TRY(rf_index_run(s->plan->index, look, s, 1, err));
    bool is_arrays = column->form == RF_PARQUET_ARRAYS;
    if (s->declared && rf_dtype_size(s->dtype) &&
        rf_dtype_for_both(s->dtype, s->declared) != s->dtype)
        RF_TRY(rf_index_run(s->plan->index, widen, s,
                            rf_min(table->sources.count, MOST_OTHER_FILES), err));
    if (is_arrays && column->lists == 1)
        RF_TRY(rf_index_run(s->plan->index, read_arrow_schema, s, 1, err));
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
                                   rf_parquet_form form, rf_dtype declared, rf_column **out,
                                   rf_error *err)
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
    survey s = {.plan = plan, .column = column, .declared = declared};
    rf_status status = set_up(&s, err);
    rf_column *made = &column->column;
    rf_cursor schema = rf_cursor_over(s.arrow_schema.items, s.arrow_schema.count);
    if (status == RF_OK)
        status = rf_arrow_shape_tensor(rf_arrow_tensor_options(schema, name), &made, err);
    else
        rf_parquet_column_ops.destroy(made);
    rf_free(s.arrow_schema.items);
    if (status == RF_OK) {
        *out = made;
        return RF_OK;
    }
    if (status != RF_ERR_UNSUPPORTED) {
        rf_error_prefix(err, "'%s'", name);
        rf_error_name_file(err, table->sources.items[table->sample]->path);
    }
    return status;
}
