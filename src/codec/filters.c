#include "codec/filters.h"

#include "base/checked.h"
#include "codec/blosc.h"
#include "codec/blosc2.h"
#include "codec/crc32c.h"
#include "codec/fletcher.h"
#include "codec/image.h"
#include "codec/jpegxl.h"
#include "codec/shuffle.h"

/* One filter's work. `size` is the capacity of `out`, and then what was written. */
typedef struct stage {
    const rf_filter *filter;
    const rf_transposition *transposition;
    rf_codecs *codecs;
    rf_bytes in;
    uint8_t *out, *spare;
    size_t size;
} stage;

const char *rf_filter_name(rf_filter_kind kind)
{
    static const char *const names[] = {
        [RF_FILTER_GZIP] = "gzip",
        [RF_FILTER_SHUFFLE] = "shuffle",
        [RF_FILTER_FLETCHER32] = "fletcher32",
        [RF_FILTER_LZF] = "lzf",
        [RF_FILTER_LZ4] = "lz4",
        [RF_FILTER_ZSTD] = "zstd",
        [RF_FILTER_BLOSC] = "blosc",
        [RF_FILTER_BITSHUFFLE] = "bitshuffle",
        [RF_FILTER_BITSHUFFLE_LZ4] = "bitshuffle+lz4",
        [RF_FILTER_BITSHUFFLE_ZSTD] = "bitshuffle+zstd",
        [RF_FILTER_GZIP_FILE] = "gzip",
        [RF_FILTER_DEFLATE] = "deflated",
        [RF_FILTER_SIZED_LZ4] = "lz4",
        [RF_FILTER_CRC32C] = "crc32c",
        [RF_FILTER_JPEGXL] = "JPEG XL",
        [RF_FILTER_IMAGE] = "JPEG or PNG",
        [RF_FILTER_BLOSC2] = "blosc2",
        [RF_FILTER_TRANSPOSE] = "transposed",
    };
    return names[kind];
}

uint64_t rf_filters_stored_bound(uint64_t chunk_bytes)
{
    return rf_round_up(chunk_bytes + chunk_bytes / 16 + 1024, 64);
}

/* Of all the compressors zstd packs closest: 128 KiB of one value into 4 bytes. */
uint64_t rf_filters_plain_bound(const rf_filters *filters, uint64_t stored_bytes)
{
    for (uint32_t i = 0; i < filters->count; i++) {
        rf_filter_kind kind = filters->items[i].kind;
        if (kind == RF_FILTER_JPEGXL || kind == RF_FILTER_IMAGE || kind == RF_FILTER_BLOSC2)
            stored_bytes = rf_mul(stored_bytes, UINT64_MAX);
        else if (kind != RF_FILTER_SHUFFLE && kind != RF_FILTER_BITSHUFFLE &&
                 kind != RF_FILTER_FLETCHER32 && kind != RF_FILTER_CRC32C)
            stored_bytes = rf_mul(stored_bytes, RF_KIB(64));
    }
    return stored_bytes;
}

static bool needs_spare(rf_filter_kind kind)
{
    return kind == RF_FILTER_BITSHUFFLE_LZ4 || kind == RF_FILTER_BITSHUFFLE_ZSTD;
}

/* Stages take turns to write to two buffers. A checksum writes nothing. */
static unsigned turn_buffers(const rf_filters *filters)
{
    unsigned writers = 0;
    for (uint32_t i = 0; i < filters->count; i++)
        writers += filters->items[i].kind != RF_FILTER_FLETCHER32 &&
                   filters->items[i].kind != RF_FILTER_CRC32C;
    return (unsigned)rf_min(writers, 2);
}

uint64_t rf_filters_scratch_bytes(const rf_filters *filters, uint64_t chunk_bytes)
{
    bool spare = false;
    for (uint32_t i = 0; i < filters->count; i++)
        spare |= needs_spare(filters->items[i].kind);
    return (turn_buffers(filters) + spare) * rf_filters_stored_bound(chunk_bytes);
}

static rf_status damaged(const stage *s, rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the %s data is damaged", rf_filter_name(s->filter->kind));
}

static rf_status verify_fletcher32(rf_bytes *bytes, rf_error *err)
{
    rf_cursor c = rf_cursor_over(bytes->data, bytes->size);
    bytes->size = rf_sub(bytes->size, 4);
    rf_take(&c, bytes->size);
    uint32_t stored = rf_take_u32(&c), sum = rf_fletcher32(bytes->data, bytes->size);
    /* Before HDF5 1.6.3 the bytes of each half were the other way round. */
    uint32_t old_sum = (sum & 0x00ff00ffu) << 8 | (sum >> 8 & 0x00ff00ffu);
    if (c.failed || (stored != sum && stored != old_sum))
        return rf_fail(err, RF_ERR_CORRUPT, "a chunk is damaged: its Fletcher32 checksum is wrong");
    return RF_OK;
}

