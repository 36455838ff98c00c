/* From a file's records to its index. */
#include <inttypes.h>
#include <libdeflate.h>

#include "codec/video_packets.h"
#include "format/mcap/mcap.h"
#include "format/message/message.h"
#include "format/wire/protobuf.h"
#include "io/window.h"

#define RECORD_HEAD_BYTES 9
#define IDS (UINT16_MAX + 1)
#define MOST_DEFINITIONS 4096
#define MOST_DEFINITION_BYTES RF_MIB(64)

typedef struct video_channel {
    uint16_t id;
    rf_message_schema schema;
} video_channel;

typedef struct scanner {
    rf_window_reader window;
    rf_error *err;
    rf_codecs codecs;
    uint64_t offset; /* of the record at hand */
    RF_VEC(rf_mcap_chunk) chunks;
    RF_VEC(rf_mcap_message) messages;
    rf_byte_vec definitions, plain;
    size_t definition_count;
    uint8_t is_defined[2][IDS / 8]; /* schemas, and channels */
    RF_VEC(video_channel) videos;
} scanner;

/* Where records lie: in a chunk that has been inflated, or in the file. */
typedef struct home {
    uint32_t chunk;
    const uint8_t *start;
} home;

static rf_status damaged(const scanner *s, const char *what)
{
    return rf_fail(s->err, RF_ERR_CORRUPT, "the record at byte %" PRIu64 " %s", s->offset, what);
}

/* Only the packets tell which are key frames, so this is the time to look. */
static rf_status note_video_channel(scanner *s, rf_cursor body)
{
    rf_mcap_channel channel;
    if (!rf_mcap_read_channel(rf_cursor_over(s->definitions.items, s->definitions.count), body,
                              &channel) ||
        !rf_message_type_is(channel.schema_name, "CompressedVideo"))
        return RF_OK;
    video_channel *video = RF_VEC_PUSH(s->videos);
    if (!video)
        return rf_no_memory(s->err);
    *video = (video_channel){.id = channel.id};
    rf_status status =
        rf_message_schema_parse(channel.encoding, channel.schema_encoding, channel.schema_name,
                                channel.schema, &video->schema, s->err);
    if (status != RF_OK)
        rf_message_schema_free(&s->videos.items[--s->videos.count].schema);
    return rf_is_lasting_fault(status) ? RF_OK : status;
}

/* Chunks and the summary may repeat them. */
static rf_status add_definition(scanner *s, uint8_t kind, rf_cursor body)
{
    rf_cursor head = body;
    uint16_t id = rf_take_u16(&head);
    uint8_t *seen = &s->is_defined[kind == RF_MCAP_CHANNEL][id / 8], bit = (uint8_t)(1 << id % 8);
    if (*seen & bit)
        return RF_OK;
    *seen |= bit;
    if (++s->definition_count > MOST_DEFINITIONS ||
        s->definitions.count + body.left > MOST_DEFINITION_BYTES)
        return rf_fail(s->err, RF_ERR_UNSUPPORTED,
                       "it has over 4,096 schemas and channels, or over 64 MiB of them");
    if (!RF_VEC_APPEND(s->definitions, &kind, 1) ||
        !RF_VEC_APPEND(s->definitions, &(uint64_t){body.left}, sizeof(uint64_t)) ||
        !RF_VEC_APPEND(s->definitions, body.at, body.left))
        return rf_no_memory(s->err);
    return kind == RF_MCAP_CHANNEL ? note_video_channel(s, body) : RF_OK;
}

static rf_status mark_packet(const scanner *s, rf_cursor data, rf_mcap_message *message)
{
    for (size_t i = 0; i < s->videos.count; i++) {
        const rf_message_schema *schema = &s->videos.items[i].schema;
        rf_bytes format, packet;
        if (s->videos.items[i].id != message->channel)
            continue;
        rf_status status = rf_message_bytes(schema, data, "format", NULL, &format, s->err);
        if (status == RF_OK)
            status = rf_message_bytes(schema, data, "data", NULL, &packet, s->err);
        if (status == RF_OK)
            message->video = (uint16_t)rf_packet_marks_of(rf_video_codec_named(format), packet);
        return rf_is_lasting_fault(status) ? RF_OK : status;
    }
    return RF_OK;
}

