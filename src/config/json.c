#include "config/json.h"

#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/number.h"
#include "base/placeholder.h"

/* `out` has space for a third more. */
static size_t replace_constants(const char *text, size_t size, char *out)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    size_t made = 0;
    bool is_quoted = false, is_escaped = false;
    for (size_t at = 0; at < size;) {
        size_t length = 0;
        for (size_t i = 0; !is_quoted && i < RF_COUNT_OF(words); i++)
            if (strlen(words[i]) <= size - at && memcmp(text + at, words[i], strlen(words[i])) == 0)
                length = strlen(words[i]);
        for (const char *c = "null"; length && *c;)
            out[made++] = *c++;
        at += length;
        if (length)
            continue;
        is_quoted ^= text[at] == '"' && !is_escaped;
        is_escaped = text[at] == '\\' && !is_escaped;
        out[made++] = text[at++];
    }
    return made;
}

rf_status rf_json_parse(const void *text, size_t size, json_t **out, rf_error *err)
{
    *out = NULL;
    json_error_t problem;
    rf_cursor rest = {.at = text, .left = size};
    RF_TRY(rf_refuse_placeholder(rest, err));
    if (rf_take_magic(&rest, "\xef\xbb\xbf")) { /* the byte order mark of Windows' editors */
        text = rest.at;
        size = rest.left;
    }
    if ((*out = json_loadb(text, size, 0, &problem)))
        return RF_OK;
    char *copy = rf_malloc(rf_add(size, size / 3 + 1));
    if (!copy)
        return rf_no_memory(err);
    *out = json_loadb(copy, replace_constants(text, size, copy), JSON_DECODE_INT_AS_REAL, &problem);
    rf_free(copy);
    return *out ? RF_OK : rf_fail(err, RF_ERR_CORRUPT, "it is not JSON: %s", problem.text);
}

double rf_json_number(const json_t *value, double otherwise)
{
    double number;
    if (json_is_string(value) && rf_parse_number(json_string_value(value), &number))
        return number;
    return json_is_number(value) ? json_number_value(value) : otherwise;
}
