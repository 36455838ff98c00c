/* The one place where replies are sorted: into the wanted bytes, something to learn from, something
 * to try again, and an error. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "io/remote/attempt.h"
#include "io/remote/s3.h"
#include "io/remote/text.h"

#define MOST_REDIRECTS 8
#define MOST_UNSURE_LOOK_UPS 2

static rf_source *source_of(const rf_attempt *a)
{
    return (rf_source *)a->call->request->read.source;
}

static rf_status note_version(const rf_attempt *a, uint64_t size, rf_error *err)
{
    rf_source *source = source_of(a);
    const char *etag = a->reply.etag,
               *mark = *etag ? etag + (strncmp(etag, "W/", 2) == 0 ? 2 : 0) : a->reply.modified;
    /* The Hub sends a file from any of several networks, whose tags need not agree. */
    const rf_store *store = source->store;
    rf_remote_lock();
    bool is_vouched_for = store->kind == RF_STORE_HUB && (!store->is_hub_bucket || source->etag);
    if (!source->version)
        source->is_marked = *mark;
    uint64_t version = is_vouched_for && source->version && size == source->size
                           ? source->version
                           : rf_hash_text(size, mark);
    rf_status status = rf_source_seen(source, size, version, err);
    if (status == RF_OK && store->kind != RF_STORE_HUB && !source->etag && *etag)
        source->etag = rf_strdup(etag);
    rf_remote_unlock();
    return status;
}

/* A file in a bucket of the Hub is known by what the Hub says of it as it redirects. */
static rf_status note_linked_tag(const rf_attempt *a, rf_error *err)
{
    rf_source *source = source_of(a);
    const char *tag = *a->reply.xet_hash ? a->reply.xet_hash : a->reply.linked_etag;
    if (!a->is_resolving || !source->store->is_hub_bucket || !*tag)
        return RF_OK;
    rf_remote_lock();
    if (!source->etag)
        source->etag = rf_strdup(tag);
    bool is_same = !source->etag || strcmp(source->etag, tag) == 0;
    rf_remote_unlock();
    return is_same ? RF_OK : rf_source_fail_replaced(source, err);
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
    a->is_checked = check_headers(a, &a->refusal) == RF_OK;
}

static rf_verdict judge_transport(const rf_attempt *a, CURLcode code, rf_error *err)
{
    static const CURLcode final[] = {CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                     CURLE_OUT_OF_MEMORY,        CURLE_PEER_FAILED_VERIFICATION,
                                     CURLE_SSL_CACERT_BADFILE,   CURLE_BAD_FUNCTION_ARGUMENT,
                                     CURLE_NOT_BUILT_IN};
    rf_error_set(err, RF_ERR_IO, "%s", *a->curl_error ? a->curl_error : curl_easy_strerror(code));
    for (size_t i = 0; i < RF_COUNT_OF(final); i++)
        if (code == final[i])
            return RF_VERDICT_FINAL;
    /* A host that has never answered is more likely mistyped than down. */
    bool is_unreachable = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
                          code == CURLE_SSL_CONNECT_ERROR;
    return is_unreachable && !source_of(a)->store->has_answered && !source_of(a)->store->is_open &&
                   a->call->failures >= 2
               ? RF_VERDICT_FINAL
               : RF_VERDICT_TRANSIENT;
}

static rf_verdict go_to(rf_attempt *a, const char *url, rf_error *err)
{
    rf_call *call = a->call;
    rf_source *source = source_of(a);
    bool is_downgrade = strncmp(a->url, "https:", 6) == 0 && strncmp(url, "https:", 6) != 0;
    if (is_downgrade || ++call->redirects > MOST_REDIRECTS) {
        rf_error_set(err, RF_ERR_IO, "the server redirects %s",
                     is_downgrade ? "away from TLS" : "without end");
        return RF_VERDICT_FINAL;
    }
    if (!call->request->read.document && rf_path_has_suffix(url, "/")) {
        rf_error_set(err, RF_ERR_NOT_FOUND, "it is a folder");
        return RF_VERDICT_FINAL;
    }
    char *copy = rf_strdup(url);
    if (!copy) {
        (void)rf_no_memory(err);
        return RF_VERDICT_FINAL;
    }
    /* A repository that was renamed leads to another place to resolve at. */
    bool is_hop = call->request->read.document ||
                  (a->is_resolving && a->reply.status != 200 && rf_url_same_origin(url, a->url) &&
                   strstr(url, "/resolve/"));
    rf_remote_lock();
    char **place = is_hop ? &call->hop : &source->location;
    rf_free(*place);
    *place = copy;
    source->location_number += !is_hop;
    source->resolver = is_hop ? source->resolver : NULL;
    rf_remote_unlock();
    return RF_VERDICT_AGAIN;
}

