/* One HTTP request for a read. attempt.c sends it and takes its bytes, and verdict.c says what its
 * end means. All of it runs on the client's thread. */
#ifndef RF_IO_REMOTE_ATTEMPT_H
#define RF_IO_REMOTE_ATTEMPT_H

#include "base/list.h"
#include "io/backend.h"
#include "io/remote/store.h"

/* A read, over all its attempts. */
typedef struct rf_call {
    rf_link link;
    rf_request *request;
    struct rf_attempt *attempts[2]; /* the second is for a straggler */
    char *hop;                      /* where a redirect leads that the source need not remember */
    uint32_t failures, redirects;
    bool has_renewed, has_renewed_token, asks_region, has_asked_region, is_in_outage;
    uint64_t due;   /* of the next attempt */
    uint64_t heard; /* when a byte last came */
    uint64_t patience;
    uint64_t failing_since;
} rf_call;

/* Of a reply's headers. */
typedef struct rf_reply {
    long status;
    char etag[256], modified[64], region[64], reason[200];
    char code[32], linked_etag[128], xet_hash[128]; /* the Hub's */
    uint64_t first, last, total; /* of Content-Range; the total is RF_SIZE_UNKNOWN without one */
    uint64_t wait_seconds;
    bool is_encoded;
    char *next;
} rf_reply;

void rf_reply_take_header(rf_reply *reply, const char *line, size_t size);

typedef struct rf_attempt {
    rf_link link;
    CURL *curl; /* lasts from one use to the next */
    rf_call *call;
    uint64_t began, received;
    bool is_resolving; /* it only asks where the file is */
    bool asks_region;  /* or where the bucket is */
    bool is_checked;   /* the headers are those of the wanted bytes */
    char *url;
    bool used_location;
    uint64_t location_number;
    char region[64];
    rf_keys keys;
    struct curl_slist *headers;
    rf_reply reply;
    RF_VEC(char) body; /* of a document or of a refusal */
    rf_error refusal;  /* of the headers, by us */
    char curl_error[CURL_ERROR_SIZE];
} rf_attempt;

/* Clear it also if this fails. */
rf_status rf_attempt_prepare(rf_attempt *attempt, rf_call *call, rf_error *err);
void rf_attempt_clear(rf_attempt *attempt);

/* Sets is_checked, or else the refusal. */
void rf_attempt_check(rf_attempt *attempt);

typedef enum rf_verdict {
    RF_VERDICT_DONE,
    RF_VERDICT_FINAL,
    RF_VERDICT_AGAIN, /* at once: something has been learnt */
    RF_VERDICT_TRANSIENT,
    RF_VERDICT_THROTTLED,
} rf_verdict;

/* Fills in `err` for all but the first. */
rf_verdict rf_attempt_judge(rf_attempt *attempt, CURLcode code, rf_error *err);

#endif
