/* Many files as one dataset. Each is opened alone, and their columns are put end to end. */
#include <inttypes.h>
#include <poll.h>

#include "base/wait.h"
#include "layout/arrays.h"
#include "layout/folder/folder.h"
#include "os/thread.h"

/* Opening a remote file is a chain of round trips. */
#define REMOTE_THREADS 32

typedef struct builder {
    const rf_opener *o;
    const rf_names *paths;
    rf_dataset **parts;
    size_t count;
    _Atomic size_t next, helped; /* the second counts the threads that have ended */
    atomic_bool has_failed;
    rf_error failure;
} builder;

static void *open_parts(void *arg)
{
    builder *b = arg;
    for (size_t i; !b->has_failed && (i = b->next++) < b->count;) {
        rf_error err;
        if (rf_opener_open_part(b->o, b->o->dataset->storage.items[i],
                                rf_role_of_file(b->paths->items[i]), &b->parts[i], &err) != RF_OK &&
            !atomic_exchange(&b->has_failed, true))
            b->failure = err;
    }
    return NULL;
}

static void *help(void *arg)
{
    builder *b = arg;
    rf_stop_waits_at(&b->has_failed);
    open_parts(b);
    b->helped++;
    return NULL;
}

static rf_status open_all(builder *b)
{
    pthread_t threads[REMOTE_THREADS];
    size_t started = 0;
    size_t wanted =
        rf_source_is_remote(b->o->dataset->source) ? rf_min(b->count - 1, REMOTE_THREADS) : 0;
    while (started < wanted &&
           rf_thread_start(&threads[started], "reelfeed-open", help, b, NULL) == RF_OK)
        started++;
    open_parts(b);
    for (rf_error err; b->helped < started && !b->has_failed; poll(NULL, 0, 1))
        if (rf_check_in(NULL, &err) != RF_OK && !atomic_exchange(&b->has_failed, true))
            b->failure = err;
    while (started)
        pthread_join(threads[--started], NULL);
    return b->has_failed ? rf_error_copy(b->o->err, &b->failure) : RF_OK;
}

/* Marks can be followed across files only if all have left that to be done here. */
static rf_status settle_deferred(const builder *b, bool *are_deferred)
{
    *are_deferred = true;
    for (size_t i = 0; i < b->count; i++)
        *are_deferred &= b->parts[i]->has_deferred_marks;
    for (size_t i = 0; !*are_deferred && i < b->count; i++) {
        if (!b->parts[i]->has_deferred_marks)
            continue;
        rf_dataset_release(b->parts[i]);
        RF_TRY(rf_opener_open_part(b->o, b->o->dataset->storage.items[i], RF_FILE_ALONE,
                                   &b->parts[i], b->o->err));
    }
    return RF_OK;
}

static rf_status add_skipped(const builder *b, const rf_dataset *part)
{
    rf_dataset *dataset = b->o->dataset;
    for (size_t i = 0; i < part->skipped.count && dataset->skipped.count < RF_MAX_COLUMNS; i++) {
        const rf_skipped *s = &part->skipped.items[i];
        if (!rf_dataset_has_skipped(dataset, s->info.name) &&
            !rf_dataset_column_named(dataset, s->info.name, false))
            RF_TRY(rf_dataset_skip(dataset, s->info.name, s->kind, s->info.reason, b->o->err));
    }
    return RF_OK;
}

/* What the first file says of an array that it skips stands for all. */
static rf_status join(const builder *b)
{
    rf_dataset *dataset = b->o->dataset;
    dataset->info.format = b->parts[0]->info.format;
    dataset->info.layout = b->parts[0]->info.layout;
    RF_TRY(add_skipped(b, b->parts[0]));
    RF_TRY(rf_dataset_fill_end_to_end(dataset, b->parts, b->count, b->o->err));
    for (size_t i = 0; i < b->count; i++) {
        rf_dataset *part = b->parts[i];
        RF_TRY(add_skipped(b, part));
        for (size_t linked = 1; linked < part->storage.count; linked++)
            RF_TRY(rf_dataset_add_storage(dataset, rf_source_retain(part->storage.items[linked]),
                                          b->o->err));
        rf_dataset_inherit_former(dataset, part);
        if (*part->notes.message)
            rf_dataset_note(dataset, "%s: %s", b->paths->items[i], part->notes.message);
        if (part->container && !RF_VEC_APPEND(dataset->files, &part, 1))
            return rf_no_memory(b->o->err);
        if (part->container)
            rf_dataset_retain(part);
    }
    return RF_OK;
}

/* Finds the episodes anew. `files` gets the file in which each begins. */
static rf_status cut(const builder *b, uint64_t **files)
{
    rf_dataset *dataset = b->o->dataset;
    uint64_t *ends = rf_calloc(b->count, sizeof *ends);
    if (!ends)
        return rf_no_memory(b->o->err);
    for (size_t i = 0; i < b->count; i++)
        ends[i] = dataset->starts[i] + dataset->lengths[i];
    rf_status status =
        rf_opener_cut_by_marks(b->o, rf_role_of_file(b->paths->items[0]) == RF_FILE_IS_PART, files);
    for (uint64_t e = 0; status == RF_OK && e < dataset->info.episodes; e++)
        (*files)[e] = rf_first_above(ends, b->count, (*files)[e]);
    rf_free(ends);
    RF_TRY(status);
    rf_free(dataset->episode_rows);
    dataset->episode_rows = rf_calloc(dataset->info.episodes, sizeof **files);
    if (!dataset->episode_rows)
        return rf_no_memory(b->o->err);
    memcpy(dataset->episode_rows, *files, dataset->info.episodes * sizeof **files);
    return RF_OK;
}

