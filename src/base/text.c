#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* These loops are several times as fast as strspn on the short runs that names have. */
static size_t digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

static const char *after_zeros(const char *text)
{
    while (*text == '0')
        text++;
    return text;
}

int rf_natural_compare(const char *a, const char *b)
{
    const char *x = a, *y = b;
    while (*x && *y) {
        if (!digits(x) || !digits(y)) {
            if (*x != *y)
                break;
            x++, y++;
            continue;
        }
        x = after_zeros(x);
        y = after_zeros(y);
        size_t length = digits(x);
        if (length != digits(y))
            return length < digits(y) ? -1 : 1;
        for (; length; length--, x++, y++)
            if (*x != *y)
                return *x - *y;
    }
    return *x != *y ? (unsigned char)*x - (unsigned char)*y : strcmp(a, b);
}

void rf_text_add(rf_text *text, const char *format, ...)
{
    size_t length = strlen(text->chars);
    va_list args;
    va_start(args, format);
    vsnprintf(text->chars + length, sizeof text->chars - length, format, args);
    va_end(args);
}

void rf_text_add_shape(rf_text *text, const uint64_t *shape, uint32_t ndim)
{
    if (!ndim)
        rf_text_add(text, "scalar");
    for (uint32_t i = 0; i < ndim; i++)
        rf_text_add(text, "%s%" PRIu64, i ? "x" : "", shape[i]);
}

uint32_t rf_take_character(rf_cursor *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = rf_take_u8(text), more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0x80;
    bool is_valid = !more || (code >= 0xc0 && code < 0xf8);
    code &= more ? 0x3fu >> more : 0x7f;
    for (uint32_t i = 0; i < more; i++) {
        uint8_t byte = rf_take_u8(text);
        is_valid &= byte >> 6 == 2;
        code = code << 6 | (byte & 0x3f);
    }
    if (!is_valid || code < least[more] || code > 0x10ffff || code >> 11 == 0xd800 >> 11)
        rf_take(text, UINT64_MAX);
    return code;
}

bool rf_is_utf8(rf_cursor text)
{
    while (text.left)
        rf_take_character(&text);
    return !text.failed;
}

size_t rf_utf8_from_utf32(uint8_t *out, rf_cursor in, bool is_big_endian)
{
    size_t size = 0;
    while (in.left) {
        uint32_t code = is_big_endian ? rf_take_be32(&in) : rf_take_u32(&in);
        code = code <= 0x10ffff ? code : 0xfffd;
        int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        out[size++] = (uint8_t)((more ? 0xff80u >> more : 0) | code >> 6 * more);
        while (more--)
            out[size++] = (uint8_t)(0x80 | (code >> 6 * more & 0x3f));
    }
    return size;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void rf_make_plain(char *text)
{
    char *out = text;
    for (rf_cursor rest = rf_cursor_over(text, strlen(text)); rest.left;) {
        rf_cursor after = rest;
        uint32_t code = rf_take_character(&after);
        size_t size = after.failed ? 1 : rest.left - after.left;
        const uint8_t *bytes = rf_take(&rest, size);
        if (is_control(after.failed ? *bytes : code))
            *out++ = '?';
        else
            out = (char *)memmove(out, bytes, size) + size;
    }
    *out = '\0';
}

char *rf_take_until(char **text, char separator)
{
    char *taken = *text, *end = strchr(taken, separator);
    if (end)
        *end = '\0';
    *text = end ? end + 1 : NULL;
    return taken;
}
