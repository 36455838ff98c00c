/* From wanted rows to units and byte ranges. */
#include <inttypes.h>

#include "column/chunked_internal.h"

/* Plain rows this close are one range. */
#define PLAIN_GAP RF_KIB(4)

typedef struct found_chunk {
    rf_chunk chunk;
    rf_access access;
    rf_blosc frame;
    const uint8_t *table; /* of the frame's blocks */
} found_chunk;

typedef struct locator {
    const rf_chunked *array;
    rf_plan *plan;
    rf_chunk_memo memo;
    found_chunk *chunks; /* of the band at hand */
    bool caches;
} locator;

static rf_status wrong_size(const rf_chunked *array, uint64_t size, rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT,
                   "a chunk is damaged: it holds %" PRIu64 " bytes, not %" PRIu64, size,
                   array->chunk_bytes);
}

static rf_status open_blosc(const locator *l, found_chunk *found, rf_error *err)
{
    rf_chunk *chunk = &found->chunk;
    rf_cursor bytes;
    RF_TRY(rf_index_get(l->plan->index, chunk->source, chunk->offset,
                        rf_min(chunk->size, RF_BLOSC_HEADER_BYTES), &bytes, err));
    RF_TRY(rf_blosc_parse(bytes, chunk->size, &found->frame, err));
    if (found->frame.bytes != l->array->chunk_bytes)
        return wrong_size(l->array, found->frame.bytes, err);
    if (rf_blosc_is_verbatim(&found->frame)) {
        found->access = RF_ACCESS_PLAIN;
        chunk->offset += RF_BLOSC_HEADER_BYTES;
        return RF_OK;
    }
    RF_TRY(rf_index_get(l->plan->index, chunk->source, chunk->offset + RF_BLOSC_HEADER_BYTES,
                        rf_blosc_table_bytes(&found->frame), &bytes, err));
    found->access = RF_ACCESS_BLOCKS;
    found->table = bytes.at;
    return RF_OK;
}

static rf_status find_chunk(locator *l, const uint64_t *cell, found_chunk *found, rf_error *err)
{
    const rf_chunked *array = l->array;
    const rf_filters *filters = &array->spec.filters;
    RF_TRY(array->store->find(array->store, l->plan->index, cell, &l->memo, &found->chunk, err));
    if (!found->chunk.source)
        RF_TRY(rf_chunked_judge_missing(array, cell, &found->chunk, err));
    l->plan->needs_pins |= array->store->needs_pins;
    uint32_t applied = ~found->chunk.skipped_filters & ((1u << filters->count) - 1);
    found->access = !found->chunk.source ? RF_ACCESS_FILL
                    : applied            ? RF_ACCESS_WHOLE
                                         : RF_ACCESS_PLAIN;
    if (found->access == RF_ACCESS_PLAIN && found->chunk.size != array->chunk_bytes)
        return wrong_size(array, found->chunk.size, err);
    /* Looking inside costs a read of its own, which is wasted if the whole chunk is wanted. */
    if (found->access == RF_ACCESS_WHOLE && filters->count == 1 &&
        filters->items[0].kind == RF_FILTER_BLOSC && array->spec.chunk[0] > 1 && !l->caches)
        return open_blosc(l, found, err);
    return RF_OK;
}

static rf_status find_band(locator *l, uint64_t band, rf_error *err)
{
    uint64_t cell[RF_MAX_RANK] = {band};
    bool missed = false;
    for (uint64_t i = 0; i < l->array->band_chunks; i++, rf_next_cell(&l->array->spec, cell))
        RF_TRY(rf_note_miss(find_chunk(l, cell, &l->chunks[i], err), &missed));
    return missed ? RF_AGAIN : RF_OK;
}

