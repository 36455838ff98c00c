#ifndef RF_IO_REMOTE_S3_H
#define RF_IO_REMOTE_S3_H

#include <stdbool.h>

/* It becomes part of a host's name, so a server that names one must not be able to say more. */
bool rf_is_region(const char *text);
const char *rf_aws_domain(const char *region);

#endif