static rf_status add_message(scanner *s, home in, rf_cursor body)
{
    rf_mcap_message message = {.chunk = in.chunk, .channel = rf_take_u16(&body)};
    rf_take_u32(&body); /* its number */
    message.log_time = rf_take_u64(&body);
    message.publish_time = rf_take_u64(&body);
    if (body.failed)
        return damaged(s, "has a message that is cut short");
    message.size = (uint32_t)body.left;
    message.offset = in.chunk == RF_MCAP_IN_FILE ? rf_window_offset_of(&s->window, body.at)
                                                 : (uint64_t)(body.at - in.start);
    if (s->messages.count * sizeof message > RF_MAX_INDEX_BYTES)
        return rf_fail(s->err, RF_ERR_UNSUPPORTED, "its index would take more than 512 MiB");
    RF_TRY(mark_packet(s, body, &message));
    return RF_VEC_APPEND(s->messages, &message, 1) ? RF_OK : rf_no_memory(s->err);
}

static rf_status add_record(scanner *s, home in, uint8_t kind, rf_cursor body)
{
    if (kind == RF_MCAP_SCHEMA || kind == RF_MCAP_CHANNEL)
        return add_definition(s, kind, body);
    return kind == RF_MCAP_MESSAGE ? add_message(s, in, body) : RF_OK;
}

static rf_status inflate(scanner *s, rf_cursor compression, uint64_t size, rf_cursor *records)
{
    bool is_zstd = rf_pb_equals(compression, "zstd");
    if (!is_zstd && !rf_pb_equals(compression, "lz4"))
        return rf_fail(s->err, RF_ERR_UNSUPPORTED,
                       "a chunk is compressed with neither zstd nor lz4");
    if (size > RF_MAX_CHUNK_BYTES)
        return damaged(s, "is a chunk over the limit of 1 GiB");
    rf_mcap_chunk chunk = {.offset = rf_window_offset_of(&s->window, records->at),
                           .stored_size = (uint32_t)records->left,
                           .size = (uint32_t)size,
                           .compression = is_zstd ? RF_ZSTD : RF_LZ4_FRAME};
    s->plain.count = 0;
    if (!RF_VEC_APPEND(s->plain, NULL, size) || !RF_VEC_APPEND(s->chunks, &chunk, 1))
        return rf_no_memory(s->err);
    rf_bytes stored = {records->at, records->left};
    *records = rf_cursor_over(s->plain.items, size);
    return rf_decompress_exact(&s->codecs, (rf_compression)chunk.compression, stored,
                               s->plain.items, size, s->err);
}

static rf_status add_chunk(scanner *s, rf_cursor body)
{
    rf_take(&body, 2 * sizeof(uint64_t)); /* its first and last times */
    uint64_t size = rf_take_u64(&body);
    uint32_t crc = rf_take_u32(&body);
    rf_cursor compression = rf_mcap_take_string(&body);
    rf_cursor records = rf_take_cursor(&body, rf_take_u64(&body));
    if (body.failed)
        return damaged(s, "is a chunk that is cut short");
    if (!size)
        return RF_OK;
    home in = {.chunk = RF_MCAP_IN_FILE};
    if (compression.left) {
        RF_TRY(inflate(s, compression, size, &records));
        in = (home){(uint32_t)s->chunks.count - 1, records.at};
    }
    if (crc && crc != libdeflate_crc32(0, records.at, records.left))
        return damaged(s, "is a chunk that does not match its checksum");
    while (records.left) {
        uint8_t kind = rf_take_u8(&records);
        rf_cursor inner = rf_take_cursor(&records, rf_take_u64(&records));
        if (records.failed)
            return damaged(s, "is a chunk with a damaged record");
        RF_TRY(add_record(s, in, kind, inner));
    }
    return RF_OK;
}