/* The most bytes of any of the band's chunks that can only be decoded together; 0 if plain. */
static uint64_t band_grain(const locator *l)
{
    uint64_t grain = 0;
    for (uint64_t i = 0; i < l->array->band_chunks; i++) {
        if (l->chunks[i].access == RF_ACCESS_WHOLE)
            grain = l->array->chunk_bytes;
        else if (l->chunks[i].access == RF_ACCESS_BLOCKS)
            grain = rf_max(grain, l->chunks[i].frame.block_bytes);
    }
    return grain;
}

/* How many of these rows of a band make the next unit. */
static size_t run_length(const rf_chunked *array, rf_rows rows, uint64_t top, uint64_t grain)
{
    uint64_t step = array->chunk_row_bytes, start = (rf_row(rows, 0) - top) * step;
    size_t length = 1;
    for (; length < rows.count; length++) {
        uint64_t done = (rf_row(rows, length - 1) - top + 1) * step;
        uint64_t next = (rf_row(rows, length) - top) * step;
        bool is_long = rf_mul(next - start, array->band_chunks) >= RF_RUN_BYTES;
        if (grain ? next / grain > (is_long ? start : done - 1) / grain
                  : is_long || next - done > PLAIN_GAP)
            break;
    }
    return length;
}

/* Adds the ranges of the blocks under [from, to), and says what decoding them needs. */
static rf_status add_blocks(rf_plan *plan, const found_chunk *found, uint64_t from, uint64_t to,
                            bool may_be_rewritten, uint64_t *scratch, rf_error *err)
{
    const rf_blosc *frame = &found->frame;
    uint64_t first = from / frame->block_bytes, end = rf_ceil_div(to, frame->block_bytes),
             extra = 0;
    for (uint64_t block = first; block < end; block++) {
        rf_range range = {.source = found->chunk.source,
                          .tag = rf_blosc_tag(frame),
                          .may_be_rewritten = may_be_rewritten};
        RF_TRY(rf_blosc_locate(frame, found->table, block, &range.offset, &range.size, err));
        range.offset += found->chunk.offset;
        extra = rf_max(extra, rf_blosc_scratch_bytes(frame, range.size));
        RF_TRY(rf_plan_range(plan, range, err));
    }
    *scratch = rf_min(end * frame->block_bytes, frame->bytes) - first * frame->block_bytes + extra;
    return RF_OK;
}

static rf_status add_window(const locator *l, const found_chunk *found, rf_run run,
                            uint64_t *scratch, rf_error *err)
{
    const rf_chunked *array = l->array;
    uint64_t from = run.first * array->chunk_row_bytes, to = run.end * array->chunk_row_bytes;
    rf_range range = {
        .source = found->chunk.source, .offset = found->chunk.offset, .tag = found->access};
    range.may_be_rewritten =
        array->spec.filters.count && (run.band + 1) * array->spec.chunk[0] > array->column.rows;
    *scratch = 0;
    switch (found->access) {
    case RF_ACCESS_BLOCKS:
        return add_blocks(l->plan, found, from, to, range.may_be_rewritten, scratch, err);
    case RF_ACCESS_FILL:
        *scratch = array->chunk_row_bytes;
        break;
    case RF_ACCESS_PLAIN:
        range.offset = rf_add(range.offset, from);
        range.size = to - from;
        break;
    case RF_ACCESS_WHOLE:
        if (rf_filters_plain_bound(&array->spec.filters, found->chunk.size) < array->chunk_bytes)
            return wrong_size(array, found->chunk.size, err);
        range.size = found->chunk.size;
        range.tag |= (uint64_t)found->chunk.skipped_filters << 32;
        *scratch = rf_filters_scratch_bytes(&array->spec.filters, array->chunk_bytes);
        break;
    }
    return rf_plan_range(l->plan, range, err);
}

