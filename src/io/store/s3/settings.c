#include "io/store/s3/settings.h"

#include "base/alloc.h"
#include "io/http/store.h"
#include "io/store/s3/profile.h"

const rf_setting_table rf_aws_settings = {
    [RF_AWS_REGION] = {.options = {"region", "region_name", "default_region"},
                       .variables = {"AWS_REGION", "AWS_DEFAULT_REGION"}},
    [RF_AWS_ADDRESSING] = {.options = {"addressing_style"}},
    [RF_AWS_KEY] = {.options = {"access_key_id", "key"}},
    [RF_AWS_SECRET] = {.options = {"secret_access_key", "secret"}},
    [RF_AWS_PROFILE] = {.options = {"profile"}},
    [RF_AWS_REQUESTER_PAYS] = {.options = {"requester_pays", "request_payer"},
                               .variables = {"AWS_REQUEST_PAYER"}},
    [RF_AWS_VIRTUAL_HOSTS] = {.options = {"virtual_hosted_style_request"},
                              .variables = {"AWS_VIRTUAL_HOSTED_STYLE_REQUEST"},
                              .is_unlisted = true},
    [RF_AWS_EXPRESS] = {.options = {"s3_express"}, .is_unlisted = true},
    [RF_AWS_STS_ENDPOINT] = {.variables = {"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}},
    [RF_AWS_IGNORE_ENDPOINTS] = {.variables = {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}},
    [RF_AWS_FIPS] = {.variables = {"AWS_USE_FIPS_ENDPOINT"}},
    [RF_AWS_DUAL_STACK] = {.variables = {"AWS_USE_DUALSTACK_ENDPOINT"}},
    [RF_AWS_CA_BUNDLE] = {.variables = {"AWS_CA_BUNDLE"}},
    [RF_AWS_ENV_KEY] = {.variables = {"AWS_ACCESS_KEY_ID"}},
    [RF_AWS_ENV_SECRET] = {.variables = {"AWS_SECRET_ACCESS_KEY"}},
    [RF_AWS_ENV_TOKEN] = {.variables = {"AWS_SESSION_TOKEN"}},
    [RF_AWS_ENV_PROFILE] = {.variables = {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}},
    [RF_AWS_HOME] = {.variables = {"HOME"}},
    [RF_AWS_CREDENTIALS_FILE] = {.variables = {"AWS_SHARED_CREDENTIALS_FILE"}},
    [RF_AWS_CONFIG_FILE] = {.variables = {"AWS_CONFIG_FILE"}},
    [RF_AWS_IDENTITY_FILE] = {.variables = {"AWS_WEB_IDENTITY_TOKEN_FILE"}},
    [RF_AWS_ROLE] = {.variables = {"AWS_ROLE_ARN"}},
    [RF_AWS_SESSION_NAME] = {.variables = {"AWS_ROLE_SESSION_NAME"}},
    [RF_AWS_CONTAINER_PATH] = {.variables = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"}},
    [RF_AWS_CONTAINER_URL] = {.variables = {"AWS_CONTAINER_CREDENTIALS_FULL_URI"}},
    [RF_AWS_CONTAINER_TOKEN] = {.variables = {"AWS_CONTAINER_AUTHORIZATION_TOKEN"}},
    [RF_AWS_CONTAINER_TOKEN_FILE] = {.variables = {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}},
    [RF_AWS_NO_METADATA] = {.variables = {"AWS_EC2_METADATA_DISABLED"}},
    [RF_AWS_NO_METADATA_V1] = {.variables = {"AWS_EC2_METADATA_V1_DISABLED"}},
    [RF_AWS_METADATA_ENDPOINT] = {.variables = {"AWS_EC2_METADATA_SERVICE_ENDPOINT"}},
};

bool rf_is_region(const char *text)
{
    return text && *text && strlen(text) < RF_REALM_BYTES &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
}

rf_text rf_aws_endpoint(const rf_store_settings *settings, const char *service, const char *region)
{
    static const struct partition {
        const char *regions, *domain, *dual_stack_domain;
    } partitions[] = {{"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
                      {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
                      {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
                      {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
                      {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
                      {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
                      {"", "amazonaws.com", "api.aws"}};
    const struct partition *p = partitions;
    while (strncmp(region, p->regions, strlen(p->regions)) != 0)
        p++;
    bool is_s3 = strcmp(service, "s3") == 0, is_dual = rf_is_true(settings->of[RF_AWS_DUAL_STACK]);
    /* GovCloud's STS has no other. */
    bool is_fips = rf_is_true(settings->of[RF_AWS_FIPS]) &&
                   (is_s3 || is_dual || strncmp(region, "us-gov-", 7) != 0);
    rf_text url = {0};
    rf_text_add(&url, "https://%s%s%s.%s.%s", service, is_fips ? "-fips" : "",
                is_dual && is_s3 ? ".dualstack" : "", region,
                is_dual && !is_s3 ? p->dual_stack_domain : p->domain);
    return url;
}

static rf_status drop_ignored_endpoints(rf_store_settings *settings, rf_profile *profile,
                                        rf_error *err)
{
    RF_TRY(rf_setting_default(settings, RF_AWS_IGNORE_ENDPOINTS,
                              profile->of[RF_PROFILE_IGNORE_ENDPOINTS], err));
    char **configured[] = {&settings->of[RF_SET_ENV_ENDPOINT], &settings->of[RF_AWS_STS_ENDPOINT],
                           &profile->of[RF_PROFILE_ENDPOINT], &profile->of[RF_PROFILE_S3_ENDPOINT],
                           &profile->of[RF_PROFILE_STS_ENDPOINT]};
    for (size_t i = 0;
         rf_is_true(settings->of[RF_AWS_IGNORE_ENDPOINTS]) && i < RF_COUNT_OF(configured); i++) {
        rf_free(*configured[i]);
        *configured[i] = NULL;
    }
    return RF_OK;
}

rf_status rf_aws_configure(rf_store_settings *settings, rf_error *err)
{
    rf_profile profile;
    rf_status status = rf_profile_load(settings, &profile, err);
    if (status == RF_OK)
        status = drop_ignored_endpoints(settings, &profile, err);
    const char *hosts = settings->of[RF_AWS_VIRTUAL_HOSTS];
    const struct {
        size_t setting;
        const char *value;
    } defaults[] = {{RF_SET_ENDPOINT, settings->of[RF_SET_ENV_ENDPOINT]},
                    {RF_SET_ENDPOINT, profile.of[RF_PROFILE_S3_ENDPOINT]},
                    {RF_SET_ENDPOINT, profile.of[RF_PROFILE_ENDPOINT]},
                    {RF_AWS_STS_ENDPOINT, profile.of[RF_PROFILE_STS_ENDPOINT]},
                    {RF_SET_CA_BUNDLE, settings->of[RF_AWS_CA_BUNDLE]},
                    {RF_SET_CA_BUNDLE, profile.of[RF_PROFILE_CA_BUNDLE]},
                    {RF_AWS_FIPS, profile.of[RF_PROFILE_FIPS]},
                    {RF_AWS_DUAL_STACK, profile.of[RF_PROFILE_DUAL_STACK]},
                    {RF_AWS_NO_METADATA_V1, profile.of[RF_PROFILE_NO_METADATA_V1]},
                    {RF_AWS_ADDRESSING, !hosts              ? NULL
                                        : rf_is_true(hosts) ? "virtual"
                                                            : "path"},
                    {RF_AWS_ADDRESSING, profile.of[RF_PROFILE_ADDRESSING]},
                    {RF_AWS_REGION, profile.of[RF_PROFILE_REGION]},
                    {RF_AWS_REGION, "us-east-1"}};
    for (size_t i = 0; status == RF_OK && i < RF_COUNT_OF(defaults); i++)
        status = rf_setting_default(settings, defaults[i].setting, defaults[i].value, err);
    rf_profile_free(&profile);
    return status;
}