static rf_verdict judge_success(rf_attempt *a, CURLcode code, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    if (!code && a->is_resolving)
        return go_to(a, a->url, err);
    if (!code && !read->document && !a->is_checked)
        rf_attempt_check(a);
    if (a->refusal.status != RF_OK) {
        *err = a->refusal;
        err->status = err->status == RF_AGAIN ? RF_ERR_IO : err->status;
        return a->refusal.status == RF_AGAIN ? RF_VERDICT_TRANSIENT : RF_VERDICT_FINAL;
    }
    if (code)
        return judge_transport(a, code, err);
    if (read->document) {
        memcpy(&read->document->body, &a->body, sizeof a->body);
        read->document->next = a->reply.next;
        a->body.items = a->reply.next = NULL;
    } else if (a->received < read->size) {
        rf_error_set(err, RF_ERR_IO, "the reply has %" PRIu64 " of %" PRIu64 " bytes", a->received,
                     read->size);
        return RF_VERDICT_TRANSIENT;
    }
    return RF_VERDICT_DONE;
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
    const rf_store *store = source_of(a)->store;
    const char *query = strchr(a->url, '?');
    const char *secrets[] = {a->keys.id,
                             a->keys.secret,
                             a->keys.token,
                             store->login,
                             store->settings.of[RF_SET_TOKEN],
                             query && query[1] ? query + 1 : NULL};
    for (size_t i = 0; i < RF_COUNT_OF(secrets); i++)
        if (secrets[i] && memmem(text, strlen(text), secrets[i], rf_min(strlen(secrets[i]), 12)))
            return true;
    return false;
}

static void describe(const rf_attempt *a, const char *code, rf_error *err)
{
    long status = a->reply.status;
    const rf_store *store = source_of(a)->store;
    bool is_denied = status == 401 || status == 403 || strstr(code, "Token");
    /* That does not say whether the file is there, and must not be taken to. */
    bool has_gone = store->is_open && (strcmp(code, "NoSuchBucket") == 0 ||
                                       strcmp(a->reply.code, "RepoNotFound") == 0 ||
                                       strcmp(a->reply.code, "RevisionNotFound") == 0);
    rf_error_set(err,
                 status == 404 && !has_gone ? RF_ERR_NOT_FOUND
                 : is_denied                ? RF_ERR_DENIED
                                            : RF_ERR_IO,
                 "HTTP %ld", status);
    rf_text message = element(a, "Message"), request = element(a, "RequestId");
    const char *parts[] = {code, has_gone ? a->reply.code : "", message.chars, a->reply.reason};
    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        if (*parts[i] && !has_secret(a, parts[i]))
            rf_error_append(err, ", %.200s", parts[i]);
    if (*request.chars && !has_secret(a, request.chars))
        rf_error_append(err, " (request %.64s)", request.chars);
    if (is_denied && store->kind == RF_STORE_S3 && !a->keys.id)
        rf_error_append(err, "; it was asked for without credentials");
    if (is_denied && store->kind == RF_STORE_HUB && !store->settings.of[RF_SET_TOKEN])
        rf_error_append(err, "; a private or gated dataset needs HF_TOKEN");
}

static bool learn_region(rf_attempt *a)
{
    rf_store *store = source_of(a)->store;
    rf_text named = element(a, "Region");
    const char *region = *a->reply.region ? a->reply.region : named.chars;
    if (store->kind != RF_STORE_S3 || (a->reply.status > 400 && !a->asks_region) ||
        !rf_is_region(region) || strcmp(region, a->region) == 0 ||
        ++a->call->redirects > MOST_REDIRECTS)
        return false;
    rf_remote_lock();
    memcpy(store->region, region, strlen(region) + 1);
    rf_remote_unlock();
    return true;
}

