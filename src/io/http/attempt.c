#include "io/http/attempt.h"

#include <inttypes.h>
#include <libavutil/avstring.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "io/http/ask.h"
#include "io/http/url.h"

#define BUFFER_BYTES (64L << 10)
#define DOCUMENT_BYTES RF_MIB(64)
#define REFUSAL_BYTES RF_KIB(16)

/* NULL unless the line is that header. */
static const char *value_of(const char *line, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(line, name, length) == 0 && line[length] == ':'
               ? line + length + 1 + strspn(line + length + 1, " \t")
               : NULL;
}

static void copy_value(char *out, size_t capacity, const char *line, const char *name)
{
    const char *value = value_of(line, name);
    if (value)
        snprintf(out, capacity, "%s", value);
}

static void take_range(rf_reply *reply, const char *text)
{
    char *end;
    if (strncasecmp(text, "bytes ", 6) != 0)
        return;
    reply->first = strtoull(text + 6, &end, 10);
    reply->last = *end == '-' ? strtoull(end + 1, &end, 10) : 0;
    if (*end == '/' && end[1] != '*')
        reply->total = rf_min(strtoull(end + 1, NULL, 10), INT64_MAX);
}

static void take_link(rf_reply *reply, const char *text)
{
    const char *next = strstr(text, "rel=\"next\""), *start = NULL;
    for (const char *at = text; next && at < next; at++)
        if (*at == '<')
            start = at;
    if (start && !reply->next)
        reply->next = rf_strndup(start + 1, strcspn(start + 1, ">"));
}

void rf_reply_take_header(rf_reply *reply, const rf_store_ops *ops, const char *data, size_t size)
{
    char line[8192];
    const char *value;
    snprintf(line, sizeof line, "%.*s", (int)rf_min(size, sizeof line), data);
    line[strcspn(line, "\r\n")] = '\0';
    if (strncmp(line, "HTTP/", 5) == 0) { /* a proxy's reply may have come first */
        rf_free(reply->next);
        *reply = (rf_reply){.status = strtol(line + strcspn(line, " "), NULL, 10),
                            .total = RF_SIZE_UNKNOWN};
    }
    copy_value(reply->etag, sizeof reply->etag, line, "ETag");
    copy_value(reply->modified, sizeof reply->modified, line, "Last-Modified");
    for (size_t i = 0; i < RF_STORE_HEADERS && ops->headers[i]; i++)
        copy_value(reply->own[i], sizeof reply->own[i], line, ops->headers[i]);
    if ((value = value_of(line, "Content-Range")))
        take_range(reply, value);
    else if ((value = value_of(line, "Link")))
        take_link(reply, value);
    else if ((value = value_of(line, "Content-Encoding")))
        reply->is_encoded = av_stristr(value, "gzip") || av_stristr(value, "br") ||
                            av_stristr(value, "zstd") || av_stristr(value, "deflate");
    else if ((value = value_of(line, "Retry-After")))
        reply->wait_seconds = rf_max(reply->wait_seconds, strtoull(value, NULL, 10));
    else if ((value = value_of(line, "RateLimit")) && reply->status == 429 &&
             (value = strstr(value, "t=")))
        reply->wait_seconds = rf_max(reply->wait_seconds, strtoull(value + 2, NULL, 10));
}

static size_t on_header(const char *line, size_t one, size_t size, void *user)
{
    rf_attempt *a = user;
    a->call->heard = rf_now_ns();
    rf_reply_take_header(&a->reply, rf_attempt_source(a)->store->ops, line, size);
    return size;
}

static void scatter(const struct iovec *part, uint64_t skip, const char *data, size_t size)
{
    for (; size; skip = rf_sub(skip, part++->iov_len)) {
        size_t count = rf_min(rf_sub(part->iov_len, skip), size);
        if (count)
            memcpy((char *)part->iov_base + skip, data, count);
        data += count;
        size -= count;
    }
}

static size_t on_body(const char *data, size_t one, size_t size, void *user)
{
    rf_attempt *a = user;
    const rf_read *read = &a->call->request->read;
    bool is_success = a->reply.status == 200 || a->reply.status == 206;
    a->call->heard = rf_now_ns();
    if (read->document || !is_success)
        return a->body.count < (is_success ? DOCUMENT_BYTES : REFUSAL_BYTES) &&
                       RF_VEC_APPEND(a->body, data, size)
                   ? size
                   : 0;
    if (!a->is_checked)
        rf_attempt_check(a);
    if (!a->is_checked || !rf_within(a->received, size, rf_max(read->size, 1)))
        return 0;
    /* A straggler's second request writes the same bytes to the same place. */
    if (read->parts)
        scatter(read->parts, a->received, data, size);
    else if (read->size)
        memcpy(read->dest + a->received, data, size);
    a->received += size;
    return size;
}

