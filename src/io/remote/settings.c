#include "io/remote/settings.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/choices.h"
#include "base/number.h"

/* An option's other names are those that fsspec and Lance have for it. */
static const struct {
    const char *options[3], *variables[3];
} sources[RF_SET_COUNT] = {
    [RF_SET_ENDPOINT] = {{"endpoint_url", "endpoint"}},
    [RF_SET_REGION] = {{"region", "region_name", "default_region"},
                       {"AWS_REGION", "AWS_DEFAULT_REGION"}},
    [RF_SET_ADDRESSING] = {{"addressing_style"}},
    [RF_SET_ANONYMOUS] = {{"anonymous", "anon", "skip_signature"}},
    [RF_SET_KEY] = {{"access_key_id", "key"}},
    [RF_SET_SECRET] = {{"secret_access_key", "secret"}},
    [RF_SET_TOKEN] = {{"token", "session_token"}},
    [RF_SET_PROFILE] = {{"profile"}},
    [RF_SET_CA_BUNDLE] = {{"ca_bundle"}},
    [RF_SET_REQUESTER_PAYS] = {{"requester_pays", "request_payer"}, {"AWS_REQUEST_PAYER"}},
    [RF_SET_ATTEMPTS] = {{"max_attempts"}, {"AWS_MAX_ATTEMPTS"}},
    [RF_SET_OUTAGE] = {{"max_outage"}},
    [RF_SET_TIMEOUT] = {{"timeout", "request_timeout"}},
    [RF_SET_CONNECTIONS] = {{"connections"}},
    [RF_SET_HEDGE] = {{"hedge"}, {"REELFEED_HEDGE"}},
    [RF_SET_CACHE_DIR] = {{"cache_dir"}},
    [RF_SET_CACHE_SIZE] = {{"cache_size"}},
    [RF_SET_VIRTUAL_HOSTS] = {{"virtual_hosted_style_request"},
                              {"AWS_VIRTUAL_HOSTED_STYLE_REQUEST"}},
    [RF_SET_ALLOW_HTTP] = {{"allow_http"}},
    [RF_SET_EXPRESS] = {{"s3_express"}},
    [RF_SET_S3_ENDPOINT] = {.variables = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL",
                                          "AWS_ENDPOINT"}},
    [RF_SET_STS_ENDPOINT] = {.variables = {"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}},
    [RF_SET_IGNORE_ENDPOINTS] = {.variables = {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}},
    [RF_SET_FIPS] = {.variables = {"AWS_USE_FIPS_ENDPOINT"}},
    [RF_SET_DUAL_STACK] = {.variables = {"AWS_USE_DUALSTACK_ENDPOINT"}},
    [RF_SET_AWS_CA_BUNDLE] = {.variables = {"AWS_CA_BUNDLE"}},
    [RF_SET_ENV_CA_BUNDLE] = {.variables = {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "SSL_CERT_FILE"}},
    [RF_SET_ENV_KEY] = {.variables = {"AWS_ACCESS_KEY_ID"}},
    [RF_SET_ENV_SECRET] = {.variables = {"AWS_SECRET_ACCESS_KEY"}},
    [RF_SET_ENV_TOKEN] = {.variables = {"AWS_SESSION_TOKEN"}},
    [RF_SET_ENV_PROFILE] = {.variables = {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}},
    [RF_SET_HOME] = {.variables = {"HOME"}},
    [RF_SET_CREDENTIALS_FILE] = {.variables = {"AWS_SHARED_CREDENTIALS_FILE"}},
    [RF_SET_CONFIG_FILE] = {.variables = {"AWS_CONFIG_FILE"}},
    [RF_SET_IDENTITY_FILE] = {.variables = {"AWS_WEB_IDENTITY_TOKEN_FILE"}},
    [RF_SET_ROLE] = {.variables = {"AWS_ROLE_ARN"}},
    [RF_SET_SESSION_NAME] = {.variables = {"AWS_ROLE_SESSION_NAME"}},
    [RF_SET_CONTAINER_PATH] = {.variables = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"}},
    [RF_SET_CONTAINER_URL] = {.variables = {"AWS_CONTAINER_CREDENTIALS_FULL_URI"}},
    [RF_SET_CONTAINER_TOKEN] = {.variables = {"AWS_CONTAINER_AUTHORIZATION_TOKEN"}},
    [RF_SET_CONTAINER_TOKEN_FILE] = {.variables = {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}},
    [RF_SET_NO_METADATA] = {.variables = {"AWS_EC2_METADATA_DISABLED"}},
    [RF_SET_NO_METADATA_V1] = {.variables = {"AWS_EC2_METADATA_V1_DISABLED"}},
    [RF_SET_METADATA_ENDPOINT] = {.variables = {"AWS_EC2_METADATA_SERVICE_ENDPOINT"}},
};

const char *rf_getenv(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

bool rf_is_true(const char *text)
{
    static const char *const words[] = {"1", "true", "yes", "on"};
    for (size_t i = 0; text && i < RF_COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

rf_status rf_setting_default(rf_store_settings *settings, rf_setting setting, const char *value,
                             rf_error *err)
{
    if (settings->of[setting] || !value || !*value)
        return RF_OK;
    settings->of[setting] = rf_strdup(value);
    return settings->of[setting] ? RF_OK : rf_no_memory(err);
}

static rf_status read_option(rf_store_settings *settings, const rf_option *option, rf_error *err)
{
    const char *name = option->name + (strncasecmp(option->name, "aws_", 4) == 0 ? 4 : 0);
    for (rf_setting s = 0; s < RF_SET_S3_ENDPOINT; s++)
        for (size_t i = 0; i < RF_COUNT_OF(sources[s].options) && sources[s].options[i]; i++)
            if (strcasecmp(name, sources[s].options[i]) == 0)
                return rf_setting_default(settings, s, option->value, err);
    rf_choices choices = {option->name};
    for (rf_setting s = 0; s < RF_SET_VIRTUAL_HOSTS; s++)
        rf_choices_add(&choices, sources[s].options[0]);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "storage option", err);
}

static rf_status read_number(const rf_store_settings *settings, rf_setting s, double least,
                             double most, double *value, rf_error *err)
{
    const char *text = settings->of[s];
    if (text && !(rf_parse_number(text, value) && *value >= least && *value <= most))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s must be a number from %g to %g",
                       sources[s].options[0], least, most);
    return RF_OK;
}

/* Lance's durations are like "30s". Gives the unit in seconds. */
static double cut_unit(char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    char *end = text ? text + strspn(text, "0123456789.") : NULL;
    for (size_t i = 0; end && i < RF_COUNT_OF(units); i++) {
        if (strcmp(end + (*end == ' '), units[i].name) == 0) {
            *end = '\0';
            return units[i].seconds;
        }
    }
    return 1;
}

rf_status rf_store_settings_read(rf_store_settings *settings, const rf_option *options,
                                 rf_error *err)
{
    for (; options && options->name; options++)
        RF_TRY(read_option(settings, options, err));
    for (rf_setting s = 0; s < RF_SET_COUNT; s++)
        for (size_t i = 0; i < RF_COUNT_OF(sources[s].variables); i++)
            RF_TRY(rf_setting_default(settings, s, rf_getenv(sources[s].variables[i]), err));
    double attempts = 10, connections = 256, timeout = 20;
    RF_TRY(read_number(settings, RF_SET_ATTEMPTS, 1, 1000, &attempts, err));
    double outage = settings->of[RF_SET_ATTEMPTS] ? 0 : 900;
    RF_TRY(read_number(settings, RF_SET_OUTAGE, 0, 1e9, &outage, err));
    settings->outage_ns = (uint64_t)(outage * 1e9);
    RF_TRY(read_number(settings, RF_SET_CONNECTIONS, 1, 4096, &connections, err));
    double unit = cut_unit(settings->of[RF_SET_TIMEOUT]);
    RF_TRY(read_number(settings, RF_SET_TIMEOUT, 0.01 / unit, 86400 / unit, &timeout, err));
    timeout *= unit;
    settings->hedges = !settings->of[RF_SET_HEDGE] || rf_is_true(settings->of[RF_SET_HEDGE]);
    settings->attempts = (uint32_t)attempts;
    settings->connections = (uint32_t)connections;
    settings->timeout_ns = (uint64_t)(timeout * 1e9);
    return RF_OK;
}

void rf_store_settings_free(rf_store_settings *settings)
{
    for (rf_setting s = 0; s < RF_SET_COUNT; s++)
        rf_free(settings->of[s]);
}
