#ifndef RF_IO_HTTP_XML_H
#define RF_IO_HTTP_XML_H

#include "base/error.h"

/* Is called at the end of each element, with the text since the last tag. */
typedef rf_status rf_xml_fn(void *user, const char *name, const char *text, rf_error *err);

rf_status rf_xml_read(const char *xml, size_t size, rf_xml_fn *take, void *user, rf_error *err);

/* The text of the first element of this name, for rf_free. NULL if there is none, or if memory ran
 * out. */
char *rf_xml_find(const char *xml, size_t size, const char *name);

#endif
