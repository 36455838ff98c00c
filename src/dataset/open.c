/* From a path to the format that reads it. */
#include <errno.h>
#include <stdio.h>

#include "base/opts.h"
#include "dataset/names.h"
#include "dataset/opener.h"
#include "format/npz/npz.h"
#include "format/parquet/parquet.h"
#include "io/http/store.h"
#include "io/store/table.h"

static bool is_hdf5(const char *name)
{
    return rf_path_has_suffix(name, ".h5") || rf_path_has_suffix(name, ".hdf5");
}

static bool is_table(const char *name)
{
    return rf_path_has_suffix(name, ".lance");
}

static bool is_side_table(const rf_names *names, const char *name)
{
    char main[RF_MAX_PATH];
    if (!rf_path_has_suffix(name, RF_EPISODES_ENDING ".lance") &&
        !rf_path_has_suffix(name, RF_VIDEOS_ENDING ".lance"))
        return false;
    snprintf(main, sizeof main, "%.*s.lance", (int)(strrchr(name, '_') - name), name);
    return rf_names_have(names, main);
}

static bool is_npz(const char *name)
{
    return rf_path_has_suffix(name, ".npz");
}

static bool is_zarr(const char *name)
{
    return rf_path_has_suffix(name, ".zarr") || rf_path_has_suffix(name, ".zarr.zip");
}

static bool is_compressed(const char *name)
{
    return rf_path_has_suffix(name, ".zst");
}

static bool is_parquet(const char *name)
{
    return rf_path_has_suffix(name, ".parquet");
}

static size_t count_names(const rf_names *names, bool (*matches)(const char *name),
                          const char **first)
{
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        if (matches(names->items[i]) && !is_side_table(names, names->items[i]) && !count++)
            *first = names->items[i];
    return count;
}

static rf_status open_source(const rf_opener *o, bool may_enter);

/* Takes over the source, which is NULL if memory ran out, as the dataset's own. */
static rf_status move_to(const rf_opener *o, rf_source *inner)
{
    if (!inner)
        return rf_no_memory(o->err);
    rf_source_release(o->dataset->source);
    o->dataset->source = inner;
    o->dataset->info.path = inner->path;
    return open_source(o, false);
}

/* Several files are one dataset only where they cannot be versions or splits of one. RF_ABSENT if not.
 */
static rf_status open_many(const rf_opener *o, const char *first)
{
    char pattern[RF_MAX_PATH];
    const char *suffix = strrchr(first, '.');
    bool is_numbered = strncmp(first, "episode_", 8) == 0 && first[8] >= '0' && first[8] <= '9';
    if (!is_numbered && !(is_hdf5(first) && strstr(first, "_demo."))) /* LIBERO's tasks */
        return RF_ABSENT;
    snprintf(pattern, sizeof pattern, "%s%s", is_numbered ? "episode_[0-9]*" : "*_demo", suffix);
    return rf_files_dataset_open(o, pattern);
}

/* A folder stands for the one dataset in it. RF_ABSENT if it has none of this kind. */
static rf_status enter(const rf_opener *o, const rf_names *names, bool (*matches)(const char *name),
                       const char *kind)
{
    const char *name = NULL;
    size_t count = count_names(names, matches, &name);
    rf_status status = count > 1 ? open_many(o, name) : RF_ABSENT;
    if (count > 1 && status == RF_ABSENT)
        return rf_fail(
            o->err, RF_ERR_FORMAT,
            "the folder holds %zu %s: name one, such as %s, or give a layout with 'files'", count,
            kind, name);
    if (count != 1)
        return status;
    return move_to(o,
                   rf_source_create(o->dataset->source, "%s/%s", o->dataset->source->path, name));
}

/* Minari's is data/main_data.hdf5. */
static rf_status open_minari(const rf_opener *o)
{
    const rf_source *root = o->dataset->source;
    rf_source *file = rf_source_create(root, "%s/data/main_data.hdf5", root->path);
    rf_status status = file ? rf_opener_probe(o, file) : rf_no_memory(o->err);
    if (status == RF_OK)
        return move_to(o, file);
    rf_source_release(file);
    return status == RF_ERR_NOT_FOUND ? RF_ABSENT : status;
}

static rf_status enter_any(const rf_opener *o, const rf_names *names)
{
    rf_status status = enter(o, names, is_table, "Lance tables");
    if (status == RF_ABSENT)
        status = enter(o, names, is_hdf5, "HDF5 files");
    if (status == RF_ABSENT)
        status = enter(o, names, is_zarr, "Zarr stores");
    return status == RF_ABSENT && rf_names_have(names, "data") ? open_minari(o) : status;
}

