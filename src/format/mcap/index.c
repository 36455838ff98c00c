/* Finding channels and messages through an index. */
#include "format/mcap/mcap.h"

/* Sets a chunk's key apart from those of its file's pages, which have a size there. */
#define CHUNK_KEY UINT64_MAX

static bool is_sound(const rf_mcap_index *index)
{
    bool ok = true;
    for (uint64_t i = 0; i < index->counts.chunks; i++) {
        const rf_mcap_chunk *chunk = &index->chunks[i];
        ok &= (chunk->compression == RF_ZSTD || chunk->compression == RF_LZ4_FRAME) &&
              chunk->size <= RF_MAX_CHUNK_BYTES;
    }
    for (uint64_t i = 0; i < index->counts.messages; i++) {
        const rf_mcap_message *m = &index->messages[i];
        ok &= m->chunk == RF_MCAP_IN_FILE ||
              (m->chunk < index->counts.chunks &&
               rf_within(m->offset, m->size, index->chunks[m->chunk].size));
    }
    return ok;
}

rf_status rf_mcap_index_parse(rf_cursor bytes, rf_mcap_index *out, rf_error *err)
{
    const uint8_t *counts = rf_take(&bytes, sizeof out->counts);
    *out = (rf_mcap_index){0};
    if (counts)
        memcpy(&out->counts, counts, sizeof out->counts);
    out->chunks = (const void *)rf_take(&bytes, rf_mul(out->counts.chunks, sizeof *out->chunks));
    out->messages =
        (const void *)rf_take(&bytes, rf_mul(out->counts.messages, sizeof *out->messages));
    out->definitions = bytes;
    if (bytes.failed || !is_sound(out))
        return rf_fail(err, RF_ERR_CORRUPT, "its index in the index folder is damaged");
    return RF_OK;
}

bool rf_mcap_next_record(rf_cursor *records, uint8_t kind, rf_cursor *body)
{
    while (records->left) {
        uint8_t own = rf_take_u8(records);
        *body = rf_take_cursor(records, rf_take_u64(records));
        if (own == kind && !records->failed)
            return true;
    }
    return false;
}

bool rf_mcap_read_channel(rf_cursor definitions, rf_cursor body, rf_mcap_channel *out)
{
    *out = (rf_mcap_channel){.id = rf_take_u16(&body)};
    uint16_t wanted = rf_take_u16(&body);
    out->topic = rf_mcap_take_string(&body);
    out->encoding = rf_mcap_take_string(&body);
    for (rf_cursor schema; wanted && rf_mcap_next_record(&definitions, RF_MCAP_SCHEMA, &schema);) {
        if (rf_take_u16(&schema) != wanted)
            continue;
        out->schema_name = rf_mcap_take_string(&schema);
        out->schema_encoding = rf_mcap_take_string(&schema);
        out->schema = rf_mcap_take_string(&schema);
        return !body.failed && !schema.failed;
    }
    return !body.failed && !wanted;
}

static rf_status get_chunk(rf_plan *plan, const rf_source *source, const rf_mcap_chunk *chunk,
                           rf_cursor *out, rf_error *err)
{
    rf_index_reader *index = plan->index;
    rf_key key = {source->id, chunk->offset, CHUNK_KEY};
    size_t pins_before = index->pins.count;
    rf_status status = rf_index_find(index, key, out, err);
    if (status != RF_ABSENT)
        return status;
    rf_cursor stored;
    uint8_t *plain;
    RF_TRY(rf_index_get(index, source, chunk->offset, chunk->stored_size, &stored, err));
    RF_TRY(rf_index_create(index, key, chunk->size, &plain, err));
    status = rf_decompress_exact(plan->codecs, (rf_compression)chunk->compression,
                                 (rf_bytes){stored.at, stored.left}, plain, chunk->size, err);
    if (status == RF_OK)
        rf_index_publish_alone(index, pins_before);
    else
        rf_index_unpin(index, pins_before);
    *out = rf_cursor_over(plain, chunk->size);
    return status;
}

rf_status rf_mcap_find_data(rf_plan *plan, const rf_source *source, const rf_mcap_chunk *chunks,
                            const rf_mcap_message *message, rf_range *out, rf_error *err)
{
    *out = (rf_range){.source = source, .offset = message->offset, .size = message->size};
    if (message->chunk == RF_MCAP_IN_FILE)
        return RF_OK;
    rf_cursor chunk;
    RF_TRY(get_chunk(plan, source, &chunks[message->chunk], &chunk, err));
    rf_take(&chunk, message->offset);
    out->data = rf_take(&chunk, message->size);
    out->is_pinned = true;
    return chunk.failed
               ? rf_fail(err, RF_ERR_CORRUPT, "%s: two chunks lie in one place", source->path)
               : RF_OK;
}