/* Rows in several chunks have to be put together, which takes scratch for the whole band. */
static bool should_gather_band(const locator *l, const rf_unit *unit)
{
    const rf_chunked *array = l->array;
    uint64_t height = array->spec.chunk[0], top = rf_row(unit->rows, 0) / height * height;
    if (!array->split || rf_mul(height, array->stored_row_bytes) > l->plan->small_bytes / 4)
        return false;
    for (uint64_t row = top; row < rf_min(top + height, array->column.rows); row++)
        if (rf_sink_would_take(l->plan->sink, unit, row))
            return true;
    return false;
}

static rf_status add_unit(const locator *l, rf_rows rows, rf_error *err)
{
    const rf_chunked *array = l->array;
    rf_unit unit = {.column = &array->column, .rows = rows, .tag = l->caches ? RF_CACHE_BAND : 0};
    if (!l->caches && array->column.is_costly && band_grain(l) == array->chunk_bytes &&
        array->spec.chunk[0] > 1) {
        unit.pass = rf_row(rows, 0) / array->spec.chunk[0] + 1;
        unit.tag = should_gather_band(l, &unit) ? RF_OFFER_BAND : 0;
    }
    rf_run run = rf_run_of(array, &unit);
    for (uint64_t i = 0; i < array->band_chunks; i++) {
        uint64_t scratch;
        RF_TRY(add_window(l, &l->chunks[i], run, &scratch, err));
        unit.scratch_bytes = rf_max(unit.scratch_bytes, scratch);
    }
    unit.scratch_bytes = rf_add(unit.scratch_bytes, rf_gathered_bytes(array, run));
    if (array->column.is_variable)
        unit.value_bytes = rf_mul(rows.count, array->stored_row_bytes);
    return rf_plan_unit(l->plan, unit, err);
}

static rf_status locate_band(locator *l, rf_rows rows, uint64_t band, rf_error *err)
{
    const rf_chunked *array = l->array;
    rf_cache *cache = l->plan->index->cache;
    rf_entry *cached = l->caches ? rf_cache_find(cache, rf_band_key(array, band)) : NULL;
    if (cached) {
        rf_status status = rf_chunked_emit_band(array, rows, cached->data, l->plan->sink, err);
        rf_cache_unpin(cache, cached);
        return status;
    }
    l->plan->blame = rows.ids;
    RF_TRY(find_band(l, band, err));
    uint64_t grain = l->caches ? array->chunk_bytes : band_grain(l);
    while (rows.count) {
        size_t length = run_length(array, rows, band * array->spec.chunk[0], grain);
        l->plan->blame = rows.ids;
        RF_TRY(add_unit(l, rf_rows_between(rows, 0, length), err));
        rows = rf_rows_between(rows, length, rows.count);
    }
    return RF_OK;
}

static rf_status locate_bands(locator *l, rf_rows rows, rf_error *err)
{
    uint64_t height = l->array->spec.chunk[0];
    bool missed = l->plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !l->plan->index->wanted; first = end) {
        uint64_t band = rf_row(rows, first) / height;
        while (end < rows.count && rf_row(rows, end) - band * height < height)
            end++;
        RF_TRY(rf_note_miss(locate_band(l, rf_rows_between(rows, first, end), band, err), &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

rf_status rf_chunked_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_chunked *array = (const rf_chunked *)column;
    if (!array->stored_row_bytes)
        return RF_OK;
    found_chunk lone;
    locator l = {.array = array, .plan = plan, .chunks = &lone};
    l.caches = plan->caches_decoded && array->spec.filters.count && !column->is_variable &&
               rf_mul(array->band_chunks, array->chunk_bytes) <= RF_CACHED_BAND_BYTES;
    if (array->band_chunks == 1)
        return locate_bands(&l, rows, err);

    uint64_t bytes = array->band_chunks * sizeof *l.chunks;
    RF_TRY(rf_index_charge(plan->index, bytes));
    l.chunks = rf_malloc(bytes);
    rf_status status = l.chunks ? locate_bands(&l, rows, err) : rf_no_memory(err);
    rf_free(l.chunks);
    rf_index_refund(plan->index, bytes);
    return status;
}
