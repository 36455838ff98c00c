#include "codec/blosc.h"

#include <blosc.h>
#include <inttypes.h>
#include <lz4.h>

#include "base/checked.h"

enum {
    FLAG_UNSPLIT = 0x10, /* otherwise a full block may hold a stream for each byte of an element */
    CODEC_SHIFT = 5,
    LONE_BLOCK_AT = RF_BLOSC_HEADER_BYTES + 4,
    NEIGHBOURS = 64,
};

static rf_status damaged(rf_error *err, const char *what)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the Blosc data is damaged: %s", what);
}

bool rf_blosc_is_verbatim(const rf_blosc *frame)
{
    return frame->flags & BLOSC_MEMCPYED;
}

uint64_t rf_blosc_table_bytes(const rf_blosc *frame)
{
    return 4 * rf_ceil_div(frame->bytes, frame->block_bytes);
}

rf_status rf_blosc_parse(rf_cursor header, uint64_t available, rf_blosc *out, rf_error *err)
{
    rf_blosc frame;
    frame.version = rf_take_u8(&header);
    frame.codec_version = rf_take_u8(&header);
    frame.flags = rf_take_u8(&header);
    frame.width = rf_take_u8(&header);
    frame.bytes = rf_take_u32(&header);
    frame.block_bytes = rf_take_u32(&header);
    frame.stored_bytes = rf_take_u32(&header);
    if (header.failed || frame.stored_bytes > available)
        return damaged(err, "it is cut short");
    if (frame.version != RF_BLOSC_VERSION)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "Blosc format version %u is not supported",
                       frame.version);
    if (!frame.width || !frame.block_bytes || frame.block_bytes > frame.bytes ||
        frame.bytes > BLOSC_MAX_BUFFERSIZE || frame.stored_bytes > INT32_MAX)
        return damaged(err, "its header has impossible sizes");
    uint64_t body = rf_blosc_is_verbatim(&frame) ? frame.bytes : rf_blosc_table_bytes(&frame);
    if (!rf_within(RF_BLOSC_HEADER_BYTES, body, frame.stored_bytes))
        return damaged(err, "it is cut short");
    *out = frame;
    return RF_OK;
}

static uint32_t load_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

rf_status rf_blosc_locate(const rf_blosc *frame, const uint8_t *table, uint64_t block,
                          uint64_t *offset, uint64_t *size, rf_error *err)
{
    uint64_t blocks = rf_blosc_table_bytes(frame) / 4;
    uint32_t start = load_u32(table + 4 * block), end = frame->stored_bytes;
    if (start < RF_BLOSC_HEADER_BYTES + 4 * blocks || start >= end)
        return damaged(err, "a block lies outside its chunk");
    /* Threads write blocks as they finish them, so the next in the table need not be the next in
     * the file. Any later start bounds this block, and the nearest is nearly always close by. */
    for (uint64_t i = rf_sub(block, NEIGHBOURS); i < rf_min(block + NEIGHBOURS, blocks); i++) {
        uint32_t other = load_u32(table + 4 * i);
        end = other > start && other < end ? other : end;
    }
    *offset = start;
    *size = rf_min(end - start, frame->block_bytes + (uint64_t)4 * frame->width);
    return RF_OK;
}

/* One LZ4 stream a block and nothing to unshuffle, as with 8-bit images. */
static bool is_bare_lz4(const rf_blosc *frame)
{
    bool one_stream_in_order =
        frame->width == 1 || (frame->flags & FLAG_UNSPLIT && !(frame->flags & BLOSC_DOSHUFFLE));
    return frame->flags >> CODEC_SHIFT == BLOSC_LZ4_FORMAT && one_stream_in_order &&
           !(frame->flags & BLOSC_DOBITSHUFFLE);
}

uint64_t rf_blosc_scratch_bytes(const rf_blosc *frame, uint64_t span_size)
{
    return is_bare_lz4(frame) ? 0 : LONE_BLOCK_AT + span_size;
}

/* LZ4 can stop at the last wanted byte, which saves a quarter of the work for a typical frame. */
static rf_status decode_bare_lz4(rf_bytes span, uint8_t *out, size_t bytes, size_t wanted,
                                 rf_error *err)
{
    rf_cursor c = rf_cursor_over(span.data, span.size);
    uint32_t size = rf_take_u32(&c);
    const char *stream = (const char *)rf_take(&c, size);
    if (!stream)
        return damaged(err, "a block is cut short");
    if (size == bytes) { /* it did not compress */
        memcpy(out, stream, wanted);
        return RF_OK;
    }
    int got = wanted == bytes ? LZ4_decompress_safe(stream, (char *)out, (int)size, (int)bytes)
                              : LZ4_decompress_safe_partial(stream, (char *)out, (int)size,
                                                            (int)wanted, (int)bytes);
    return got >= (int)wanted ? RF_OK : damaged(err, "a block does not decode");
}

static rf_status run_library(const uint8_t *frame, uint8_t *out, size_t bytes, rf_error *err)
{
    int got = blosc_decompress_ctx(frame, out, bytes, 1);
    return got == (int)bytes ? RF_OK : damaged(err, "a block does not decode");
}

rf_status rf_blosc_decode_block(const rf_blosc *frame, uint64_t block, rf_bytes span, uint8_t *out,
                                size_t wanted, uint8_t *scratch, rf_error *err)
{
    uint32_t bytes =
        (uint32_t)rf_min(frame->block_bytes, frame->bytes - block * frame->block_bytes);
    if (is_bare_lz4(frame))
        return decode_bare_lz4(span, out, bytes, wanted, err);

    /* The library takes only whole frames, so make one of this block. A short last block is never
     * split, and the library could not tell that from the new frame's sizes. */
    uint8_t flags = frame->flags | (bytes < frame->block_bytes ? FLAG_UNSPLIT : 0);
    const uint8_t head[] = {frame->version, frame->codec_version, flags, frame->width};
    const uint32_t sizes[] = {bytes, bytes, (uint32_t)(LONE_BLOCK_AT + span.size), LONE_BLOCK_AT};
    memcpy(scratch, head, sizeof head);
    memcpy(scratch + sizeof head, sizes, sizeof sizes);
    memcpy(scratch + LONE_BLOCK_AT, span.data, span.size);
    return run_library(scratch, out, bytes, err);
}

rf_status rf_blosc_decode(rf_bytes in, uint8_t *out, size_t *size, rf_error *err)
{
    rf_blosc frame;
    RF_TRY(rf_blosc_parse(rf_cursor_over(in.data, in.size), in.size, &frame, err));
    if (frame.bytes > *size)
        return damaged(err, "it claims to hold more than its chunk");
    *size = frame.bytes;
    return run_library(in.data, out, frame.bytes, err);
}