/* A region that must be opted into refuses without naming the right one, which HeadBucket does. */
static bool ask_for_region(rf_attempt *a, const char *code)
{
    rf_call *call = a->call;
    bool is_elsewhere = strcmp(code, "IllegalLocationConstraintException") == 0 ||
                        strcmp(code, "PermanentRedirect") == 0;
    if (source_of(a)->store->kind != RF_STORE_S3 || !is_elsewhere || call->has_asked_region)
        return false;
    return call->asks_region = call->has_asked_region = true;
}

static bool renew_token(rf_attempt *a)
{
    rf_call *call = a->call;
    if (a->reply.status != 401 || !a->keys.token || !source_of(a)->store->token_file ||
        call->has_renewed_token)
        return false;
    call->has_renewed_token = true;
    return rf_hub_renew_token(source_of(a)->store, a->keys.generation, call->request->cancelled);
}

/* An expired token or signed URL, once. Many reads meet it together, and only the first renews. */
static bool renew(rf_attempt *a, const char *code)
{
    rf_source *source = source_of(a);
    long status = a->reply.status;
    bool has_old_url =
        a->used_location && (status == 400 || status == 401 || status == 403 || status == 410);
    bool has_old_keys = a->keys.id && (strncmp(code, "ExpiredToken", 12) == 0 ||
                                       strncmp(code, "InvalidToken", 12) == 0 ||
                                       strcmp(code, "TokenRefreshRequired") == 0);
    /* The instance may have been slow to say that it has a role. */
    has_old_keys |= a->keys.is_unsure && a->keys.generation <= MOST_UNSURE_LOOK_UPS &&
                    (status == 401 || status == 403);
    if (a->call->has_renewed || (!has_old_url && !has_old_keys))
        return false;
    a->call->has_renewed = true;
    a->call->redirects = 0;
    rf_remote_lock();
    if (has_old_keys)
        rf_credentials_expire(source->store, a->keys.generation);
    if (has_old_url && source->location_number == a->location_number) {
        rf_free(source->location);
        source->location = NULL;
    }
    rf_remote_unlock();
    return true;
}

rf_verdict rf_attempt_judge(rf_attempt *a, CURLcode code, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    long status = a->reply.status;
    if (status < 200)
        return judge_transport(a, code, err);
    read->source->store->has_answered = true;
    if (a->asks_region) {
        a->call->asks_region = false;
        learn_region(a);
        return RF_VERDICT_AGAIN;
    }
    if (status == 200 || status == 206)
        return judge_success(a, code, err);
    if (status == 416 && !read->size && !read->document) /* an empty file has no first byte */
        return note_version(a, 0, err) == RF_OK ? RF_VERDICT_DONE : RF_VERDICT_FINAL;
    if (status == 416) {
        (void)rf_source_fail_shrunk(read->source, err);
        return RF_VERDICT_FINAL;
    }
    if (status == 412) {
        (void)rf_source_fail_replaced(read->source, err);
        return RF_VERDICT_FINAL;
    }
    rf_text s3_code = element(a, "Code");
    const char *redirect = NULL;
    describe(a, s3_code.chars, err);
    if (status == 429 || status == 503)
        return RF_VERDICT_THROTTLED;
    /* A refusal that was cut off cannot say what it is about. */
    if ((status >= 500 && status != 501) || status == 408 ||
        strcmp(s3_code.chars, "RequestTimeout") == 0 || (code && code != CURLE_WRITE_ERROR))
        return RF_VERDICT_TRANSIENT;
    if (learn_region(a) || ask_for_region(a, s3_code.chars) || renew_token(a) ||
        renew(a, s3_code.chars))
        return RF_VERDICT_AGAIN;
    curl_easy_getinfo(a->curl, CURLINFO_REDIRECT_URL, &redirect);
    return redirect && note_linked_tag(a, err) == RF_OK ? go_to(a, redirect, err)
                                                        : RF_VERDICT_FINAL;
}