/* RF_ABSENT if the file ends first. A recorder that crashes may also leave zeros. */
static rf_status add_records(scanner *s, bool *has_all_data)
{
    rf_cursor bytes;
    rf_status status = rf_window_get(&s->window, 0, strlen(RF_MCAP_MAGIC), &bytes, s->err);
    if (status == RF_ABSENT || (status == RF_OK && !rf_take_magic(&bytes, RF_MCAP_MAGIC)))
        return rf_fail(s->err, RF_ERR_FORMAT, "it is not an MCAP file");
    RF_TRY(status);
    for (s->offset = strlen(RF_MCAP_MAGIC);;) {
        RF_TRY(rf_window_get(&s->window, s->offset, RECORD_HEAD_BYTES, &bytes, s->err));
        uint8_t kind = rf_take_u8(&bytes);
        uint64_t size = rf_take_u64(&bytes), start = s->offset + RECORD_HEAD_BYTES;
        if (!kind || !rf_within(start, size, s->window.source->size))
            return RF_ABSENT;
        *has_all_data |= kind == RF_MCAP_DATA_END || kind == RF_MCAP_FOOTER;
        if (kind == RF_MCAP_FOOTER)
            return RF_OK;
        if (kind >= RF_MCAP_SCHEMA && kind <= RF_MCAP_CHUNK) {
            if (size > RF_MAX_CHUNK_BYTES)
                return damaged(s, "is over the limit of 1 GiB");
            RF_TRY(rf_window_get(&s->window, start, size, &bytes, s->err));
            RF_TRY(kind == RF_MCAP_CHUNK
                       ? add_chunk(s, bytes)
                       : add_record(s, (home){.chunk = RF_MCAP_IN_FILE}, kind, bytes));
        }
        s->offset = start + size;
    }
}

/* A file that still ends as one should was not cut off, but has a damaged record. */
static rf_status check_is_cut(scanner *s)
{
    rf_cursor tail;
    uint64_t size = s->window.source->size, magic = strlen(RF_MCAP_MAGIC);
    if (size < s->offset + RECORD_HEAD_BYTES + magic)
        return RF_OK;
    RF_TRY(rf_window_get(&s->window, size - magic, magic, &tail, s->err));
    return rf_take_magic(&tail, RF_MCAP_MAGIC) ? damaged(s, "is damaged") : RF_OK;
}

rf_status rf_mcap_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                       rf_error *err)
{
    scanner s = {.window = {.reader = reader, .source = source}, .err = err};
    bool has_all_data = false;
    rf_status status = add_records(&s, &has_all_data);
    if (status == RF_ABSENT)
        status = has_all_data ? RF_OK : check_is_cut(&s);
    rf_mcap_counts counts = {s.chunks.count, s.messages.count, !has_all_data};
    if (status == RF_OK &&
        !(RF_VEC_APPEND(*out, &counts, sizeof counts) &&
          RF_VEC_APPEND(*out, s.chunks.items, s.chunks.count * sizeof *s.chunks.items) &&
          RF_VEC_APPEND(*out, s.messages.items, s.messages.count * sizeof *s.messages.items) &&
          RF_VEC_APPEND(*out, s.definitions.items, s.definitions.count)))
        status = rf_no_memory(err);
    for (size_t i = 0; i < s.videos.count; i++)
        rf_message_schema_free(&s.videos.items[i].schema);
    rf_codecs_destroy(&s.codecs);
    rf_free(s.videos.items);
    rf_window_end(&s.window);
    rf_free(s.chunks.items);
    rf_free(s.messages.items);
    rf_free(s.definitions.items);
    rf_free(s.plain.items);
    return status;
}
