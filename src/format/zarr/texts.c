/* Strings and bytes of any length. A chunk has their count, and then each after its length; how
 * much that comes to is not stored. It is unpacked whole into the cache, and a row's ranges lead
 * there. */
#include "format/zarr/store.h"
#include "io/identity.h"

#define MOST_CHUNK_BYTES RF_MIB(256)

typedef struct texts_column {
    rf_column column;
    rf_chunked_spec spec;
    rf_chunk_store *chunks;
    uint64_t id, chunk_items;
    char fill[];
} texts_column;

/* An element's chunk, with a number that no other has, and its place in that. */
typedef struct place {
    uint64_t cell[RF_MAX_RANK], chunk, item;
} place;

static place place_of(const texts_column *t, uint64_t row, uint64_t element)
{
    const rf_chunked_spec *spec = &t->spec;
    place p = {.chunk = 0};
    for (uint64_t d = spec->rank, items = 1, chunks = 1; d--; items *= spec->chunk[d]) {
        uint64_t index = d ? element % spec->shape[d] : row;
        p.cell[d] = index / spec->chunk[d];
        p.item += index % spec->chunk[d] * items;
        p.chunk += d ? p.cell[d] * chunks : 0;
        chunks *= rf_ceil_div(spec->shape[d], spec->chunk[d]);
        element /= spec->shape[d];
    }
    return p;
}

static rf_status damaged(rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "a chunk is damaged: its values do not fit it");
}

/* The object is where each value's length lies in the chunk, and then the chunk. */
static rf_status store(const texts_column *t, rf_index_reader *index, rf_key key, rf_bytes plain,
                       size_t pins_before, rf_cursor *out, rf_error *err)
{
    rf_cursor c = rf_cursor_over(plain.data, plain.size);
    if (rf_take_u32(&c) != t->chunk_items || t->chunk_items > c.left / 4)
        return damaged(err);
    size_t table_bytes = t->chunk_items * sizeof(uint32_t);
    uint32_t *starts;
    RF_TRY(rf_index_create(index, key, table_bytes + plain.size, (uint8_t **)&starts, err));
    for (size_t i = 0; i < t->chunk_items; i++) {
        starts[i] = (uint32_t)(plain.size - c.left);
        rf_take(&c, rf_take_u32(&c));
    }
    if (c.failed) {
        rf_index_unpin(index, index->pins.count - 1);
        return damaged(err);
    }
    memcpy((uint8_t *)starts + table_bytes, plain.data, plain.size);
    *out = rf_cursor_over(starts, table_bytes + plain.size);
    rf_index_publish_alone(index, pins_before);
    return RF_OK;
}

/* Too little space looks like damage to a decompressor, so it is given more until that is sure. */
static rf_status unpack(const texts_column *t, rf_plan *plan, rf_key key, rf_chunk chunk,
                        rf_cursor *out, rf_error *err)
{
    const rf_filters *filters = &t->spec.filters;
    size_t pins_before = plan->index->pins.count;
    rf_cursor stored;
    if (chunk.size > MOST_CHUNK_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "chunks of texts of over 256 MiB are not supported");
    RF_TRY(rf_index_get(plan->index, chunk.source, chunk.offset, chunk.size, &stored, err));
    uint64_t most = rf_min(rf_filters_plain_bound(filters, chunk.size), MOST_CHUNK_BYTES);
    for (uint64_t capacity = rf_min(2 * chunk.size + RF_KIB(64), most);;
         capacity = rf_min(8 * capacity, most)) {
        rf_bytes bytes = {stored.at, stored.left};
        uint8_t *scratch = rf_malloc(rf_filters_scratch_bytes(filters, capacity));
        rf_status status =
            scratch ? rf_filters_undo_unsized(filters, chunk.skipped_filters, plan->codecs, &bytes,
                                              capacity, scratch, err)
                    : rf_no_memory(err);
        bool may_need_more = status == RF_ERR_CORRUPT && capacity < most;
        if (status == RF_OK)
            status = store(t, plan->index, key, bytes, pins_before, out, err);
        rf_free(scratch);
        if (!may_need_more)
            return status;
    }
}

