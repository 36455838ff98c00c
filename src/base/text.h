#ifndef RF_BASE_TEXT_H
#define RF_BASE_TEXT_H

#include "base/cursor.h"
#include "base/error.h"

/* Like strcmp, but runs of digits compare as numbers: demo_2 comes before demo_10. The order of
 * episodes depends on it, so it can never change. */
int rf_natural_compare(const char *a, const char *b);

/* Cuts off what comes before the separator. Without one that is all, and `text` becomes NULL. */
char *rf_take_until(char **text, char separator);

/* Fails the cursor at what is not UTF-8. */
uint32_t rf_take_character(rf_cursor *text);
bool rf_is_utf8(rf_cursor text);
/* Writes at most as many bytes as it is given, and returns how many. */
size_t rf_utf8_from_utf32(uint8_t *out, rf_cursor in, bool is_big_endian);
/* Puts '?' in place of what could drive a terminal or reorder a line. */
void rf_make_plain(char *text);

/* A short description under construction, cut off when full. Zero it to begin. */
typedef struct rf_text {
    char chars[512];
} rf_text;

void rf_text_add(rf_text *text, const char *format, ...) RF_PRINTF(2);
/* "100x224x224x3", or "scalar". */
void rf_text_add_shape(rf_text *text, const uint64_t *shape, uint32_t ndim);

#endif
