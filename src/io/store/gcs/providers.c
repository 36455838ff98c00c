/* The sources of credentials for Google Cloud Storage. Each gives RF_ABSENT if it is not set up. */
#include "config/json.h"
#include "io/http/ask.h"
#include "io/http/url.h"
#include "io/store/gcs/gcs.h"
#include "os/path.h"

/* A command does not say how long its token lasts, and gcloud prints one that it has kept. */
#define COMMAND_TOKEN_SECONDS 600
#define MOST_TOKEN_SECONDS 86400

/* With 0 seconds it never expires. */
static rf_status set_token(const rf_key_search *s, const char *text, uint64_t seconds)
{
    size_t length = strcspn(text, " \t\r\n");
    if (!length || text[length + strspn(text + length, " \t\r\n")])
        return rf_fail(s->err, RF_ERR_DENIED, "a token is one word, and that is not");
    s->keys->expires = seconds ? time(NULL) + (time_t)seconds : 0;
    return (s->keys->token = rf_strndup(text, length)) ? RF_OK : rf_no_memory(s->err);
}

static rf_status from_options(rf_key_search *s)
{
    const char *id = s->set[RF_GCS_KEY], *secret = s->set[RF_GCS_SECRET];
    if (!id && !secret)
        return s->set[RF_SET_TOKEN] ? set_token(s, s->set[RF_SET_TOKEN], 0) : RF_ABSENT;
    if (!id || !secret || !rf_is_one_line(id))
        return rf_fail(s->err, RF_ERR_DENIED, "both an access key and its secret are needed");
    *s->keys = (rf_keys){.id = rf_strdup(id), .secret = rf_strdup(secret)};
    return s->keys->id && s->keys->secret ? RF_OK : rf_no_memory(s->err);
}

static rf_status from_command(rf_key_search *s)
{
    if (!s->set[RF_GCS_TOKEN_COMMAND])
        return RF_ABSENT;
    RF_TRY(rf_ask_program(s->set[RF_GCS_TOKEN_COMMAND], s->cancelled, &s->answer, s->err));
    return set_token(s, s->answer.items, COMMAND_TOKEN_SECONDS);
}

static rf_status from_environment(rf_key_search *s)
{
    return s->set[RF_GCS_ENV_TOKEN] ? set_token(s, s->set[RF_GCS_ENV_TOKEN], 0) : RF_ABSENT;
}

static rf_status from_instance(rf_key_search *s)
{
    if (rf_is_true(s->set[RF_GCS_NO_METADATA]))
        return RF_ABSENT;
    const char *host = s->set[RF_GCS_METADATA_HOST];
    rf_path url = rf_path_of("http://%s/computeMetadata/v1/instance/service-accounts/default/token",
                             host ? host : "169.254.169.254");
    rf_absence absence = {0};
    rf_question question = {.url = url.chars,
                            .header_name = "Metadata-Flavor",
                            .header_value = "Google",
                            .is_near = true,
                            .absence = &absence};
    rf_status status = rf_ask_service(s->store, question, s->cancelled, &s->answer, s->err);
    s->keys->is_unsure = absence.has_timed_out;
    RF_TRY(status);
    json_t *root = json_loadb(s->answer.items, s->answer.count, 0, NULL);
    uint64_t seconds = rf_json_count(json_object_get(root, "expires_in"));
    /* Another cloud's service has the same address. */
    status = root ? set_token(s, rf_json_text(root, "access_token"),
                              rf_max(rf_min(seconds, MOST_TOKEN_SECONDS), 1))
                  : RF_ABSENT;
    json_decref(root);
    return status;
}

static const rf_key_provider providers[] = {{"the storage options", from_options},
                                            {"the token's command", from_command},
                                            {"the environment", from_environment},
                                            {"the instance", from_instance}};

const rf_key_providers rf_gcs_providers = {"Google", providers, RF_COUNT_OF(providers)};
