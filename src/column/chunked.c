/* Makes chunked columns and checks their geometry. */
#include "column/chunked_internal.h"
#include "io/identity.h"

/* Blosc itself never chooses larger blocks. */
#define USUAL_BLOSC_BLOCK RF_MIB(2)
/* A chunk's ranges in the plan, and its share of the index. */
#define PLAN_BYTES_PER_CHUNK 512

static void chunked_describe(const rf_column *column, rf_text *text)
{
    const rf_chunked_spec *spec = &((const rf_chunked *)column)->spec;
    rf_text_add(text, "%s", spec->label ? spec->label : "chunks of ");
    if (!spec->label)
        rf_text_add_shape(text, spec->chunk, spec->rank);
    for (uint32_t i = 0; i < spec->filters.count; i++)
        rf_text_add(text, ", %s", rf_filter_name(spec->filters.items[i].kind));
    if (spec->element.big_endian)
        rf_text_add(text, ", big-endian");
}

static rf_status identify_chunk(const rf_chunked *array, const uint64_t *cell, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    rf_chunk chunk;
    RF_TRY(array->store->find(array->store, plan->index, cell, &(rf_chunk_memo){0}, &chunk, err));
    if (!chunk.source)
        return RF_ABSENT; /* it may be written yet */
    const uint64_t place[] = {chunk.offset, chunk.size, chunk.skipped_filters};
    rf_digest_bytes(digest, place, sizeof place);
    return rf_source_identify(plan->index, chunk.source, digest, err);
}

/* The metadata may lie in another file than the chunks, so all that it says counts too. */
static rf_status chunked_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                  rf_digest *digest, rf_error *err)
{
    const rf_chunked *array = (const rf_chunked *)column;
    const rf_chunked_spec *spec = &array->spec;
    const uint64_t element[] = {spec->element.size, spec->element.big_endian, spec->element.padding,
                                array->part_offset};
    rf_digest_bytes(digest, element, sizeof element);
    rf_digest_bytes(digest, spec->chunk, spec->rank * sizeof *spec->chunk);
    rf_filters_identify(&spec->filters, digest);
    uint64_t cell[RF_MAX_RANK] = {row / spec->chunk[0]};
    bool missed = false;
    for (uint64_t i = 0; i < array->band_chunks; i++, rf_next_cell(spec, cell))
        RF_TRY(rf_note_miss(identify_chunk(array, cell, plan, digest, err), &missed));
    return missed ? RF_AGAIN : RF_OK;
}

static void chunked_destroy(rf_column *column)
{
    rf_chunked *array = (rf_chunked *)column;
    array->store->destroy(array->store);
    rf_free(array);
}

static uint64_t expected_unit_bytes(const rf_chunked *array)
{
    const rf_filters *filters = &array->spec.filters;
    uint64_t band_bytes = rf_mul(array->band_chunks, array->chunk_bytes);
    uint64_t run_bytes = rf_add(RF_RUN_BYTES, rf_mul(array->band_chunks, array->chunk_row_bytes));
    uint64_t input = rf_min(run_bytes, band_bytes), scratch = array->chunk_row_bytes;
    if (filters->count) {
        uint64_t decoded = array->chunk_bytes;
        if (filters->count == 1 && filters->items[0].kind == RF_FILTER_BLOSC) {
            decoded =
                rf_min(decoded, RF_RUN_BYTES + array->chunk_row_bytes + 2 * USUAL_BLOSC_BLOCK);
            scratch = rf_min(decoded, USUAL_BLOSC_BLOCK);
        }
        input = rf_mul(array->band_chunks, rf_filters_stored_bound(decoded));
        scratch += rf_filters_scratch_bytes(filters, decoded);
    }
    bool gathers = array->split || (filters->count && band_bytes <= RF_CACHED_BAND_BYTES);
    return rf_add(rf_mul(input, gathers ? 2 : 1),
                  scratch + array->band_chunks * PLAN_BYTES_PER_CHUNK);
}

