/* Buckets: their addresses and their listings. */
#include "io/remote/s3.h"

#include <stdio.h>
#include <stdlib.h>

#include "io/remote/profile.h"
#include "io/remote/store.h"
#include "io/remote/text.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"

bool rf_is_region(const char *text)
{
    return text && *text && strlen(text) < sizeof((rf_store *)0)->region &&
           !text[strspn(text, LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")];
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
    bool is_s3 = strcmp(service, "s3") == 0, is_dual = rf_is_true(settings->of[RF_SET_DUAL_STACK]);
    /* GovCloud's STS has no other. */
    bool is_fips = rf_is_true(settings->of[RF_SET_FIPS]) &&
                   (is_s3 || is_dual || strncmp(region, "us-gov-", 7) != 0);
    rf_text url = {0};
    rf_text_add(&url, "https://%s%s%s.%s.%s", service, is_fips ? "-fips" : "",
                is_dual && is_s3 ? ".dualstack" : "", region,
                is_dual && !is_s3 ? p->dual_stack_domain : p->domain);
    return url;
}

/* A name with a dot would not match the certificate, and other servers seldom have the DNS. */
static bool is_virtual(const rf_store *store)
{
    const char *style = store->settings.of[RF_SET_ADDRESSING];
    if (style && strcmp(style, "auto") != 0)
        return strcmp(style, "virtual") == 0;
    return !store->settings.of[RF_SET_ENDPOINT] && !store->name[strspn(store->name, LOWER_CASE)];
}

static char *s3_url(const rf_store *store, const rf_source *source, const rf_document *document)
{
    const char *endpoint = store->settings.of[RF_SET_ENDPOINT];
    rf_text aws = {0};
    if (!endpoint) {
        aws = rf_aws_endpoint(&store->settings, "s3", store->region);
        endpoint = aws.chars;
    }
    const char *host = strstr(endpoint, "://") + 3;
    /* Lance's endpoint for virtual hosts names the bucket already. */
    size_t name_length = strlen(store->name);
    if (rf_is_true(store->settings.of[RF_SET_VIRTUAL_HOSTS]) &&
        strncmp(host, store->name, name_length) == 0 && host[name_length] == '.')
        host += name_length + 1;
    int scheme = (int)(strstr(endpoint, "://") + 3 - endpoint);
    int length = (int)strlen(host) - rf_path_has_suffix(host, "/");
    char *rest = document ? rf_format("%s%s", *document->address ? "?" : "", document->address)
                          : rf_url_encode(rf_source_key(source), "/");
    char *url = !rest ? NULL
                : is_virtual(store)
                    ? rf_format("%.*s%s.%.*s/%s", scheme, endpoint, store->name, length, host, rest)
                    : rf_format("%.*s/%s%s%s", (int)(host - endpoint) + length, endpoint,
                                store->name, document ? "" : "/", rest);
    rf_free(rest);
    return url;
}

typedef struct page {
    rf_names keys;
    char *token;
    bool is_encoded, is_truncated, is_listing;
    uint64_t bytes;
} page;

static rf_status take_element(void *user, const char *name, const char *text, rf_error *err)
{
    page *p = user;
    p->is_listing |= strcmp(name, "ListBucketResult") == 0;
    p->is_encoded |= strcmp(name, "EncodingType") == 0 && strcmp(text, "url") == 0;
    p->is_truncated |= strcmp(name, "IsTruncated") == 0 && strcmp(text, "true") == 0;
    if (strcmp(name, "Size") == 0)
        p->bytes = rf_add(p->bytes, strtoull(text, NULL, 10));
    bool is_token = strcmp(name, "NextContinuationToken") == 0 && !p->token && *text;
    if (!is_token && strcmp(name, "Key") != 0 && strcmp(name, "Prefix") != 0)
        return RF_OK;
    char **slot = is_token ? &p->token : RF_VEC_PUSH(p->keys);
    if (slot)
        *slot = rf_strdup(text);
    return slot && *slot ? RF_OK : rf_no_memory(err);
}

rf_status rf_s3_read_listing(const char *xml, size_t size, const char *prefix, rf_listing *listing,
                             char **token, rf_error *err)
{
    page p = {0};
    rf_status status = rf_xml_read(xml, size, take_element, &p, err);
    if (status == RF_OK && (!p.is_listing || (p.is_truncated && !p.token)))
        status = rf_fail(err, RF_ERR_IO, "the server's reply is not a whole listing");
    for (size_t i = 0, skip = strlen(prefix); status == RF_OK && i < p.keys.count; i++) {
        char *key = p.keys.items[i];
        size_t length = p.is_encoded ? rf_url_decode(key, strlen(key), true) : strlen(key);
        if (length > skip && memcmp(key, prefix, skip) == 0)
            status =
                rf_listing_add(listing, key + skip, length - skip - (key[length - 1] == '/'), err);
    }
    listing->bytes = rf_add(listing->bytes, p.bytes);
    *token = status == RF_OK && p.is_truncated ? p.token : NULL;
    if (!*token)
        rf_free(p.token);
    rf_names_free(&p.keys);
    return status;
}

static char *make_query(const char *prefix, const char *token, const rf_listing *listing)
{
    char *own_prefix = rf_url_encode(prefix, ""),
         *own_token = rf_url_encode(token ? token : "", "");
    char *query = own_prefix && own_token
                      ? rf_format("%s%s%s%sencoding-type=url&list-type=2%s&prefix=%s",
                                  token ? "continuation-token=" : "", own_token, token ? "&" : "",
                                  listing->is_deep ? "" : "delimiter=%2F&",
                                  listing->needs_one ? "&max-keys=8" : "", own_prefix)
                      : NULL;
    rf_free(own_prefix);
    rf_free(own_token);
    return query;
}

static rf_status s3_list(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err)
{
    char *prefix = rf_format("%s%s", rf_source_key(folder), *rf_source_key(folder) ? "/" : ""),
         *token = NULL;
    rf_status status = prefix ? RF_OK : rf_no_memory(err);
    for (bool has_more = true; status == RF_OK && has_more;) {
        char *query = make_query(prefix, token, listing), *next = NULL;
        rf_document document = {query};
        status = query ? rf_document_get(io, folder, &document, err) : rf_no_memory(err);
        if (status == RF_OK)
            status = rf_s3_read_listing(document.body.items, document.body.count, prefix, listing,
                                        &next, err);
        if (next && token && strcmp(next, token) == 0)
            status = rf_fail(err, RF_ERR_IO, "the server's listing does not get on");
        rf_document_free(&document);
        rf_free(query);
        rf_free(token);
        token = next;
        has_more = token && !(listing->needs_one && listing->names->count);
    }
    rf_free(prefix);
    rf_free(token);
    return status;
}

static rf_status drop_ignored_endpoints(rf_store_settings *settings, rf_profile *profile,
                                        rf_error *err)
{
    RF_TRY(rf_setting_default(settings, RF_SET_IGNORE_ENDPOINTS,
                              profile->of[RF_PROFILE_IGNORE_ENDPOINTS], err));
    char **configured[] = {&settings->of[RF_SET_S3_ENDPOINT], &settings->of[RF_SET_STS_ENDPOINT],
                           &profile->of[RF_PROFILE_ENDPOINT], &profile->of[RF_PROFILE_S3_ENDPOINT],
                           &profile->of[RF_PROFILE_STS_ENDPOINT]};
    for (size_t i = 0;
         rf_is_true(settings->of[RF_SET_IGNORE_ENDPOINTS]) && i < RF_COUNT_OF(configured); i++) {
        rf_free(*configured[i]);
        *configured[i] = NULL;
    }
    return RF_OK;
}

static rf_status add_defaults(rf_store_settings *settings, rf_error *err)
{
    rf_profile profile;
    rf_status status = rf_profile_load(settings, &profile, err);
    if (status == RF_OK)
        status = drop_ignored_endpoints(settings, &profile, err);
    const char *hosts = settings->of[RF_SET_VIRTUAL_HOSTS];
    const struct {
        rf_setting setting;
        const char *value;
    } defaults[] = {{RF_SET_ENDPOINT, settings->of[RF_SET_S3_ENDPOINT]},
                    {RF_SET_ENDPOINT, profile.of[RF_PROFILE_S3_ENDPOINT]},
                    {RF_SET_ENDPOINT, profile.of[RF_PROFILE_ENDPOINT]},
                    {RF_SET_STS_ENDPOINT, profile.of[RF_PROFILE_STS_ENDPOINT]},
                    {RF_SET_CA_BUNDLE, settings->of[RF_SET_AWS_CA_BUNDLE]},
                    {RF_SET_CA_BUNDLE, profile.of[RF_PROFILE_CA_BUNDLE]},
                    {RF_SET_FIPS, profile.of[RF_PROFILE_FIPS]},
                    {RF_SET_DUAL_STACK, profile.of[RF_PROFILE_DUAL_STACK]},
                    {RF_SET_NO_METADATA_V1, profile.of[RF_PROFILE_NO_METADATA_V1]},
                    {RF_SET_ADDRESSING, !hosts              ? NULL
                                        : rf_is_true(hosts) ? "virtual"
                                                            : "path"},
                    {RF_SET_ADDRESSING, profile.of[RF_PROFILE_ADDRESSING]},
                    {RF_SET_REGION, profile.of[RF_PROFILE_REGION]},
                    {RF_SET_REGION, "us-east-1"}};
    for (size_t i = 0; status == RF_OK && i < RF_COUNT_OF(defaults); i++)
        status = rf_setting_default(settings, defaults[i].setting, defaults[i].value, err);
    rf_profile_free(&profile);
    return status;
}

rf_status rf_s3_open(rf_store *store, const char *url, char **path, rf_error *err)
{
    static const rf_store_ops ops = {s3_url, s3_list};
    const char *bucket = url + strlen("s3://");
    size_t length = strspn(bucket, LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.");
    if (!length || (bucket[length] && bucket[length] != '/'))
        return rf_fail(err, RF_ERR_ARGUMENT, "the URL must be s3://BUCKET/KEY");
    RF_TRY(add_defaults(&store->settings, err));
    char *const *set = store->settings.of;
    const char *endpoint = set[RF_SET_ENDPOINT], *style = set[RF_SET_ADDRESSING];
    if (rf_is_true(set[RF_SET_EXPRESS]) ||
        (length > 6 && strncmp(bucket + length - 6, "--x-s3", 6) == 0))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "S3 Express directory buckets are not supported");
    if (endpoint && strncmp(endpoint, "http://", 7) != 0 && strncmp(endpoint, "https://", 8) != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "endpoint_url must begin with http:// or https://");
    if (style && strcmp(style, "auto") != 0 && strcmp(style, "path") != 0 &&
        strcmp(style, "virtual") != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "addressing_style must be auto, path or virtual");
    if (!rf_is_region(set[RF_SET_REGION]))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' is not the name of a region",
                       set[RF_SET_REGION]);
    snprintf(store->region, sizeof store->region, "%s", set[RF_SET_REGION]);
    store->ops = &ops;
    store->root_length = strlen("s3://") + length;
    store->name = rf_strndup(bucket, length);
    *path = rf_strdup(url);
    return store->name && *path ? RF_OK : rf_no_memory(err);
}
