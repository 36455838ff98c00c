/* A profile in AWS's credentials and config files. */
#ifndef RF_IO_STORE_S3_PROFILE_H
#define RF_IO_STORE_S3_PROFILE_H

#include "io/store/s3/settings.h"

typedef enum rf_profile_key {
    RF_PROFILE_KEY,
    RF_PROFILE_SECRET,
    RF_PROFILE_TOKEN,
    RF_PROFILE_PROCESS,
    RF_PROFILE_ROLE,
    RF_PROFILE_IDENTITY_FILE,
    RF_PROFILE_SESSION_NAME,
    RF_PROFILE_SSO_SESSION,
    RF_PROFILE_SSO_URL,
    RF_PROFILE_SSO_ACCOUNT,
    RF_PROFILE_SSO_ROLE,
    RF_PROFILE_LOGIN,
    RF_PROFILE_REGION,
    RF_PROFILE_ENDPOINT,
    RF_PROFILE_ADDRESSING,
    RF_PROFILE_CA_BUNDLE,
    RF_PROFILE_FIPS,
    RF_PROFILE_DUAL_STACK,
    RF_PROFILE_IGNORE_ENDPOINTS,
    RF_PROFILE_NO_METADATA_V1,
    RF_PROFILE_SERVICES,
    /* From the section that the last names. */
    RF_PROFILE_S3_ENDPOINT,
    RF_PROFILE_STS_ENDPOINT,
    RF_PROFILE_COUNT,
} rf_profile_key;

typedef struct rf_profile {
    const char *name;
    bool is_found, has_found_services;
    char *of[RF_PROFILE_COUNT];
} rf_profile;

/* The one that the settings name, or else "default". Free it also if this fails. */
rf_status rf_profile_load(const rf_store_settings *settings, rf_profile *out, rf_error *err);

/* Fills in what is not yet set. */
rf_status rf_profile_read(const char *text, bool is_config, rf_profile *profile, rf_error *err);
void rf_profile_free(rf_profile *profile);

#endif
