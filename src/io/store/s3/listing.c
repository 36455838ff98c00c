#include <stdlib.h>

#include "io/http/url.h"
#include "io/http/xml.h"
#include "io/store/s3/s3.h"

typedef struct page {
    rf_names keys;
    char *token;
    bool is_encoded, is_truncated, is_listing;
    uint64_t bytes;
} page;

static rf_status take_element(void *user, const char *name, const char *text, rf_error *err)
{
    page *p = user;
    p->is_listing |= strcmp(name, "ListBucketResult") == 0;
    p->is_encoded |= strcmp(name, "EncodingType") == 0 && strcmp(text, "url") == 0;
    p->is_truncated |= strcmp(name, "IsTruncated") == 0 && strcmp(text, "true") == 0;
    if (strcmp(name, "Size") == 0)
        p->bytes = rf_add(p->bytes, strtoull(text, NULL, 10));
    bool is_token = strcmp(name, "NextContinuationToken") == 0 && !p->token && *text;
    if (!is_token && strcmp(name, "Key") != 0 && strcmp(name, "Prefix") != 0)
        return RF_OK;
    char **slot = is_token ? &p->token : RF_VEC_PUSH(p->keys);
    if (slot)
        *slot = rf_strdup(text);
    return slot && *slot ? RF_OK : rf_no_memory(err);
}

rf_status rf_s3_read_listing(const char *xml, size_t size, const char *prefix, rf_listing *listing,
                             char **token, rf_error *err)
{
    page p = {0};
    rf_status status = rf_xml_read(xml, size, take_element, &p, err);
    if (status == RF_OK && (!p.is_listing || (p.is_truncated && !p.token)))
        status = rf_fail(err, RF_ERR_IO, "the server's reply is not a whole listing");
    for (size_t i = 0, skip = strlen(prefix); status == RF_OK && i < p.keys.count; i++) {
        char *key = p.keys.items[i];
        size_t length = p.is_encoded ? rf_url_decode(key, strlen(key), true) : strlen(key);
        if (length > skip && memcmp(key, prefix, skip) == 0)
            status =
                rf_listing_add(listing, key + skip, length - skip - (key[length - 1] == '/'), err);
    }
    listing->bytes = rf_add(listing->bytes, p.bytes);
    *token = status == RF_OK && p.is_truncated ? p.token : NULL;
    if (!*token)
        rf_free(p.token);
    rf_names_free(&p.keys);
    return status;
}

static char *make_query(const char *prefix, const char *token, const rf_listing *listing)
{
    char *own_prefix = rf_url_encode(prefix, ""),
         *own_token = rf_url_encode(token ? token : "", "");
    char *query = own_prefix && own_token
                      ? rf_format("%s%s%s%sencoding-type=url&list-type=2%s&prefix=%s",
                                  token ? "continuation-token=" : "", own_token, token ? "&" : "",
                                  listing->is_deep ? "" : "delimiter=%2F&",
                                  listing->needs_one ? "&max-keys=8" : "", own_prefix)
                      : NULL;
    rf_free(own_prefix);
    rf_free(own_token);
    return query;
}

rf_status rf_s3_list(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err)
{
    char *prefix = rf_format("%s%s", rf_source_key(folder), *rf_source_key(folder) ? "/" : ""),
         *token = NULL;
    rf_status status = prefix ? RF_OK : rf_no_memory(err);
    for (bool has_more = true; status == RF_OK && has_more;) {
        char *query = make_query(prefix, token, listing), *next = NULL;
        rf_document document = {.address = query};
        status = query ? rf_document_get(io, folder, &document, err) : rf_no_memory(err);
        if (status == RF_OK)
            status = rf_s3_read_listing(document.body.items, document.body.count, prefix, listing,
                                        &next, err);
        if (next && token && strcmp(next, token) == 0)
            status = rf_fail(err, RF_ERR_IO, "the server's listing does not get on");
        rf_document_free(&document);
        rf_free(query);
        rf_free(token);
        token = next;
        has_more = token && !(listing->needs_one && listing->names->count);
    }
    rf_free(prefix);
    rf_free(token);
    return status;
}
