#include "codec/blosc2.h"

#include "base/alloc.h"
#include "base/limits.h"
#include "codec/blosc.h"
#include "codec/shuffle.h"

#define CHUNK_HEADER_BYTES 32
#define FILTER_SLOTS 6
/* Blocks are padded at the edges, which can less than double each axis. */
#define MOST_PADDING 64

enum {
    /* Places in a frame's header. */
    HEADER_SIZE_AT = 11,
    PLAIN_SIZE_AT = 30,
    STORED_SIZE_AT = 39,
    WIDTH_AT = 48,
    LAYER_COUNT_AT = 92,
    /* A chunk's flags. */
    VERBATIM = 0x02,
    EXTENDED = 0x05,
    UNSPLIT = 0x10,
    CODEC_BITS = 0xe0,
    /* Its second flags. */
    SPECIAL_SHIFT = 4,
    ALL_ZEROS = 1,
};

enum {
    NO_FILTER,
    SHUFFLE,
    BIT_SHUFFLE,
    DELTA,
    TRUNCATION, /* which cannot be undone, and need not be */
};

typedef struct chunk {
    rf_cursor all;
    uint8_t flags, width;
    uint32_t bytes, block_bytes;
    uint8_t filters[FILTER_SLOTS];
    bool is_zeros;
} chunk;

/* The array that the chunk is, if it has several axes. It is stored a block at a time. */
typedef struct grid {
    uint32_t rank;
    uint64_t shape[RF_MAX_RANK], block[RF_MAX_RANK], width;
} grid;

static rf_status damaged(rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the Blosc2 data is damaged");
}

static rf_cursor from(rf_cursor c, uint64_t offset)
{
    rf_take(&c, offset);
    return c;
}

static uint64_t number_at(rf_cursor c, uint64_t offset, bool is_wide)
{
    rf_take(&c, offset);
    return is_wide ? rf_take_be64(&c) : rf_take_be32(&c);
}

static rf_status parse_chunk(rf_cursor c, chunk *out, rf_error *err)
{
    *out = (chunk){.all = c};
    rf_take(&c, 2); /* versions */
    out->flags = rf_take_u8(&c);
    out->width = rf_take_u8(&c);
    out->bytes = rf_take_u32(&c);
    out->block_bytes = (uint32_t)rf_min(rf_take_u32(&c), out->bytes);
    rf_take(&c, 4);
    bool is_known = (out->flags & EXTENDED) == EXTENDED;
    for (size_t i = 0; i < FILTER_SLOTS; i++)
        is_known &= (out->filters[i] = rf_take_u8(&c)) <= TRUNCATION;
    rf_take(&c, 2);
    for (size_t i = 0; i < FILTER_SLOTS; i++)
        is_known &= !rf_take_u8(&c) || out->filters[i] != SHUFFLE;
    rf_take(&c, 1);
    uint8_t more_flags = rf_take_u8(&c);
    out->is_zeros = more_flags == ALL_ZEROS << SPECIAL_SHIFT;
    if (c.failed || !out->width || !out->block_bytes)
        return damaged(err);
    if (!is_known || (more_flags && !out->is_zeros))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "Blosc2 with a dictionary or a plug-in filter is not supported");
    return RF_OK;
}

/* `scratch` has space for the stream, and for what rf_blosc_decode_block puts before it. */
static rf_status take_stream(const chunk *k, rf_cursor *c, uint8_t *out, uint32_t bytes,
                             uint8_t *scratch, rf_error *err)
{
    const uint8_t *start = c->at;
    int32_t size = (int32_t)rf_take_u32(c);
    if (size <= 0) { /* one byte, repeated */
        memset(out, (uint8_t)(0 - (uint32_t)size), bytes);
        return (size && rf_take_u8(c) != 1) || c->failed ? damaged(err) : RF_OK;
    }
    if ((uint32_t)size > bytes || !rf_take(c, (uint32_t)size))
        return damaged(err);
    rf_blosc lone = {.version = RF_BLOSC_VERSION,
                     .codec_version = 1,
                     .flags = (k->flags & CODEC_BITS) | UNSPLIT,
                     .width = 1,
                     .bytes = bytes,
                     .block_bytes = bytes};
    return rf_blosc_decode_block(&lone, 0, (rf_bytes){start, (size_t)size + 4}, out, bytes, scratch,
                                 err);
}

