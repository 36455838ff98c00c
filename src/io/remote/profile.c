/* Not with inih, which cuts lines off at a length that session tokens exceed. */
#include "io/remote/profile.h"

#include <strings.h>

#include "base/alloc.h"
#include "io/path.h"

static const char *const keys[RF_PROFILE_COUNT] = {
    "aws_access_key_id", "aws_secret_access_key",
    "aws_session_token", "credential_process",
    "role_arn",          "web_identity_token_file",
    "role_session_name", "sso_session",
    "sso_start_url",     "region",
    "endpoint_url",      "addressing_style",
};

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t\r", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool is_wanted(char *section, bool is_config, const char *name)
{
    section = trim(strsep(&section, "]"));
    if (is_config && strncmp(section, "profile ", strlen("profile ")) == 0)
        return strcmp(trim(section + strlen("profile ")), name) == 0;
    return strcmp(section, name) == 0 && (!is_config || strcmp(name, "default") == 0);
}

rf_status rf_profile_read(char *text, bool is_config, rf_profile *profile, rf_error *err)
{
    bool is_inside = false, is_foreign = false;
    while (text) {
        char *line = strsep(&text, "\n"), *value = trim(line);
        if (*value == '[') {
            is_inside = is_wanted(value + 1, is_config, profile->name);
            profile->is_found |= is_inside;
            is_foreign = false;
        }
        char *key = trim(strsep(&value, "="));
        if (!is_inside || !value)
            continue;
        /* A key with no value names a service, whose own settings are indented under it. */
        value = trim(value);
        is_foreign = key == line ? !*value && strcmp(key, "s3") != 0 : is_foreign;
        for (rf_profile_key k = 0; *value && !is_foreign && k < RF_PROFILE_COUNT; k++) {
            if (profile->of[k] || strcasecmp(key, keys[k]) != 0)
                continue;
            profile->of[k] = rf_strdup(value);
            if (!profile->of[k])
                return rf_no_memory(err);
        }
    }
    return RF_OK;
}

static rf_status read_file(const rf_store_settings *settings, bool is_config, rf_profile *profile,
                           rf_error *err)
{
    const char *home = settings->of[RF_SET_HOME],
               *given = settings->of[is_config ? RF_SET_CONFIG_FILE : RF_SET_CREDENTIALS_FILE];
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
    const char *name = settings->of[RF_SET_PROFILE] ? settings->of[RF_SET_PROFILE]
                                                    : settings->of[RF_SET_ENV_PROFILE];
    *out = (rf_profile){name ? name : "default"};
    RF_TRY(read_file(settings, false, out, err));
    RF_TRY(read_file(settings, true, out, err));
    if (!out->is_found && strcmp(out->name, "default") != 0)
        return rf_fail(err, RF_ERR_DENIED, "there is no AWS profile '%s'", name);
    return RF_OK;
}

void rf_profile_free(rf_profile *profile)
{
    for (rf_profile_key k = 0; k < RF_PROFILE_COUNT; k++)
        rf_free(profile->of[k]);
}
