/* Plain web servers. Their only listings are the index pages that most can be set to give. */
#include <strings.h>

#include "io/remote/store.h"
#include "io/remote/text.h"

#define MOST_DEPTH 8

/* The user's escapes stand. One in a name from a file could spell "../", and is taken literally. */
static bool is_taken_literally(const rf_store *store, const char *path, size_t at)
{
    return at >= store->given_length &&
           (strncasecmp(path + at, "%2e", 3) == 0 || strncasecmp(path + at, "%2f", 3) == 0 ||
            strncasecmp(path + at, "%5c", 3) == 0);
}

static char *web_url(const rf_store *store, const rf_source *source, const rf_document *document)
{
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
         (at = memmem(at, (size_t)(end - at), start, strlen(start)));) {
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
    rf_document document = {""};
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

rf_status rf_web_open(rf_store *store, const char *url, char **path, rf_error *err)
{
    static const rf_store_ops ops = {web_url, web_list};
    const char *start = strstr(url, "://") + 3, *rest = url + rf_url_origin(url);
    const char *at = memrchr(start, '@', (size_t)(rest - start)), *host = at ? at + 1 : start;
    const char *query = rest + strcspn(rest, "?#");
    store->ops = &ops;
    store->root_length = (size_t)(start - url + (rest - host));
    store->query = rf_strndup(query, strcspn(query, "#"));
    store->login = at ? rf_strndup(start, (size_t)(at - start)) : NULL;
    if (store->login)
        store->login[rf_url_decode(store->login, strlen(store->login), false)] = '\0';
    *path = rf_format("%.*s%.*s", (int)(start - url), url, (int)(query - host), host);
    return store->query && *path && (store->login || !at) ? RF_OK : rf_no_memory(err);
}
