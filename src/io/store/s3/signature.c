#include "io/store/s3/signature.h"

#include <libavutil/hmac.h>
#include <libavutil/mem.h>
#include <libavutil/sha.h>

#include "io/http/url.h"

#define DIGEST_BYTES 32
#define EMPTY_BODY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

typedef struct hex_digest {
    char chars[2 * DIGEST_BYTES + 1];
} hex_digest;

static hex_digest hex_of(const uint8_t *digest)
{
    hex_digest hex = {{0}};
    for (size_t i = 0; i < (size_t)2 * DIGEST_BYTES; i++)
        hex.chars[i] = "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

/* The '=' sorts before all else until the pairs are in order, since they go by their names. */
#define NAME_END "\x01"

static char *encode_anew(rf_names *texts, char *text)
{
    text[rf_url_decode(text, strlen(text), false)] = '\0';
    return rf_names_add(texts, rf_url_encode(text, ""));
}

static const char *canonical_query(rf_names *texts, const char *query)
{
    rf_names pairs = {0};
    char *copy = rf_names_add(texts, rf_strdup(query ? query : "")), *rest = NULL;
    bool ok = copy;
    for (char *pair = ok ? strtok_r(copy, "&", &rest) : NULL; ok && pair;
         pair = strtok_r(NULL, "&", &rest)) {
        char *equals = strchr(pair, '=');
        const char *value = equals ? encode_anew(texts, equals + 1) : "";
        if (equals)
            *equals = '\0';
        const char *name = encode_anew(texts, pair);
        ok = name && value && rf_names_add(&pairs, rf_format("%s" NAME_END "%s", name, value));
    }
    rf_names_sort_by_bytes(&pairs);
    const char *joined = ok ? "" : NULL;
    for (size_t i = 0; joined && i < pairs.count; i++) {
        pairs.items[i][strcspn(pairs.items[i], NAME_END)] = '=';
        joined = rf_names_add(texts, rf_format("%s%s%s", joined, i ? "&" : "", pairs.items[i]));
    }
    rf_names_free(&pairs);
    return joined;
}

/* `lines` are the signed headers, in order. */
static const char *canonical_request(rf_names *texts, const char *method, const rf_url *url,
                                     const rf_names *lines, const char **names)
{
    const char *query = canonical_query(texts, url->query), *headers = "";
    *names = "";
    for (size_t i = 0; headers && *names && i < lines->count; i++) {
        const char *line = lines->items[i];
        int colon = (int)strcspn(line, ":");
        headers =
            rf_names_add(texts, rf_format("%s%.*s:%s\n", headers, colon, line, line + colon + 2));
        *names = rf_names_add(texts, rf_format("%s%s%.*s", *names, i ? ";" : "", colon, line));
    }
    return query && headers && *names
               ? rf_names_add(texts, rf_format("%s\n%s\n%s\n%s\n%s\n" EMPTY_BODY, method, url->path,
                                               query, headers, *names))
               : NULL;
}

static bool digest_of(const char *text, hex_digest *out)
{
    uint8_t digest[DIGEST_BYTES];
    struct AVSHA *sha = av_sha_alloc();
    if (!sha)
        return false;
    av_sha_init(sha, 8 * DIGEST_BYTES);
    av_sha_update(sha, (const uint8_t *)text, strlen(text));
    av_sha_final(sha, digest);
    av_free(sha);
    *out = hex_of(digest);
    return true;
}

/* Each part is signed with the result of the one before it. */
static bool sign_in_turn(const char *secret, const char *const *parts, size_t count,
                         hex_digest *out)
{
    uint8_t key[DIGEST_BYTES], next[DIGEST_BYTES];
    AVHMAC *hmac = av_hmac_alloc(AV_HMAC_SHA256);
    if (!hmac)
        return false;
    for (size_t i = 0; i < count; i++) {
        av_hmac_calc(hmac, (const uint8_t *)parts[i], (unsigned)strlen(parts[i]),
                     i ? key : (const uint8_t *)secret, i ? sizeof key : (unsigned)strlen(secret),
                     next, sizeof next);
        memcpy(key, next, sizeof key);
    }
    av_hmac_free(hmac);
    *out = hex_of(key);
    return true;
}

static bool sign(rf_names *texts, rf_s3_request request, const rf_url *url, const rf_keys *keys,
                 rf_names *lines)
{
    char moment[32], day[16];
    struct tm parts;
    gmtime_r(&request.time, &parts);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &parts);
    strftime(day, sizeof day, "%Y%m%d", &parts);
    const char *port = url->unusual_port, *names;
    if (!rf_names_add(lines,
                      rf_format("host: %s%s%s", url->host, port ? ":" : "", port ? port : "")) ||
        !rf_names_add(lines, rf_strdup("x-amz-content-sha256: " EMPTY_BODY)) ||
        !rf_names_add(lines, rf_format("x-amz-date: %s", moment)) ||
        (request.requester_pays &&
         !rf_names_add(lines, rf_strdup("x-amz-request-payer: requester"))) ||
        (keys->token && !rf_names_add(lines, rf_format("x-amz-security-token: %s", keys->token))))
        return false;
    const char *canonical = canonical_request(texts, request.method, url, lines, &names);
    const char *scope =
        rf_names_add(texts, rf_format("%s/%s/s3/aws4_request", day, request.region));
    const char *secret = rf_names_add(texts, rf_format("AWS4%s", keys->secret));
    hex_digest digest, signature;
    if (!canonical || !scope || !secret || !digest_of(canonical, &digest))
        return false;
    const char *chain[] = {day, request.region, "s3", "aws4_request",
                           rf_names_add(texts, rf_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", moment,
                                                         scope, digest.chars))};
    return chain[4] && sign_in_turn(secret, chain, RF_COUNT_OF(chain), &signature) &&
           rf_names_add(lines, rf_format("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, "
                                         "SignedHeaders=%s, Signature=%s",
                                         keys->id, scope, names, signature.chars));
}

rf_status rf_s3_sign(rf_s3_request request, const rf_keys *keys, rf_names *lines, rf_error *err)
{
    rf_names texts = {0};
    rf_url url;
    rf_status status = RF_OK;
    if (!rf_url_parse(request.url, &url))
        status = rf_fail(err, RF_ERR_ARGUMENT, "endpoint_url is malformed");
    else if (!sign(&texts, request, &url, keys, lines))
        status = rf_no_memory(err);
    rf_url_free(&url);
    rf_names_free(&texts);
    return status;
}

rf_status rf_s3_add_signature(rf_attempt *a, rf_s3_request request, rf_error *err)
{
    rf_names lines = {0};
    rf_status status = rf_s3_sign(request, &a->keys, &lines, err);
    for (size_t i = 0; status == RF_OK && i < lines.count; i++)
        status = rf_attempt_add_header(a, "", lines.items[i], err);
    rf_names_free(&lines);
    return status;
}
