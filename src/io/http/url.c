#include "io/http/url.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/vec.h"

static const char hex[] = "0123456789ABCDEF";

char *rf_url_encode(const char *text, const char *plain)
{
    char *encoded = rf_malloc(3 * strlen(text) + 1), *out = encoded;
    for (const uint8_t *c = (const uint8_t *)text; encoded && *c; c++) {
        if (((*c | 32) >= 'a' && (*c | 32) <= 'z') || strchr("0123456789-._~", *c) ||
            strchr(plain, *c)) {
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

/* A part that the URL lacks is NULL. */
static bool get_part(CURLU *url, CURLUPart part, unsigned flags, char **out)
{
    CURLUcode code = curl_url_get(url, part, out, flags);
    return code != CURLUE_OUT_OF_MEMORY && code != CURLUE_URLDECODE;
}

bool rf_url_parse(const char *text, rf_url *out)
{
    *out = (rf_url){0};
    CURLU *url = curl_url();
    bool ok =
        url &&
        curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS | CURLU_ALLOW_SPACE) == CURLUE_OK &&
        get_part(url, CURLUPART_SCHEME, 0, &out->scheme) &&
        get_part(url, CURLUPART_USER, CURLU_URLDECODE, &out->user) &&
        get_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE, &out->password) &&
        get_part(url, CURLUPART_HOST, 0, &out->host) &&
        get_part(url, CURLUPART_PORT, 0, &out->port) &&
        get_part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT, &out->unusual_port) &&
        get_part(url, CURLUPART_PATH, 0, &out->path) &&
        get_part(url, CURLUPART_QUERY, 0, &out->query);
    curl_url_cleanup(url);
    return ok && out->scheme && out->host && out->path;
}

void rf_url_free(rf_url *url)
{
    char *parts[] = {url->scheme, url->user,         url->password, url->host,
                     url->port,   url->unusual_port, url->path,     url->query};
    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        curl_free(parts[i]);
}

static bool are_same(const char *a, const char *b)
{
    return a && b ? strcasecmp(a, b) == 0 : a == b;
}

bool rf_url_same_origin(const char *a, const char *b)
{
    rf_url x, y = {0};
    bool is_same = rf_url_parse(a, &x) && rf_url_parse(b, &y) && are_same(x.scheme, y.scheme) &&
                   are_same(x.host, y.host) && are_same(x.unusual_port, y.unusual_port);
    rf_url_free(&x);
    rf_url_free(&y);
    return is_same;
}

bool rf_is_one_line(const char *text)
{
    return !text || !strpbrk(text, "\r\n");
}
