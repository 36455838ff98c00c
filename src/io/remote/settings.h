/* What storage options and the environment say. It is all copied at once, since other threads
 * cannot safely read the environment later. */
#ifndef RF_IO_REMOTE_SETTINGS_H
#define RF_IO_REMOTE_SETTINGS_H

#include "base/error.h"

typedef enum rf_setting {
    RF_SET_ENDPOINT,
    RF_SET_REGION,
    RF_SET_ADDRESSING,
    RF_SET_ANONYMOUS,
    RF_SET_KEY,
    RF_SET_SECRET,
    RF_SET_TOKEN,
    RF_SET_PROFILE,
    RF_SET_CA_BUNDLE,
    RF_SET_REQUESTER_PAYS,
    RF_SET_ATTEMPTS,
    RF_SET_OUTAGE,
    RF_SET_TIMEOUT,
    RF_SET_CONNECTIONS,
    RF_SET_HEDGE,
    RF_SET_CACHE_DIR,
    RF_SET_CACHE_SIZE,
    /* These are Lance's alone. */
    RF_SET_VIRTUAL_HOSTS,
    RF_SET_ALLOW_HTTP, /* which the endpoint's scheme says already */
    RF_SET_EXPRESS,
    /* The rest come only from the environment. */
    RF_SET_S3_ENDPOINT,
    RF_SET_STS_ENDPOINT,
    RF_SET_IGNORE_ENDPOINTS,
    RF_SET_FIPS,
    RF_SET_DUAL_STACK,
    RF_SET_AWS_CA_BUNDLE,
    RF_SET_ENV_CA_BUNDLE,
    RF_SET_ENV_KEY,
    RF_SET_ENV_SECRET,
    RF_SET_ENV_TOKEN,
    RF_SET_ENV_PROFILE,
    RF_SET_HOME,
    RF_SET_CREDENTIALS_FILE,
    RF_SET_CONFIG_FILE,
    RF_SET_IDENTITY_FILE,
    RF_SET_ROLE,
    RF_SET_SESSION_NAME,
    RF_SET_CONTAINER_PATH,
    RF_SET_CONTAINER_URL,
    RF_SET_CONTAINER_TOKEN,
    RF_SET_CONTAINER_TOKEN_FILE,
    RF_SET_NO_METADATA,
    RF_SET_NO_METADATA_V1,
    RF_SET_METADATA_ENDPOINT,
    RF_SET_COUNT,
} rf_setting;

typedef struct rf_store_settings {
    char *of[RF_SET_COUNT]; /* NULL if it is not set, or empty */
    uint32_t attempts, connections;
    uint64_t outage_ns;  /* for which an open dataset's requests are tried beyond `attempts` */
    uint64_t timeout_ns; /* with no byte coming */
    bool hedges;         /* a straggler gets a second request */
} rf_store_settings;

/* Free them also if this fails. */
rf_status rf_store_settings_read(rf_store_settings *settings, const rf_option *options,
                                 rf_error *err);
void rf_store_settings_free(rf_store_settings *settings);

/* Sets one that is not set, if `value` is not NULL. */
rf_status rf_setting_default(rf_store_settings *settings, rf_setting setting, const char *value,
                             rf_error *err);

/* For "1", "true", "yes" and "on", in any case. */
bool rf_is_true(const char *text);

/* NULL if it is empty. */
const char *rf_getenv(const char *name);

#endif
