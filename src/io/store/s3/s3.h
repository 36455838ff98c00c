#ifndef RF_IO_STORE_S3_S3_H
#define RF_IO_STORE_S3_S3_H

#include "io/store/credentials.h"
#include "io/store/s3/settings.h"

typedef struct rf_bucket {
    rf_store store;
    char *name;
    /* Under rf_remote_lock. */
    char region[RF_REALM_BYTES];
    rf_credentials credentials;
} rf_bucket;

/* providers.c */
extern const rf_key_providers rf_aws_providers;
rf_status rf_keys_read_json(const char *json, size_t size, rf_keys *out, rf_error *err);

/* Parses a page of a listing. `*token` is that of the next, or NULL. */
rf_status rf_s3_read_listing(const char *xml, size_t size, const char *prefix, rf_listing *listing,
                             char **token, rf_error *err);
rf_status rf_s3_list(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err);

#endif
