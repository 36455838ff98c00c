/* A chunk has no index of its pages that can be relied on, so a large one is walked once. */
#include "format/parquet/reader.h"

/* A segment ends at the first row boundary past either of these. */
#define SEGMENT_BYTES RF_KIB(512)
#define SEGMENT_SLOTS ((uint64_t)1 << 16)
/* A chunk up to this is fetched in one request. A larger one is walked on a thread that may wait.
 */
#define MOST_AT_ONCE RF_MIB(16)
#define FIRST_HEADER_BYTES RF_KIB(16)

typedef struct walk {
    rf_parquet_reader *r;
    rf_cursor whole; /* failed if it is not at hand */
    uint64_t at, rows, dictionary_size;
    RF_VEC(rf_parquet_segment) segments;
} walk;

static rf_status get_bytes(walk *w, uint64_t at, uint64_t size, rf_cursor *out)
{
    rf_parquet_reader *r = w->r;
    uint8_t *data;
    if (!w->whole.failed) {
        *out = rf_cursor_over(w->whole.at + at, size);
        return RF_OK;
    }
    RF_TRY(rf_parquet_take(r, size, &data));
    *out = rf_cursor_over(data, size);
    return rf_index_read(
        r->plan->index,
        (rf_read){.source = r->source, .offset = r->chunk->offset + at, .size = size, .dest = data},
        r->err);
}

/* Gives where its bytes begin. */
static rf_status read_header(walk *w, rf_parquet_page *page, uint64_t *at)
{
    uint64_t rest = w->r->chunk->size - w->at;
    for (uint64_t most = FIRST_HEADER_BYTES;;
         most *= 16) { /* its statistics may hold whole values */
        rf_cursor c;
        uint64_t size = rf_min(most, rest);
        RF_TRY(get_bytes(w, w->at, size, &c));
        *page = rf_parquet_take_header(&c);
        *at = w->at + size - c.left;
        if (!c.failed && page->size <= w->r->chunk->size - *at)
            return RF_OK;
        if (!c.failed || size == rest || most > MOST_AT_ONCE)
            return rf_parquet_damaged(w->r->err, "a page's header");
    }
}

/* Only its levels tell the rows of a list's page of the first version, which may begin inside one.
 */
static rf_status count_rows(walk *w, rf_parquet_page *page, uint64_t at, bool *begins_row)
{
    rf_cursor stored, values;
    rf_parquet_body body;
    uint8_t *levels;
    RF_TRY(get_bytes(w, at, page->size, &stored));
    RF_TRY(rf_parquet_take(w->r, 2 * page->slots, &levels));
    RF_TRY(rf_parquet_open_page(w->r, page, (rf_bytes){stored.at, stored.left}, 0, levels,
                                levels + page->slots, &body, &values));
    page->rows = 0;
    for (size_t i = 0; i < page->slots; i++)
        page->rows += !levels[i];
    *begins_row = page->slots && !*levels;
    return RF_OK;
}

static rf_status add_page(walk *w)
{
    rf_parquet_page page;
    uint64_t at, start = w->at;
    bool begins_row = true;
    RF_TRY(read_header(w, &page, &at));
    w->at = at + page.size;
    if (page.is_dictionary && !start) {
        w->dictionary_size = w->at;
        return RF_OK;
    }
    if (page.is_data && !page.is_v2 && w->r->leaf->rep)
        RF_TRY(count_rows(w, &page, at, &begins_row));
    rf_parquet_segment *last = w->segments.count ? &w->segments.items[w->segments.count - 1] : NULL;
    if (!last || (begins_row && page.is_data &&
                  (last->plain_size >= SEGMENT_BYTES || last->slots >= SEGMENT_SLOTS))) {
        if (!(last = RF_VEC_PUSH(w->segments)))
            return rf_no_memory(w->r->err);
        *last = (rf_parquet_segment){.offset = w->r->chunk->offset + start, .first_row = w->rows};
    }
    last->size += w->at - start;
    last->rows += page.is_data ? page.rows : 0;
    if (rf_parquet_uses_dictionary(&page))
        last->dictionary_size = w->dictionary_size;
    w->rows = last->first_row + last->rows;
    last->plain_size += page.plain_size;
    last->slots += page.slots;
    return RF_OK;
}

static rf_status make_segments(rf_parquet_reader *r, rf_key key, rf_cursor *out)
{
    rf_index_reader *index = r->plan->index;
    size_t pins_before = index->pins.count;
    walk w = {.r = r, .whole = {.failed = true}};
    if (r->chunk->size <= MOST_AT_ONCE)
        RF_TRY(rf_index_get(index, r->source, r->chunk->offset, r->chunk->size, &w.whole, r->err));
    else
        RF_TRY(rf_index_block(index));
    rf_status status = RF_OK;
    while (status == RF_OK && w.at < r->chunk->size) {
        status = add_page(&w);
        rf_scratch_free(&r->scratch, index);
    }
    if (status == RF_OK && w.rows != r->rows)
        status = rf_parquet_damaged(r->err, "a column's count of rows");
    rf_index_unpin(index, pins_before);
    if (status == RF_OK)
        status = rf_index_store(index, key, w.segments.items,
                                w.segments.count * sizeof *w.segments.items, out, r->err);
    rf_free(w.segments.items);
    return status;
}

rf_status rf_parquet_find_segment(rf_parquet_reader *r, uint64_t row, rf_parquet_segment *out)
{
    const rf_parquet_chunk *chunk = r->chunk;
    *out = (rf_parquet_segment){.offset = chunk->offset,
                                .size = chunk->size,
                                .first_row = 0,
                                .rows = r->rows,
                                .plain_size = chunk->plain_size,
                                .slots = chunk->slots};
    if (!rf_within(chunk->offset, chunk->size, r->source->size))
        return rf_parquet_damaged(r->err, "the place of a column's data");
    /* The block of large values is small, so there is nothing to gain from a walk. */
    if ((chunk->plain_size <= 2 * SEGMENT_BYTES && chunk->slots <= 2 * SEGMENT_SLOTS) ||
        (rf_parquet_has_large_values(r) && chunk->size <= MOST_AT_ONCE))
        return RF_OK;
    rf_key key = rf_parquet_key(r, RF_PARQUET_SEGMENTS, 0);
    rf_cursor table;
    rf_status status = rf_index_find(r->plan->index, key, &table, r->err);
    if (status == RF_ABSENT)
        RF_TRY(make_segments(r, key, &table));
    else
        RF_TRY(status);
    const rf_parquet_segment *segments = (const rf_parquet_segment *)table.at;
    size_t low = 0;
    for (size_t high = table.left / sizeof *segments; high - low > 1;)
        *(segments[(low + high) / 2].first_row <= row ? &low : &high) = (low + high) / 2;
    *out = segments[low];
    return row - out->first_row < out->rows
               ? RF_OK
               : rf_parquet_damaged(r->err, "a column's count of rows");
}
