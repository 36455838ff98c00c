/* URLs, XML and headers. What returns a pointer is for rf_free, and NULL if memory ran out. */
#ifndef RF_IO_REMOTE_TEXT_H
#define RF_IO_REMOTE_TEXT_H

#include "base/text.h"

/* Escapes all but letters, digits, "-._~" and what is in `kept`, as AWS signs it. */
char *rf_url_encode(const char *text, const char *kept);

/* In place. Returns the new length. */
size_t rf_url_decode(char *text, size_t length, bool plus_is_space);

/* The length of "scheme://host:port". */
size_t rf_url_origin(const char *url);
bool rf_url_same_origin(const char *a, const char *b);

/* Is called at the end of each element, with the text since the last tag. */
typedef rf_status rf_xml_fn(void *user, const char *name, const char *text, rf_error *err);

rf_status rf_xml_read(const char *xml, size_t size, rf_xml_fn *take, void *user, rf_error *err);

/* The text of the first element of this name; NULL also if there is none. */
char *rf_xml_find(const char *xml, size_t size, const char *name);

/* Whether it can go into a header without beginning another. */
bool rf_is_one_line(const char *text);

#endif
