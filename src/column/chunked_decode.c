/* From a unit's bytes to rows. */
#include "column/chunked_internal.h"

/* The run's first row in one chunk, and the distance to the next. */
typedef struct window {
    const uint8_t *data;
    uint64_t stride;
} window;

static size_t text_length(const uint8_t *text, size_t length, rf_padding padding)
{
    if (padding == RF_PAD_TERMINATED)
        return strnlen((const char *)text, length);
    while (length && padding == RF_PAD_SPACE && text[length - 1] == ' ')
        length--;
    while (length && padding != RF_PAD_NONE && !text[length - 1])
        length--;
    return length;
}

static rf_status emit_texts(const rf_chunked *array, const uint64_t *id, const uint8_t *row,
                            uint8_t *spare, rf_sink *sink, rf_error *err)
{
    rf_element element = array->spec.element;
    size_t items = array->part_bytes / array->item_bytes;
    for (size_t e = 0; e < array->column.row_bytes / sizeof(rf_value); e++) {
        const uint8_t *text = row + e / items * element.size + e % items * array->item_bytes;
        size_t length = array->item_bytes;
        if (element.is_utf32) {
            length = rf_utf8_from_utf32(spare, rf_cursor_over(text, length), element.big_endian);
            text = spare;
        }
        RF_TRY(rf_sink_value(sink, id, e,
                             rf_value_of(text, text_length(text, length, element.padding)), err));
    }
    return RF_OK;
}

/* Whether a row's numbers have other parts of its elements between them. */
static bool is_scattered(const rf_chunked *array)
{
    size_t size = array->spec.element.size;
    return !array->column.is_variable && array->part_bytes < size && array->stored_row_bytes > size;
}

static rf_status emit(const rf_chunked *array, const uint64_t *id, const uint8_t *row,
                      rf_sink *sink, rf_error *err)
{
    rf_element element = array->spec.element;
    uint8_t *spare = NULL;
    row += array->part_offset;
    if ((element.is_utf32 || is_scattered(array)) && !(spare = rf_malloc(array->stored_row_bytes)))
        return rf_no_memory(err);
    for (size_t e = 0; spare && is_scattered(array) && e < array->stored_row_bytes / element.size;
         e++)
        memcpy(spare + e * array->part_bytes, row + e * element.size, array->part_bytes);
    rf_status status = RF_OK;
    if (array->column.is_variable)
        status = emit_texts(array, id, row, spare, sink, err);
    else
        sink->ops->row(sink, id,
                       (rf_decoded){.data = spare ? spare : row, .is_swapped = element.big_endian});
    rf_free(spare);
    return status;
}

rf_status rf_chunked_emit_band(const rf_chunked *array, rf_rows rows, const uint8_t *band,
                               rf_sink *sink, rf_error *err)
{
    uint64_t top = rf_row(rows, 0) / array->spec.chunk[0] * array->spec.chunk[0];
    for (size_t i = 0; i < rows.count; i++)
        RF_TRY(emit(array, &rows.ids[i], band + (rf_row(rows, i) - top) * array->stored_row_bytes,
                    sink, err));
    return RF_OK;
}

static void fill_row(const rf_chunked *array, uint8_t *row)
{
    if (!array->spec.fill)
        memset(row, 0, array->chunk_row_bytes);
    else
        for (uint64_t at = 0; at < array->chunk_row_bytes; at += array->spec.element.size)
            memcpy(row + at, array->spec.fill, array->spec.element.size);
}

static rf_status decode_blocks(const rf_chunked *array, const rf_range **ranges, uint64_t from,
                               uint64_t to, uint8_t *scratch, window *out, rf_error *err)
{
    rf_blosc frame = rf_blosc_from_tag((*ranges)->tag, array->chunk_bytes);
    uint64_t size = frame.block_bytes, first = from / size, end = rf_ceil_div(to, size);
    uint8_t *spare = scratch + rf_min(end * size, frame.bytes) - first * size;
    for (uint64_t block = first; block < end; block++) {
        const rf_range *range = (*ranges)++;
        RF_TRY(rf_blosc_decode_block(&frame, block, (rf_bytes){range->data, range->size},
                                     scratch + (block - first) * size,
                                     rf_min(size, to - block * size), spare, err));
    }
    out->data = scratch + from - first * size;
    return RF_OK;
}

