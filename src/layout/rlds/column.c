/* One feature of all the records. A row is a run of values in its record's list. */
#include <inttypes.h>

#include "io/identity.h"
#include "layout/rlds/rlds.h"

/* Rows of numbers are read together up to this, with whatever lies between them. */
#define RUN_BYTES RF_KIB(16)
/* The unit's tag for a row that its record lacks. */
#define ABSENT UINT64_MAX

typedef struct feature_column {
    rf_column column;
    rf_rlds_records *records;
    rf_rlds_feature feature; /* without its names */
    size_t key, lengths_key; /* the second is SIZE_MAX if it has none */
} feature_column;

typedef struct record {
    const rf_source *source;
    const rf_tf_index *index;
    const rf_tf_list *lists; /* by key */
    uint64_t number;         /* in its file */
    uint64_t first_row, rows;
} record;

void rf_rlds_records_release(rf_rlds_records *records)
{
    if (!records || !rf_unref(&records->refs))
        return;
    for (size_t i = 0; i < records->files.count; i++) {
        rf_source_release(records->files.items[i].source);
        rf_free(records->files.items[i].index.items);
    }
    rf_names_free(&records->keys);
    rf_free(records->files.items);
    rf_free(records->indexes);
    rf_free(records->file_ends);
    rf_free(records->step_ends);
    rf_free(records);
}

static record record_at(const rf_rlds_records *all, uint64_t at, bool per_episode)
{
    size_t file = rf_first_above(all->file_ends, all->files.count, at);
    uint64_t number = at - (file ? all->file_ends[file - 1] : 0);
    uint64_t first_step = at ? all->step_ends[at - 1] : 0;
    return (record){.source = all->files.items[file].source,
                    .index = &all->indexes[file],
                    .lists = all->indexes[file].lists + number * all->keys.count,
                    .number = number,
                    .first_row = per_episode ? at : first_step,
                    .rows = per_episode ? 1 : all->step_ends[at] - first_step};
}

static record record_with(const feature_column *c, uint64_t row)
{
    const rf_rlds_records *all = c->records;
    bool per_episode = c->feature.per_episode;
    return record_at(all, per_episode ? row : rf_first_above(all->step_ends, all->count, row),
                     per_episode);
}

static size_t place_of(const rf_rlds_records *records, const char *key)
{
    return key ? rf_tf_find_key(&records->keys, rf_cursor_over(key, strlen(key))) : SIZE_MAX;
}

const rf_tf_list *rf_rlds_find_list(const rf_rlds_records *records, const rf_rlds_feature *feature,
                                    uint64_t at)
{
    const rf_tf_list *list = &record_at(records, at, true).lists[place_of(records, feature->key)];
    return list->kind == rf_rlds_stored_kind(feature) ? list : NULL;
}

/* Whether its rows take different numbers of values. */
static bool is_counted(const feature_column *c)
{
    return c->feature.is_ragged && c->feature.encoding == RF_RLDS_PLAIN;
}

/* The values of a row that is a sequence, from the lengths of all up to it. Restartable. */
static rf_status count_values(const feature_column *c, const record *r, uint64_t row, rf_plan *plan,
                              uint64_t *first, uint64_t *end, rf_error *err)
{
    const rf_tf_list *lengths = &r->lists[c->lengths_key];
    uint64_t each = rf_rlds_values(&c->feature);
    rf_tf_span span = rf_tf_find_values(r->index, lengths, 0, row + 1);
    rf_cursor bytes;
    RF_TRY(rf_index_get(plan->index, r->source, span.offset, span.size, &bytes, err));
    *end = 0;
    for (uint64_t i = 0; i <= row; i++) {
        *first = *end;
        *end = rf_add(*end, rf_mul(rf_take_varint(&bytes), each));
    }
    if (bytes.failed || *end > r->lists[c->key].count)
        return rf_fail(err, RF_ERR_CORRUPT, "%s: the lengths of its sequences are damaged",
                       r->source->path);
    return RF_OK;
}

/* The unit's tag is the values of a row, and its range's those before the first row. */
static rf_status add_unit(const feature_column *c, const record *r, rf_rows rows, rf_plan *plan,
                          rf_error *err)
{
    const rf_column *column = &c->column;
    const rf_tf_list *list = &r->lists[c->key];
    rf_unit unit = {.column = column, .rows = rows, .tag = ABSENT};
    unit.scratch_bytes = column->is_variable ? 0 : column->row_bytes;
    if (c->feature.is_optional && !list->count)
        return rf_plan_unit(plan, unit, err);
    uint64_t row = rf_row(rows, 0) - r->first_row, each = rf_rlds_values(&c->feature);
    uint64_t first = row * each, end = (rf_row(rows, rows.count - 1) - r->first_row + 1) * each;
    if (c->lengths_key != SIZE_MAX)
        RF_TRY(count_values(c, r, row, plan, &first, &end, err));
    else if (is_counted(c))
        end = list->count;
    rf_tf_span span = rf_tf_find_values(r->index, list, first, end);
    unit.tag = is_counted(c) ? end - first : each;
    unit.value_bytes = column->is_variable ? span.size : 0;
    if (is_counted(c))
        unit.value_bytes = unit.scratch_bytes = unit.tag * rf_dtype_size(column->dtype);
    rf_range range = {
        .source = r->source, .offset = span.offset, .size = span.size, .tag = span.skipped};
    RF_TRY(rf_plan_range(plan, range, err));
    return rf_plan_unit(plan, unit, err);
}

