#include "base/number.h"
#include "format/parquet/reader.h"

#define MOST_SLOTS ((uint64_t)1 << 28)
#define UNIX_JULIAN_DAY 2440588u
#define DAY_NS 86400000000000u

typedef struct draft {
    rf_parquet_reader *r;
    size_t width;
    uint64_t slots, values;
    uint8_t *rep, *def, *data; /* the last has only the values that are there */
    uint8_t *dictionary;
    uint64_t dictionary_count;
    rf_parquet_body *bodies;
    uint32_t body_count;
} draft;

/* Notes what will be needed to get at its values without the block's copy, and lets go of that. */
static rf_status leave_in_file(rf_parquet_reader *r, rf_parquet_body *body, rf_bytes stored)
{
    uint32_t *starts;
    body->data = NULL;
    if (!body->is_compressed || r->chunk->codec != RF_PARQUET_SNAPPY)
        return RF_OK;
    RF_TRY(rf_parquet_take(r, rf_parquet_blocks_bytes(body), &starts));
    rf_bytes stream = {stored.data + stored.size - body->stored_size, body->stored_size};
    body->snappy_blocks = rf_snappy_find_blocks(stream, body->size, starts) ? starts : NULL;
    return RF_OK;
}

static rf_status add_page(draft *d, const rf_parquet_page *page, rf_bytes stored, uint64_t offset)
{
    rf_parquet_reader *r = d->r;
    rf_parquet_values v = {.body = &d->bodies[d->body_count], .body_number = d->body_count};
    RF_TRY(rf_parquet_open_page(r, page, stored, offset, d->rep + d->slots,
                                page->is_data ? d->def + d->slots : NULL, v.body, &v.in));
    if (page->is_data) {
        for (size_t i = 0; i < page->slots; i++)
            v.count += d->def[d->slots + i] == r->leaf->def;
        v.encoding = page->encoding;
        v.dictionary = d->dictionary;
        v.dictionary_count = d->dictionary_count;
        v.out = d->data + d->values * d->width;
        d->slots += page->slots;
        d->values += v.count;
    } else {
        v.count = d->dictionary_count = page->slots;
        RF_TRY(rf_parquet_take(r, v.count * d->width, &d->dictionary));
        v.out = d->dictionary;
    }
    RF_TRY(rf_parquet_decode_values(r, &v));
    if (!rf_dtype_is_text(r->leaf->dtype) || rf_parquet_uses_dictionary(page))
        return RF_OK;
    d->body_count++;
    return rf_parquet_has_large_values(r) && v.body->stored_size ? leave_in_file(r, v.body, stored)
                                                                 : RF_OK;
}

/* With no space made yet, it only counts. */
static rf_status add_pages(draft *d, rf_cursor c, uint64_t offset)
{
    for (const uint8_t *start = c.at; c.left;) {
        rf_parquet_page page = rf_parquet_take_header(&c);
        const uint8_t *stored = rf_take(&c, page.size);
        if (c.failed || d->slots > MOST_SLOTS || d->body_count == UINT32_MAX)
            return rf_parquet_damaged(d->r->err, "a page's header");
        if (!d->data) {
            d->slots += page.is_data ? page.slots : 0;
            d->body_count++;
        } else if (page.is_data || page.is_dictionary) {
            RF_TRY(add_page(d, &page, (rf_bytes){stored, page.size},
                            offset + (uint64_t)(stored - start)));
        }
    }
    return RF_OK;
}