static rf_bytes take_block(rf_cursor *c)
{
    rf_cursor block = rf_take_cursor(c, rf_take_be32(c));
    return (rf_bytes){block.at, block.left};
}

static rf_status undo_lz4(stage *s, rf_error *err)
{
    rf_cursor c = rf_cursor_over(s->in.data, s->in.size);
    uint64_t total = rf_take_be64(&c), block_bytes = rf_take_be32(&c);
    if (c.failed || total > s->size || !block_bytes)
        return damaged(s, err);
    for (uint64_t at = 0; at < total; at += block_bytes) {
        size_t bytes = rf_min(block_bytes, total - at);
        rf_bytes block = take_block(&c);
        if (c.failed)
            return damaged(s, err);
        if (block.size == bytes) /* it did not compress */
            memcpy(s->out + at, block.data, bytes);
        else
            RF_TRY(rf_decompress_exact(s->codecs, RF_LZ4_BLOCK, block, s->out + at, bytes, err));
    }
    s->size = total;
    return RF_OK;
}

/* Blocks hold a multiple of 8 elements. The last few elements follow them as they are. */
static rf_status undo_bitshuffle(stage *s, rf_error *err)
{
    rf_cursor c = rf_cursor_over(s->in.data, s->in.size);
    bool compressed = needs_spare(s->filter->kind);
    rf_compression codec = s->filter->kind == RF_FILTER_BITSHUFFLE_LZ4 ? RF_LZ4_BLOCK : RF_ZSTD;
    uint64_t width = s->filter->width, total = s->in.size, block = s->filter->block;
    if (!width)
        return damaged(s, err);
    if (compressed) {
        total = rf_take_be64(&c);
        block = rf_take_be32(&c) / width;
    }
    if (!block)
        block = rf_max(8192 / width / 8 * 8, 128);
    if (total > s->size || block % 8)
        return damaged(s, err);

    uint64_t shuffled = total / width / 8 * 8;
    for (uint64_t at = 0; at < shuffled; at += block) {
        size_t count = rf_min(block, shuffled - at);
        const uint8_t *bits = compressed ? s->spare : rf_take(&c, count * width);
        if (compressed)
            RF_TRY(rf_decompress_exact(s->codecs, codec, take_block(&c), s->spare, count * width,
                                       err));
        rf_unshuffle_bits(s->out + at * width, bits, count, width);
    }
    const uint8_t *rest = rf_take(&c, total - shuffled * width);
    if (!rest)
        return damaged(s, err);
    memcpy(s->out + shuffled * width, rest, total - shuffled * width);
    s->size = total;
    return RF_OK;
}

static rf_status undo_image(stage *s, rf_error *err)
{
    rf_image_info info;
    RF_TRY(rf_image_describe(s->codecs, s->in, &info, err));
    uint64_t size = rf_image_bytes(info);
    if (size > s->size)
        return damaged(s, err);
    s->size = size;
    return rf_image_decode(s->codecs, s->in, info, s->out, err);
}

void rf_undo_transposition(const rf_transposition *t, size_t width, const uint8_t *in, uint8_t *out)
{
    uint64_t steps[RF_MAX_RANK], index[RF_MAX_RANK] = {0}, bytes = width;
    for (uint32_t d = t->rank; d--; bytes *= t->shape[t->order[d]])
        steps[t->order[d]] = bytes;
    for (uint64_t to = 0, from = 0; to < bytes; to += width) {
        memcpy(out + to, in + from, width);
        for (uint32_t d = t->rank; d--; index[d] = 0) {
            from += steps[d];
            if (++index[d] < t->shape[d])
                break;
            from -= steps[d] * t->shape[d];
        }
    }
}

static rf_status undo_transposition(stage *s, rf_error *err)
{
    uint64_t bytes = s->filter->width;
    for (uint32_t d = 0; d < s->transposition->rank; d++)
        bytes = rf_mul(bytes, s->transposition->shape[d]);
    if (!bytes || bytes != s->in.size || bytes > s->size)
        return damaged(s, err);
    s->size = bytes;
    rf_undo_transposition(s->transposition, s->filter->width, s->in.data, s->out);
    return RF_OK;
}