static rf_status locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const feature_column *c = (const feature_column *)column;
    bool has_runs = !column->is_variable, missed = false;
    for (size_t first = 0, end = 1; first < rows.count && !plan->index->wanted; first = end++) {
        uint64_t row = rf_row(rows, first);
        record r = record_with(c, row);
        while (has_runs && end < rows.count && rf_row(rows, end) < r.first_row + r.rows &&
               (rf_row(rows, end) - row + 1) * column->row_bytes <= RUN_BYTES)
            end++;
        plan->blame = &rows.ids[first];
        RF_TRY(
            rf_note_miss(add_unit(c, &r, rf_rows_between(rows, first, end), plan, err), &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status decode(const rf_decode *work, rf_error *err)
{
    const rf_rlds_feature *feature = &((const feature_column *)work->unit->column)->feature;
    rf_rows rows = work->unit->rows;
    uint64_t each = work->unit->tag;
    if (each == ABSENT) {
        for (size_t i = 0; i < rows.count; i++)
            RF_TRY(rf_rlds_decode_absent(work, feature, &rows.ids[i], err));
        return RF_OK;
    }
    rf_cursor values = rf_cursor_over(work->ranges->data, work->ranges->size);
    for (size_t i = 0; i < rows.count; i++) {
        *work->blame = rows.ids[i];
        rf_rlds_skip_values(
            feature, i ? (rf_row(rows, i) - rf_row(rows, i - 1) - 1) * each : work->ranges->tag,
            &values);
        RF_TRY(rf_rlds_decode_row(work, feature, &rows.ids[i], each, &values, err));
    }
    return RF_OK;
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    const feature_column *c = (const feature_column *)column;
    record r = record_with(c, row);
    const uint64_t numbers[] = {r.number, r.lists[c->key].offset, r.first_row, c->feature.encoding};
    rf_digest_bytes(digest, numbers, sizeof numbers);
    return rf_source_identify(plan->index, r.source, digest, err);
}

static void describe(const rf_column *column, rf_text *text)
{
    static const char *const encodings[] = {
        [RF_RLDS_PLAIN] = "", [RF_RLDS_RAW] = ", as bytes", [RF_RLDS_ZLIB] = ", zlib"};
    rf_text_add(text, "in TFRecord shards%s",
                encodings[((const feature_column *)column)->feature.encoding]);
}

static void destroy(rf_column *column)
{
    rf_rlds_records_release(((feature_column *)column)->records);
    rf_free(column);
}

/* What is wrong with its list in this record, or NULL. */
static const char *misfit(const feature_column *c, const record *r)
{
    const rf_tf_list *list = &r->lists[c->key];
    uint64_t each = rf_rlds_values(&c->feature);
    if (list->kind == RF_TF_UNPACKED)
        return "has its numbers unpacked";
    if (list->count && list->kind != rf_rlds_stored_kind(&c->feature))
        return "has it as another type than is declared";
    if (c->feature.is_optional && !list->count)
        return NULL;
    if (c->lengths_key != SIZE_MAX) {
        const rf_tf_list *lengths = &r->lists[c->lengths_key];
        bool has_lengths =
            lengths->count == r->rows && (!r->rows || lengths->kind == RF_TF_INTEGERS);
        return has_lengths ? NULL : "lacks the length of its sequence in some step";
    }
    if (is_counted(c) ? list->count % each == 0 : list->count == rf_mul(r->rows, each))
        return NULL;
    return list->count ? "has more or fewer values of it than are declared" : "does not have it";
}

static rf_status check_records(feature_column *c, rf_error *err)
{
    rf_column *column = &c->column;
    uint64_t rows = column->is_variable ? 1 : rf_max(RUN_BYTES / column->row_bytes, 1);
    uint64_t values = is_counted(c) ? UINT32_MAX : rows * rf_rlds_values(&c->feature);
    for (uint64_t at = 0; at < c->records->count; at++) {
        record r = record_at(c->records, at, c->feature.per_episode);
        const rf_tf_list *list = &r.lists[c->key];
        const char *fault = misfit(c, &r);
        if (fault)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "record %" PRIu64 " of %s %s", r.number,
                           rf_path_name(r.source->path), fault);
        /* A ragged row's scratch and its copy for the batch are at most all of its list. */
        uint64_t decoded = is_counted(c) ? 2 * sizeof(uint64_t) * list->count : column->row_bytes;
        uint64_t stored = rf_tf_most_bytes(r.index, list, values);
        column->unit_bytes = rf_max(column->unit_bytes, stored + decoded);
    }
    return RF_OK;
}

rf_status rf_rlds_column_create(rf_rlds_records *records, const rf_rlds_feature *feature,
                                rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = locate,
                                      .decode = decode,
                                      .describe = describe,
                                      .destroy = destroy,
                                      .identify = identify};
    feature_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    uint64_t steps = records->count ? records->step_ends[records->count - 1] : 0;
    uint64_t shape[RF_MAX_RANK] = {feature->per_episode ? records->count : steps};
    memcpy(shape + 1, feature->shape, sizeof feature->shape);
    rf_column_init(&c->column, &ops, feature->dtype, shape,
                   feature->is_ragged ? 1 : feature->ndim + 1);
    if (feature->is_ragged)
        rf_column_make_ragged(&c->column);
    c->column.is_costly = feature->encoding == RF_RLDS_ZLIB;
    rf_ref(&records->refs);
    c->records = records;
    c->key = place_of(records, feature->key);
    c->lengths_key = place_of(records, feature->lengths_key);
    c->feature = *feature;
    c->feature.name = c->feature.key = c->feature.lengths_key = NULL;
    rf_status status = check_records(c, err);
    if (status == RF_OK)
        *out = &c->column;
    else
        destroy(&c->column);
    return status;
}
