/* From a path and its options to a dataset. */
#include <sys/stat.h>

#include "base/opts.h"
#include "io/http/store.h"
#include "io/store/table.h"
#include "layout/episode_table.h"
#include "layout/folder/folder.h"
#include "layout/lerobot/lerobot.h"
#include "layout/log/log.h"

static rf_status make_source(const char *path, const rf_option *options, rf_source **out,
                             rf_error *err)
{
    if (!rf_path_is_url(path)) {
        char *resolved;
        RF_TRY(rf_path_resolve(path, &resolved, err));
        *out = rf_source_create(NULL, "%s", resolved);
        rf_free(resolved);
        return RF_OK;
    }
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = rf_remote_source_open(own.index.io, path, options, out, err);
    rf_own_plan_end(&own);
    return status;
}

static rf_status read_source(rf_opener o)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, o.err));
    o.plan = &own.plan;
    rf_status status = rf_opener_detect(&o);
    if (status == RF_OK && !o.is_as_stored)
        status = rf_log_join(&o);
    if (status == RF_OK && !o.is_as_stored)
        status = rf_opener_restore_forms(&o);
    if (status == RF_OK && !o.is_as_stored)
        status = rf_lerobot_add_aliases(&o);
    rf_own_plan_end(&own);
    return status;
}

rf_status rf_opener_open_part(const rf_opener *o, rf_source *source, rf_file_role role,
                              rf_dataset **out, rf_error *err)
{
    if (!(*out = rf_dataset_create(rf_source_retain(source))))
        return rf_no_memory(err);
    rf_dataset_opts opts = *o->opts;
    opts.on_progress = NULL; /* the program is called only on its own thread */
    rf_opener own = {.archives = o->archives,
                     .dataset = *out,
                     .opts = &opts,
                     .err = err,
                     .described = o->described,
                     .role = role};
    rf_status status = read_source(own);
    if (status == RF_OK) {
        rf_opener_note_former_columns(&own);
        return RF_OK;
    }
    err->status = status;
    rf_dataset_blame(*out, NULL, err);
    return status;
}

/* What lasts while a dataset is opened. */
typedef struct opening {
    rf_dataset_opts opts;
    const char *pattern, *member;
    rf_description described;
    rf_episode_table table;
    bool is_as_stored;
} opening;

static rf_status read_episodes(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    const rf_dataset_opts *opts = o->opts;
    rf_source *source;
    if (o->table) {
        RF_TRY(make_source(opts->episode_table, opts->storage_options, &source, o->err));
        RF_TRY(rf_episode_table_read(o->table, source, o->err));
    }
    RF_TRY(read_source(*o));
    if (opts->version && !dataset->info.version)
        return rf_fail(o->err, RF_ERR_ARGUMENT, "its format, %s, has no versions",
                       dataset->info.format);
    if (o->table && !o->table->is_used)
        RF_TRY(rf_episode_table_add_by_number(
            o->table, dataset, !dataset->numbers || !(opts->episodes || opts->split), o->err));
    return rf_opener_apply_choices(o);
}

static rf_status fill(rf_dataset *dataset, opening *own, rf_error *err)
{
    rf_dataset_opts opts = own->opts;
    rf_opener o = {.dataset = dataset,
                   .opts = &opts,
                   .err = err,
                   .described = &own->described,
                   .pattern = own->pattern,
                   .member = own->member,
                   .table = opts.episode_table ? &own->table : NULL,
                   .is_as_stored = own->is_as_stored,
                   .may_enter = true};
    if (rf_is_description(opts.layout)) {
        RF_TRY(rf_description_from_option(opts.layout, o.described, err));
        opts.layout = NULL;
    }
    rf_store *store = dataset->source->store;
    if (store && opts.snapshot) /* a worker that starts in an outage must outlive it too */
        store->is_open = true;
    RF_TRY(read_episodes(&o));
    if (o.pattern) {
        if (!(dataset->pattern = rf_format("%s/%s", dataset->source->path, o.pattern)))
            return rf_no_memory(err);
        dataset->info.path = dataset->pattern;
    }
    if (opts.snapshot)
        RF_TRY(rf_dataset_restore(dataset, opts.snapshot, err));
    if (store && !store->disk_cache && *store->cache_problem.message)
        rf_dataset_note(dataset, "it is read without the disk cache: %s",
                        store->cache_problem.message);
    RF_TRY(rf_dataset_seal(dataset, opts.columns, err));
    if (store)
        store->is_open = true;
    return RF_OK;
}