void rf_keys_free(rf_keys *keys)
{
    rf_free(keys->id);
    rf_free(keys->secret);
    rf_free(keys->token);
    *keys = (rf_keys){0};
}

rf_status rf_attempt_add_header(rf_attempt *a, const char *name, const char *value, rf_error *err)
{
    if (!rf_is_one_line(value))
        return rf_fail(err, RF_ERR_ARGUMENT, "a header would have a line break in it");
    char *line = rf_format("%s%s", name, value);
    struct curl_slist *longer = line ? curl_slist_append(a->headers, line) : NULL;
    rf_free(line);
    if (!longer)
        return rf_no_memory(err);
    a->headers = longer;
    return RF_OK;
}

rf_status rf_attempt_add_bearer(rf_attempt *a, rf_error *err)
{
    if (!a->keys.token)
        return RF_OK;
    if (!rf_is_one_line(a->keys.token))
        return rf_fail(err, RF_ERR_ARGUMENT, "the token has a line break in it");
    return rf_attempt_add_header(a, "Authorization: Bearer ", a->keys.token, err);
}

/* A resolver's redirect may be tied to the Range that was asked with, so it is asked with none. */
static bool needs_resolving(const rf_read *read)
{
    return read->source->store->ops->resolver && !read->document && !read->source->location;
}

/* Under the lock. Says whether the URL is on the store's own host. */
static rf_status choose_url(rf_attempt *a, bool *is_own, rf_error *err)
{
    const rf_read *read = &a->call->request->read;
    const rf_source *source = read->source;
    const rf_store *store = source->store;
    a->is_resolving = needs_resolving(read);
    a->used_location = !read->document && source->location;
    a->location_number = source->location_number;
    a->is_probe = a->call->wants_probe;
    const char *other = a->used_location ? source->location : a->call->hop;
    char *own = store->ops->url(a, a->is_probe ? &(rf_document){.address = ""} : read->document);
    if (!own)
        return rf_no_memory(err);
    if (other && !a->is_probe) {
        *is_own = rf_url_same_origin(own, other);
        rf_free(own);
        if (!(a->url = rf_strdup(other)))
            return rf_no_memory(err);
    } else {
        *is_own = true;
        a->url = own;
    }
    /* A weak tag never matches, and neither does a resolver's. */
    bool is_tied = source->etag && *source->etag == '"' && !read->document && !a->is_probe &&
                   !store->ops->resolver;
    return is_tied ? rf_attempt_add_header(a, "If-Match: ", source->etag, err) : RF_OK;
}

rf_status rf_attempt_prepare(rf_attempt *a, rf_call *call, rf_error *err)
{
    const rf_read *read = &call->request->read;
    bool is_own;
    a->call = call;
    a->curl = a->curl ? a->curl : curl_easy_init();
    rf_remote_lock();
    rf_status status = a->curl ? choose_url(a, &is_own, err) : rf_no_memory(err);
    rf_remote_unlock();
    RF_TRY(status);
    if (is_own)
        RF_TRY(read->source->store->ops->authorize(a, err));
    rf_text range = {0};
    rf_text_add(&range, "%" PRIu64 "-%" PRIu64, read->offset, read->offset + rf_sub(read->size, 1));
    if (!read->document && !a->is_resolving && !a->is_probe)
        RF_TRY(rf_attempt_add_header(a, "Range: bytes=", range.chars, err));
    rf_curl_set_basics(a->curl, read->source->store, a->url);
    curl_easy_setopt(a->curl, CURLOPT_NOBODY, (long)(a->is_resolving || a->is_probe));
    curl_easy_setopt(a->curl, CURLOPT_HTTPHEADER, a->headers);
    curl_easy_setopt(a->curl, CURLOPT_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(a->curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(a->curl, CURLOPT_HEADERDATA, a);
    curl_easy_setopt(a->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(a->curl, CURLOPT_WRITEDATA, a);
    curl_easy_setopt(a->curl, CURLOPT_ERRORBUFFER, a->curl_error);
    curl_easy_setopt(a->curl, CURLOPT_PRIVATE, a);
    a->began = rf_now_ns();
    return RF_OK;
}

void rf_attempt_clear(rf_attempt *a)
{
    if (a->curl)
        curl_easy_reset(a->curl);
    curl_slist_free_all(a->headers);
    rf_keys_free(&a->keys);
    rf_free(a->url);
    rf_free(a->reply.next);
    rf_free(a->body.items);
    *a = (rf_attempt){.curl = a->curl};
}
