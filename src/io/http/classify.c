/* The one place where replies are sorted: into the wanted bytes, something to learn from, something
 * to try again, and an error. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "io/http/attempt.h"
#include "io/http/url.h"
#include "io/http/xml.h"
#include "os/system.h"

static rf_status note_version(const rf_attempt *a, uint64_t size, rf_error *err)
{
    rf_source *source = rf_attempt_source(a);
    bool has_own = source->store->ops->has_version_header && *a->reply.own[0];
    const char *etag = has_own ? a->reply.own[0] : a->reply.etag;
    const char *mark = *etag ? etag + (strncmp(etag, "W/", 2) == 0 ? 2 : 0) : a->reply.modified;
    const rf_resolver_ops *resolver = source->store->ops->resolver;
    rf_remote_lock();
    bool is_vouched_for = resolver && resolver->vouches_for(source);
    if (!source->version)
        source->is_marked = *mark;
    uint64_t version = is_vouched_for && source->version && size == source->size
                           ? source->version
                           : rf_hash_text(size, mark);
    rf_status status = rf_source_seen(source, size, version, err);
    if (status == RF_OK && !resolver && !source->etag && *etag)
        source->etag = rf_strdup(etag);
    rf_remote_unlock();
    return status;
}

/* RF_AGAIN if another try may do better. */
static rf_status check_headers(const rf_attempt *a, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    const rf_reply *reply = &a->reply;
    uint64_t wanted = rf_max(read->size, 1), total = reply->total;
    if (reply->is_encoded)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the server sends it compressed, so it cannot be read in ranges");
    if (reply->status == 200) {
        curl_off_t length = -1;
        curl_easy_getinfo(a->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
        total = (uint64_t)length;
        if (read->offset || total > wanted)
            return rf_fail(
                err, RF_ERR_UNSUPPORTED,
                "the server ignores the Range header, so files cannot be read from it in place");
    }
    if (total != RF_SIZE_UNKNOWN)
        RF_TRY(note_version(a, total, err));
    if (reply->status == 206 && (total == RF_SIZE_UNKNOWN || reply->first != read->offset ||
                                 reply->last != read->offset + wanted - 1))
        return rf_fail(err, RF_AGAIN, "the server has sent another range than was asked for");
    return RF_OK;
}

void rf_attempt_check(rf_attempt *a)
{
    a->is_checked = check_headers(a, &a->fault) == RF_OK;
}

static rf_outcome classify_transport(const rf_attempt *a, CURLcode code, rf_error *err)
{
    static const CURLcode final[] = {CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                     CURLE_OUT_OF_MEMORY,        CURLE_PEER_FAILED_VERIFICATION,
                                     CURLE_SSL_CACERT_BADFILE,   CURLE_BAD_FUNCTION_ARGUMENT,
                                     CURLE_NOT_BUILT_IN};
    rf_error_set(err, RF_ERR_IO, "%s", *a->curl_error ? a->curl_error : curl_easy_strerror(code));
    for (size_t i = 0; i < RF_COUNT_OF(final); i++)
        if (code == final[i])
            return RF_OUTCOME_FINAL;
    /* A host that has never answered is more likely mistyped than down. */
    bool is_unreachable = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
                          code == CURLE_SSL_CONNECT_ERROR;
    return is_unreachable && !rf_attempt_source(a)->store->has_answered &&
                   !rf_attempt_source(a)->store->is_open && a->call->failures >= 2
               ? RF_OUTCOME_FINAL
               : RF_OUTCOME_TRANSIENT;
}

static rf_outcome go_to(rf_attempt *a, const char *url, rf_error *err)
{
    rf_call *call = a->call;
    rf_source *source = rf_attempt_source(a);
    bool is_downgrade = strncmp(a->url, "https:", 6) == 0 && strncmp(url, "https:", 6) != 0;
    if (is_downgrade || ++call->redirects > RF_MOST_REDIRECTS) {
        rf_error_set(err, RF_ERR_IO, "the server redirects %s",
                     is_downgrade ? "away from TLS" : "without end");
        return RF_OUTCOME_FINAL;
    }
    if (!call->request->read.document && rf_path_has_suffix(url, "/")) {
        rf_error_set(err, RF_ERR_NOT_FOUND, "it is a folder");
        return RF_OUTCOME_FINAL;
    }
    char *copy = rf_strdup(url);
    if (!copy) {
        (void)rf_no_memory(err);
        return RF_OUTCOME_FINAL;
    }
    bool is_hop = call->request->read.document ||
                  (a->is_resolving && a->reply.status != 200 && rf_url_same_origin(url, a->url) &&
                   source->store->ops->resolver->is_question(url));
    rf_remote_lock();
    char **place = is_hop ? &call->hop : &source->location;
    rf_free(*place);
    *place = copy;
    source->location_number += !is_hop;
    source->resolver = is_hop ? source->resolver : NULL;
    rf_remote_unlock();
    return RF_OUTCOME_AGAIN;
}

static rf_outcome classify_success(rf_attempt *a, CURLcode code, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    if (!code && a->is_resolving)
        return go_to(a, a->url, err);
    if (!code && !read->document && !a->is_checked)
        rf_attempt_check(a);
    if (a->fault.status != RF_OK) {
        *err = a->fault;
        err->status = err->status == RF_AGAIN ? RF_ERR_IO : err->status;
        return a->fault.status == RF_AGAIN ? RF_OUTCOME_TRANSIENT : RF_OUTCOME_FINAL;
    }
    if (code)
        return classify_transport(a, code, err);
    if (read->document) {
        memcpy(&read->document->body, &a->body, sizeof a->body);
        read->document->next = a->reply.next;
        a->body.items = a->reply.next = NULL;
    } else if (a->received < read->size) {
        rf_error_set(err, RF_ERR_IO, "the reply has %" PRIu64 " of %" PRIu64 " bytes", a->received,
                     read->size);
        return RF_OUTCOME_TRANSIENT;
    }
    return RF_OUTCOME_DONE;
}

static rf_text element(const rf_attempt *a, const char *name)
{
    rf_text text = {0};
    char *found = rf_xml_find(a->body.items, a->body.count, name);
    rf_text_add(&text, "%s", found ? found : "");
    rf_free(found);
    return text;
}

/* Some servers quote the request. */
static bool has_secret(const rf_attempt *a, const char *text)
{
    const rf_store *store = rf_attempt_source(a)->store;
    const char *query = strchr(a->url, '?');
    const char *secrets[] = {a->keys.id,
                             a->keys.secret,
                             a->keys.token,
                             store->login,
                             store->settings.of[RF_SET_TOKEN],
                             query && query[1] ? query + 1 : NULL};
    for (size_t i = 0; i < RF_COUNT_OF(secrets); i++)
        if (secrets[i] &&
            rf_os_search(text, strlen(text), secrets[i], rf_min(strlen(secrets[i]), 12)))
            return true;
    return false;
}

static rf_refusal read_refusal(const rf_attempt *a)
{
    rf_refusal refusal = {.code = element(a, "Code"),
                          .message = element(a, "Message"),
                          .request_id = element(a, "RequestId")};
    const rf_store *store = rf_attempt_source(a)->store;
    refusal.has_gone = store->is_open && strcmp(refusal.code.chars, "NoSuchBucket") == 0;
    if (store->ops->explain)
        store->ops->explain(a, &refusal);
    return refusal;
}

static void describe(const rf_attempt *a, const rf_refusal *refusal, rf_error *err)
{
    long status = a->reply.status;
    bool is_denied = status == 401 || status == 403 || strstr(refusal->code.chars, "Token");
    rf_status kind = is_denied ? RF_ERR_DENIED : RF_ERR_IO;
    /* A store that has gone does not say whether the file is there, and must not be taken to. */
    rf_error_set(err, status == 404 && !refusal->has_gone ? RF_ERR_NOT_FOUND : kind, "HTTP %ld",
                 status);
    const char *parts[] = {refusal->code.chars, refusal->details[0], refusal->message.chars,
                           refusal->details[1]};
    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        if (parts[i] && *parts[i] && !has_secret(a, parts[i]))
            rf_error_append(err, ", %.200s", parts[i]);
    if (*refusal->request_id.chars && !has_secret(a, refusal->request_id.chars))
        rf_error_append(err, " (request %.64s)", refusal->request_id.chars);
    if (is_denied && refusal->advice)
        rf_error_append(err, "; %s", refusal->advice);
}

/* A signed URL that has expired, once. Many reads meet it together, and only the first renews. */
static bool renew_location(rf_attempt *a)
{
    rf_source *source = rf_attempt_source(a);
    long status = a->reply.status;
    if (a->call->has_renewed_location || !a->used_location ||
        !(status == 400 || status == 401 || status == 403 || status == 410))
        return false;
    a->call->has_renewed_location = true;
    a->call->redirects = 0;
    rf_remote_lock();
    if (source->location_number == a->location_number) {
        rf_free(source->location);
        source->location = NULL;
    }
    rf_remote_unlock();
    return true;
}

static rf_outcome classify_refusal(rf_attempt *a, CURLcode code, rf_error *err)
{
    const rf_store_ops *ops = rf_attempt_source(a)->store->ops;
    long status = a->reply.status;
    rf_refusal refusal = read_refusal(a);
    describe(a, &refusal, err);
    if (status == 429 || status == 503)
        return RF_OUTCOME_THROTTLED;
    /* A refusal that was cut off cannot say what it is about. */
    if ((status >= 500 && status != 501) || status == 408 ||
        strcmp(refusal.code.chars, "RequestTimeout") == 0 || (code && code != CURLE_WRITE_ERROR))
        return RF_OUTCOME_TRANSIENT;
    if ((ops->recover && ops->recover(a, &refusal)) || renew_location(a))
        return RF_OUTCOME_AGAIN;

    const char *redirect = NULL;
    curl_easy_getinfo(a->curl, CURLINFO_REDIRECT_URL, &redirect);
    if (!redirect || (a->is_resolving && ops->resolver->note_answer(a, err) != RF_OK))
        return RF_OUTCOME_FINAL;
    return go_to(a, redirect, err);
}

rf_outcome rf_attempt_classify(rf_attempt *a, CURLcode code, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    long status = a->reply.status;
    if (status < 200)
        return classify_transport(a, code, err);
    read->source->store->has_answered = true;
    if (a->is_probe) {
        a->call->wants_probe = false;
        a->call->has_probed = true;
        rf_refusal refusal = read_refusal(a);
        read->source->store->ops->recover(a, &refusal);
        return RF_OUTCOME_AGAIN;
    }
    if (status == 200 || status == 206)
        return classify_success(a, code, err);
    if (status == 416 && !read->size && !read->document) /* an empty file has no first byte */
        return note_version(a, 0, err) == RF_OK ? RF_OUTCOME_DONE : RF_OUTCOME_FINAL;
    if (status == 416) {
        (void)rf_source_fail_shrunk(read->source, err);
        return RF_OUTCOME_FINAL;
    }
    if (status == 412 || (status == 404 && a->names_version)) {
        (void)rf_source_fail_replaced(read->source, err);
        return RF_OUTCOME_FINAL;
    }
    return classify_refusal(a, code, err);
}
