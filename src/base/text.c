#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static size_t digits(const char *text)
{
    return strspn(text, "0123456789");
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
        x += strspn(x, "0");
        y += strspn(y, "0");
        size_t length = digits(x);
        if (length != digits(y))
            return length < digits(y) ? -1 : 1;
        int order = strncmp(x, y, length);
        if (order)
            return order;
        x += length, y += length;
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
