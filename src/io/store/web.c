/* Plain web servers. Their only listings are the index pages that most can be set to give. */
#include "io/store/web.h"

#include <strings.h>

#include "io/http/attempt.h"
#include "io/http/url.h"
#include "os/system.h"

#define MOST_DEPTH 8

/* The user's escapes stand. One in a name from a file could spell "../", and is taken literally. */
static bool is_taken_literally(const rf_store *store, const char *path, size_t at)
{
    return at >= store->given_length &&
           (strncasecmp(path + at, "%2e", 3) == 0 || strncasecmp(path + at, "%2f", 3) == 0 ||
            strncasecmp(path + at, "%5c", 3) == 0);
}

static char *web_url(rf_attempt *attempt, const rf_document *document)
{
    const rf_source *source = rf_attempt_source(attempt);
    const rf_store *store = source->store;
    char *safe = rf_malloc(3 * strlen(source->path) + 1), *end = safe;
    if (!safe)
        return NULL;
    for (size_t at = store->root_length; source->path[at]; at++) {
        *end++ = source->path[at];
        end = is_taken_literally(store, source->path, at) ? stpcpy(end, "25") : end;
    }
    *end = '\0';
    char *rest = rf_url_encode(safe, "/%:@!$&'()*+,;=");
    rf_free(safe);
    char *url = rest ? rf_format("%.*s%s%s%s", (int)store->root_length, source->path, rest,
                                 document ? "/" : "", store->query)
                     : NULL;
    rf_free(rest);
    return url;
}

/* Names stay as the links have them but for these, which a path may have for real. */
static size_t decode_name(char *name, size_t length)
{
    for (size_t i = 0; i + 2 < length; i++)
        if (name[i] == '%' && name[i + 1] == '2' && name[i + 2] == '5')
            return length;
    return rf_url_decode(name, length, false);
}

rf_status rf_web_read_listing(const char *html, size_t size, rf_listing *listing, rf_names *folders,
                              rf_error *err)
{
    static const char start[] = "href=\"";
    for (const char *end = html + size, *at = html;
         (at = rf_os_search(at, (size_t)(end - at), start, strlen(start)));) {
        at += strlen(start);
        const char *quote = memchr(at, '"', (size_t)(end - at));
        char name[1024];
        size_t length = quote ? (size_t)(quote - at) : 0,
               skip = length > 2 && memcmp(at, "./", 2) == 0 ? 2 : 0;
        if (!length || length >= sizeof name)
            continue;
        length -= skip;
        memcpy(name, at + skip, length);
        name[length] = '\0';
        bool is_folder = name[length - 1] == '/';
        if (!strpbrk(name, "?#:"))
            RF_TRY(rf_listing_add(
                &(rf_listing){.names = is_folder && folders ? folders : listing->names}, name,
                decode_name(name, length - is_folder), err));
    }
    return RF_OK;
}

static rf_status read_index(rf_io *io, const rf_source *folder, rf_listing *listing,
                            rf_names *folders, rf_error *err)
{
    rf_document document = {.address = ""};
    rf_status status = rf_document_get(io, folder, &document, err);
    if (status == RF_OK && document.body.count)
        status =
            rf_web_read_listing(document.body.items, document.body.count, listing, folders, err);
    rf_document_free(&document);
    if (status == RF_ERR_NOT_FOUND || status == RF_ERR_DENIED)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: the server gives no index of this folder",
                       folder->path);
    return status;
}

static rf_status add_up(rf_io *io, const rf_source *folder, uint64_t *bytes, int depth,
                        rf_error *err)
{
    rf_names files = {0}, folders = {0};
    rf_status status = read_index(io, folder, &(rf_listing){.names = &files}, &folders, err);
    size_t count = files.count + (depth < MOST_DEPTH ? folders.count : 0), made = 0;
    rf_read *reads = rf_calloc(count, sizeof *reads);
    for (; status == RF_OK && made < count; made++) {
        const char *name =
            made < files.count ? files.items[made] : folders.items[made - files.count];
        if (!reads || !(reads[made].source = rf_source_create(folder, "%s/%s", folder->path, name)))
            status = rf_no_memory(err);
    }
    if (status == RF_OK)
        status = rf_io_read(io, reads, files.count, NULL, err);
    for (size_t i = 0; reads && i < made; i++) {
        if (status == RF_OK && i >= files.count)
            status = add_up(io, reads[i].source, bytes, depth + 1, err);
        else if (status == RF_OK && reads[i].source->size != RF_SIZE_UNKNOWN)
            *bytes = rf_add(*bytes, reads[i].source->size);
        rf_source_release((rf_source *)reads[i].source);
    }
    rf_free(reads);
    rf_names_free(&files);
    rf_names_free(&folders);
    return status;
}

static rf_status web_list(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err)
{
    return listing->is_deep ? add_up(io, folder, &listing->bytes, 0, err)
                            : read_index(io, folder, listing, NULL, err);
}

static rf_status take_parts(rf_store *store, const rf_url *url, char **path, rf_error *err)
{
    *path = rf_format("%s://%s%s%s%s", url->scheme, url->host, url->port ? ":" : "",
                      url->port ? url->port : "", url->path);
    store->query = url->query ? rf_format("?%s", url->query) : rf_strdup("");
    if (url->password)
        store->login = rf_format("%s:%s", url->user ? url->user : "", url->password);
    else if (url->user)
        store->login = rf_strdup(url->user);
    if (!*path || !store->query || ((url->user || url->password) && !store->login))
        return rf_no_memory(err);
    store->root_length = strlen(*path) - strlen(url->path);
    return RF_OK;
}

static rf_status web_open(rf_io *io, rf_store *store, const char *text, char **path, rf_error *err)
{
    rf_url url;
    rf_status status;
    if (rf_url_parse(text, &url))
        status = take_parts(store, &url, path, err);
    else /* it is not quoted, since it may hold a secret */
        status = rf_fail(err, RF_ERR_ARGUMENT,
                         "the URL is malformed; in a login, write @ as %%40 and / as %%2F");
    rf_url_free(&url);
    return status;
}

static rf_status web_authorize(rf_attempt *a, rf_error *err)
{
    const rf_store *store = rf_attempt_source(a)->store;
    if (store->login)
        return curl_easy_setopt(a->curl, CURLOPT_USERPWD, store->login) ? rf_no_memory(err) : RF_OK;
    const char *token = store->settings.of[RF_SET_TOKEN];
    if (token && !(a->keys.token = rf_strdup(token)))
        return rf_no_memory(err);
    return rf_attempt_add_bearer(a, err);
}

/* It does not list a tree whole, which would take a page for each folder. */
const rf_store_ops rf_web_store = {
    .schemes = {"http", "https"},
    .store_bytes = sizeof(rf_store),
    .open = web_open,
    .list = web_list,
    .url = web_url,
    .authorize = web_authorize,
};