static rf_status find_value(const texts_column *t, rf_plan *plan, place p, rf_cursor *out,
                            rf_error *err)
{
    rf_key key = {t->id, p.cell[0], p.chunk};
    rf_cursor object;
    rf_status status = rf_index_find(plan->index, key, &object, err);
    if (status == RF_ABSENT) {
        rf_chunk chunk;
        RF_TRY(t->chunks->find(t->chunks, plan->index, p.cell, &(rf_chunk_memo){0}, &chunk, err));
        *out = rf_cursor_over(t->fill, strlen(t->fill));
        if (!chunk.source)
            return chunk.may_be_elsewhere
                       ? rf_fail(err, RF_ERR_NOT_FOUND, "a chunk is missing from the Hub's cache")
                       : RF_OK;
        status = unpack(t, plan, key, chunk, &object, err);
    }
    RF_TRY(status);
    rf_take(&object, t->chunk_items * sizeof(uint32_t) + ((const uint32_t *)object.at)[p.item]);
    *out = rf_take_cursor(&object, rf_take_u32(&object));
    return RF_OK;
}

static rf_status add_row(const texts_column *t, rf_rows row, rf_plan *plan, rf_error *err)
{
    rf_unit unit = {.column = &t->column, .rows = row};
    for (uint64_t e = 0; e < t->column.row_bytes / sizeof(rf_value); e++) {
        rf_cursor value;
        RF_TRY(find_value(t, plan, place_of(t, rf_row(row, 0), e), &value, err));
        RF_TRY(rf_plan_pinned(plan, value.at, value.left, 0, err));
        unit.value_bytes += value.left;
    }
    return rf_plan_unit(plan, unit, err);
}

static rf_status texts_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < rows.count && !plan->index->wanted; i++) {
        plan->blame = &rows.ids[i];
        RF_TRY(rf_note_miss(
            add_row((const texts_column *)column, rf_rows_between(rows, i, i + 1), plan, err),
            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status texts_decode(const rf_decode *work, rf_error *err)
{
    for (size_t e = 0; e < work->unit->range_count; e++)
        RF_TRY(rf_sink_value(work->sink, work->unit->rows.ids, e,
                             rf_value_of(work->ranges[e].data, work->ranges[e].size), err));
    return RF_OK;
}

/* Only a row of one value can be an image, and so be cached. */
static rf_status texts_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    const texts_column *t = (const texts_column *)column;
    rf_chunk chunk;
    if (column->ndim)
        return RF_ABSENT;
    RF_TRY(t->chunks->find(t->chunks, plan->index, place_of(t, row, 0).cell, &(rf_chunk_memo){0},
                           &chunk, err));
    const uint64_t numbers[] = {chunk.offset, chunk.size, t->spec.chunk[0]};
    rf_digest_bytes(digest, numbers, sizeof numbers);
    return chunk.source ? rf_source_identify(plan->index, chunk.source, digest, err) : RF_ABSENT;
}

static void texts_describe(const rf_column *column, rf_text *text)
{
    const rf_chunked_spec *spec = &((const texts_column *)column)->spec;
    rf_text_add(text, "variable length, chunks of ");
    rf_text_add_shape(text, spec->chunk, spec->rank);
    for (uint32_t i = 0; i < spec->filters.count; i++)
        rf_text_add(text, ", %s", rf_filter_name(spec->filters.items[i].kind));
}

static void texts_destroy(rf_column *column)
{
    rf_chunk_store *chunks = ((texts_column *)column)->chunks;
    chunks->destroy(chunks);
    rf_free(column);
}

rf_status rf_zarr_texts_column_create(const rf_chunked_spec *spec, const char *fill,
                                      rf_chunk_store *chunks, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = texts_locate,
                                      .decode = texts_decode,
                                      .describe = texts_describe,
                                      .destroy = texts_destroy,
                                      .identify = texts_identify};
    texts_column *t = rf_calloc(1, sizeof *t + strlen(fill) + 1);
    if (!t) {
        chunks->destroy(chunks);
        return rf_no_memory(err);
    }
    rf_column_init(&t->column, &ops, spec->element.dtype, spec->shape, spec->rank);
    t->spec = *spec;
    t->chunks = chunks;
    t->id = rf_unique_id();
    t->chunk_items = rf_product(spec->chunk, spec->rank);
    t->column.unit_bytes = RF_MIB(4); /* writers aim at chunks of about half that */
    memcpy(t->fill, fill, strlen(fill) + 1);
    if (t->column.rows > RF_MAX_ROWS || t->column.row_bytes > RF_MIB(16)) {
        texts_destroy(&t->column);
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "over 2^48 rows, or over 2^20 texts in a row, are not supported");
    }
    *out = &t->column;
    return RF_OK;
}