static rf_status parse_layout(void *layout, rf_cursor text, rf_error *err)
{
    return rf_layout_parse((const char *)text.at, text.left, layout, err);
}

static rf_status open_folder(const rf_opener *o, const rf_names *names, bool may_enter)
{
    if (may_enter && !o->own->tree && !o->opts->layout && rf_names_have(names, RF_LAYOUT_FILE))
        if (rf_opener_read_file(o, RF_LAYOUT_FILE, parse_layout, o->own) < 0)
            return o->err->status;
    if (may_enter && o->own->files)
        return rf_files_dataset_open(o, o->own->files);
    if (rf_names_have(names, "_versions"))
        return rf_lance_dataset_open(o, names);
    if (rf_names_have(names, "ep_len.npz") || rf_names_have(names, "ep_len.npy"))
        return rf_folder_dataset_open(o, names);
    rf_status status = rf_names_have(names, "meta") ? rf_lerobot_dataset_open(o) : RF_ABSENT;
    if (status == RF_ABSENT)
        status = rf_zarr_dataset_open(o, false);
    if (status == RF_ABSENT && may_enter)
        status = enter_any(o, names);
    if (status == RF_ABSENT && count_names(names, rf_video_has_name, &(const char *){NULL}))
        status = rf_videos_dataset_open(o, names);
    if (status == RF_ABSENT && may_enter)
        status = enter(o, names, is_npz, ".npz files");
    if (status == RF_ABSENT && may_enter)
        status = enter(o, names, is_parquet, "Parquet files");
    if (status == RF_ABSENT && may_enter) /* only to say what it is */
        status = enter(o, names, is_compressed, "compressed files");
    return status == RF_ABSENT ? rf_fail(o->err, RF_ERR_FORMAT,
                                      "the folder holds no dataset that reelfeed can read")
                            : status;
}

typedef struct sniffing {
    const rf_opener *o;
    bool is_npz, is_zip, is_parquet, is_video;
} sniffing;

static rf_status sniff(void *user, size_t step, rf_error *err)
{
    sniffing *s = user;
    const rf_source *source = s->o->dataset->source;
    rf_cursor head;
    RF_TRY(rf_index_probe(s->o->plan->index, source, err));
    RF_TRY(rf_index_refuse_placeholder(s->o->plan->index, source, err));
    RF_TRY(rf_index_get(s->o->plan->index, source, 0, rf_min(source->size, 16), &head, err));
    s->is_npz = rf_npz_has_signature(head);
    s->is_zip = s->is_npz && *head.at == 'P';
    s->is_parquet = rf_take_magic(&(rf_cursor){head.at, head.left}, RF_PARQUET_MAGIC);
    s->is_video = rf_video_has_signature(head) || rf_video_has_name(source->path);
    return RF_OK;
}

static rf_status open_file(const rf_opener *o)
{
    sniffing s = {o};
    o->dataset->source->watch.is_off = true; /* until it is known what in it may change */
    rf_status status = rf_index_run(o->plan->index, sniff, &s, 1, o->err);
    o->dataset->source->watch.is_off = false;
    RF_TRY(status);
    status = s.is_zip ? rf_zarr_dataset_open(o, true) : RF_ABSENT;
    if (s.is_npz)
        return status == RF_ABSENT ? rf_npz_dataset_open(o) : status;
    if (s.is_parquet)
        return rf_parquet_dataset_open(o);
    if (s.is_video)
        return rf_videos_dataset_open(o, NULL);
    status = rf_hdf5_dataset_open(o); /* whose signature may come later */
    if (status == RF_ERR_FORMAT && !o->dataset->h5)
        rf_error_append(o->err, ", a video or a Parquet or NumPy file");
    return status;
}

static rf_status open_listed(const rf_opener *o, bool may_enter)
{
    rf_names names;
    RF_TRY(rf_folder_list(o->plan->index->io, o->dataset->source, &names, o->err));
    rf_status status = open_folder(o, &names, may_enter);
    rf_names_free(&names);
    return status;
}

