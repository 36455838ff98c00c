/* S3's buckets: their addresses, their regions and the keys that sign for them. */
#include "io/store/s3/s3.h"

#include <stdio.h>
#include <strings.h>

#include "io/http/url.h"
#include "io/http/xml.h"
#include "io/store/s3/signature.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"

enum {
    REGION_HEADER
};

static rf_bucket *bucket_of(const rf_attempt *a)
{
    return (rf_bucket *)rf_attempt_source(a)->store;
}

/* A name with a dot would not match the certificate, and other servers seldom have the DNS. */
static bool is_virtual(const rf_bucket *bucket)
{
    const rf_store *store = &bucket->store;
    const char *style = store->settings.of[RF_AWS_ADDRESSING];
    if (style && strcmp(style, "auto") != 0)
        return strcmp(style, "virtual") == 0;
    return !store->settings.of[RF_SET_ENDPOINT] && !bucket->name[strspn(bucket->name, LOWER_CASE)];
}

static char *s3_url(rf_attempt *a, const rf_document *document)
{
    const rf_bucket *bucket = bucket_of(a);
    const rf_store *store = &bucket->store;
    memcpy(a->realm, bucket->region, sizeof a->realm);
    const char *endpoint = store->settings.of[RF_SET_ENDPOINT];
    rf_text aws = {0};
    if (!endpoint) {
        aws = rf_aws_endpoint(&store->settings, "s3", bucket->region);
        endpoint = aws.chars;
    }
    const char *host = strstr(endpoint, "://") + 3;
    /* Lance's endpoint for virtual hosts names the bucket already. */
    size_t name_length = strlen(bucket->name);
    if (rf_is_true(store->settings.of[RF_AWS_VIRTUAL_HOSTS]) &&
        strncmp(host, bucket->name, name_length) == 0 && host[name_length] == '.')
        host += name_length + 1;
    int scheme = (int)(strstr(endpoint, "://") + 3 - endpoint);
    int length = (int)strlen(host) - rf_path_has_suffix(host, "/");
    char *rest = document ? rf_format("%s%s", *document->address ? "?" : "", document->address)
                          : rf_url_encode(rf_source_key(rf_attempt_source(a)), "/");
    char *url = !rest                ? NULL
                : is_virtual(bucket) ? rf_format("%.*s%s.%.*s/%s", scheme, endpoint, bucket->name,
                                                 length, host, rest)
                                     : rf_format("%.*s/%s%s%s", (int)(host - endpoint) + length,
                                                 endpoint, bucket->name, document ? "" : "/", rest);
    rf_free(rest);
    return url;
}

static rf_status s3_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err)
{
    rf_bucket *bucket = (rf_bucket *)store;
    const char *name = url + strlen("s3://");
    size_t length = strspn(name, LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.");
    if (!length || (name[length] && name[length] != '/'))
        return rf_fail(err, RF_ERR_ARGUMENT, "the URL must be s3://BUCKET/KEY");
    char *const *set = store->settings.of;
    const char *endpoint = set[RF_SET_ENDPOINT], *style = set[RF_AWS_ADDRESSING];
    if (rf_is_true(set[RF_AWS_EXPRESS]) ||
        (length > 6 && strncmp(name + length - 6, "--x-s3", 6) == 0))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "S3 Express directory buckets are not supported");
    if (endpoint && strncmp(endpoint, "http://", 7) != 0 && strncmp(endpoint, "https://", 8) != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "endpoint_url must begin with http:// or https://");
    if (style && strcmp(style, "auto") != 0 && strcmp(style, "path") != 0 &&
        strcmp(style, "virtual") != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "addressing_style must be auto, path or virtual");
    if (!rf_is_region(set[RF_AWS_REGION]))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' is not the name of a region",
                       set[RF_AWS_REGION]);
    snprintf(bucket->region, sizeof bucket->region, "%s", set[RF_AWS_REGION]);
    store->root_length = strlen("s3://") + length;
    bucket->credentials.providers = &rf_aws_providers;
    bucket->name = rf_strndup(name, length);
    *path = rf_strdup(url);
    return bucket->name && *path ? RF_OK : rf_no_memory(err);
}

static void s3_close(rf_store *store)
{
    rf_bucket *bucket = (rf_bucket *)store;
    rf_keys_free(&bucket->credentials.keys);
    rf_free(bucket->name);
}

static rf_status s3_authorize(rf_attempt *a, rf_error *err)
{
    rf_bucket *bucket = bucket_of(a);
    RF_TRY(rf_credentials_get(&bucket->credentials, &bucket->store, a->call->request->cancelled,
                              &a->keys, err));
    if (!a->keys.id)
        return RF_OK;
    const char *payer = bucket->store.settings.of[RF_AWS_REQUESTER_PAYS];
    rf_s3_request request = {
        .method = a->is_probe ? "HEAD" : "GET",
        .url = a->url,
        .region = a->realm,
        .time = time(NULL),
        .requester_pays = payer && (rf_is_true(payer) || strcasecmp(payer, "requester") == 0)};
    return rf_s3_add_signature(a, request, err);
}

static void s3_explain(const rf_attempt *a, rf_refusal *refusal)
{
    if (!a->keys.id)
        refusal->advice = "it was asked for without credentials";
}

static bool learn_region(rf_attempt *a)
{
    char *in_body = rf_xml_find(a->body.items, a->body.count, "Region");
    const char *region = *a->reply.own[REGION_HEADER] ? a->reply.own[REGION_HEADER] : in_body;
    bool is_news = (a->reply.status <= 400 || a->is_probe) && rf_is_region(region) &&
                   strcmp(region, a->realm) != 0 && ++a->call->redirects <= RF_MOST_REDIRECTS;
    if (is_news) {
        rf_remote_lock();
        memcpy(bucket_of(a)->region, region, strlen(region) + 1);
        rf_remote_unlock();
    }
    rf_free(in_body);
    return is_news;
}

/* A region that must be opted into refuses without naming the right one, which HeadBucket does. */
static bool ask_for_region(rf_attempt *a, const char *code)
{
    bool is_elsewhere = strcmp(code, "IllegalLocationConstraintException") == 0 ||
                        strcmp(code, "PermanentRedirect") == 0;
    a->call->wants_probe = is_elsewhere && !a->call->has_probed;
    return a->call->wants_probe;
}

static bool renew_keys(rf_attempt *a, const char *code)
{
    bool have_expired = a->keys.id && (strncmp(code, "ExpiredToken", 12) == 0 ||
                                       strncmp(code, "InvalidToken", 12) == 0 ||
                                       strcmp(code, "TokenRefreshRequired") == 0);
    return rf_credentials_renew(&bucket_of(a)->credentials, a, have_expired);
}

static bool s3_recover(rf_attempt *a, const rf_refusal *refusal)
{
    if (a->is_probe)
        return learn_region(a);
    return learn_region(a) || ask_for_region(a, refusal->code.chars) ||
           renew_keys(a, refusal->code.chars);
}

const rf_store_ops rf_s3_store = {
    .schemes = {"s3"},
    .store_bytes = sizeof(rf_bucket),
    .settings = rf_aws_settings,
    .headers = {[REGION_HEADER] = "x-amz-bucket-region"},
    .lists_whole = true,
    .configure = rf_aws_configure,
    .open = s3_open,
    .close = s3_close,
    .list = rf_s3_list,
    .url = s3_url,
    .authorize = s3_authorize,
    .explain = s3_explain,
    .recover = s3_recover,
};
