/* AWS's own settings, as its SDKs name them. */
#ifndef RF_IO_STORE_S3_SETTINGS_H
#define RF_IO_STORE_S3_SETTINGS_H

#include "io/http/settings.h"

enum {
    RF_AWS_REGION = RF_COMMON_SETTINGS,
    RF_AWS_ADDRESSING,
    RF_AWS_KEY,
    RF_AWS_SECRET,
    RF_AWS_PROFILE,
    RF_AWS_REQUESTER_PAYS,
    RF_AWS_VIRTUAL_HOSTS,
    RF_AWS_EXPRESS,
    RF_AWS_STS_ENDPOINT,
    RF_AWS_IGNORE_ENDPOINTS,
    RF_AWS_FIPS,
    RF_AWS_DUAL_STACK,
    RF_AWS_CA_BUNDLE,
    RF_AWS_ENV_KEY,
    RF_AWS_ENV_SECRET,
    RF_AWS_ENV_TOKEN,
    RF_AWS_ENV_PROFILE,
    RF_AWS_HOME,
    RF_AWS_CREDENTIALS_FILE,
    RF_AWS_CONFIG_FILE,
    RF_AWS_IDENTITY_FILE,
    RF_AWS_ROLE,
    RF_AWS_SESSION_NAME,
    RF_AWS_CONTAINER_PATH,
    RF_AWS_CONTAINER_URL,
    RF_AWS_CONTAINER_TOKEN,
    RF_AWS_CONTAINER_TOKEN_FILE,
    RF_AWS_NO_METADATA,
    RF_AWS_NO_METADATA_V1,
    RF_AWS_METADATA_ENDPOINT,
};

extern const rf_setting_table rf_aws_settings;

/* Fills in what is not set from the profile, and from AWS's defaults. */
rf_status rf_aws_configure(rf_store_settings *settings, rf_error *err);
/* It becomes part of a host's name, so a server that names one must not be able to say more. */
bool rf_is_region(const char *text);
/* The URL of AWS's own "s3" or "sts". */
rf_text rf_aws_endpoint(const rf_store_settings *settings, const char *service, const char *region);

#endif