/* Steps `ranges` past the chunk's. */
static rf_status open_window(const rf_chunked *array, const rf_range **ranges, rf_run run,
                             uint8_t *scratch, rf_codecs *codecs, window *out, rf_error *err)
{
    uint64_t from = run.first * array->chunk_row_bytes;
    const rf_range *range = *ranges;
    rf_access access = (rf_access)(range->tag & 0xff);
    *out = (window){range->data, array->chunk_row_bytes};
    if (access == RF_ACCESS_BLOCKS)
        return decode_blocks(array, ranges, from, run.end * array->chunk_row_bytes, scratch, out,
                             err);
    ++*ranges;
    if (access == RF_ACCESS_FILL) {
        fill_row(array, scratch);
        *out = (window){scratch, 0};
    } else if (access == RF_ACCESS_WHOLE) {
        RF_TRY(rf_filters_undo(&array->spec.filters, (uint32_t)(range->tag >> 32), codecs,
                               (rf_bytes){range->data, range->size}, array->chunk_bytes, scratch,
                               &out->data, err));
        out->data += from;
    }
    return RF_OK;
}

/* Where one chunk's part of a row goes: `axes` nested loops around a copy of `bytes` bytes. */
typedef struct box {
    uint32_t axes;
    uint64_t bytes, offset;
    uint64_t count[RF_MAX_RANK], row_step[RF_MAX_RANK], chunk_step[RF_MAX_RANK];
} box;

static box box_of(const rf_chunked_spec *spec, const uint64_t *cell)
{
    box b = {.bytes = spec->element.size};
    uint64_t row_step = b.bytes, chunk_step = b.bytes;
    for (uint32_t d = spec->rank - 1; d > 0; d--) { /* innermost first */
        uint64_t start = cell[d] * spec->chunk[d];
        uint64_t count = rf_min(spec->chunk[d], spec->shape[d] - start);
        b.offset += start * row_step;
        if (!b.axes && b.bytes == row_step && b.bytes == chunk_step) {
            b.bytes *= count;
        } else {
            b.count[b.axes] = count;
            b.row_step[b.axes] = row_step;
            b.chunk_step[b.axes++] = chunk_step;
        }
        row_step *= spec->shape[d];
        chunk_step *= spec->chunk[d];
    }
    return b;
}

static inline void copy_each(const box *b, uint8_t *restrict row, const uint8_t *restrict part,
                             size_t bytes)
{
    for (uint64_t i = 0; i < b->count[0]; i++)
        memcpy(row + i * b->row_step[0], part + i * b->chunk_step[0], bytes);
}

static void copy_box(const box *b, uint32_t axes, uint8_t *row, const uint8_t *part)
{
    /* Automatic chunking often splits the channels, which leaves copies too small for a call. */
    if (axes == 0)
        memcpy(row, part, b->bytes);
    else if (axes == 1 && b->bytes == 1)
        copy_each(b, row, part, 1);
    else if (axes == 1 && b->bytes == 2)
        copy_each(b, row, part, 2);
    else if (axes == 1 && b->bytes == 4)
        copy_each(b, row, part, 4);
    else
        for (uint64_t i = 0; i < b->count[axes - 1]; i++)
            copy_box(b, axes - 1, row + i * b->row_step[axes - 1],
                     part + i * b->chunk_step[axes - 1]);
}

/* The cache is only a shortcut, so a failure to allocate is no error. */
static void cache_band(const rf_chunked *array, rf_run run, const uint8_t *band, rf_cache *cache)
{
    rf_entry *entry =
        rf_entry_create(rf_band_key(array, run.band), run.end * array->stored_row_bytes);
    if (!entry)
        return;
    memcpy(entry->data, band, entry->size);
    rf_cache_share(cache, entry);
    rf_cache_unpin(cache, entry);
}

static void offer(const rf_chunked *array, const rf_decode *work, uint64_t row, const uint8_t *data)
{
    if (!is_scattered(array))
        work->sink->ops->offer(work->sink, work->unit, row,
                               (rf_decoded){.data = data + array->part_offset,
                                            .is_swapped = array->spec.element.big_endian});
}

enum {
    UNWANTED,
    WANTED,
    OFFERED
};

