/* One HTTP request for a read. attempt.c sends it and takes its bytes, and classify.c says what its
 * end means. All of it runs on the client's thread. */
#ifndef RF_IO_HTTP_ATTEMPT_H
#define RF_IO_HTTP_ATTEMPT_H

#include "base/list.h"
#include "io/backend.h"
#include "io/http/store.h"

#define RF_MOST_REDIRECTS 8

/* What a request is authorized with. */
typedef struct rf_keys {
    char *id, *secret, *token; /* any may be NULL */
    time_t expires;            /* 0: never */
    uint64_t generation;       /* counts the look-ups */
    bool is_unsure;            /* there are none, but a source did not answer in time */
} rf_keys;

void rf_keys_free(rf_keys *keys);

/* A read, over all its attempts. */
typedef struct rf_call {
    rf_link link;
    rf_request *request;
    struct rf_attempt *attempts[2]; /* the second is for a straggler */
    char *hop;                      /* where a redirect leads that the source need not remember */
    uint32_t failures, redirects;
    bool has_renewed_location, has_renewed_keys, is_in_outage;
    /* A store's `recover` sets the first to have the next attempt ask for the headers of its root.
     */
    bool wants_probe, has_probed;
    uint64_t due;   /* of the next attempt */
    uint64_t heard; /* when a byte last came */
    uint64_t patience;
    uint64_t failing_since;
} rf_call;

/* Of a reply's headers. */
typedef struct rf_reply {
    long status;
    char etag[256], modified[64];
    char own[RF_STORE_HEADERS][200]; /* those that the store has named */
    uint64_t first, last, total; /* of Content-Range; the total is RF_SIZE_UNKNOWN without one */
    uint64_t wait_seconds;
    bool is_encoded;
    char *next;
} rf_reply;

void rf_reply_take_header(rf_reply *reply, const rf_store_ops *ops, const char *line, size_t size);

/* What a reply that is no success says. Object stores put it in XML, which also comes from behind
 * other stores' redirects and signed URLs. */
struct rf_refusal {
    rf_text code, message, request_id;
    bool has_gone;          /* it is not the file that is missing, but all of the store */
    const char *details[2]; /* from the store, or NULL */
    const char *advice;     /* for when access is denied, or NULL */
};

struct rf_attempt {
    rf_link link;
    CURL *curl; /* lasts from one use to the next */
    rf_call *call;
    uint64_t began, received;
    bool is_resolving; /* it only asks where the file is */
    bool is_probe;     /* or for the headers of the store's root */
    bool is_checked;   /* the headers are those of the wanted bytes */
    char *url;
    bool names_version; /* the URL does, so it is not found once the file has been replaced */
    bool used_location;
    uint64_t location_number;
    char realm[RF_REALM_BYTES]; /* the store's own: what the URL was made for, such as a region */
    rf_keys keys;
    struct curl_slist *headers;
    rf_reply reply;
    RF_VEC(char) body; /* of a document or of a refusal */
    rf_error fault;    /* that we find in the headers */
    char curl_error[CURL_ERROR_SIZE];
};

static inline rf_source *rf_attempt_source(const rf_attempt *attempt)
{
    return (rf_source *)attempt->call->request->read.source;
}

/* For a store's `authorize`. The first adds `name` and `value` end to end, and the second its keys'
 * token, if there is one. */
rf_status rf_attempt_add_header(rf_attempt *attempt, const char *name, const char *value,
                                rf_error *err);
rf_status rf_attempt_add_bearer(rf_attempt *attempt, rf_error *err);

/* Clear it also if this fails. */
rf_status rf_attempt_prepare(rf_attempt *attempt, rf_call *call, rf_error *err);
void rf_attempt_clear(rf_attempt *attempt);

/* Sets is_checked, or else the fault. */
void rf_attempt_check(rf_attempt *attempt);

typedef enum rf_outcome {
    RF_OUTCOME_DONE,
    RF_OUTCOME_FINAL,
    RF_OUTCOME_AGAIN, /* at once: something has been learnt */
    RF_OUTCOME_TRANSIENT,
    RF_OUTCOME_THROTTLED,
} rf_outcome;

/* Fills in `err` for all but the first. */
rf_outcome rf_attempt_classify(rf_attempt *attempt, CURLcode code, rf_error *err);

#endif
