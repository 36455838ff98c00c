/* Asks a service or a program for credentials, and waits. Errors never quote what it said. */
#ifndef RF_IO_REMOTE_ASK_H
#define RF_IO_REMOTE_ASK_H

#include "io/remote/store.h"

typedef RF_VEC(char) rf_answer;

typedef struct rf_question {
    const char *url, *method;
    const char *header_name, *header_value, *form;
    bool is_near;       /* on this machine or its link: no proxy, and little patience */
    bool may_be_absent; /* RF_END if nothing listens */
} rf_question;

/* The answer ends with a NUL, which is not counted. The caller frees it also if these fail. */
rf_status rf_ask_service(const rf_store *store, rf_question question, const atomic_bool *cancelled,
                         rf_answer *out, rf_error *err);
rf_status rf_ask_program(const char *command, const atomic_bool *cancelled, rf_answer *out,
                         rf_error *err);

/* What every request of reelfeed's has. */
void rf_curl_set_basics(CURL *curl, const rf_store *store, const char *url);

#endif
