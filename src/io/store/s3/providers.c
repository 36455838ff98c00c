/* The sources of AWS credentials, in the SDKs' order. Each gives RF_ABSENT if it is not set up. */
#include <arpa/inet.h>
#include <jansson.h>
#include <libavutil/parseutils.h>
#include <stdlib.h>

#include "io/http/ask.h"
#include "io/http/url.h"
#include "io/http/xml.h"
#include "io/store/s3/profile.h"
#include "io/store/s3/s3.h"

static char *hold(rf_key_search *s, char *text)
{
    return rf_names_add(&s->texts, text);
}

/* ISO 8601, with a zone or in UTC. 0 if it is not. */
static time_t read_time(const char *text)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return 0;
    rest += strspn(rest, ".0123456789");
    if ((*rest == '+' || *rest == '-') && !strptime(rest + 1, "%H:%M", &zone))
        strptime(rest + 1, "%H%M", &zone);
    int offset = zone.tm_hour * 3600 + zone.tm_min * 60;
    return av_timegm(&parts) - (*rest == '-' ? -offset : offset);
}

static rf_status set_keys(rf_keys *keys, const char *id, const char *secret, const char *token,
                          const char *expires, rf_error *err)
{
    if (!id || !secret || !*id || !*secret)
        return rf_fail(err, RF_ERR_DENIED, "both an access key and its secret are needed");
    if (!rf_is_one_line(id) || !rf_is_one_line(token) || (expires && !read_time(expires)))
        return rf_fail(err, RF_ERR_DENIED, "the credentials are malformed");
    bool has_token = token && *token;
    *keys = (rf_keys){.id = rf_strdup(id),
                      .secret = rf_strdup(secret),
                      .token = has_token ? rf_strdup(token) : NULL,
                      .expires = expires ? read_time(expires) : 0};
    return keys->id && keys->secret && (keys->token || !has_token) ? RF_OK : rf_no_memory(err);
}

rf_status rf_keys_read_json(const char *json, size_t size, rf_keys *out, rf_error *err)
{
    json_t *root = json_loadb(json, size, 0, NULL);
#define TEXT(key) json_string_value(json_object_get(root, key))
    rf_status status = root ? set_keys(out, TEXT("AccessKeyId"), TEXT("SecretAccessKey"),
                                       TEXT("Token") ? TEXT("Token") : TEXT("SessionToken"),
                                       TEXT("Expiration"), err)
                            : rf_fail(err, RF_ERR_DENIED, "its answer is not JSON");
#undef TEXT
    json_decref(root);
    return status;
}

static rf_status ask(rf_key_search *s, rf_question question)
{
    return rf_ask_service(s->store, question, s->cancelled, &s->answer, s->err);
}

static rf_status take_json(rf_key_search *s)
{
    return rf_keys_read_json(s->answer.items, s->answer.count, s->keys, s->err);
}

static rf_status read_token(rf_key_search *s, const char *path, const char **out)
{
    char *text;
    if (rf_read_small_file(path, &text, s->err) != RF_OK)
        return s->err->status = RF_ERR_DENIED;
    *out = hold(s, text);
    return *out ? RF_OK : rf_no_memory(s->err);
}

static rf_status from_options(rf_key_search *s)
{
    if (!s->set[RF_AWS_KEY] && !s->set[RF_AWS_SECRET])
        return RF_ABSENT;
    return set_keys(s->keys, s->set[RF_AWS_KEY], s->set[RF_AWS_SECRET], s->set[RF_SET_TOKEN], NULL,
                    s->err);
}

static rf_status from_environment(rf_key_search *s)
{
    if (!s->set[RF_AWS_ENV_KEY] || s->set[RF_AWS_PROFILE])
        return RF_ABSENT;
    return set_keys(s->keys, s->set[RF_AWS_ENV_KEY], s->set[RF_AWS_ENV_SECRET],
                    s->set[RF_AWS_ENV_TOKEN], NULL, s->err);
}

