/* AWS's Signature Version 4. Not libcurl's, which has signed wrongly or refused to in many of its
 * versions. */
#ifndef RF_IO_STORE_S3_SIGNATURE_H
#define RF_IO_STORE_S3_SIGNATURE_H

#include "base/names.h"
#include "io/store/credentials.h"

typedef struct rf_s3_request {
    const char *method, *url, *region;
    time_t time;
    bool requester_pays;
} rf_s3_request;

/* Adds the header lines that sign a request with no body. Free them also if this fails. */
rf_status rf_s3_sign(rf_s3_request request, const rf_keys *keys, rf_names *lines, rf_error *err);
/* Signs with the attempt's keys. */
rf_status rf_s3_add_signature(rf_attempt *attempt, rf_s3_request request, rf_error *err);

#endif
