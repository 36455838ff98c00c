#ifndef RF_IO_STORE_TABLE_H
#define RF_IO_STORE_TABLE_H

#include "io/io.h"

/* The root source of a URL, in a new store of the kind that its scheme names. It may make requests.
 */
rf_status rf_remote_source_open(rf_io *io, const char *url, const rf_option *options,
                                rf_source **out, rf_error *err);

#endif
