/* URLs. libcurl splits them, so the host that gets a secret is the one that was checked. */
#ifndef RF_IO_HTTP_URL_H
#define RF_IO_HTTP_URL_H

#include "base/text.h"

/* Parts that it lacks are NULL. The login is decoded, and the rest is as it was written. */
typedef struct rf_url {
    char *scheme, *user, *password, *host, *port, *path, *query;
    char *unusual_port; /* the port, unless the scheme implies it */
} rf_url;

/* Free it also if this fails. */
bool rf_url_parse(const char *text, rf_url *out);
void rf_url_free(rf_url *url);
/* False too unless both can be parsed. */
bool rf_url_same_origin(const char *a, const char *b);

/* Escapes all but letters, digits, "-._~" and what is in `plain`, as AWS signs it. For rf_free, and
 * NULL if memory ran out. */
char *rf_url_encode(const char *text, const char *plain);
/* In place. Returns the new length. */
size_t rf_url_decode(char *text, size_t length, bool plus_is_space);

/* Whether it can go into a header without beginning another. */
bool rf_is_one_line(const char *text);

#endif
