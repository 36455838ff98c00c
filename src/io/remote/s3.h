#ifndef RF_IO_REMOTE_S3_H
#define RF_IO_REMOTE_S3_H

#include "base/text.h"
#include "io/remote/settings.h"

/* It becomes part of a host's name, so a server that names one must not be able to say more. */
bool rf_is_region(const char *text);
/* The URL of AWS's own "s3" or "sts". */
rf_text rf_aws_endpoint(const rf_store_settings *settings, const char *service, const char *region);

#endif