/* The path from its first name with a wildcard on, or NULL. What is there under such a name is
 * meant as it is. In a URL only a star counts, and only before a query. */
static const char *find_pattern(const char *path)
{
    bool is_url = rf_path_is_url(path);
    const char *end = path + (is_url ? strcspn(path, "?") : strlen(path));
    for (const char *name = path; name < end; name += strcspn(name, "/") + 1) {
        size_t length = rf_min(strcspn(name, "/"), (size_t)(end - name));
        if (strcspn(name, is_url ? "*" : "*?[") >= length && !rf_has_brace_list(name, length))
            continue;
        char *literal = NULL;
        bool is_there = !is_url &&
                        rf_path_resolve(rf_path_of("%.*s", (int)(name + length - path), path).chars,
                                        &literal, NULL) == RF_OK &&
                        rf_exists(literal);
        rf_free(literal);
        if (!is_there)
            return name;
    }
    return NULL;
}

/* Ends a path after its first archive, and gives the rest of it, or NULL. On a server that is
 * taken from the name, and is put right if it turns out to be a folder. */
static const char *cut_at_archive(rf_path *path)
{
    bool is_url = rf_path_is_url(path->chars);
    if (is_url && strchr(path->chars, '?'))
        return NULL;
    char *start = is_url ? strchr(strstr(path->chars, "://") + strlen("://"), '/') : path->chars;
    for (char *slash = start && *start ? strchr(start + 1, '/') : NULL; slash;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        char *resolved = NULL;
        struct stat info;
        bool is_archive =
            (rf_path_has_suffix(path->chars, ".tar") || rf_path_has_suffix(path->chars, ".zip")) &&
            (is_url || (rf_path_resolve(path->chars, &resolved, NULL) == RF_OK &&
                        stat(resolved, &info) == 0 && S_ISREG(info.st_mode)));
        rf_free(resolved);
        if (is_archive) {
            for (char *end = slash + 1 + strlen(slash + 1); end > slash + 1 && end[-1] == '/';)
                *--end = '\0';
            return slash + 1;
        }
        *slash = '/';
    }
    return NULL;
}

static rf_status open_path(const char *path, const rf_dataset_opts *user_opts, bool is_as_stored,
                           rf_dataset **out, rf_error *err)
{
    opening o = {.pattern = find_pattern(path), .is_as_stored = is_as_stored};
    RF_TRY(rf_opts_read(&o.opts, sizeof o.opts, user_opts, err));
    if (o.opts.columns && !o.opts.columns[0])
        return rf_fail(err, RF_ERR_ARGUMENT, "the list of columns is empty");
    rf_path folder = rf_path_of("%.*s", o.pattern ? (int)(o.pattern - path) : 0, path);
    if (o.pattern)
        path = *folder.chars ? folder.chars : ".";
    rf_path archive = rf_path_of("%s", path);
    const char *member = cut_at_archive(&archive);
    path = member ? archive.chars : path;
    o.member = member && *member ? member : NULL;
    rf_source *source;
    rf_shared_context_join();
    rf_status status = make_source(path, o.opts.storage_options, &source, err);
    rf_dataset *dataset = status == RF_OK ? rf_dataset_create(source) : NULL;
    rf_shared_context_leave();
    RF_TRY(status);
    if (!dataset)
        return rf_no_memory(err);
    rf_error own; /* the reasons for skipping columns pass through it */
    status = fill(dataset, &o, &own);
    rf_description_free(&o.described);
    rf_episode_table_free(&o.table);
    if (status == RF_OK) {
        *out = dataset;
        return RF_OK;
    }
    own.status = status;
    rf_dataset_blame(dataset, NULL, &own);
    rf_dataset_release(dataset);
    return rf_error_copy(err, &own);
}

rf_status rf_dataset_open(const char *path, const rf_dataset_opts *opts, rf_dataset **out,
                          rf_error *err)
{
    rf_path log = rf_log_beside(path);
    bool had_log = *log.chars && rf_exists(log.chars);
    rf_dataset *dataset = NULL;
    rf_status status = open_path(path, opts, false, &dataset, err);
    if (!had_log || rf_exists(log.chars)) {
        if (status == RF_OK)
            *out = dataset;
        return status;
    }
    /* Its writer has closed meanwhile, so the log's episodes may have been missed in both places.
     */
    rf_dataset_release(dataset);
    return open_path(path, opts, false, out, err);
}

rf_status rf_dataset_open_as_stored(const char *path, const char *layout, rf_dataset **out,
                                    rf_error *err)
{
    return open_path(path, &RF_DATASET_OPTS(.layout = layout), true, out, err);
}
