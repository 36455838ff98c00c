#include "io/store/hub/hub.h"

#include "config/json.h"
#include "io/http/url.h"

enum {
    MESSAGE_HEADER,
    CODE_HEADER,
    LINKED_TAG_HEADER,
    XET_HASH_HEADER,
};

static rf_repository *repository_of(const rf_source *source)
{
    return (rf_repository *)source->store;
}

/* With a slash before it; empty in a bucket. */
static rf_text commit_of(const rf_source *source)
{
    rf_text commit = {0};
    if (!repository_of(source)->is_bucket)
        rf_text_add(&commit, "/%.*s", RF_COMMIT_DIGITS,
                    source->path + source->store->root_length - RF_COMMIT_DIGITS);
    return commit;
}

static char *hub_url(rf_attempt *attempt, const rf_document *document)
{
    const rf_source *source = rf_attempt_source(attempt);
    const rf_repository *repository = repository_of(source);
    const char *endpoint = source->store->settings.of[RF_SET_ENDPOINT];
    const char *kind = repository->is_bucket ? "buckets" : "datasets";
    if (document)
        return rf_format("%s/api/%s/%s/%s", endpoint, kind, repository->name, document->address);
    char *file = rf_url_encode(rf_source_key(source), "/");
    char *url = file ? rf_format("%s/%s/%s/resolve%s/%s", endpoint, kind, repository->name,
                                 commit_of(source).chars, file)
                     : NULL;
    rf_free(file);
    return url;
}

rf_status rf_hub_read_listing(const char *json, size_t size, const char *prefix,
                              rf_listing *listing, rf_error *err)
{
    json_t *root = json_loadb(json, size, 0, NULL);
    rf_status status = json_is_array(root)
                           ? RF_OK
                           : rf_fail(err, RF_ERR_IO, "the server's reply is not a listing");
    for (size_t i = 0, skip = strlen(prefix); status == RF_OK && i < json_array_size(root); i++) {
        const json_t *entry = json_array_get(root, i);
        const char *path = json_string_value(json_object_get(entry, "path"));
        if (!path || strncmp(path, prefix, skip) != 0 || (skip && path[skip] != '/') ||
            (listing->is_deep && strcmp(rf_json_text(entry, "type"), "directory") == 0))
            continue;
        path += skip + (skip > 0);
        listing->bytes =
            rf_add(listing->bytes, (uint64_t)json_integer_value(json_object_get(entry, "size")));
        status = rf_listing_add(listing, path, strlen(path), err);
    }
    json_decref(root);
    return status;
}

static rf_status hub_list(rf_io *io, const rf_source *folder, rf_listing *listing, rf_error *err)
{
    char *name = rf_url_encode(rf_source_key(folder), ""),
         *query = rf_format("?recursive=%s", listing->is_deep ? "true" : "false");
    rf_status status = RF_OK;
    for (bool has_more = true; status == RF_OK && has_more;) {
        char *address = name && query ? rf_format("tree%s%s%s%s", commit_of(folder).chars,
                                                  *name ? "/" : "", name, query)
                                      : NULL;
        rf_document document = {.address = address};
        status = address ? rf_document_get(io, folder, &document, err) : rf_no_memory(err);
        if (status == RF_OK)
            status = rf_hub_read_listing(document.body.items, document.body.count,
                                         rf_source_key(folder), listing, err);
        /* Only the link's query: behind a mirror, it names the Hub itself. */
        const char *next = document.next ? strchr(document.next, '?') : NULL;
        has_more = status == RF_OK && next && strcmp(next, query) != 0 &&
                   !(listing->needs_one && listing->names->count);
        rf_free(query);
        query = has_more ? rf_strdup(next) : NULL;
        rf_document_free(&document);
        rf_free(address);
    }
    rf_free(name);
    return status;
}

static void hub_close(rf_store *store)
{
    rf_repository *repository = (rf_repository *)store;
    rf_keys_free(&repository->renewed);
    rf_free(repository->name);
    rf_free(repository->token_file);
}

static rf_status hub_authorize(rf_attempt *a, rf_error *err)
{
    const rf_repository *repository = repository_of(rf_attempt_source(a));
    rf_remote_lock();
    const rf_keys *renewed = &repository->renewed;
    const char *token =
        renewed->token ? renewed->token : repository->store.settings.of[RF_SET_TOKEN];
    a->keys =
        (rf_keys){.token = token ? rf_strdup(token) : NULL, .generation = renewed->generation};
    rf_remote_unlock();
    if (token && !a->keys.token)
        return rf_no_memory(err);
    return rf_attempt_add_bearer(a, err);
}

static void hub_explain(const rf_attempt *a, rf_refusal *refusal)
{
    const rf_store *store = rf_attempt_source(a)->store;
    const char *code = a->reply.own[CODE_HEADER];
    if (store->is_open &&
        (strcmp(code, "RepoNotFound") == 0 || strcmp(code, "RevisionNotFound") == 0)) {
        refusal->has_gone = true;
        refusal->details[0] = code;
    }
    refusal->details[1] = a->reply.own[MESSAGE_HEADER];
    if (!store->settings.of[RF_SET_TOKEN])
        refusal->advice = "a private or gated dataset needs HF_TOKEN";
}

static bool hub_recover(rf_attempt *a, const rf_refusal *refusal)
{
    rf_repository *repository = repository_of(rf_attempt_source(a));
    if (a->reply.status != 401 || !a->keys.token || !repository->token_file ||
        a->call->has_renewed_keys)
        return false;
    a->call->has_renewed_keys = true;
    return rf_hub_renew_token(repository, a->keys.generation, a->call->request->cancelled);
}

/* As after a repository has been renamed. */
static bool is_question(const char *url)
{
    return strstr(url, "/resolve/");
}

/* A file in a bucket is known by what the Hub says of it as it redirects. */
static rf_status note_linked_tag(const rf_attempt *a, rf_error *err)
{
    rf_source *source = rf_attempt_source(a);
    const char *tag = *a->reply.own[XET_HASH_HEADER] ? a->reply.own[XET_HASH_HEADER]
                                                     : a->reply.own[LINKED_TAG_HEADER];
    if (!repository_of(source)->is_bucket || !*tag)
        return RF_OK;
    rf_remote_lock();
    if (!source->etag)
        source->etag = rf_strdup(tag);
    bool is_same = !source->etag || strcmp(source->etag, tag) == 0;
    rf_remote_unlock();
    return is_same ? RF_OK : rf_source_fail_replaced(source, err);
}

/* A repository's files are fixed by the commit in their path. */
static bool vouches_for(const rf_source *source)
{
    return !repository_of(source)->is_bucket || source->etag;
}

static const rf_resolver_ops resolver = {
    .is_question = is_question,
    .note_answer = note_linked_tag,
    .vouches_for = vouches_for,
};

static const rf_setting_table settings = {
    [RF_HUB_CACHE] = {.options = {"hub_cache"},
                      .variables = {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}},
};

const rf_store_ops rf_hub_store = {
    .schemes = {"hf"},
    .settings = settings,
    .store_bytes = sizeof(rf_repository),
    .headers = {[MESSAGE_HEADER] = "X-Error-Message",
                [CODE_HEADER] = "X-Error-Code",
                [LINKED_TAG_HEADER] = "X-Linked-Etag",
                [XET_HASH_HEADER] = "X-Xet-Hash"},
    .lists_whole = true,
    .resolver = &resolver,
    .open = rf_hub_open,
    .close = hub_close,
    .list = hub_list,
    .url = hub_url,
    .authorize = hub_authorize,
    .explain = hub_explain,
    .recover = hub_recover,
};
