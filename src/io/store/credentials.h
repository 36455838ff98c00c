/* A store's keys or token: keeping them, and renewing them before they expire. */
#ifndef RF_IO_STORE_CREDENTIALS_H
#define RF_IO_STORE_CREDENTIALS_H

#include <time.h>

#include "io/http/ask.h"
#include "io/http/attempt.h"

typedef struct rf_key_search {
    const rf_store *store;
    char *const *set;
    const atomic_bool *cancelled;
    rf_keys *keys;
    rf_error *err;
    rf_answer answer;
    rf_names texts; /* freed at the end */
} rf_key_search;

typedef struct rf_key_provider {
    const char *name;
    rf_status (*find)(rf_key_search *search); /* RF_ABSENT if it is not set up */
} rf_key_provider;

/* A store's sources of credentials. The first that is set up decides. */
typedef struct rf_key_providers {
    const char *owner; /* for messages */
    const rf_key_provider *items;
    size_t count;
} rf_key_providers;

typedef struct rf_credentials {
    const rf_key_providers *providers;
    rf_keys keys;     /* with neither an id nor a token, requests go without */
    time_t due;       /* for the next look-up; 0 before the first */
    rf_error failure; /* of the last, if it has left no keys to use */
} rf_credentials;

/* A copy of the store's keys, looked up first if they are due. That may take seconds. RF_ERR_IO if
 * their source is out, and may be back. */
rf_status rf_credentials_get(rf_credentials *credentials, const rf_store *store,
                             const atomic_bool *cancelled, rf_keys *out, rf_error *err);

/* After a refusal: whether the attempt's keys are to be looked up again, which a call has done once
 * at most. That is so if they have expired, or if a source was too slow to give any. */
bool rf_credentials_renew(rf_credentials *credentials, rf_attempt *attempt, bool have_expired);

#endif
