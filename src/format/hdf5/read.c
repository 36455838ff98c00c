/* Fetches a structure's bytes, and checks its signature and checksum. */
#include <inttypes.h>

#include "format/hdf5/structures.h"

static uint32_t rotate(uint32_t x, unsigned bits)
{
    return x << bits | x >> (32 - bits);
}

/* Bob Jenkins's lookup3 hash, with four bytes at `hole` taken as zeros. */
static uint32_t lookup3(const uint8_t *data, size_t size, size_t hole)
{
    static const unsigned mixing[] = {4, 6, 8, 16, 19, 4}, ending[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t seed = 0xdeadbeefu + (uint32_t)size, s[3] = {seed, seed, seed};
    for (size_t at = 0; at < size; at += 12) {
        uint32_t words[3] = {0};
        if (size - at >= 12)
            memcpy(words, data + at, 12);
        else
            memcpy(words, data + at, size - at);
        for (size_t i = rf_max(at, hole); i < rf_min(at + 12, hole + 4); i++)
            ((uint8_t *)words)[i - at] = 0;
        for (size_t i = 0; i < 3; i++)
            s[i] += words[i];
        if (size - at <= 12)
            break;
#pragma GCC unroll 6
        for (size_t i = 0; i < 6; i++) {
            uint32_t *x = &s[i % 3], *y = &s[(i + 1) % 3], *z = &s[(i + 2) % 3];
            *x = (*x - *z) ^ rotate(*z, mixing[i]);
            *z += *y;
        }
    }
    for (size_t i = 0; size && i < 7; i++) {
        uint32_t *x = &s[(i + 2) % 3], y = s[(i + 1) % 3];
        *x = (*x ^ y) - rotate(y, ending[i]);
    }
    return s[2];
}

bool rf_h5_checksum_passes(const uint8_t *data, size_t size, size_t at)
{
    uint32_t stored;
    if (!rf_within(at, sizeof stored, size))
        return false;
    memcpy(&stored, data + at, sizeof stored);
    return stored == lookup3(data, at + sizeof stored == size ? at : size, at);
}

static rf_status take_signature(const rf_h5_reader *r, uint64_t address, const char *magic,
                                rf_cursor *c)
{
    if (!*magic || rf_take_magic(c, magic))
        return RF_OK;
    return rf_fail(r->err, RF_ERR_CORRUPT,
                   "the file is damaged: no %s structure at address %" PRIu64, magic, address);
}

rf_status rf_h5_read(const rf_h5_reader *r, uint64_t address, uint64_t size, const char *magic,
                     rf_cursor *out)
{
    RF_TRY(rf_index_get(r->index, r->h5->source, rf_add(r->h5->base, address), size, out, r->err));
    return take_signature(r, address, magic, out);
}

rf_status rf_h5_read_summed(const rf_h5_reader *r, uint64_t address, uint64_t size,
                            const char *magic, rf_cursor *out)
{
    RF_TRY(rf_index_get_verified(r->index, r->h5->source, rf_add(r->h5->base, address),
                                 rf_add(size, RF_H5_CHECKSUM_BYTES),
                                 (rf_checksum){rf_h5_checksum_passes, size}, out, r->err));
    out->left = size;
    return take_signature(r, address, magic, out);
}