/* The first block is stored as it differs from itself, and the others as they do from the first. */
static void undo_delta(uint8_t *block, size_t bytes, const uint8_t *first, size_t width)
{
    width = width <= 8 && rf_is_power_of_two(width) ? width : width % 8 ? 1 : 8;
    for (size_t i = block == first ? width : 0; i < bytes / width * width; i++)
        block[i] ^= block == first ? block[i - width] : first[i];
}

static void undo_filters(const chunk *k, uint8_t *block, size_t bytes, const uint8_t *first,
                         uint8_t *scratch)
{
    for (size_t i = FILTER_SLOTS; i--;) {
        if (k->filters[i] == SHUFFLE && k->width > 1)
            rf_unshuffle_bytes(block, memcpy(scratch, block, bytes), bytes, k->width);
        else if (k->filters[i] == BIT_SHUFFLE)
            rf_unshuffle_bits(block, memcpy(scratch, block, bytes), bytes / k->width / 8 * 8,
                              k->width);
        else if (k->filters[i] == DELTA)
            undo_delta(block, bytes, first, k->width);
    }
}

static rf_status decode_blocks(const chunk *k, uint8_t *out, uint8_t *scratch, rf_error *err)
{
    rf_cursor starts = from(k->all, CHUNK_HEADER_BYTES);
    for (uint64_t at = 0; at < k->bytes; at += k->block_bytes) {
        uint32_t bytes = (uint32_t)rf_min(k->block_bytes, k->bytes - at);
        uint32_t streams = k->flags & UNSPLIT || bytes < k->block_bytes ? 1 : k->width;
        rf_cursor c = from(k->all, rf_take_u32(&starts));
        if (starts.failed || bytes % streams)
            return damaged(err);
        for (size_t s = 0; s < streams; s++)
            RF_TRY(take_stream(k, &c, out + at + s * (bytes / streams), bytes / streams, scratch,
                               err));
        undo_filters(k, out + at, bytes, out, scratch);
    }
    return RF_OK;
}

static rf_status decode_chunk(const chunk *k, uint8_t *out, rf_error *err)
{
    if (k->is_zeros) {
        memset(out, 0, k->bytes);
        return RF_OK;
    }
    if (k->flags & VERBATIM) {
        rf_cursor data = from(k->all, CHUNK_HEADER_BYTES);
        if (data.left < k->bytes)
            return damaged(err);
        memcpy(out, data.at, k->bytes);
        return RF_OK;
    }
    uint8_t *scratch = rf_malloc((size_t)k->block_bytes + CHUNK_HEADER_BYTES);
    rf_status status = scratch ? decode_blocks(k, out, scratch, err) : rf_no_memory(err);
    rf_free(scratch);
    return status;
}

/* In MessagePack, where a byte that says its type comes before each number and each list. */
static bool take_sides(rf_cursor *c, uint32_t rank, bool is_wide, uint64_t *out)
{
    bool is_empty = false;
    rf_take(c, 1);
    for (uint32_t d = 0; d < rank; d++) {
        rf_take(c, 1);
        is_empty |= !(out[d] = is_wide ? rf_take_be64(c) : rf_take_be32(c));
    }
    return !is_empty;
}

