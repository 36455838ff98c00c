/* Not with inih, which cuts lines off at a length that session tokens exceed. */
#include "io/store/s3/profile.h"

#include <strings.h>

#include "base/alloc.h"
#include "os/files.h"

static const char *const keys[RF_PROFILE_S3_ENDPOINT] = {
    [RF_PROFILE_KEY] = "aws_access_key_id",
    [RF_PROFILE_SECRET] = "aws_secret_access_key",
    [RF_PROFILE_TOKEN] = "aws_session_token",
    [RF_PROFILE_PROCESS] = "credential_process",
    [RF_PROFILE_ROLE] = "role_arn",
    [RF_PROFILE_IDENTITY_FILE] = "web_identity_token_file",
    [RF_PROFILE_SESSION_NAME] = "role_session_name",
    [RF_PROFILE_SSO_SESSION] = "sso_session",
    [RF_PROFILE_SSO_URL] = "sso_start_url",
    [RF_PROFILE_SSO_ACCOUNT] = "sso_account_id",
    [RF_PROFILE_SSO_ROLE] = "sso_role_name",
    [RF_PROFILE_LOGIN] = "login_session",
    [RF_PROFILE_REGION] = "region",
    [RF_PROFILE_ENDPOINT] = "endpoint_url",
    [RF_PROFILE_ADDRESSING] = "addressing_style",
    [RF_PROFILE_CA_BUNDLE] = "ca_bundle",
    [RF_PROFILE_FIPS] = "use_fips_endpoint",
    [RF_PROFILE_DUAL_STACK] = "use_dualstack_endpoint",
    [RF_PROFILE_IGNORE_ENDPOINTS] = "ignore_configured_endpoint_urls",
    [RF_PROFILE_NO_METADATA_V1] = "ec2_metadata_v1_disabled",
    [RF_PROFILE_SERVICES] = "services",
};

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t\r", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Of a heading such as `profile "a b"`. */
static bool is_named(const char *heading, const char *kind, const char *name)
{
    size_t skip = strlen(kind);
    if (strncmp(heading, kind, skip) != 0 || !strspn(heading + skip, " \t"))
        return false;
    const char *own = heading + skip + strspn(heading + skip, " \t");
    size_t length = strlen(name);
    return strcmp(own, name) == 0 ||
           ((*own == '"' || *own == '\'') && strncmp(own + 1, name, length) == 0 &&
            own[length + 1] == *own && !own[length + 2]);
}

static bool is_wanted(const char *heading, bool is_config, bool of_services, const rf_profile *p)
{
    if (of_services)
        return is_named(heading, "services", p->of[RF_PROFILE_SERVICES]);
    return (is_config && is_named(heading, "profile", p->name)) ||
           (strcmp(heading, p->name) == 0 && (!is_config || strcmp(p->name, "default") == 0));
}

/* RF_PROFILE_COUNT if it is of no interest. */
static rf_profile_key find_key(const char *service, const char *key, bool of_services)
{
    bool is_s3 = strcmp(service, "s3") == 0;
    if (of_services && strcasecmp(key, "endpoint_url") == 0 &&
        (is_s3 || strcmp(service, "sts") == 0))
        return is_s3 ? RF_PROFILE_S3_ENDPOINT : RF_PROFILE_STS_ENDPOINT;
    for (rf_profile_key k = 0; !of_services && (is_s3 || !*service) && k < RF_COUNT_OF(keys); k++)
        if (strcasecmp(key, keys[k]) == 0)
            return k;
    return RF_PROFILE_COUNT;
}

static rf_status read_section(const char *whole, bool is_config, bool of_services,
                              rf_profile *profile, rf_error *err)
{
    char *copy = rf_strdup(whole), *text = copy;
    const char *service = "";
    bool is_inside = false, ok = copy;
    while (ok && text) {
        char *line = rf_take_until(&text, '\n'), *value = trim(line);
        if (*value == '[') {
            value++;
            is_inside =
                is_wanted(trim(rf_take_until(&value, ']')), is_config, of_services, profile);
            *(of_services ? &profile->has_found_services : &profile->is_found) |= is_inside;
            service = "";
            continue;
        }
        char *key = trim(rf_take_until(&value, '='));
        if (!is_inside || !value || *key == '#' || *key == ';')
            continue;
        /* A key with no value names a service, whose own settings are indented under it. */
        value = trim(value);
        if (key == line)
            service = *value ? "" : key;
        rf_profile_key k = find_key(service, key, of_services);
        if (*value && k < RF_PROFILE_COUNT && !profile->of[k])
            ok = (profile->of[k] = rf_strdup(value));
    }
    rf_free(copy);
    return ok ? RF_OK : rf_no_memory(err);
}

rf_status rf_profile_read(const char *text, bool is_config, rf_profile *profile, rf_error *err)
{
    RF_TRY(read_section(text, is_config, false, profile, err));
    return is_config && profile->of[RF_PROFILE_SERVICES]
               ? read_section(text, true, true, profile, err)
               : RF_OK;
}

static rf_status read_file(const rf_store_settings *settings, bool is_config, rf_profile *profile,
                           rf_error *err)
{
    const char *home = settings->of[RF_AWS_HOME],
               *given = settings->of[is_config ? RF_AWS_CONFIG_FILE : RF_AWS_CREDENTIALS_FILE];
    given = given ? given : is_config ? "~/.aws/config" : "~/.aws/credentials";
    char *path = home && *given == '~' ? rf_format("%s%s", home, given + 1) : rf_strdup(given),
         *text = NULL;
    rf_status status = path ? rf_read_small_file(path, &text, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = rf_profile_read(text, is_config, profile, err);
    rf_free(path);
    rf_free(text);
    return status == RF_ERR_NOMEM ? status
                                  : RF_OK; /* the SDKs too pass over what they cannot read */
}

rf_status rf_profile_load(const rf_store_settings *settings, rf_profile *out, rf_error *err)
{
    const char *name = settings->of[RF_AWS_PROFILE] ? settings->of[RF_AWS_PROFILE]
                                                    : settings->of[RF_AWS_ENV_PROFILE];
    *out = (rf_profile){.name = name ? name : "default"};
    RF_TRY(read_file(settings, false, out, err));
    RF_TRY(read_file(settings, true, out, err));
    if (!out->is_found && strcmp(out->name, "default") != 0)
        return rf_fail(err, RF_ERR_DENIED, "there is no AWS profile '%s'", name);
    if (out->of[RF_PROFILE_SERVICES] && !out->has_found_services)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the AWS profile '%s' names services '%s', which are not there", out->name,
                       out->of[RF_PROFILE_SERVICES]);
    return RF_OK;
}

void rf_profile_free(rf_profile *profile)
{
    for (rf_profile_key k = 0; k < RF_PROFILE_COUNT; k++)
        rf_free(profile->of[k]);
}
