/* Pages of small values, coded in chunks of a few kilobytes. */
#include "base/search.h"
#include "format/lance/block.h"

enum {
    REPETITION_CODING = 1,
    DEFINITION_CODING = 2,
    VALUE_CODING = 3,
    DICTIONARY_CODING = 4,
    DICTIONARY_SIZE = 5,
    LAYERS = 6,
    VALUE_BUFFERS = 7,
    INDEX_DEPTH = 8,
    ITEMS = 9,
    LARGE_CHUNKS = 10,
};

typedef struct chunk {
    uint64_t offset, size, values;
    bool goes_on; /* its last row ends in a later chunk */
} chunk;

/* An object in the cache, followed by what it points to. */
typedef struct chunk_table {
    size_t count;
    uint64_t *ends; /* how many rows have started by the end of each chunk */
    chunk *chunks;
} chunk_table;

static rf_status damaged(const rf_lance_walk *w)
{
    return rf_lance_damaged(w->r->err, "a page's list of chunks");
}

static size_t size_width(const rf_lance_walk *w)
{
    return rf_pb_number(w->layout, LARGE_CHUNKS) ? 4 : 2;
}

static bool fill_table(const rf_lance_walk *w, chunk_table *table, rf_cursor words, rf_cursor rows)
{
    uint64_t offset = 0, started = 0, items = rf_pb_number(w->layout, ITEMS);
    uint64_t depth = rf_pb_number(w->layout, INDEX_DEPTH), width = size_width(w);
    for (size_t i = 0; i < table->count; i++) {
        uint64_t word = rf_take_le(&words, width);
        chunk *c = &table->chunks[i];
        *c = (chunk){.offset = offset,
                     .size = ((word >> 4) + 1) * 8,
                     .values = i + 1 < table->count ? 1u << (word & 15) : items};
        if (c->values > items)
            return false;
        offset += c->size;
        items -= c->values;
        uint64_t starts = c->values;
        if (w->r->leaf->lists) {
            rf_cursor entry = rf_take_cursor(&rows, rf_mul(rf_add(depth, 1), 8));
            uint64_t ended = rf_take_u64(&entry);
            c->goes_on = rf_take_u64(&entry) && i + 1 < table->count;
            starts = ended + c->goes_on - (i && c[-1].goes_on);
            if (entry.failed)
                return false;
        }
        table->ends[i] = started = rf_add(started, starts);
    }
    return true;
}

static rf_status get_table(rf_lance_walk *w, const chunk_table **out)
{
    rf_lance_reader *r = w->r;
    rf_index_reader *index = r->plan->index;
    const rf_lance_page *page = w->page;
    rf_key key = rf_lance_key(r, RF_LANCE_CHUNKS, page->column, page->number, 0);
    rf_cursor found, words, rows = {0};
    rf_status status = rf_index_find(index, key, &found, r->err);
    if (status == RF_OK)
        *out = (const chunk_table *)found.at;
    if (status != RF_ABSENT)
        return status;
    if (page->buffer_count < 2)
        return damaged(w);
    bool missed = false;
    uint32_t last = page->buffer_count - 1;
    RF_TRY(rf_note_miss(rf_lance_get(r, page, 0, 0, page->sizes[0], &words), &missed));
    if (r->leaf->lists)
        RF_TRY(rf_lance_get(r, page, last, 0, page->sizes[last], &rows));
    if (missed)
        return RF_AGAIN;
    size_t count = words.left / size_width(w);
    uint8_t *object;
    RF_TRY(rf_index_create(index, key, sizeof(chunk_table) + count * (8 + sizeof(chunk)), &object,
                           r->err));
    chunk_table *table = (chunk_table *)object;
    uint64_t *ends = (uint64_t *)(table + 1);
    *table = (chunk_table){count, ends, (chunk *)(ends + count)};
    if (!fill_table(w, table, words, rows)) {
        rf_index_unpin(index, index->pins.count - 1);
        return damaged(w);
    }
    rf_index_publish(index);
    *out = table;
    return RF_OK;
}

static rf_status make_dictionary(rf_lance_walk *w, const void *user, rf_lance_block *out)
{
    rf_lance_buffers buffers = {.form = RF_FORM_BLOCK, .count = 1};
    RF_TRY(rf_lance_get(w->r, w->page, 2, 0, w->page->sizes[2], buffers.items));
    return rf_lance_decode_values(w->r, rf_pb_child(w->layout, DICTIONARY_CODING), &buffers,
                                  rf_pb_number(w->layout, DICTIONARY_SIZE), &out->values);
}

