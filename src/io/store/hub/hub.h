/* Datasets on the Hugging Face Hub. Paths are hf://datasets/OWNER/NAME@COMMIT/FILE, or in a bucket
 * hf://buckets/OWNER/NAME/FILE. */
#ifndef RF_IO_STORE_HUB_HUB_H
#define RF_IO_STORE_HUB_HUB_H

#include "io/http/attempt.h"

#define RF_COMMIT_DIGITS 40

enum {
    RF_HUB_CACHE = RF_COMMON_SETTINGS
};

typedef struct rf_repository {
    rf_store store;
    char *name;
    bool is_bucket;   /* it has no commits, so its files may change */
    char *token_file; /* that the token came from */
    rf_keys renewed;  /* under rf_remote_lock: a token that has replaced that of the settings */
    /* The process in which a thread is renewing the token, or 0. A fork's child has no such thread.
     */
    _Atomic pid_t renewer;
    uint64_t refreshed_generation; /* after the last whose token was to be refreshed */
} rf_repository;

/* hub.c */
rf_status rf_hub_read_listing(const char *json, size_t size, const char *prefix,
                              rf_listing *listing, rf_error *err);

/* open.c: it takes a request, to pin the commit. */
rf_status rf_hub_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err);

/* token.c */
/* As huggingface_hub does, whose folder is `home`. */
rf_status rf_hub_find_token(rf_repository *repository, const char *home, rf_error *err);
/* After the Hub has refused the token of this generation: whether there now is another. It may take
 * seconds. */
bool rf_hub_renew_token(rf_repository *repository, uint64_t generation,
                        const atomic_bool *cancelled);

#endif