static rf_status decode(draft *d, const rf_parquet_segment *segment)
{
    rf_parquet_reader *r = d->r;
    uint64_t offsets[] = {r->chunk->offset, segment->offset};
    uint64_t sizes[] = {segment->dictionary_size, segment->size};
    rf_cursor parts[2];
    bool missed = false;
    for (size_t i = 0; i < 2; i++)
        RF_TRY(rf_note_miss(
            rf_index_get(r->plan->index, r->source, offsets[i], sizes[i], &parts[i], r->err),
            &missed));
    /* Before the bytes are fetched, and as one amount, which tells the planner what it is short of.
     */
    uint64_t bytes =
        rf_min(rf_add(segment->plain_size, segment->slots * (6 + 2 * d->width)) + sizes[0],
               RF_MAX_CHUNK_BYTES);
    RF_TRY(rf_index_charge(r->plan->index, bytes));
    rf_index_refund(r->plan->index, bytes);
    for (size_t i = 0; !missed && i < 2; i++)
        RF_TRY(add_pages(d, parts[i], offsets[i]));
    if (missed)
        return RF_AGAIN;
    if (d->slots > r->chunk->slots || d->slots < segment->rows)
        return rf_parquet_damaged(r->err, "a column's count of values");
    RF_TRY(rf_parquet_take(r, d->slots, &d->rep));
    RF_TRY(rf_parquet_take(r, d->slots, &d->def));
    RF_TRY(rf_parquet_take(r, d->body_count * sizeof *d->bodies, &d->bodies));
    RF_TRY(rf_parquet_take(r, d->slots * d->width, &d->data));
    d->slots = d->body_count = 0;
    for (size_t i = 0; i < 2; i++)
        RF_TRY(add_pages(d, parts[i], offsets[i]));
    uint64_t rows = 0;
    for (size_t i = 0; i < d->slots; i++)
        rows += !d->rep[i];
    return rows == segment->rows && !*d->rep
               ? RF_OK
               : rf_parquet_damaged(r->err, "a column's count of rows");
}

static bool is_regular(const draft *d, uint64_t rows)
{
    rf_parquet_pattern pattern = d->r->pattern;
    if (d->values != d->slots || d->slots != rf_mul(rows, pattern.slots))
        return false;
    for (uint64_t at = 0; pattern.slots > 1 && at < d->slots; at += pattern.slots)
        if (memcmp(d->rep + at, pattern.reps, pattern.slots) != 0)
            return false;
    return true;
}

static void convert(const rf_parquet_reader *r, const uint8_t *stored, uint8_t *out, size_t size)
{
    uint64_t words[2] = {0};
    memcpy(words, stored, rf_parquet_value_bytes(r->leaf));
    if (r->leaf->type == RF_PARQUET_INT96)
        words[0] += (words[1] - UNIX_JULIAN_DAY) * DAY_NS;
    if (r->dtype != r->leaf->dtype)
        rf_set_number(r->dtype, words, 0, rf_number_at(r->leaf->dtype, words, 0));
    memcpy(out, words, size);
}

static void spread(const draft *d, uint8_t *out, size_t size)
{
    const rf_parquet_reader *r = d->r;
    if (d->values == d->slots && size == d->width && r->dtype == r->leaf->dtype) {
        memcpy(out, d->data, d->slots * size);
        return;
    }
    for (size_t slot = 0, value = 0; slot < d->slots; slot++, out += size) {
        if (d->def[slot] == r->leaf->def)
            convert(r, d->data + value++ * d->width, out, size);
        else if (!rf_fill_nan(r->dtype, out, size))
            memset(out, 0, size);
    }
}

/* Makes space for the next part of an object, which is copied if it is given. With no object yet,
 * it only counts. */
static void *lay(uint8_t *object, uint64_t *used, const void *data, uint64_t size)
{
    uint8_t *at = object ? object + *used : NULL;
    if (at && data)
        memcpy(at, data, size);
    *used += rf_round_up(size, 8);
    return at;
}

static uint64_t lay_block(const draft *d, uint64_t rows, bool has_levels, uint8_t *object)
{
    size_t size = rf_dtype_is_text(d->r->dtype) ? d->width : rf_dtype_size(d->r->dtype);
    uint64_t used = sizeof(rf_parquet_block);
    uint8_t *values = lay(object, &used, NULL, d->slots * size);
    rf_parquet_body *bodies = lay(object, &used, d->bodies, d->body_count * sizeof *bodies);
    for (size_t i = 0; i < d->body_count; i++) {
        rf_parquet_body body = d->bodies[i];
        if (body.data)
            body.data = lay(object, &used, body.data, body.size);
        if (body.snappy_blocks)
            body.snappy_blocks =
                lay(object, &used, body.snappy_blocks, rf_parquet_blocks_bytes(&body));
        if (object)
            bodies[i] = body;
    }
    rf_parquet_block block = {.values = values, .bodies = bodies};
    if (has_levels) {
        uint32_t *starts = lay(object, &used, NULL, (rows + 1) * sizeof *starts);
        block.starts = starts;
        block.rep = lay(object, &used, d->rep, d->slots);
        block.def = lay(object, &used, d->def, d->slots);
        for (uint32_t slot = 0; starts && slot <= d->slots; slot++)
            if (slot == d->slots || !d->rep[slot])
                *starts++ = slot;
    }
    if (object) {
        memcpy(object, &block, sizeof block);
        spread(d, values, size);
    }
    return used;
}

