/* Datasets on the Hugging Face Hub. Paths are hf://datasets/OWNER/NAME@COMMIT/FILE, or in a bucket
 * hf://buckets/OWNER/NAME/FILE. */
#include <unistd.h>

#include "base/json.h"
#include "io/remote/ask.h"
#include "io/remote/hub_cache.h"
#include "io/remote/text.h"

#define START "hf://datasets/"
#define BUCKET_START "hf://buckets/"
#define COMMIT_DIGITS 40

/* With a slash before it; empty in a bucket. */
static rf_text commit_of(const rf_source *source)
{
    rf_text commit = {0};
    if (!source->store->is_hub_bucket)
        rf_text_add(&commit, "/%.*s", COMMIT_DIGITS,
                    source->path + source->store->root_length - COMMIT_DIGITS);
    return commit;
}

static char *hub_url(const rf_store *store, const rf_source *source, const rf_document *document)
{
    const char *endpoint = store->settings.of[RF_SET_ENDPOINT];
    const char *kind = store->is_hub_bucket ? "buckets" : "datasets";
    if (document)
        return rf_format("%s/api/%s/%s/%s", endpoint, kind, store->name, document->address);
    char *file = rf_url_encode(rf_source_key(source), "/");
    char *url = file ? rf_format("%s/%s/%s/resolve%s/%s", endpoint, kind, store->name,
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
        rf_document document = {address};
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

static bool is_commit(const char *text)
{
    return text && strlen(text) == COMMIT_DIGITS && !text[strspn(text, "0123456789abcdef")];
}

typedef struct opening {
    rf_store *store;
    char *revision, *commit;
    char *home, *cache; /* the second is the repository's folder */
    const char *file;
} opening;

static rf_status read_url(opening *o, const char *url, rf_error *err)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    bool is_bucket = o->store->is_hub_bucket =
        strncmp(url, BUCKET_START, strlen(BUCKET_START)) == 0;
    const char *start = is_bucket ? BUCKET_START : START;
    const char *owner = strncmp(url, start, strlen(start)) == 0 ? url + strlen(start) : "";
    const char *name = owner + strspn(owner, letters),
               *end = *name == '/' ? name + 1 + strspn(name + 1, letters) : name;
    if (name == owner || end <= name + 1 || (*end && !strchr(is_bucket ? "/" : "/@", *end)) ||
        !rf_path_stays_inside(owner, strlen(owner)))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the URL must be hf://datasets/OWNER/NAME[@REVISION]/PATH or "
                       "hf://buckets/OWNER/NAME/PATH");
    const char *revision = end + (*end == '@');
    size_t skip = strncmp(revision, "refs/pr/", 8) == 0         ? 8
                  : strncmp(revision, "refs/convert/", 13) == 0 ? 13
                                                                : 0;
    o->file = *end == '@' ? revision + skip + strcspn(revision + skip, "/") : end;
    o->revision =
        o->file > revision ? rf_strndup(revision, (size_t)(o->file - revision)) : rf_strdup("main");
    o->store->name = rf_strndup(owner, (size_t)(end - owner));
    if (!o->revision || !o->store->name)
        return rf_no_memory(err);
    o->revision[rf_url_decode(o->revision, strlen(o->revision), false)] = '\0';
    return RF_OK;
}

static rf_status find_cache(opening *o, rf_error *err)
{
    const char *home = rf_getenv("HF_HOME"), *caches = rf_getenv("XDG_CACHE_HOME"),
               *name = o->store->name;
    char *wanted =
        home ? rf_strdup(home) : rf_format("%s/huggingface", caches ? caches : "~/.cache");
    rf_status status = wanted ? rf_path_resolve(wanted, &o->home, err) : rf_no_memory(err);
    rf_free(wanted);
    RF_TRY(status);
    const char *hub =
        rf_getenv("HF_HUB_CACHE") ? rf_getenv("HF_HUB_CACHE") : rf_getenv("HUGGINGFACE_HUB_CACHE");
    int owner = (int)strcspn(name, "/");
    wanted = rf_format("%s%s/datasets--%.*s--%s", hub ? hub : o->home, hub ? "" : "/hub", owner,
                       name, name + owner + 1);
    status = wanted ? rf_path_resolve(wanted, &o->cache, err) : rf_no_memory(err);
    rf_free(wanted);
    return status;
}

