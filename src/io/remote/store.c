#include "io/remote/store.h"

#include "base/hash.h"
#include "io/disk/cache.h"
#include "io/remote/ask.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void rf_remote_lock(void)
{
    pthread_mutex_lock(&lock);
}

void rf_remote_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_atfork(rf_remote_lock, rf_remote_unlock, rf_remote_unlock);
}

static rf_status open_store(rf_io *io, rf_store *store, const char *url, const rf_option *options,
                            char **path, rf_error *err)
{
    if (strncmp(url, "s3://", 5) == 0)
        store->kind = RF_STORE_S3;
    else if (strncmp(url, "hf://", 5) == 0)
        store->kind = RF_STORE_HUB;
    else if (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0)
        store->kind = RF_STORE_WEB;
    else
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%.*s:// cannot be read, only paths, s3://, http://, https:// and hf://",
                       (int)strcspn(url, ":"), url);
    RF_TRY(rf_store_settings_read(&store->settings, options, err));
    if (store->kind == RF_STORE_S3) {
        RF_TRY(rf_s3_open(store, url, path, err)); /* first, as its profile may name certificates */
        return rf_find_certificates(&store->settings, err);
    }
    RF_TRY(rf_find_certificates(&store->settings, err));
    return store->kind == RF_STORE_HUB ? rf_hub_open(io, store, url, path, err)
                                       : rf_web_open(store, url, path, err);
}

static rf_status open_disk_cache(rf_store *store, const char *path, rf_error *err)
{
    char *const *of = store->settings.of;
    uint64_t size = 0, place = 0;
    if (!of[RF_SET_CACHE_DIR])
        return of[RF_SET_CACHE_SIZE] ? rf_fail(err, RF_ERR_ARGUMENT, "cache_size needs a cache_dir")
                                     : RF_OK;
    if (of[RF_SET_CACHE_SIZE])
        RF_TRY(rf_parse_bytes(of[RF_SET_CACHE_SIZE], &size, err));
    const char *marks[] = {of[RF_SET_ENDPOINT], of[RF_SET_S3_ENDPOINT], store->query, store->login};
    for (size_t i = 0; i < RF_COUNT_OF(marks); i++)
        place = rf_hash_text(rf_hash_add(place, i), marks[i] ? marks[i] : "");
    rf_status status =
        rf_disk_cache_open(of[RF_SET_CACHE_DIR], of[RF_SET_CACHE_SIZE] ? rf_max(size, 1) : 0, path,
                           place, &store->disk_cache, &store->cache_problem);
    bool is_final = status == RF_ERR_ARGUMENT || status == RF_ERR_NOMEM;
    return is_final ? rf_error_copy(err, &store->cache_problem) : RF_OK;
}

rf_status rf_remote_source_open(rf_io *io, const char *url, const rf_option *options,
                                rf_source **out, rf_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    rf_store *store = rf_calloc(1, sizeof *store);
    if (!store)
        return rf_no_memory(err);
    store->refs = 1;
    char *path = NULL;
    rf_status status = open_store(io, store, url, options, &path, err);
    if (status == RF_OK)
        status = open_disk_cache(store, path, err);
    if (status == RF_OK) {
        size_t length = strlen(path);
        while (length > store->root_length && path[length - 1] == '/')
            length--;
        store->given_length = length;
        *out = rf_source_create(&(rf_source){.store = store}, "%.*s", (int)length, path);
        status = *out ? RF_OK : rf_no_memory(err);
    }
    rf_free(path);
    rf_store_release(store);
    return status;
}

void rf_store_release(rf_store *store)
{
    if (!store || !rf_unref(&store->refs))
        return;
    rf_disk_cache_close(store->disk_cache);
    rf_store_settings_free(&store->settings);
    rf_keys_free(&store->credentials.keys);
    rf_free(store->name);
    rf_free(store->query);
    rf_free(store->login);
    rf_free(store->snapshot);
    rf_free(store->token_file);
    rf_names_free(&store->tree);
    rf_free(store);
}

rf_status rf_document_get(rf_io *io, const rf_source *about, rf_document *document, rf_error *err)
{
    return rf_io_read(io, &(rf_read){about, .document = document}, 1, NULL, err);
}

void rf_document_free(rf_document *document)
{
    rf_free(document->body.items);
    rf_free(document->next);
    *document = (rf_document){0};
}

rf_status rf_listing_add(rf_listing *listing, const char *name, size_t length, rf_error *err)
{
    if (!listing->names || !length || *name == '.' ||
        (!listing->is_deep && memchr(name, '/', length)) || memchr(name, '\0', length))
        return RF_OK;
    return rf_names_keep(listing->names, rf_strndup(name, length)) ? RF_OK : rf_no_memory(err);
}
