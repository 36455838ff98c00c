/* AWS credentials: finding them as the SDKs do, and renewing them. */
#ifndef RF_IO_STORE_S3_CREDENTIALS_H
#define RF_IO_STORE_S3_CREDENTIALS_H

#include <time.h>

#include "io/http/attempt.h"
#include "io/store/s3/settings.h"

typedef struct rf_credentials {
    rf_keys keys;     /* with no id, requests go unsigned */
    time_t due;       /* for the next look-up; 0 before the first */
    rf_error failure; /* of the last, if it has left no keys to use */
} rf_credentials;

/* A copy of the store's keys, looked up first if they are due. That may take seconds. RF_ERR_IO if
 * their source is out, and may be back. */
rf_status rf_credentials_get(rf_credentials *credentials, const rf_store *store,
                             const atomic_bool *cancelled, rf_keys *out, rf_error *err);

/* The server has refused the keys of this generation. Under the lock. */
void rf_credentials_expire(rf_credentials *credentials, uint64_t generation);

/* providers.c: the first source that is set up decides. Free the keys also if this fails. */
rf_status rf_keys_look_up(const rf_store *store, const atomic_bool *cancelled, rf_keys *out,
                          rf_error *err);
rf_status rf_keys_read_json(const char *json, size_t size, rf_keys *out, rf_error *err);

#endif