/* Numbers are looked up once, so that a run of them is one excerpt. */
static rf_status look_up(rf_lance_walk *w, const rf_lance_values *dictionary,
                         rf_lance_values *values)
{
    uint8_t *data;
    uint64_t width = dictionary->width;
    RF_TRY(rf_lance_allocate(w->r, rf_mul(values->count, width), &data));
    rf_cursor indices = rf_cursor_over(values->data, values->count * values->width);
    for (uint64_t i = 0; i < values->count; i++) {
        uint64_t index = rf_take_le(&indices, values->width);
        if (index >= dictionary->count || dictionary->nulls)
            return rf_lance_damaged(w->r->err, "a page's dictionary");
        memcpy(data + i * width, dictionary->data + index * width, width);
    }
    *values = (rf_lance_values){.count = values->count, .width = width, .data = data};
    return RF_OK;
}

typedef struct wanted_chunk {
    const chunk *chunk;
    const rf_lance_block *dictionary;
} wanted_chunk;

static rf_cursor take_aligned(rf_cursor *c, uint64_t whole, uint64_t size)
{
    rf_take(c, rf_min(-(whole - c->left) % 8, c->left));
    return rf_take_cursor(c, size);
}

static rf_status make_chunk(rf_lance_walk *w, const void *user, rf_lance_block *out)
{
    const wanted_chunk *wanted = user;
    rf_lance_reader *r = w->r;
    rf_cursor c, repetition = rf_pb_child(w->layout, REPETITION_CODING);
    rf_cursor definition = rf_pb_child(w->layout, DEFINITION_CODING);
    uint64_t whole = wanted->chunk->size, sizes[RF_LANCE_CHUNK_BUFFERS];
    RF_TRY(rf_lance_get(r, w->page, 1, wanted->chunk->offset, whole, &c));
    rf_lance_buffers buffers = {.form = RF_FORM_CHUNK,
                                .count = rf_pb_number(w->layout, VALUE_BUFFERS)};
    if (buffers.count > RF_LANCE_CHUNK_BUFFERS)
        return damaged(w);
    out->levels = rf_take_u16(&c);
    uint64_t repetition_size = repetition.failed ? 0 : rf_take_u16(&c);
    uint64_t definition_size = definition.failed ? 0 : rf_take_u16(&c);
    for (size_t b = 0; b < buffers.count; b++)
        sizes[b] = rf_take_le(&c, size_width(w));
    RF_TRY(rf_lance_decode_levels(r, repetition, take_aligned(&c, whole, repetition_size),
                                  out->levels, &out->repetitions));
    RF_TRY(rf_lance_decode_levels(r, definition, take_aligned(&c, whole, definition_size),
                                  out->levels, &out->definitions));
    for (size_t b = 0; b < buffers.count; b++)
        buffers.items[b] = take_aligned(&c, whole, sizes[b]);
    RF_TRY(rf_lance_decode_values(r, rf_pb_child(w->layout, VALUE_CODING), &buffers,
                                  wanted->chunk->values, &out->values));
    if (!wanted->dictionary)
        return RF_OK;
    if (!out->values.width || out->values.width > 8)
        return damaged(w);
    return w->dictionary ? RF_OK : look_up(w, &wanted->dictionary->values, &out->values);
}

rf_status rf_lance_read_mini_block(rf_lance_walk *w, uint64_t first, uint64_t count)
{
    RF_TRY(rf_lance_walk_begin(w, rf_pb_child(w->layout, LAYERS)));
    const chunk_table *table = NULL;
    const rf_lance_block *block, *dictionary = NULL;
    rf_status status = get_table(w, &table);
    if (status >= 0 && rf_pb_has(w->layout, DICTIONARY_CODING))
        RF_TRY(rf_lance_get_block(w, RF_LANCE_DICTIONARY, 0, make_dictionary, NULL, &dictionary));
    RF_TRY(status);
    w->dictionary = dictionary && dictionary->values.offsets ? dictionary : NULL;
    if (w->dictionary && w->r->leaf->item_bytes)
        return damaged(w);

    bool is_open = false;
    for (size_t i = rf_first_above(table->ends, table->count, first); count || is_open; i++) {
        if (i == table->count)
            return damaged(w);
        RF_TRY(rf_lance_get_block(w, RF_LANCE_BLOCK, i, make_chunk,
                                  &(wanted_chunk){&table->chunks[i], dictionary}, &block));
        uint64_t start = i ? table->ends[i - 1] : 0, here = rf_min(count, table->ends[i] - first);
        if (w->r->leaf->lists && block->start_count != table->ends[i] - start)
            return damaged(w);
        if (is_open)
            RF_TRY(rf_lance_walk_rest(w, block));
        if (here)
            RF_TRY(rf_lance_walk_rows(w, block, first - start, here));
        first += here;
        count -= here;
        is_open = table->chunks[i].goes_on && first == table->ends[i];
    }
    return rf_lance_walk_end(w);
}