/* A file may have another type than its column. Floats may round, but integers must be exact. */
static rf_status check_converted(const draft *d)
{
    const rf_parquet_reader *r = d->r;
    for (size_t i = 0; r->dtype != r->leaf->dtype && !rf_dtype_is_float(r->dtype) && i < d->values;
         i++) {
        uint64_t words[2] = {0};
        memcpy(words, d->data + i * d->width, rf_min(d->width, sizeof words));
        double value = rf_number_at(r->leaf->dtype, words, 0);
        if (rf_number_as(r->dtype, value) != value)
            return rf_fail(r->err, RF_ERR_CORRUPT,
                           "the column has the value %g there, but it is %s, as in the first file",
                           value, rf_dtype_name(r->dtype));
    }
    return RF_OK;
}

static rf_status make_block(rf_parquet_reader *r, const rf_parquet_segment *segment, rf_key key,
                            rf_cursor *out)
{
    rf_index_reader *index = r->plan->index;
    size_t pins_before = index->pins.count;
    draft d = {.r = r, .width = rf_parquet_value_bytes(r->leaf)};
    RF_TRY(decode(&d, segment));
    RF_TRY(check_converted(&d));
    bool has_levels = !is_regular(&d, segment->rows);
    uint64_t size = lay_block(&d, segment->rows, has_levels, NULL);
    uint8_t *object;
    RF_TRY(rf_index_create(index, key, size, &object, r->err));
    *out = rf_cursor_over(object, lay_block(&d, segment->rows, has_levels, object));
    rf_index_publish_alone(index, pins_before);
    return RF_OK;
}

rf_status rf_parquet_block_get(rf_parquet_reader *r, const rf_parquet_segment *segment,
                               const rf_parquet_block **out)
{
    rf_key key = rf_parquet_key(r, RF_PARQUET_BLOCK, segment->first_row);
    rf_cursor object = {0};
    rf_status status = rf_index_find(r->plan->index, key, &object, r->err);
    if (status == RF_ABSENT) {
        status = make_block(r, segment, key, &object);
        rf_scratch_free(&r->scratch, r->plan->index);
    }
    *out = (const rf_parquet_block *)object.at;
    return status;
}

rf_status rf_parquet_body_get(rf_parquet_reader *r, const rf_parquet_body *body,
                              const uint8_t **out)
{
    rf_index_reader *index = r->plan->index;
    rf_key key = rf_parquet_key(r, RF_PARQUET_BODY, body->offset);
    rf_cursor bytes = {0};
    size_t pins_before = index->pins.count;
    rf_status status = body->is_compressed ? rf_index_find(index, key, &bytes, r->err) : RF_ABSENT;
    *out = bytes.at;
    if (status != RF_ABSENT)
        return status == RF_OK && bytes.left != body->size ? rf_parquet_damaged(r->err, "a page")
                                                           : status;
    RF_TRY(rf_index_get(index, r->source, body->offset, body->stored_size, &bytes, r->err));
    *out = bytes.at;
    if (!body->is_compressed)
        return RF_OK;
    uint8_t *plain;
    RF_TRY(rf_index_create(index, key, body->size, &plain, r->err));
    status = rf_parquet_decompress(r, (rf_bytes){bytes.at, bytes.left}, plain, body->size);
    if (status == RF_OK)
        rf_index_publish_alone(index, pins_before);
    else
        rf_index_unpin(index, pins_before);
    *out = plain;
    return status;
}
