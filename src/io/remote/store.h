/* Where remote files are: a bucket, a web server or a repository on the Hub. All sources of a
 * dataset share one, across threads, contexts and forks. */
#ifndef RF_IO_REMOTE_STORE_H
#define RF_IO_REMOTE_STORE_H

#include <curl/curl.h>

#include "io/io.h"
#include "io/path.h"
#include "io/remote/credentials.h"
#include "io/remote/settings.h"

/* A reply that is read whole, such as a page of a listing. */
typedef struct rf_document {
    const char *address; /* the store's `url` gives it its meaning */
    RF_VEC(char) body;
    char *next; /* the URL of the next page, from the Link header */
} rf_document;

typedef struct rf_listing {
    bool is_deep;    /* all files under the folder: their sizes, and paths if there are `names` */
    bool needs_one;  /* only whether it has anything */
    rf_names *names; /* in any order */
    uint64_t bytes;
} rf_listing;

typedef struct rf_store_ops {
    /* Of a file, or of a document if that is set. Called under the lock; NULL if memory ran out. */
    char *(*url)(const rf_store *store, const rf_source *source, const rf_document *document);
    /* RF_ERR_UNSUPPORTED if the server has no listings. */
    rf_status (*list)(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err);
} rf_store_ops;

typedef enum rf_store_kind {
    RF_STORE_S3,
    RF_STORE_WEB,
    RF_STORE_HUB,
} rf_store_kind;

struct rf_store {
    rf_refs refs;
    rf_store_kind kind;
    const rf_store_ops *ops;
    rf_store_settings settings;
    size_t root_length;  /* of what all its paths begin with */
    size_t given_length; /* of the path that the user gave */
    char *name;          /* the bucket or the repository */
    char *query, *login; /* of a URL, kept out of the path since they may be secret */
    char *snapshot;      /* the commit's folder in the Hub's cache */
    bool is_offline;     /* and that is all there is */
    rf_names tree;       /* and then the commit's files, sorted by bytes, if the cache lists them */
    bool is_hub_bucket;  /* it has no commits, so its files may change */
    char *token_file;    /* that the Hub's token came from */
    struct rf_disk_cache *disk_cache;
    rf_error cache_problem; /* why the disk cache is done without */
    atomic_bool has_answered;
    atomic_bool is_open; /* a dataset has been found there, so the address is right */
    _Atomic uint64_t refreshed_generation; /* after the last whose token was to be refreshed */
    _Atomic uint64_t quiet_until;          /* the server has said that its quota is used up */

    /* Under the lock. */
    char region[64];
    rf_credentials credentials;
};

/* Its path from the bucket's or the repository's root. */
static inline const char *rf_source_key(const rf_source *source)
{
    const char *key = source->path + source->store->root_length;
    return key + (*key == '/');
}

/* One lock for what changes in all stores and remote sources. It is held briefly, and over forks.
 */
void rf_remote_lock(void);
void rf_remote_unlock(void);

/* Opening the Hub takes a request, to pin the commit. */
rf_status rf_remote_source_open(rf_io *io, const char *url, const rf_option *options,
                                rf_source **out, rf_error *err);
void rf_store_release(rf_store *store);

/* Waits for it. Free it also if this fails. */
rf_status rf_document_get(rf_io *io, const rf_source *about, rf_document *document, rf_error *err);
void rf_document_free(rf_document *document);

/* Adds a name in the folder, unless it is hidden or could lead out of it. */
rf_status rf_listing_add(rf_listing *listing, const char *name, size_t length, rf_error *err);

/* Each fills in the store, and makes the path that the root source will have. */
rf_status rf_s3_open(rf_store *store, const char *url, char **path, rf_error *err);
rf_status rf_web_open(rf_store *store, const char *url, char **path, rf_error *err);
rf_status rf_hub_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err);

/* After the Hub has refused the token of this generation: whether there now is another. It may take
 * seconds. */
bool rf_hub_renew_token(rf_store *store, uint64_t generation, const atomic_bool *cancelled);

/* The parsers of listings. `*token` is that of the next page, or NULL. */
rf_status rf_s3_read_listing(const char *xml, size_t size, const char *prefix, rf_listing *listing,
                             char **token, rf_error *err);
rf_status rf_web_read_listing(const char *html, size_t size, rf_listing *listing, rf_names *folders,
                              rf_error *err);
rf_status rf_hub_read_listing(const char *json, size_t size, const char *prefix,
                              rf_listing *listing, rf_error *err);

#endif
