#ifndef RF_IO_STORE_WEB_H
#define RF_IO_STORE_WEB_H

#include "io/http/store.h"

/* Parses an index page. With `folders`, those go there and not into the listing. */
rf_status rf_web_read_listing(const char *html, size_t size, rf_listing *listing, rf_names *folders,
                              rf_error *err);

#endif
