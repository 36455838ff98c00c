#ifndef RF_IO_STORE_GCS_GCS_H
#define RF_IO_STORE_GCS_GCS_H

#include "io/store/credentials.h"

enum {
    RF_GCS_KEY = RF_COMMON_SETTINGS,
    RF_GCS_SECRET,
    RF_GCS_TOKEN_COMMAND,
    RF_GCS_ENV_TOKEN,
    RF_GCS_EMULATOR,
    RF_GCS_NO_METADATA,
    RF_GCS_METADATA_HOST,
};

/* providers.c: HMAC keys, a token, or neither. */
extern const rf_key_providers rf_gcs_providers;

#endif