/* The rank stays 0 if the frame has no such layer. */
static rf_status find_grid(rf_cursor header, grid *out, rf_error *err)
{
    rf_cursor c = from(header, LAYER_COUNT_AT);
    for (uint16_t layers = __builtin_bswap16(rf_take_u16(&c)); layers && !c.failed; layers--) {
        rf_cursor name = rf_take_cursor(&c, rf_take_u8(&c) & 0x1f);
        rf_take(&c, 1);
        rf_cursor layer =
            from(header, rf_take_be32(&c) + (uint64_t)7); /* past its size and version */
        if (!rf_take_magic(&name, "b2nd") || name.left)
            continue;
        uint64_t whole[RF_MAX_RANK];
        *out = (grid){.rank = rf_take_u8(&layer), .width = number_at(header, WIDTH_AT, false)};
        bool is_good = out->rank && out->rank <= RF_MAX_RANK &&
                       take_sides(&layer, out->rank, true, out->shape) &&
                       take_sides(&layer, out->rank, false, whole) &&
                       take_sides(&layer, out->rank, false, out->block) &&
                       memcmp(whole, out->shape, out->rank * sizeof *whole) == 0;
        return is_good ? RF_OK : damaged(err);
    }
    return c.failed ? damaged(err) : RF_OK;
}

/* Fills the lines of `out` from the blocks that they cross. */
static void join_blocks(const grid *g, const uint8_t *blocks, uint8_t *out)
{
    uint32_t last = g->rank - 1;
    uint64_t index[RF_MAX_RANK] = {0}, block_items = rf_product(g->block, g->rank);
    for (uint64_t lines = rf_product(g->shape, last); lines; lines--) {
        for (index[last] = 0; index[last] < g->shape[last]; index[last] += g->block[last]) {
            uint64_t block = 0, item = 0;
            for (uint32_t d = 0; d < g->rank; d++) {
                block = block * rf_ceil_div(g->shape[d], g->block[d]) + index[d] / g->block[d];
                item = item * g->block[d] + index[d] % g->block[d];
            }
            size_t bytes = rf_min(g->block[last], g->shape[last] - index[last]) * g->width;
            memcpy(out, blocks + (block * block_items + item) * g->width, bytes);
            out += bytes;
        }
        for (uint32_t d = last; d-- && ++index[d] == g->shape[d];)
            index[d] = 0;
    }
}

static rf_status decode_grid(const grid *g, const chunk *k, size_t size, uint8_t *out,
                             rf_error *err)
{
    uint64_t padded = g->width;
    for (uint32_t d = 0; d < g->rank; d++)
        padded = rf_mul(padded, rf_round_up(g->shape[d], g->block[d]));
    if (padded != k->bytes || padded > rf_mul(size, MOST_PADDING))
        return damaged(err);
    uint8_t *blocks = rf_malloc(padded);
    rf_status status = blocks ? decode_chunk(k, blocks, err) : rf_no_memory(err);
    if (status == RF_OK)
        join_blocks(g, blocks, out);
    rf_free(blocks);
    return status;
}

/* A chunk of zeros is left out, and is marked so in the list of offsets that follows. */
static rf_status fill_absent(const chunk *offsets, uint8_t *out, size_t size, rf_error *err)
{
    uint8_t offset[8];
    if (offsets->bytes != sizeof offset)
        return damaged(err);
    RF_TRY(decode_chunk(offsets, offset, err));
    memset(out, 0, size);
    return offset[7] == (0x80 | ALL_ZEROS) ? RF_OK : damaged(err);
}

rf_status rf_blosc2_decode(rf_bytes frame, uint8_t *out, size_t *size, rf_error *err)
{
    rf_cursor rest = rf_cursor_over(frame.data, frame.size), magic = from(rest, 2);
    rf_cursor header = rf_take_cursor(&rest, number_at(rest, HEADER_SIZE_AT, false));
    if (!rf_take_magic(&magic, "b2frame"))
        return damaged(err);
    grid g = {0};
    chunk k;
    RF_TRY(find_grid(header, &g, err));
    RF_TRY(parse_chunk(rest, &k, err));
    uint64_t bytes = g.rank ? rf_mul(rf_product(g.shape, g.rank), g.width)
                            : number_at(header, PLAIN_SIZE_AT, true);
    if (!bytes || bytes > *size)
        return damaged(err);
    *size = bytes;
    if (!number_at(header, STORED_SIZE_AT, true))
        return fill_absent(&k, out, bytes, err);
    if (g.rank)
        return decode_grid(&g, &k, bytes, out, err);
    return k.bytes == bytes ? decode_chunk(&k, out, err) : damaged(err);
}