static rf_status assume_role(rf_key_search *s, const char *file, const char *role,
                             const char *session)
{
    const char *token, *url = s->set[RF_AWS_STS_ENDPOINT];
    if (!role)
        return rf_fail(s->err, RF_ERR_DENIED, "a web identity needs the ARN of a role");
    RF_TRY(read_token(s, file, &token));
    token = hold(s, rf_url_encode(token, ""));
    role = hold(s, rf_url_encode(role, ""));
    session = hold(s, rf_url_encode(session ? session : "reelfeed", ""));
    const char *form =
        token && role && session
            ? hold(s, rf_format("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&"
                                "RoleSessionName=%s&WebIdentityToken=%s",
                                role, session, token))
            : NULL;
    if (!form)
        return rf_no_memory(s->err);
    rf_text usual = rf_aws_endpoint(&s->store->settings, "sts", s->set[RF_AWS_REGION]);
    RF_TRY(ask(s, (rf_question){url ? url : usual.chars, .form = form}));
#define TEXT(name) hold(s, rf_xml_find(s->answer.items, s->answer.count, name))
    return set_keys(s->keys, TEXT("AccessKeyId"), TEXT("SecretAccessKey"), TEXT("SessionToken"),
                    TEXT("Expiration"), s->err);
#undef TEXT
}

static rf_status from_web_identity(rf_key_search *s)
{
    if (!s->set[RF_AWS_IDENTITY_FILE] || s->set[RF_AWS_PROFILE])
        return RF_ABSENT;
    return assume_role(s, s->set[RF_AWS_IDENTITY_FILE], s->set[RF_AWS_ROLE],
                       s->set[RF_AWS_SESSION_NAME]);
}

static const char *refused_kind(char *const *of)
{
    if (of[RF_PROFILE_ROLE])
        return "assume-role";
    if (of[RF_PROFILE_PROCESS])
        return NULL;
    if (of[RF_PROFILE_SSO_ACCOUNT] || of[RF_PROFILE_SSO_ROLE])
        return "SSO";
    if (of[RF_PROFILE_KEY])
        return NULL;
    if (of[RF_PROFILE_SSO_SESSION] || of[RF_PROFILE_SSO_URL])
        return "SSO";
    return of[RF_PROFILE_LOGIN] ? "aws login" : NULL;
}

static rf_status use_profile(rf_key_search *s, const rf_profile *profile)
{
    char *const *of = profile->of;
    if (of[RF_PROFILE_IDENTITY_FILE])
        return assume_role(s, of[RF_PROFILE_IDENTITY_FILE], of[RF_PROFILE_ROLE],
                           of[RF_PROFILE_SESSION_NAME]);
    const char *refused = refused_kind(of);
    if (refused)
        return rf_fail(
            s->err, RF_ERR_UNSUPPORTED,
            "'%s' uses %s, which is not supported; use another profile with the line: "
            "credential_process = aws configure export-credentials --profile %s --format process",
            profile->name, refused, profile->name);
    if (of[RF_PROFILE_KEY])
        return set_keys(s->keys, of[RF_PROFILE_KEY], of[RF_PROFILE_SECRET], of[RF_PROFILE_TOKEN],
                        NULL, s->err);
    if (!of[RF_PROFILE_PROCESS])
        return RF_ABSENT;
    rf_status status = rf_ask_program(of[RF_PROFILE_PROCESS], s->cancelled, &s->answer, s->err);
    if (status == RF_OK)
        status = take_json(s);
    if (status != RF_OK)
        rf_error_prefix(s->err, "the credential_process of '%s'", profile->name);
    return status;
}

static rf_status from_profile(rf_key_search *s)
{
    rf_profile profile;
    rf_status status = rf_profile_load(&s->store->settings, &profile, s->err);
    if (status == RF_OK)
        status = use_profile(s, &profile);
    rf_profile_free(&profile);
    return status;
}