/* Says what becomes of each gathered row. */
static void mark_rows(const rf_chunked *array, const rf_decode *work, rf_run run, uint8_t *marks)
{
    const rf_unit *unit = work->unit;
    uint64_t top = run.band * array->spec.chunk[0];
    memset(marks, unit->tag == RF_OFFER_BAND ? UNWANTED : WANTED, run.gathered_rows);
    if (unit->tag != RF_OFFER_BAND)
        return;
    for (size_t i = 0; i < unit->rows.count; i++)
        marks[rf_row(unit->rows, i) - top] = WANTED;
    for (uint64_t i = 0; i < run.gathered_rows; i++)
        if (marks[i] == UNWANTED && rf_sink_would_take(work->sink, unit, top + i))
            marks[i] = OFFERED;
}

static rf_status decode_gathered(const rf_chunked *array, const rf_decode *work, rf_run run,
                                 rf_error *err)
{
    rf_rows rows = work->unit->rows;
    bool is_whole_band = work->unit->tag;
    uint8_t *gathered = work->scratch, *scratch = gathered + rf_gathered_bytes(array, run);
    uint8_t *marks = gathered + run.gathered_rows * array->stored_row_bytes;
    mark_rows(array, work, run, marks);
    const rf_range *ranges = work->ranges;
    uint64_t cell[RF_MAX_RANK] = {run.band};
    for (uint64_t c = 0; c < array->band_chunks; c++, rf_next_cell(&array->spec, cell)) {
        window w;
        RF_TRY(open_window(array, &ranges, run, scratch, work->codecs, &w, err));
        box b = box_of(&array->spec, cell);
        for (uint64_t i = 0; i < run.gathered_rows; i++)
            if (marks[i] != UNWANTED)
                copy_box(&b, b.axes, gathered + i * array->stored_row_bytes + b.offset,
                         w.data +
                             (is_whole_band ? i : rf_row(rows, i) - rf_row(rows, 0)) * w.stride);
    }
    if (work->unit->tag == RF_CACHE_BAND)
        cache_band(array, run, gathered, work->cache);
    for (uint64_t i = 0; i < run.gathered_rows; i++)
        if (marks[i] == OFFERED)
            offer(array, work, run.band * array->spec.chunk[0] + i,
                  gathered + i * array->stored_row_bytes);
    if (is_whole_band)
        return rf_chunked_emit_band(array, rows, gathered, work->sink, err);
    for (size_t i = 0; i < rows.count; i++)
        RF_TRY(emit(array, &rows.ids[i], gathered + i * array->stored_row_bytes, work->sink, err));
    return RF_OK;
}

/* The other rows that the window's one chunk has been decoded for. */
static void offer_rest(const rf_chunked *array, const rf_decode *work, rf_run run, window w)
{
    rf_rows rows = work->unit->rows;
    uint64_t height = array->spec.chunk[0], top = run.band * height, first = run.first,
             end = run.end;
    if ((work->ranges->tag & 0xff) == RF_ACCESS_WHOLE) {
        w.data -= first * w.stride;
        first = 0;
        end = rf_min(height, array->column.rows - top);
    }
    for (uint64_t i = first, wanted = 0; i < end; i++) {
        if (wanted < rows.count && rf_row(rows, wanted) == top + i)
            wanted++;
        else if (rf_sink_would_take(work->sink, work->unit, top + i))
            offer(array, work, top + i, w.data + (i - first) * w.stride);
    }
}

rf_status rf_chunked_decode(const rf_decode *work, rf_error *err)
{
    const rf_chunked *array = (const rf_chunked *)work->unit->column;
    rf_run run = rf_run_of(array, work->unit);
    if (run.gathered_rows)
        return decode_gathered(array, work, run, err);
    rf_rows rows = work->unit->rows;
    const rf_range *ranges = work->ranges;
    window w;
    RF_TRY(open_window(array, &ranges, run, work->scratch, work->codecs, &w, err));
    for (size_t i = 0; i < rows.count; i++)
        RF_TRY(emit(array, &rows.ids[i], w.data + (rf_row(rows, i) - rf_row(rows, 0)) * w.stride,
                    work->sink, err));
    if (array->column.is_costly && work->sink->ops->offer)
        offer_rest(array, work, run, w);
    return RF_OK;
}