static rf_status measure(rf_chunked *array, rf_error *err)
{
    const rf_chunked_spec *spec = &array->spec;
    array->band_chunks = 1;
    for (uint32_t d = 0; d < spec->rank; d++) {
        if (!spec->chunk[d] || !spec->element.size)
            return rf_fail(err, RF_ERR_CORRUPT, "its chunks are empty");
        if (spec->shape[d] > RF_MAX_ROWS)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "an axis longer than 2^48 is not supported");
        if (d == 0)
            continue;
        array->band_chunks =
            rf_mul(array->band_chunks, rf_ceil_div(spec->shape[d], spec->chunk[d]));
        array->split |= spec->chunk[d] != spec->shape[d];
    }
    array->stored_row_bytes =
        rf_mul(rf_product(spec->shape + 1, spec->rank - 1), spec->element.size);
    array->chunk_row_bytes =
        rf_mul(rf_product(spec->chunk + 1, spec->rank - 1), spec->element.size);
    array->chunk_bytes = rf_mul(spec->chunk[0], array->chunk_row_bytes);
    if (!spec->element.dtype)
        array->column.row_bytes =
            rf_mul(rf_product(spec->shape + 1, spec->rank - 1), array->part_bytes);
    if (rf_max(array->stored_row_bytes, array->chunk_row_bytes) > RF_MAX_ROW_BYTES ||
        array->column.row_bytes > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "rows of more than 1 GiB are not supported");
    if (array->chunk_bytes > (spec->filters.count ? RF_MAX_CHUNK_BYTES : INT64_MAX))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "filtered chunks of more than 1 GiB are not supported");
    if (array->band_chunks > RF_MAX_CHUNKS_PER_ROW)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "rows in more than 2^20 chunks are not supported");
    array->column.unit_bytes = expected_unit_bytes(array);
    /* Even a checksum has all of a chunk read for one row. */
    array->column.is_costly =
        rf_filters_compress(&spec->filters) || (spec->filters.count && spec->chunk[0] > 1);
    return RF_OK;
}

static rf_status set_shape(rf_chunked *array, const rf_column_ops *ops, const rf_chunked_spec *spec,
                           rf_error *err)
{
    rf_element_part part =
        spec->part ? *spec->part : (rf_element_part){.item_bytes = spec->element.size};
    uint64_t shape[RF_MAX_RANK], bytes = rf_mul(rf_product(part.shape, part.rank), part.item_bytes);
    if (spec->rank + part.rank > RF_MAX_RANK)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "over %d axes are not supported", RF_MAX_RANK);
    if (spec->part && (!bytes || !rf_within(part.offset, bytes, spec->element.size)))
        return rf_fail(err, RF_ERR_CORRUPT, "a member of its type lies outside it");
    memcpy(shape, spec->shape, sizeof shape);
    memcpy(shape + spec->rank, part.shape, part.rank * sizeof *shape);
    rf_column_init(&array->column, ops, spec->element.dtype, shape, spec->rank + part.rank);
    array->part_offset = part.offset;
    array->part_bytes = (uint32_t)bytes;
    array->item_bytes = part.item_bytes;
    return RF_OK;
}

rf_status rf_chunked_column_create(const rf_chunked_spec *spec, rf_chunk_store *store,
                                   rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = rf_chunked_locate,
                                      .decode = rf_chunked_decode,
                                      .describe = chunked_describe,
                                      .destroy = chunked_destroy,
                                      .identify = chunked_identify,
                                      .find_missing = rf_chunked_find_missing};
    rf_chunked *array = rf_calloc(1, sizeof *array + (spec->fill ? spec->element.size : 0));
    if (!array) {
        store->destroy(store);
        return rf_no_memory(err);
    }
    array->spec = *spec;
    array->spec.part = NULL;
    if (spec->fill)
        array->spec.fill = memcpy(array + 1, spec->fill, spec->element.size);
    array->store = store;
    array->id = rf_unique_id();
    rf_status status = set_shape(array, &ops, spec, err);
    if (status == RF_OK)
        status = measure(array, err);
    if (status == RF_OK)
        *out = &array->column;
    else
        chunked_destroy(&array->column);
    return status;
}

typedef struct lone_store {
    rf_chunk_store store;
    rf_source *source;
    uint64_t offset, size;
} lone_store;

static rf_status lone_find(const rf_chunk_store *store, rf_index_reader *index,
                           const uint64_t *cell, rf_chunk_memo *memo, rf_chunk *out, rf_error *err)
{
    const lone_store *lone = (const lone_store *)store;
    *out = (rf_chunk){
        .source = lone->source, .offset = lone->offset, .size = lone->size, .skipped_filters = 0};
    return RF_OK;
}

static void lone_destroy(rf_chunk_store *store)
{
    rf_source_release(((lone_store *)store)->source);
    rf_free(store);
}

rf_status rf_contiguous_column_create(const rf_chunked_spec *spec, rf_source *source,
                                      uint64_t offset, rf_column **out, rf_error *err)
{
    rf_chunked_spec whole = *spec;
    whole.filters.count = 0;
    whole.label = spec->label ? spec->label : "contiguous";
    for (uint32_t d = 0; d < spec->rank; d++)
        whole.chunk[d] = rf_max(spec->shape[d], 1);
    uint64_t size = rf_mul(rf_product(spec->shape, spec->rank), spec->element.size);
    if (source && size && !rf_within(offset, size, source->size))
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "its data lies past the end of the file, which is truncated or damaged");
    lone_store *lone = rf_malloc(sizeof *lone);
    if (!lone)
        return rf_no_memory(err);
    *lone = (lone_store){{.find = lone_find, .destroy = lone_destroy},
                         source ? rf_source_retain(source) : NULL,
                         offset,
                         size};
    return rf_chunked_column_create(&whole, &lone->store, out, err);
}
