/* Asks a service or a program for credentials, and waits. Errors never quote what it said. */
#ifndef RF_IO_HTTP_ASK_H
#define RF_IO_HTTP_ASK_H

#include "io/http/store.h"

typedef RF_VEC(char) rf_answer;

typedef struct rf_question {
    const char *url, *method;
    const char *header_name, *header_value, *form;
    bool is_near; /* on this machine or its link: no proxy, and little patience */
    /* If set, it is asked once, and may be absent: RF_ABSENT, with how that showed. */
    struct rf_absence *absence;
} rf_question;

typedef struct rf_absence {
    bool has_connected, has_timed_out;
} rf_absence;

/* The answer ends with a NUL, which is not counted. The caller frees it also if these fail.
 * RF_ERR_IO if the service is out, and RF_ERR_DENIED if it refuses. */
rf_status rf_ask_service(const rf_store *store, rf_question question, const atomic_bool *cancelled,
                         rf_answer *out, rf_error *err);
rf_status rf_ask_program(const char *command, const atomic_bool *cancelled, rf_answer *out,
                         rf_error *err);

/* Sets the bundle of certificates, unless one is given or libcurl's own is there. */
rf_status rf_find_certificates(rf_store_settings *settings, rf_error *err);

/* What every request of reelfeed's has. */
void rf_curl_set_basics(CURL *curl, const rf_store *store, const char *url);

#endif
