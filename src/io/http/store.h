/* Where remote files are: a bucket, a web server or a repository. All sources of a dataset share
 * one store, across threads, contexts and forks. The client does ranges, retries and redirects for
 * all of them, and a store's ops say the rest. io/store/table.c lists the stores. */
#ifndef RF_IO_HTTP_STORE_H
#define RF_IO_HTTP_STORE_H

#include <curl/curl.h>

#include "io/http/settings.h"
#include "io/io.h"
#include "io/mirror.h"
#include "os/files.h"

#define RF_STORE_HEADERS 4
#define RF_REALM_BYTES 64

typedef struct rf_attempt rf_attempt;
typedef struct rf_refusal rf_refusal;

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

/* For a store that is first asked where a file is, and redirects to one of several networks, whose
 * tags need not agree. Each question counts against a quota, so one call asks and the others wait.
 */
typedef struct rf_resolver_ops {
    /* Whether a redirect on its own host leads to another place to ask, and not to the file. */
    bool (*is_question)(const char *url);
    /* It has redirected. This may note what it says of the file as the source's `etag`. */
    rf_status (*note_answer)(const rf_attempt *attempt, rf_error *err);
    /* Under the lock: whether the path and that `etag` are enough to tell the file's versions
     * apart. */
    bool (*vouches_for)(const rf_source *source);
} rf_resolver_ops;

typedef struct rf_store_ops {
    const char *schemes[2];
    size_t store_bytes;                    /* of its own struct, which begins with an rf_store */
    const rf_setting_source *settings;     /* an rf_setting_table of its own, or NULL */
    const char *headers[RF_STORE_HEADERS]; /* that it wants in a reply's `own` */
    bool has_version_header;               /* the first of those stands in for the ETag */
    bool lists_whole;                      /* a deep listing can have names */
    const rf_resolver_ops *resolver;       /* or NULL */

    /* Optional: completes the settings, before certificates are looked for. */
    rf_status (*configure)(rf_store_settings *settings, rf_error *err);
    /* Sets root_length, and makes the path that the root source will have. It may make requests. */
    rf_status (*open)(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err);
    /* Optional: frees its own fields, also after `open` has failed. */
    void (*close)(rf_store *store);
    /* RF_ERR_UNSUPPORTED if the server has no listings. */
    rf_status (*list)(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err);

    /* The rest run on the client's thread. */
    /* Of the attempt's file, or of a document if that is set. Under the lock; NULL if memory ran
     * out. */
    char *(*url)(rf_attempt *attempt, const rf_document *document);
    /* Adds credentials, and sets the attempt's `keys`. Only called for the store's own host. */
    rf_status (*authorize)(rf_attempt *attempt, rf_error *err);
    /* Optional: adds to what is known of a refusal. */
    void (*explain)(const rf_attempt *attempt, rf_refusal *refusal);
    /* Optional: true if it has learnt or renewed something, so that a new attempt may succeed. */
    bool (*recover)(rf_attempt *attempt, const rf_refusal *refusal);
} rf_store_ops;

struct rf_store {
    rf_refs refs;
    const rf_store_ops *ops;
    rf_store_settings settings;
    size_t root_length;  /* of what all its paths begin with */
    size_t given_length; /* of the path that the user gave */
    char *query, *login; /* of a URL, left out of the path since they may be secret */
    uint64_t origin;     /* a digest of what, beside a path, says which file is meant */
    rf_mirror mirror;
    struct rf_disk_cache *disk_cache;
    rf_error cache_problem; /* why the disk cache is done without */
    atomic_bool has_answered;
    atomic_bool is_open;          /* a dataset has been found there, so the address is right */
    _Atomic uint64_t quiet_until; /* the server has said that its quota is used up */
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

/* With one reference, and nothing else set. NULL if memory ran out. */
rf_store *rf_store_create(const rf_store_ops *ops);
void rf_store_release(rf_store *store);

/* Waits for it. Free it also if this fails. */
rf_status rf_document_get(rf_io *io, const rf_source *about, rf_document *document, rf_error *err);
void rf_document_free(rf_document *document);

/* Adds a name in the folder, unless it is hidden or could lead out of it. */
rf_status rf_listing_add(rf_listing *listing, const char *name, size_t length, rf_error *err);

#endif