/* A server is asked for a file first, since one that gives files may well refuse listings. */
static rf_status open_remote(const rf_opener *o, bool may_enter)
{
    rf_source *source = o->dataset->source;
    bool is_lance = is_table(source->path);
    rf_status as_file = is_lance ? RF_ERR_NOT_FOUND : rf_opener_probe(o, source);
    if (as_file == RF_OK && source->size)
        return open_file(o);
    if (as_file == RF_ERR_IO || as_file == RF_ERR_NOMEM)
        return as_file;
    rf_error first = is_lance || as_file == RF_OK ? (rf_error){0} : *o->err;
    rf_status status = rf_folder_check(o->plan->index->io, source, o->err);
    if (status == RF_OK)
        return open_listed(o, may_enter);
    if (status == RF_ERR_NOMEM || (status == RF_ERR_IO && as_file == RF_ERR_NOT_FOUND))
        return status;
    if (status == RF_ERR_UNSUPPORTED && is_lance)
        return rf_lance_dataset_open(o, &(rf_names){0});
    if (as_file == RF_OK)
        return open_file(o);
    if (status == RF_ERR_UNSUPPORTED || status == RF_ERR_DENIED) { /* LeRobot needs no listing */
        rf_status as_lerobot = rf_lerobot_dataset_open(o);
        if (o->dataset->metadata)
            return as_lerobot;
    }
    if (status == RF_ABSENT && as_file == RF_ERR_NOT_FOUND)
        return rf_fail_errno(o->err, ENOENT, source->path);
    if (is_lance)
        return status;
    if (as_file == RF_ERR_NOT_FOUND && status == RF_ERR_UNSUPPORTED)
        rf_error_append(&first, ", and the server gives no index of such a folder");
    return rf_error_copy(o->err, &first);
}

static rf_status open_source(const rf_opener *o, bool may_enter)
{
    if (rf_source_is_remote(o->dataset->source))
        return open_remote(o, may_enter);
    return rf_folder_check(NULL, o->dataset->source, o->err) == RF_OK ? open_listed(o, may_enter)
                                                                      : open_file(o);
}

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

static rf_status read_source(rf_opener o, bool may_enter)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, o.err));
    o.plan = &own.plan;
    rf_status status = open_source(&o, may_enter);
    rf_own_plan_end(&own);
    return status;
}

rf_status rf_opener_open_part(const rf_opener *o, rf_source *source, rf_dataset **out,
                              rf_error *err)
{
    if (!(*out = rf_dataset_create(rf_source_retain(source))))
        return rf_no_memory(err);
    rf_status status = read_source((rf_opener){*out, o->opts, NULL, err, o->own}, false);
    if (status == RF_OK)
        return RF_OK;
    err->status = status;
    rf_dataset_blame(*out, NULL, err);
    return status;
}

static rf_status fill(rf_dataset *dataset, rf_dataset_opts opts, rf_layout *own, rf_error *err)
{
    rf_opener o = {dataset, &opts, NULL, err, own};
    if (rf_layout_is_described(opts.layout)) {
        RF_TRY(rf_layout_from_option(opts.layout, own, err));
        opts.layout = NULL;
    }
    rf_store *store = dataset->source->store;
    if (store && opts.snapshot) /* a worker that starts in an outage must outlive it too */
        store->is_open = true;
    RF_TRY(read_source(o, true));
    if (opts.version && !dataset->info.version)
        return rf_fail(err, RF_ERR_ARGUMENT, "only a Lance table has versions");
    RF_TRY(rf_opener_apply_choices(&o));
    if (opts.snapshot)
        RF_TRY(rf_opener_apply_snapshot(&o));
    if (store && !store->disk_cache && *store->cache_problem.message)
        rf_dataset_note(dataset, "it is read without the disk cache: %s",
                        store->cache_problem.message);
    RF_TRY(rf_dataset_seal(dataset, opts.columns, err));
    if (store)
        store->is_open = true;
    return RF_OK;
}

rf_status rf_dataset_open(const char *path, const rf_dataset_opts *user_opts, rf_dataset **out,
                          rf_error *err)
{
    rf_dataset_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (opts.columns && !opts.columns[0])
        return rf_fail(err, RF_ERR_ARGUMENT, "the list of columns is empty");
    rf_source *source;
    rf_shared_context_join();
    rf_status status = make_source(path, opts.storage_options, &source, err);
    rf_dataset *dataset = status == RF_OK ? rf_dataset_create(source) : NULL;
    rf_shared_context_leave();
    RF_TRY(status);
    if (!dataset)
        return rf_no_memory(err);
    rf_error own; /* the reasons for skipping columns pass through it */
    rf_layout layout = {0};
    status = fill(dataset, opts, &layout, &own);
    rf_layout_free(&layout);
    if (status == RF_OK) {
        *out = dataset;
        return RF_OK;
    }
    own.status = status;
    rf_dataset_blame(dataset, NULL, &own);
    rf_dataset_release(dataset);
    return rf_error_copy(err, &own);
}