static rf_status list_files(const builder *b, uint64_t **files)
{
    if (!(*files = rf_calloc(b->o->dataset->info.episodes, sizeof **files)))
        return rf_no_memory(b->o->err);
    for (uint64_t i = 0, e = 0; i < b->count; i++)
        for (uint64_t own = 0; own < b->parts[i]->info.episodes; own++)
            (*files)[e++] = i;
    return RF_OK;
}

/* From folders such as train/ and val/, if there are several kinds. */
static rf_status add_splits(const builder *b, const uint64_t *files)
{
    const rf_opener *o = b->o;
    json_t *splits = json_object();
    bool ok = splits;
    for (uint64_t e = 0; ok && e < o->dataset->info.episodes; e++) {
        const char *word;
        size_t length = rf_find_split_word(b->paths->items[files[e]], &word);
        rf_path name = rf_path_of("%.*s", (int)length, word);
        ok = !length || ((json_object_get(splits, name.chars) ||
                          json_object_set_new(splits, name.chars, json_array()) == 0) &&
                         json_array_append_new(json_object_get(splits, name.chars),
                                               json_integer((json_int_t)e)) == 0);
    }
    rf_status status = ok ? RF_OK : rf_no_memory(o->err);
    rf_text names = {0};
    if (json_object_size(splits) > 1 && !json_object_get(o->dataset->metadata, "splits")) {
        for (void *at = json_object_iter(splits); status == RF_OK && at;
             at = json_object_iter_next(splits, at)) {
            rf_text_add(&names, "%s'%s'", *names.chars ? " and " : "", json_object_iter_key(at));
            status = rf_dataset_add_split(o->dataset, json_object_iter_key(at),
                                          json_incref(json_object_iter_value(at)), o->err);
        }
    }
    if (*names.chars && !o->opts->split && !o->opts->episodes && !o->described->files &&
        !o->pattern)
        rf_dataset_note(o->dataset,
                        "its splits %s are read together; choose one with split=", names.chars);
    json_decref(splits);
    return status;
}

rf_status rf_add_homes(const rf_dataset *dataset, const char *folder, size_t length,
                       rf_names *homes, rf_error *err)
{
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        char *home =
            e < dataset->groups.count
                ? rf_format("%.*s%s", (int)length, folder, rf_path_name(dataset->groups.items[e]))
                : rf_format("%.*s%" PRId64, (int)length, folder,
                            e < dataset->ids.count ? dataset->ids.items[e] : (int64_t)e);
        if (!rf_names_add(homes, home))
            return rf_no_memory(err);
    }
    return RF_OK;
}

static rf_status add_file_homes(const builder *b, rf_names *homes)
{
    for (size_t i = 0; i < b->count; i++) {
        const char *path = b->paths->items[i];
        rf_path folder = rf_path_of("%.*s/", (int)rf_stem_end(path), path);
        if (b->parts[i]->info.episodes != 1)
            RF_TRY(rf_add_homes(b->parts[i], folder.chars, strlen(folder.chars), homes, b->o->err));
        else if (!rf_names_add(homes, rf_strndup(path, rf_stem_end(path))))
            return rf_no_memory(b->o->err);
    }
    return RF_OK;
}

static rf_status build(builder *b, rf_names *homes)
{
    const rf_dataset *dataset = b->o->dataset;
    bool are_deferred;
    uint64_t *files = NULL;
    RF_TRY(open_all(b));
    RF_TRY(settle_deferred(b, &are_deferred));
    RF_TRY(join(b));
    rf_status status = are_deferred ? cut(b, &files) : RF_DECLINED;
    bool is_file_each = status == RF_DECLINED || dataset->info.episodes == b->count;
    for (size_t i = 0; status == RF_OK && is_file_each && i < b->count; i++)
        is_file_each = files[i] == i;
    if (status == RF_DECLINED)
        status = list_files(b, &files);
    if (status == RF_OK)
        status = add_splits(b, files);
    rf_free(files);
    RF_TRY(status);
    return is_file_each ? add_file_homes(b, homes) : rf_add_homes(dataset, "", 0, homes, b->o->err);
}

rf_status rf_open_files(const rf_opener *o, const rf_names *paths, rf_names *homes)
{
    const rf_source *root = o->dataset->source;
    for (size_t i = 0; i < paths->count; i++)
        RF_TRY(rf_dataset_add_storage(
            o->dataset, rf_source_create(root, "%s/%s", root->path, paths->items[i]), o->err));
    rf_opener_note_listing(o);
    builder b = {.o = o, .paths = paths, .count = paths->count};
    b.parts = rf_calloc(b.count, sizeof(rf_dataset *));
    rf_status status = b.parts ? build(&b, homes) : rf_no_memory(o->err);
    for (size_t i = 0; b.parts && i < b.count; i++)
        rf_dataset_release(b.parts[i]);
    rf_free(b.parts);
    return status;
}