/* NULL if it cannot be read. */
static char *read_file(const char *folder, const char *inside, const char *name)
{
    char *path = rf_format("%s%s%s", folder, inside, name), *text = NULL;
    if (path)
        (void)rf_read_small_file(path, &text, NULL);
    rf_free(path);
    return text;
}

/* As it was pasted, or saved by an editor. */
static void clean_token(char *token)
{
    size_t kept = 0;
    for (const char *c = token; *c; c++)
        if (!strchr(" \t\r\n", *c))
            token[kept++] = *c;
    token[kept] = '\0';
}

static rf_status find_token(const opening *o, rf_error *err)
{
    rf_store_settings *settings = &o->store->settings;
    const char *token_path = rf_getenv("HF_TOKEN_PATH");
    RF_TRY(rf_setting_default(settings, RF_SET_TOKEN, rf_getenv("HF_TOKEN"), err));
    RF_TRY(rf_setting_default(settings, RF_SET_TOKEN, rf_getenv("HUGGING_FACE_HUB_TOKEN"), err));
    if (settings->of[RF_SET_TOKEN])
        return RF_OK;
    if (token_path)
        RF_TRY(rf_path_resolve(token_path, &o->store->token_file, err));
    else if (!(o->store->token_file = rf_format("%s/token", o->home)))
        return rf_no_memory(err);
    char *saved = read_file(o->store->token_file, "", "");
    rf_status status = rf_setting_default(settings, RF_SET_TOKEN, saved, err);
    rf_free(saved);
    return status;
}

