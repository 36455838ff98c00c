#include "io/http/store.h"

#include "cache/disk.h"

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

rf_store *rf_store_create(const rf_store_ops *ops)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    rf_store *store = rf_calloc(1, ops->store_bytes);
    if (store) {
        store->refs = 1;
        store->ops = ops;
    }
    return store;
}

void rf_store_release(rf_store *store)
{
    if (!store || !rf_unref(&store->refs))
        return;
    rf_disk_cache_close(store->disk_cache);
    if (store->ops->close)
        store->ops->close(store);
    rf_settings_free(&store->settings);
    rf_mirror_free(&store->mirror);
    rf_free(store->query);
    rf_free(store->login);
    rf_free(store);
}

rf_status rf_document_get(rf_io *io, const rf_source *about, rf_document *document, rf_error *err)
{
    return rf_io_read(io, &(rf_read){.source = about, .document = document}, 1, NULL, err);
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
    return rf_names_add(listing->names, rf_strndup(name, length)) ? RF_OK : rf_no_memory(err);
}
