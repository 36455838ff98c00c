/* Google Cloud Storage, through its XML API, whose listings and signatures are those of S3. */
#include "io/store/gcs/gcs.h"

#include "io/http/url.h"
#include "io/store/s3/s3.h"
#include "io/store/s3/signature.h"

#define SCHEME "gs://"
#define DIGITS "0123456789"

typedef struct bucket {
    rf_store store;
    char *name;
    rf_credentials credentials; /* under rf_remote_lock */
} bucket;

static const rf_setting_table settings = {
    [RF_GCS_KEY] = {.options = {"access_key_id", "key"}, .is_unlisted = true},
    [RF_GCS_SECRET] = {.options = {"secret_access_key", "secret"}, .is_unlisted = true},
    [RF_GCS_TOKEN_COMMAND] = {.options = {"token_command"},
                              .variables = {"REELFEED_GCS_TOKEN_COMMAND"}},
    [RF_GCS_ENV_TOKEN] = {.variables = {"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"}},
    [RF_GCS_EMULATOR] = {.variables = {"STORAGE_EMULATOR_HOST"}},
    [RF_GCS_NO_METADATA] = {.variables = {"NO_GCE_CHECK"}},
    [RF_GCS_METADATA_HOST] = {.variables = {"GCE_METADATA_HOST"}},
};

static bucket *bucket_of(const rf_attempt *a)
{
    return (bucket *)rf_attempt_source(a)->store;
}

/* gcsfs has words for its ways to find credentials, in the place of a token. */
static rf_status read_token_word(rf_store_settings *own, rf_error *err)
{
    static const char *const words[] = {"anon", "cloud", "google_default"};
    char *token = own->of[RF_SET_TOKEN];
    if (token && rf_path_has_suffix(token, ".json"))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a file of Google credentials is not read; give token_command, such as "
                       "'gcloud auth application-default print-access-token'");
    if (!token || !rf_has_name(words, RF_COUNT_OF(words), token))
        return RF_OK;
    if (strcmp(token, "anon") == 0)
        RF_TRY(rf_setting_default(own, RF_SET_ANONYMOUS, "true", err));
    rf_free(token);
    own->of[RF_SET_TOKEN] = NULL;
    return RF_OK;
}

static rf_status gcs_configure(rf_store_settings *own, rf_error *err)
{
    const char *emulator = own->of[RF_GCS_EMULATOR];
    rf_free(own->of[RF_SET_ENV_ENDPOINT]); /* it is AWS's, and must not count in the caches' keys */
    own->of[RF_SET_ENV_ENDPOINT] = NULL;
    rf_path endpoint = rf_path_of("%s%s", emulator && !strstr(emulator, "://") ? "http://" : "",
                                  emulator ? emulator : "https://storage.googleapis.com");
    RF_TRY(rf_setting_default(own, RF_SET_ENDPOINT, endpoint.chars, err));
    const char *chosen = own->of[RF_SET_ENDPOINT];
    if (!chosen || (strncmp(chosen, "http://", 7) != 0 && strncmp(chosen, "https://", 8) != 0))
        return rf_fail(err, RF_ERR_ARGUMENT, "endpoint_url must begin with http:// or https://");
    return read_token_word(own, err);
}

static rf_status gcs_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err)
{
    bucket *own = (bucket *)store;
    const char *name = url + strlen(SCHEME);
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.");
    if (!length || (name[length] && name[length] != '/'))
        return rf_fail(err, RF_ERR_ARGUMENT, "the URL must be gs://BUCKET/NAME");
    store->root_length = strlen(SCHEME) + length;
    own->credentials.providers = &rf_gcs_providers;
    own->name = rf_strndup(name, length);
    *path = rf_strdup(url);
    return own->name && *path ? RF_OK : rf_no_memory(err);
}

static void gcs_close(rf_store *store)
{
    bucket *own = (bucket *)store;
    rf_keys_free(&own->credentials.keys);
    rf_free(own->name);
}

/* Once a reply has named a file's generation, that is what is asked for. */
static char *gcs_url(rf_attempt *a, const rf_document *document)
{
    const bucket *own = bucket_of(a);
    const rf_source *source = rf_attempt_source(a);
    const char *endpoint = own->store.settings.of[RF_SET_ENDPOINT], *tag = source->etag;
    int length = (int)strlen(endpoint) - rf_path_has_suffix(endpoint, "/");
    if (document)
        return rf_format("%.*s/%s?%s", length, endpoint, own->name, document->address);
    a->names_version = tag && !tag[strspn(tag, DIGITS)];
    char *name = rf_url_encode(rf_source_key(source), "/");
    char *url = name
                    ? rf_format("%.*s/%s/%s%s%s", length, endpoint, own->name, name,
                                a->names_version ? "?generation=" : "", a->names_version ? tag : "")
                    : NULL;
    rf_free(name);
    return url;
}

static rf_status gcs_authorize(rf_attempt *a, rf_error *err)
{
    bucket *own = bucket_of(a);
    RF_TRY(rf_credentials_get(&own->credentials, &own->store, a->call->request->cancelled, &a->keys,
                              err));
    if (!a->keys.id)
        return rf_attempt_add_bearer(a, err);
    return rf_s3_add_signature(
        a, (rf_s3_request){.method = "GET", .url = a->url, .region = "auto", .time = time(NULL)},
        err);
}

static void gcs_explain(const rf_attempt *a, rf_refusal *refusal)
{
    if (!a->keys.id && !a->keys.token)
        refusal->advice = "it was asked for without credentials: give the storage option "
                          "token_command, such as 'gcloud auth print-access-token'";
}

/* A token that can be had anew is, once. */
static bool gcs_recover(rf_attempt *a, const rf_refusal *refusal)
{
    bool has_expired = a->keys.expires && a->reply.status == 401;
    return rf_credentials_renew(&bucket_of(a)->credentials, a, has_expired);
}

const rf_store_ops rf_gcs_store = {
    .schemes = {"gs"},
    .store_bytes = sizeof(bucket),
    .settings = settings,
    .headers = {"x-goog-generation"},
    .has_version_header = true,
    .lists_whole = true,
    .configure = gcs_configure,
    .open = gcs_open,
    .close = gcs_close,
    .list = rf_s3_list,
    .url = gcs_url,
    .authorize = gcs_authorize,
    .explain = gcs_explain,
    .recover = gcs_recover,
};