/* Without TLS, the token may go only to this machine, or to the agents of ECS and EKS. */
static bool is_near(const char *url)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    rf_url parts;
    struct in_addr address;
    bool is_url = rf_url_parse(url, &parts);
    bool found = is_url && inet_pton(AF_INET, parts.host, &address) == 1 &&
                 ntohl(address.s_addr) >> 24 == 127;
    for (size_t i = 0; is_url && i < RF_COUNT_OF(hosts); i++)
        found |= strcmp(parts.host, hosts[i]) == 0;
    rf_url_free(&parts);
    return found;
}

static rf_status from_container(rf_key_search *s)
{
    const char *path = s->set[RF_AWS_CONTAINER_PATH], *token = s->set[RF_AWS_CONTAINER_TOKEN];
    if (!path && !s->set[RF_AWS_CONTAINER_URL])
        return RF_ABSENT;
    const char *url = path ? hold(s, rf_format("http://169.254.170.2/%s", path + (*path == '/')))
                           : s->set[RF_AWS_CONTAINER_URL];
    if (!url)
        return rf_no_memory(s->err);
    if (strncmp(url, "https://", 8) != 0 && !is_near(url))
        return rf_fail(s->err, RF_ERR_DENIED, "its URL must be https, or on this machine");
    if (s->set[RF_AWS_CONTAINER_TOKEN_FILE])
        RF_TRY(read_token(s, s->set[RF_AWS_CONTAINER_TOKEN_FILE], &token));
    RF_TRY(ask(s, (rf_question){url, NULL, "Authorization", token, .is_near = is_near(url)}));
    return take_json(s);
}

static rf_status from_instance(rf_key_search *s)
{
    if (rf_is_true(s->set[RF_AWS_NO_METADATA]))
        return RF_ABSENT;
    const char *root = s->set[RF_AWS_METADATA_ENDPOINT] ? s->set[RF_AWS_METADATA_ENDPOINT]
                                                        : "http://169.254.169.254";
    int length = (int)strlen(root) - rf_path_has_suffix(root, "/");
    rf_absence absence = {0};
    rf_question q = {.url = hold(s, rf_format("%.*s/latest/api/token", length, root)),
                     .method = "PUT",
                     .header_name = "X-aws-ec2-metadata-token-ttl-seconds",
                     .header_value = "60",
                     .form = "",
                     .is_near = true,
                     .absence = &absence};
    rf_status status = ask(s, q);
    s->keys->is_unsure = absence.has_timed_out;
    /* In a container, the token's reply may be allowed one hop too few. Version 1 needs none. */
    if (status != RF_OK && (status != RF_ABSENT || !absence.has_connected ||
                            rf_is_true(s->set[RF_AWS_NO_METADATA_V1])))
        return status;
    q = (rf_question){
        .url = hold(s, rf_format("%.*s/latest/meta-data/iam/security-credentials/", length, root)),
        .method = NULL,
        .header_name = "X-aws-ec2-metadata-token",
        .header_value = status == RF_OK ? hold(s, rf_strdup(s->answer.items)) : NULL,
        .form = NULL,
        .is_near = true,
        .absence = &absence};
    status = ask(s, q);
    s->keys->is_unsure |= absence.has_timed_out;
    RF_TRY(status);
    q.url =
        hold(s, rf_format("%s%.*s", q.url, (int)strcspn(s->answer.items, "\r\n"), s->answer.items));
    q.absence = NULL;
    RF_TRY(ask(s, q));
    return take_json(s);
}

static const rf_key_provider providers[] = {
    {"the storage options", from_options},   {"the environment", from_environment},
    {"the web identity", from_web_identity}, {"the profile", from_profile},
    {"the container", from_container},       {"the instance's role", from_instance}};

const rf_key_providers rf_aws_providers = {"AWS", providers, RF_COUNT_OF(providers)};
