#include "io/remote/text.h"

#include <expat.h>
#include <limits.h>
#include <strings.h>

#include "base/vec.h"

static const char hex[] = "0123456789ABCDEF";

char *rf_url_encode(const char *text, const char *kept)
{
    char *encoded = rf_malloc(3 * strlen(text) + 1), *out = encoded;
    for (const uint8_t *c = (const uint8_t *)text; encoded && *c; c++) {
        if (((*c | 32) >= 'a' && (*c | 32) <= 'z') || strchr("0123456789-._~", *c) ||
            strchr(kept, *c)) {
            *out++ = (char)*c;
        } else {
            *out++ = '%';
            *out++ = hex[*c >> 4];
            *out++ = hex[*c & 15];
        }
    }
    if (encoded)
        *out = '\0';
    return encoded;
}

static int digit_of(char c)
{
    const char *at = c ? strchr(hex, c >= 'a' ? c - 32 : c) : NULL;
    return at ? (int)(at - hex) : -1;
}

size_t rf_url_decode(char *text, size_t length, bool plus_is_space)
{
    size_t size = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '%' && length - i > 2 && digit_of(text[i + 1]) >= 0 &&
            digit_of(text[i + 2]) >= 0) {
            text[size++] = (char)(digit_of(text[i + 1]) * 16 + digit_of(text[i + 2]));
            i += 2;
        } else {
            text[size++] = (char)(text[i] == '+' && plus_is_space ? ' ' : text[i]);
        }
    }
    return size;
}

size_t rf_url_origin(const char *url)
{
    const char *host = strstr(url, "://");
    return host ? (size_t)(host + 3 - url) + strcspn(host + 3, "/?#") : 0;
}

bool rf_url_same_origin(const char *a, const char *b)
{
    size_t length = rf_url_origin(a);
    return length && length == rf_url_origin(b) && strncasecmp(a, b, length) == 0;
}

typedef struct reader {
    XML_Parser parser;
    RF_VEC(char) text;
    rf_xml_fn *take;
    void *user;
    rf_status status;
    rf_error *err;
} reader;

static void on_start(void *user, const char *name, const char **attributes)
{
    ((reader *)user)->text.count = 0;
}

static void on_text(void *user, const char *text, int length)
{
    reader *r = user;
    if (r->status == RF_OK && !RF_VEC_APPEND(r->text, text, (size_t)length))
        r->status = rf_no_memory(r->err);
}

static void on_end(void *user, const char *name)
{
    reader *r = user;
    on_text(r, "", 1);
    if (r->status == RF_OK)
        r->status = r->take(r->user, name, r->text.items, r->err);
    r->text.count = 0;
}

/* Entities could make a small reply fill the memory. */
static void on_doctype(void *user, const char *name, const char *system, const char *public,
                       int has_subset)
{
    XML_StopParser(((reader *)user)->parser, XML_FALSE);
}

rf_status rf_xml_read(const char *xml, size_t size, rf_xml_fn *take, void *user, rf_error *err)
{
    reader r = {XML_ParserCreate(NULL), .take = take, .user = user, .err = err};
    if (!r.parser)
        return rf_no_memory(err);
    XML_SetUserData(r.parser, &r);
    XML_SetElementHandler(r.parser, on_start, on_end);
    XML_SetCharacterDataHandler(r.parser, on_text);
    XML_SetStartDoctypeDeclHandler(r.parser, on_doctype);
    if (XML_Parse(r.parser, xml, (int)rf_min(size, INT_MAX), XML_TRUE) != XML_STATUS_OK &&
        r.status == RF_OK)
        r.status = rf_fail(err, RF_ERR_IO, "the server's reply is not the XML that was expected");
    XML_ParserFree(r.parser);
    rf_free(r.text.items);
    return r.status;
}

typedef struct search {
    const char *name;
    char *found;
} search;

static rf_status keep_if_wanted(void *user, const char *name, const char *text, rf_error *err)
{
    search *s = user;
    if (strcmp(name, s->name) != 0)
        return RF_OK;
    s->found = rf_strdup(text);
    return RF_END;
}

char *rf_xml_find(const char *xml, size_t size, const char *name)
{
    search s = {name};
    (void)rf_xml_read(xml, size, keep_if_wanted, &s, NULL);
    return s.found;
}

bool rf_is_one_line(const char *text)
{
    return !text || !strpbrk(text, "\r\n");
}
