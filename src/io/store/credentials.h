/* A store's keys or token: keeping them, and renewing them before they expire. */
#ifndef RF_IO_STORE_CREDENTIALS_H
#define RF_IO_STORE_CREDENTIALS_H

#include <time.h>

#include "io/http/attempt.h"

/* The first source that is set up decides. Free the keys also if this fails. */
typedef rf_status rf_look_up_fn(const rf_store *store, const atomic_bool *cancelled, rf_keys *out,
                                rf_error *err);

typedef struct rf_credentials {
    rf_look_up_fn *look_up;
    rf_keys keys;     /* with neither an id nor a token, requests go without */
    time_t due;       /* for the next look-up; 0 before the first */
    rf_error failure; /* of the last, if it has left no keys to use */
} rf_credentials;

/* A copy of the store's keys, looked up first if they are due. That may take seconds. RF_ERR_IO if
 * their source is out, and may be back. */
rf_status rf_credentials_get(rf_credentials *credentials, const rf_store *store,
                             const atomic_bool *cancelled, rf_keys *out, rf_error *err);

/* The server has refused the attempt's keys. False if its call has had them renewed before. */
bool rf_credentials_renew(rf_credentials *credentials, rf_attempt *attempt);

#endif
