#include "codec/snappy_blocks.h"

#include "base/checked.h"
#include "base/cursor.h"

/* Steps over one element, and gives the bytes that it makes. `*back` is 0 for a literal. */
static uint64_t take_element(rf_cursor *c, uint64_t *back)
{
    uint8_t tag = rf_take_u8(c), kind = tag & 3, upper = tag >> 2;
    if (kind == 0) {
        uint64_t length = (upper < 60 ? upper : rf_take_le(c, upper - 59u)) + 1;
        rf_take(c, length);
        *back = 0;
        return length;
    }
    *back =
        kind == 1 ? (uint64_t)(tag >> 5) << 8 | rf_take_u8(c) : rf_take_le(c, kind == 2 ? 2 : 4);
    return kind == 1 ? (upper & 7u) + 4 : upper + 1u;
}

bool rf_snappy_find_blocks(rf_bytes stream, uint64_t size, uint32_t *starts)
{
    rf_cursor c = rf_cursor_over(stream.data, stream.size);
    rf_take_varint(&c);
    for (uint64_t first = 0; first < size; first += RF_SNAPPY_BLOCK) {
        *starts++ = (uint32_t)(stream.size - c.left);
        for (uint64_t done = 0, end = rf_min(size - first, RF_SNAPPY_BLOCK); done < end;) {
            uint64_t back, length = take_element(&c, &back);
            if (c.failed || back > done || length > end - done)
                return false;
            done += length;
        }
    }
    *starts = (uint32_t)(stream.size - c.left);
    return true;
}

rf_status rf_snappy_decode_blocks(rf_bytes blocks, uint8_t *out, size_t size, uint8_t *scratch,
                                  rf_error *err)
{
    uint8_t *at = scratch;
    for (size_t rest = size; at == scratch || rest; rest >>= 7)
        *at++ = (uint8_t)(rest > 0x7f ? rest | 0x80 : rest);
    memcpy(at, blocks.data, blocks.size);
    return rf_decompress_exact(
        NULL, RF_SNAPPY, (rf_bytes){scratch, (size_t)(at - scratch) + blocks.size}, out, size, err);
}
