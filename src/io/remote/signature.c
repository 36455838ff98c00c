#include "io/remote/signature.h"

#include <libavutil/hmac.h>
#include <libavutil/mem.h>
#include <libavutil/sha.h>

#include "io/remote/text.h"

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
    return rf_names_keep(texts, rf_url_encode(text, ""));
}

static const char *canonical_query(rf_names *texts, const char *query)
{
    rf_names pairs = {0};
    char *rest = rf_names_keep(texts, rf_strndup(query, strcspn(query, "#")));
    bool ok = rest;
    while (ok && rest && *rest) {
        char *value = strsep(&rest, "&"), *name = encode_anew(texts, strsep(&value, "="));
        const char *own = value ? encode_anew(texts, value) : "";
        ok = name && own && rf_names_keep(&pairs, rf_format("%s" NAME_END "%s", name, own));
    }
    rf_names_sort_by_bytes(&pairs);
    const char *joined = ok ? "" : NULL;
    for (size_t i = 0; joined && i < pairs.count; i++) {
        pairs.items[i][strcspn(pairs.items[i], NAME_END)] = '=';
        joined = rf_names_keep(texts, rf_format("%s%s%s", joined, i ? "&" : "", pairs.items[i]));
    }
    rf_names_free(&pairs);
    return joined;
}

/* As the Host header has it: with no login, and no port that the scheme implies. */
static const char *host_of(rf_names *texts, const char *url)
{
    const char *host = strstr(url, "://") + 3, *end = url + rf_url_origin(url);
    const char *login = memrchr(host, '@', (size_t)(end - host));
    const char *implied = strncmp(url, "https", 5) == 0 ? ":443" : ":80";
    host = login ? login + 1 : host;
    size_t length = (size_t)(end - host);
    if (length > strlen(implied) && memcmp(end - strlen(implied), implied, strlen(implied)) == 0)
        length -= strlen(implied);
    return rf_names_keep(texts, rf_strndup(host, length));
}

/* `lines` are the signed headers, in order. */
static const char *canonical_request(rf_names *texts, rf_s3_request request, const rf_names *lines,
                                     const char **names)
{
    const char *path = request.url + rf_url_origin(request.url), *headers = "";
    int length = (int)strcspn(path, "?#");
    const char *query = canonical_query(texts, path + length + (path[length] == '?'));
    *names = "";
    for (size_t i = 0; headers && *names && i < lines->count; i++) {
        const char *line = lines->items[i];
        int colon = (int)strcspn(line, ":");
        headers =
            rf_names_keep(texts, rf_format("%s%.*s:%s\n", headers, colon, line, line + colon + 2));
        *names = rf_names_keep(texts, rf_format("%s%s%.*s", *names, i ? ";" : "", colon, line));
    }
    return query && headers && *names
               ? rf_names_keep(texts, rf_format("%s\n%.*s\n%s\n%s\n%s\n" EMPTY_BODY, request.method,
                                                length ? length : 1, length ? path : "/", query,
                                                headers, *names))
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

static bool sign(rf_names *texts, rf_s3_request request, const rf_keys *keys, rf_names *lines)
{
    char moment[32], day[16];
    struct tm parts;
    gmtime_r(&request.time, &parts);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &parts);
    strftime(day, sizeof day, "%Y%m%d", &parts);
    const char *host = host_of(texts, request.url), *names;
    if (!host || !rf_names_keep(lines, rf_format("host: %s", host)) ||
        !rf_names_keep(lines, rf_strdup("x-amz-content-sha256: " EMPTY_BODY)) ||
        !rf_names_keep(lines, rf_format("x-amz-date: %s", moment)) ||
        (request.requester_pays &&
         !rf_names_keep(lines, rf_strdup("x-amz-request-payer: requester"))) ||
        (keys->token && !rf_names_keep(lines, rf_format("x-amz-security-token: %s", keys->token))))
        return false;
    const char *canonical = canonical_request(texts, request, lines, &names);
    const char *scope =
        rf_names_keep(texts, rf_format("%s/%s/s3/aws4_request", day, request.region));
    const char *secret = rf_names_keep(texts, rf_format("AWS4%s", keys->secret));
    hex_digest digest, signature;
    if (!canonical || !scope || !secret || !digest_of(canonical, &digest))
        return false;
    const char *chain[] = {day, request.region, "s3", "aws4_request",
                           rf_names_keep(texts, rf_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", moment,
                                                          scope, digest.chars))};
    return chain[4] && sign_in_turn(secret, chain, RF_COUNT_OF(chain), &signature) &&
           rf_names_keep(lines, rf_format("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, "
                                          "SignedHeaders=%s, Signature=%s",
                                          keys->id, scope, names, signature.chars));
}

rf_status rf_s3_sign(rf_s3_request request, const rf_keys *keys, rf_names *lines, rf_error *err)
{
    rf_names texts = {0};
    bool ok = sign(&texts, request, keys, lines);
    rf_names_free(&texts);
    return ok ? RF_OK : rf_no_memory(err);
}
