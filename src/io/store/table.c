#include "io/store/table.h"

#include "base/hash.h"
#include "base/table.h"
#include "cache/disk.h"
#include "config/choices.h"
#include "io/http/ask.h"

#define STORES(ROW)                                                                                \
    ROW(rf_s3_store)                                                                               \
    ROW(rf_gcs_store)                                                                              \
    ROW(rf_web_store)                                                                              \
    ROW(rf_hub_store)

RF_TABLE(rf_store_ops, stores, STORES);

static const rf_setting_table common_settings = {
    [RF_SET_ENDPOINT] = {.options = {"endpoint_url", "endpoint"}},
    [RF_SET_ANONYMOUS] = {.options = {"anonymous", "anon", "skip_signature"}},
    [RF_SET_TOKEN] = {.options = {"token", "session_token"}},
    [RF_SET_CA_BUNDLE] = {.options = {"ca_bundle"}},
    [RF_SET_ATTEMPTS] = {.options = {"max_attempts"}, .variables = {"AWS_MAX_ATTEMPTS"}},
    [RF_SET_OUTAGE] = {.options = {"max_outage"}},
    [RF_SET_TIMEOUT] = {.options = {"timeout", "request_timeout"}},
    [RF_SET_CONNECTIONS] = {.options = {"connections"}},
    [RF_SET_HEDGE] = {.options = {"hedge"}, .variables = {"REELFEED_HEDGE"}},
    [RF_SET_CACHE_DIR] = {.options = {"cache_dir"}},
    [RF_SET_CACHE_SIZE] = {.options = {"cache_size"}},
    [RF_SET_ALLOW_HTTP] = {.options = {"allow_http"}, .is_unlisted = true},
    [RF_SET_ENV_CA_BUNDLE] = {.variables = {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "SSL_CERT_FILE"}},
    [RF_SET_ENV_ENDPOINT] = {.variables = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL",
                                           "AWS_ENDPOINT"}},
};

static rf_status find_store(const char *url, const rf_store_ops **out, rf_error *err)
{
    size_t length = strcspn(url, ":");
    rf_text known = {0};
    for (size_t i = 0; i < RF_COUNT_OF(stores); i++) {
        *out = stores[i];
        for (size_t k = 0; k < RF_COUNT_OF(stores[i]->schemes) && stores[i]->schemes[k]; k++) {
            const char *scheme = stores[i]->schemes[k];
            if (strlen(scheme) == length && strncmp(url, scheme, length) == 0)
                return RF_OK;
            rf_text_add(&known, ", %s://", scheme);
        }
    }
    return rf_fail(err, RF_ERR_UNSUPPORTED, "%.*s:// cannot be read, only paths%s", (int)length,
                   url, known.chars);
}

static void list_options(const rf_setting_source *table, rf_choices *choices)
{
    for (size_t s = 0; table && s < RF_MOST_SETTINGS; s++)
        if (table[s].options[0] && !table[s].is_unlisted)
            rf_choices_add(choices, table[s].options[0]);
}

/* Any store's will do, so that one set of options serves datasets in several. */
static rf_status check_option(const char *name, rf_error *err)
{
    bool is_known = rf_setting_find(common_settings, name) < RF_MOST_SETTINGS;
    for (size_t i = 0; !is_known && i < RF_COUNT_OF(stores); i++)
        is_known =
            stores[i]->settings && rf_setting_find(stores[i]->settings, name) < RF_MOST_SETTINGS;
    if (is_known)
        return RF_OK;
    rf_choices choices = {.given = name};
    list_options(common_settings, &choices);
    for (size_t i = 0; i < RF_COUNT_OF(stores); i++)
        list_options(stores[i]->settings, &choices);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "storage option", err);
}

static rf_status configure(rf_store *store, const rf_option *options, rf_error *err)
{
    for (const rf_option *option = options; option && option->name; option++)
        RF_TRY(check_option(option->name, err));
    RF_TRY(rf_settings_read(&store->settings, common_settings, options, err));
    if (store->ops->settings)
        RF_TRY(rf_settings_read(&store->settings, store->ops->settings, options, err));
    RF_TRY(rf_settings_parse(&store->settings, err));
    if (store->ops->configure)
        RF_TRY(store->ops->configure(&store->settings, err));
    return rf_find_certificates(&store->settings, err);
}

/* The disk cache's keys depend on it, so it can never change. */
static uint64_t origin_of(const rf_store *store)
{
    char *const *of = store->settings.of;
    const char *marks[] = {of[RF_SET_ENDPOINT], of[RF_SET_ENV_ENDPOINT], store->query,
                           store->login};
    uint64_t origin = 0;
    for (size_t i = 0; i < RF_COUNT_OF(marks); i++)
        origin = rf_hash_text(rf_hash_add(origin, i), marks[i] ? marks[i] : "");
    return origin;
}

static rf_status open_disk_cache(rf_store *store, const char *path, rf_error *err)
{
    const char *folder = store->settings.of[RF_SET_CACHE_DIR];
    const char *size_text = store->settings.of[RF_SET_CACHE_SIZE];
    uint64_t size = 0;
    if (!folder)
        return size_text ? rf_fail(err, RF_ERR_ARGUMENT, "cache_size needs a cache_dir") : RF_OK;
    if (size_text) {
        RF_TRY(rf_parse_bytes(size_text, &size, err));
        size = rf_max(size, 1); /* 0 would ask for the default */
    }
    rf_status status = rf_disk_cache_open(folder, size, path, store->origin, &store->disk_cache,
                                          &store->cache_problem);
    bool is_final = status == RF_ERR_ARGUMENT || status == RF_ERR_NOMEM;
    return is_final ? rf_error_copy(err, &store->cache_problem) : RF_OK;
}

static rf_status make_root(rf_store *store, const char *path, rf_source **out, rf_error *err)
{
    store->origin = origin_of(store);
    RF_TRY(open_disk_cache(store, path, err));
    size_t length = strlen(path);
    while (length > store->root_length && path[length - 1] == '/')
        length--;
    store->given_length = length;
    *out = rf_source_create(&(rf_source){.store = store}, "%.*s", (int)length, path);
    return *out ? RF_OK : rf_no_memory(err);
}

rf_status rf_remote_source_open(rf_io *io, const char *url, const rf_option *options,
                                rf_source **out, rf_error *err)
{
    const rf_store_ops *ops;
    RF_TRY(find_store(url, &ops, err));
    rf_store *store = rf_store_create(ops);
    if (!store)
        return rf_no_memory(err);
    char *path = NULL;
    rf_status status = configure(store, options, err);
    if (status == RF_OK)
        status = ops->open(io, store, url, &path, err);
    if (status == RF_OK)
        status = make_root(store, path, out, err);
    rf_free(path);
    rf_store_release(store);
    return status;
}