static rf_status add_defaults(const opening *o, rf_error *err)
{
    rf_store_settings *settings = &o->store->settings;
    const char *endpoint = rf_getenv("HF_ENDPOINT");
    RF_TRY(rf_setting_default(settings, RF_SET_ENDPOINT,
                              endpoint ? endpoint : "https://huggingface.co", err));
    char *own = settings->of[RF_SET_ENDPOINT];
    own[strlen(own) - rf_path_has_suffix(own, "/")] = '\0';
    if (!rf_is_true(settings->of[RF_SET_ANONYMOUS]) &&
        !rf_is_true(rf_getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        RF_TRY(find_token(o, err));
    if (settings->of[RF_SET_TOKEN])
        clean_token(settings->of[RF_SET_TOKEN]);
    return RF_OK;
}

/* A login's refresh token may be good for one use, so the Hub's own command must make the exchange:
 * it takes the lock, and saves the result for everyone. */
static bool have_token_refreshed(const rf_store *store, const atomic_bool *cancelled)
{
    char *folder = rf_strndup(store->token_file,
                              (size_t)(strrchr(store->token_file, '/') - store->token_file));
    char *logins = folder ? read_file(folder, "/", "stored_tokens") : NULL;
    rf_answer answer = {0};
    bool can_be = logins && strstr(logins, "refresh_token");
    if (can_be)
        (void)rf_ask_program("exec hf auth token </dev/null 2>/dev/null", cancelled, &answer, NULL);
    rf_free(answer.items);
    rf_free(logins);
    rf_free(folder);
    return can_be && !(cancelled && *cancelled);
}

static bool take_saved_token(rf_store *store, uint64_t generation)
{
    char *saved = read_file(store->token_file, "", "");
    if (saved)
        clean_token(saved);
    rf_remote_lock();
    rf_keys *keys = &store->credentials.keys;
    const char *refused = keys->token ? keys->token : store->settings.of[RF_SET_TOKEN];
    if (keys->generation == generation && saved && *saved && strcmp(saved, refused) != 0) {
        rf_free(keys->token);
        *keys = (rf_keys){.token = saved, .generation = generation + 1};
        saved = NULL;
    }
    bool is_new = keys->generation != generation;
    rf_remote_unlock();
    rf_free(saved);
    return is_new;
}

bool rf_hub_renew_token(rf_store *store, uint64_t generation, const atomic_bool *cancelled)
{
    if (take_saved_token(store, generation))
        return true;
    if (store->refreshed_generation > generation) /* in vain, for an earlier request */
        return false;
    if (have_token_refreshed(store, cancelled))
        store->refreshed_generation = generation + 1;
    return take_saved_token(store, generation);
}

static rf_status ask_for_commit(opening *o, rf_io *io, const char *url, rf_error *err)
{
    char *revision = rf_url_encode(o->revision, ""),
         *address = revision ? rf_format("revision/%s?expand=sha", revision) : NULL;
    rf_source *about =
        address ? rf_source_create(&(rf_source){.store = o->store}, "%s", url) : NULL;
    rf_document document = {address};
    rf_status status = about ? rf_document_get(io, about, &document, err) : rf_no_memory(err);
    json_t *root =
        status == RF_OK ? json_loadb(document.body.items, document.body.count, 0, NULL) : NULL;
    const char *commit = json_string_value(json_object_get(root, "sha"));
    if (is_commit(commit))
        status = (o->commit = rf_strdup(commit)) ? RF_OK : rf_no_memory(err);
    else if (status == RF_OK)
        status =
            rf_fail(err, RF_ERR_IO, "%s: the server names no commit, so it is not the Hub", url);
    json_decref(root);
    rf_document_free(&document);
    rf_source_release(about);
    rf_free(address);
    rf_free(revision);
    return status;
}

static bool is_told_offline(void)
{
    const char *own = rf_getenv("HF_HUB_OFFLINE");
    return rf_is_true(own ? own : rf_getenv("TRANSFORMERS_OFFLINE"));
}

static rf_status go_offline(const opening *o, rf_error *err)
{
    char *tree = rf_format("%s/trees/%s.json", o->cache, o->commit);
    rf_status status = tree ? rf_hub_cache_load_tree(o->store, tree, err) : rf_no_memory(err);
    rf_free(tree);
    return status;
}

static rf_status pin(opening *o, rf_io *io, const char *url, rf_error *err)
{
    rf_store *store = o->store;
    rf_status status = RF_OK;
    if (is_told_offline())
        status = rf_fail(err, RF_ERR_IO,
                         "%s: it is not in the Hub's cache, and HF_HUB_OFFLINE is set", url);
    else if (!is_commit(o->revision))
        status = ask_for_commit(o, io, url, err);
    if (status != RF_OK && status != RF_ERR_IO)
        return status;
    /* As the Hub's own client does, go by the cache if the Hub cannot be reached. */
    store->is_offline = status != RF_OK;
    if (!o->commit)
        o->commit = is_commit(o->revision) ? rf_strdup(o->revision)
                                           : read_file(o->cache, "/refs/", o->revision);
    if (!is_commit(o->commit))
        return store->is_offline ? status : rf_no_memory(err);
    store->snapshot = rf_format("%s/snapshots/%s", o->cache, o->commit);
    if (!store->snapshot)
        return rf_no_memory(err);
    if (!store->is_offline)
        return RF_OK;
    return access(store->snapshot, F_OK) == 0 ? go_offline(o, err) : status;
}

static rf_status open_bucket(const opening *o, const char *url, char **path, rf_error *err)
{
    if (is_told_offline())
        return rf_fail(err, RF_ERR_IO, "%s: a bucket has no cache, and HF_HUB_OFFLINE is set", url);
    o->store->root_length = strlen(BUCKET_START) + strlen(o->store->name);
    return (*path = rf_strdup(url)) ? RF_OK : rf_no_memory(err);
}

static rf_status open_repository(opening *o, rf_io *io, const char *url, char **path, rf_error *err)
{
    RF_TRY(read_url(o, url, err));
    RF_TRY(find_cache(o, err));
    RF_TRY(add_defaults(o, err));
    if (o->store->is_hub_bucket)
        return open_bucket(o, url, path, err);
    RF_TRY(pin(o, io, url, err));
    *path = rf_format(START "%s@%s%s", o->store->name, o->commit, o->file);
    o->store->root_length = strlen(START) + strlen(o->store->name) + 1 + COMMIT_DIGITS;
    return *path ? RF_OK : rf_no_memory(err);
}

rf_status rf_hub_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err)
{
    static const rf_store_ops ops = {hub_url, hub_list};
    opening o = {store};
    store->ops = &ops;
    rf_status status = open_repository(&o, io, url, path, err);
    rf_free(o.revision);
    rf_free(o.commit);
    rf_free(o.home);
    rf_free(o.cache);
    return status;
}
