/* A bounds-checked reader of untrusted bytes. Reading past the end gives zeros and sets `failed`
 * for good, so a parser can read a whole structure and check once. */
#ifndef RF_BASE_CURSOR_H
#define RF_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "reelfeed needs a 64-bit little-endian machine");

typedef struct rf_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
} rf_cursor;

static inline rf_cursor rf_cursor_over(const void *data, size_t size)
{
    return (rf_cursor){.at = data, .left = size};
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *rf_take(rf_cursor *c, uint64_t size)
{
    if (c->failed || size > c->left) {
        c->failed = true;
        c->left = 0;
        return NULL;
    }
    const uint8_t *bytes = c->at;
    if (size) /* an empty cursor may be NULL, to which not even 0 may be added */
        c->at += size;
    c->left -= size;
    return bytes;
}

/* Steps over `size` bytes and returns a cursor over them alone. */
static inline rf_cursor rf_take_cursor(rf_cursor *c, uint64_t size)
{
    const uint8_t *bytes = rf_take(c, size);
    return (rf_cursor){.at = bytes, .left = c->failed ? 0 : size, .failed = c->failed};
}

/* A little-endian unsigned integer of 0 to 8 bytes. */
static inline uint64_t rf_take_le(rf_cursor *c, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = rf_take(c, size <= 8 ? size : UINT64_MAX);
    if (bytes && size == 8)
        memcpy(&value, bytes, 8);
    else if (bytes)
        for (size_t i = 0; i < size; i++)
            value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static inline uint8_t rf_take_u8(rf_cursor *c)
{
    return (uint8_t)rf_take_le(c, 1);
}

static inline uint16_t rf_take_u16(rf_cursor *c)
{
    return (uint16_t)rf_take_le(c, 2);
}

static inline uint32_t rf_take_u32(rf_cursor *c)
{
    return (uint32_t)rf_take_le(c, 4);
}

static inline uint64_t rf_take_u64(rf_cursor *c)
{
    return rf_take_le(c, 8);
}

static inline uint32_t rf_take_be32(rf_cursor *c)
{
    return __builtin_bswap32(rf_take_u32(c));
}

static inline uint64_t rf_take_be64(rf_cursor *c)
{
    return __builtin_bswap64(rf_take_u64(c));
}

static inline uint64_t rf_take_varint(rf_cursor *c)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = rf_take_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    rf_take(c, UINT64_MAX);
    return 0;
}

/* Steps over as many bytes as `magic` has, and says whether they match it. */
static inline bool rf_take_magic(rf_cursor *c, const char *magic)
{
    const uint8_t *bytes = rf_take(c, strlen(magic));
    return bytes && memcmp(bytes, magic, strlen(magic)) == 0;
}

/* A NUL-terminated string, or "" on failure. */
static inline const char *rf_take_string(rf_cursor *c)
{
    const uint8_t *end = c->left ? memchr(c->at, 0, c->left) : NULL;
    const uint8_t *text = rf_take(c, end ? (uint64_t)(end - c->at) + 1 : UINT64_MAX);
    return text ? (const char *)text : "";
}

#endif