static rf_status undo(stage *s, rf_error *err)
{
    switch (s->filter->kind) {
    case RF_FILTER_GZIP:
        return rf_decompress(s->codecs, RF_ZLIB, s->in, s->out, &s->size, err);
    case RF_FILTER_GZIP_FILE:
        return rf_decompress(s->codecs, RF_GZIP, s->in, s->out, &s->size, err);
    case RF_FILTER_DEFLATE:
        return rf_decompress(s->codecs, RF_DEFLATE, s->in, s->out, &s->size, err);
    case RF_FILTER_SIZED_LZ4:
        return s->in.size < 4 ? damaged(s, err)
                              : rf_decompress(s->codecs, RF_LZ4_BLOCK,
                                              (rf_bytes){s->in.data + 4, s->in.size - 4}, s->out,
                                              &s->size, err);
    case RF_FILTER_JPEGXL:
        return rf_jpegxl_decode(s->in, s->filter->width, s->out, &s->size, err);
    case RF_FILTER_IMAGE:
        return undo_image(s, err);
    case RF_FILTER_LZF:
        return rf_decompress(s->codecs, RF_LZF, s->in, s->out, &s->size, err);
    case RF_FILTER_ZSTD:
        return rf_decompress(s->codecs, RF_ZSTD, s->in, s->out, &s->size, err);
    case RF_FILTER_LZ4:
        return undo_lz4(s, err);
    case RF_FILTER_BLOSC:
        return rf_blosc_decode(s->in, s->out, &s->size, err);
    case RF_FILTER_BLOSC2:
        return rf_blosc2_decode(s->in, s->out, &s->size, err);
    case RF_FILTER_TRANSPOSE:
        return undo_transposition(s, err);
    case RF_FILTER_SHUFFLE:
        if (s->in.size > s->size)
            return damaged(s, err);
        s->size = s->in.size;
        rf_unshuffle_bytes(s->out, s->in.data, s->size, s->filter->width);
        return RF_OK;
    default:
        return undo_bitshuffle(s, err);
    }
}

rf_status rf_filters_undo_unsized(const rf_filters *filters, uint32_t skipped, rf_codecs *codecs,
                                  rf_bytes *bytes, size_t capacity, uint8_t *scratch, rf_error *err)
{
    rf_bytes in = *bytes;
    size_t turn = 0;
    capacity = rf_filters_stored_bound(capacity);
    for (uint32_t i = filters->count; i-- > 0;) {
        const rf_filter *filter = &filters->items[i];
        if (skipped >> i & 1 || (filter->kind == RF_FILTER_SHUFFLE && filter->width <= 1))
            continue;
        if (filter->kind == RF_FILTER_FLETCHER32) {
            RF_TRY(verify_fletcher32(&in, err));
            continue;
        }
        if (filter->kind == RF_FILTER_CRC32C) {
            if (!rf_crc32c_passes(in.data, in.size, 0))
                return rf_fail(err, RF_ERR_CORRUPT, "a chunk is damaged: its CRC is wrong");
            in.size -= 4;
            continue;
        }
        stage s = {.filter = filter,
                   .transposition = &filters->transposition,
                   .codecs = codecs,
                   .in = in,
                   .out = scratch + turn++ % 2 * capacity,
                   .spare = scratch + turn_buffers(filters) * capacity,
                   .size = capacity};
        RF_TRY(undo(&s, err));
        in = (rf_bytes){s.out, s.size};
    }
    *bytes = in;
    return RF_OK;
}

rf_status rf_filters_undo(const rf_filters *filters, uint32_t skipped, rf_codecs *codecs,
                          rf_bytes in, size_t chunk_bytes, uint8_t *scratch, const uint8_t **out,
                          rf_error *err)
{
    RF_TRY(rf_filters_undo_unsized(filters, skipped, codecs, &in, chunk_bytes, scratch, err));
    if (in.size != chunk_bytes)
        return rf_fail(err, RF_ERR_CORRUPT, "a chunk is damaged: it holds %zu bytes, not %zu",
                       in.size, chunk_bytes);
    *out = in.data;
    return RF_OK;
}

void rf_filters_identify(const rf_filters *filters, rf_digest *digest)
{
    for (const rf_filter *filter = filters->items; filter < filters->items + filters->count;
         filter++) {
        const uint32_t numbers[] = {filter->kind, filter->width, filter->block};
        rf_digest_bytes(digest, numbers, sizeof numbers);
        if (filter->kind == RF_FILTER_IMAGE)
            rf_image_identify_decoders(digest);
        else if (filter->kind == RF_FILTER_JPEGXL)
            rf_digest_number(digest, rf_jpegxl_version());
        else if (filter->kind == RF_FILTER_TRANSPOSE)
            rf_digest_bytes(digest, filters->transposition.order, filters->transposition.rank);
    }
}

bool rf_filters_compress(const rf_filters *filters)
{
    for (uint32_t i = 0; i < filters->count; i++) {
        rf_filter_kind kind = filters->items[i].kind;
        if (kind != RF_FILTER_FLETCHER32 && kind != RF_FILTER_CRC32C && kind != RF_FILTER_SHUFFLE)
            return true;
    }
    return false;
}
