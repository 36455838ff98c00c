/* From a URL to a commit, and to what huggingface_hub's cache has of it. */
#include <unistd.h>

#include "config/json.h"
#include "io/http/url.h"
#include "io/store/hub/hub.h"

#define START "hf://datasets/"
#define BUCKET_START "hf://buckets/"

static bool is_commit(const char *text)
{
    return text && strlen(text) == RF_COMMIT_DIGITS && !text[strspn(text, "0123456789abcdef")];
}

typedef struct opening {
    rf_repository *repository;
    rf_store *store; /* the same */
    char *revision, *commit;
    char *home, *cache; /* the second is the repository's folder */
    const char *file;
} opening;

static rf_status read_url(opening *o, const char *url, rf_error *err)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    bool is_bucket = o->repository->is_bucket =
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
    o->repository->name = rf_strndup(owner, (size_t)(end - owner));
    if (!o->revision || !o->repository->name)
        return rf_no_memory(err);
    o->revision[rf_url_decode(o->revision, strlen(o->revision), false)] = '\0';
    return RF_OK;
}

static rf_status find_cache(opening *o, rf_error *err)
{
    const char *home = rf_getenv("HF_HOME"), *caches = rf_getenv("XDG_CACHE_HOME"),
               *name = o->repository->name;
    char *wanted =
        home ? rf_strdup(home) : rf_format("%s/huggingface", caches ? caches : "~/.cache");
    rf_status status = wanted ? rf_path_resolve(wanted, &o->home, err) : rf_no_memory(err);
    rf_free(wanted);
    RF_TRY(status);
    const char *hub = o->store->settings.of[RF_HUB_CACHE];
    int owner = (int)strcspn(name, "/");
    wanted = rf_format("%s%s/datasets--%.*s--%s", hub ? hub : o->home, hub ? "" : "/hub", owner,
                       name, name + owner + 1);
    status = wanted ? rf_path_resolve(wanted, &o->cache, err) : rf_no_memory(err);
    rf_free(wanted);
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
    return rf_hub_find_token(o->repository, o->home, err);
}

static rf_status ask_for_commit(opening *o, rf_io *io, const char *url, rf_error *err)
{
    char *revision = rf_url_encode(o->revision, ""),
         *address = revision ? rf_format("revision/%s?expand=sha", revision) : NULL;
    rf_source *about =
        address ? rf_source_create(&(rf_source){.store = o->store}, "%s", url) : NULL;
    rf_document document = {.address = address};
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

/* The commit's files, unless the listing is absent or of a kind that is not known. */
static rf_status load_tree(rf_names *tree, const char *path, rf_error *err)
{
    json_t *root = json_load_file(path, 0, NULL), *files = json_object_get(root, "files");
    bool ok = true, is_known = rf_json_count(json_object_get(root, "format_version")) == 1;
    for (void *at = json_object_iter(files); ok && is_known && at;
         at = json_object_iter_next(files, at))
        ok = rf_names_add(tree, rf_strdup(json_object_iter_key(at)));
    json_decref(root);
    rf_names_sort_by_bytes(tree);
    return ok ? RF_OK : rf_no_memory(err);
}

static rf_status go_offline(const opening *o, rf_error *err)
{
    char *tree = rf_format("%s/trees/%s.json", o->cache, o->commit);
    rf_status status = tree ? load_tree(&o->store->mirror.tree, tree, err) : rf_no_memory(err);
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
    store->mirror.is_offline = status != RF_OK;
    if (!o->commit && is_commit(o->revision))
        o->commit = rf_strdup(o->revision);
    else if (!o->commit)
        (void)rf_read_small_file(rf_path_of("%s/refs/%s", o->cache, o->revision).chars, &o->commit,
                                 NULL);
    if (!is_commit(o->commit))
        return store->mirror.is_offline ? status : rf_no_memory(err);
    store->mirror.folder = rf_format("%s/snapshots/%s", o->cache, o->commit);
    store->mirror.absences = rf_format("%s/.no_exist/%s", o->cache, o->commit);
    store->mirror.name = "the Hub's cache";
    store->mirror.why_offline = "the Hub is out of reach or HF_HUB_OFFLINE is set";
    if (!store->mirror.folder || !store->mirror.absences)
        return rf_no_memory(err);
    if (!store->mirror.is_offline)
        return RF_OK;
    return access(store->mirror.folder, F_OK) == 0 ? go_offline(o, err) : status;
}

static rf_status open_bucket(const opening *o, const char *url, char **path, rf_error *err)
{
    if (is_told_offline())
        return rf_fail(err, RF_ERR_IO, "%s: a bucket has no cache, and HF_HUB_OFFLINE is set", url);
    o->store->root_length = strlen(BUCKET_START) + strlen(o->repository->name);
    return (*path = rf_strdup(url)) ? RF_OK : rf_no_memory(err);
}

static rf_status open_repository(opening *o, rf_io *io, const char *url, char **path, rf_error *err)
{
    RF_TRY(read_url(o, url, err));
    RF_TRY(find_cache(o, err));
    RF_TRY(add_defaults(o, err));
    if (o->repository->is_bucket)
        return open_bucket(o, url, path, err);
    RF_TRY(pin(o, io, url, err));
    *path = rf_format(START "%s@%s%s", o->repository->name, o->commit, o->file);
    o->store->root_length = strlen(START) + strlen(o->repository->name) + 1 + RF_COMMIT_DIGITS;
    return *path ? RF_OK : rf_no_memory(err);
}

rf_status rf_hub_open(rf_io *io, rf_store *store, const char *url, char **path, rf_error *err)
{
    opening o = {.repository = (rf_repository *)store, .store = store};
    rf_status status = open_repository(&o, io, url, path, err);
    rf_free(o.revision);
    rf_free(o.commit);
    rf_free(o.home);
    rf_free(o.cache);
    return status;
}
