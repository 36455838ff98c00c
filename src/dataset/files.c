/* Many files as one dataset. Each is opened alone, and their columns are put end to end. */
#include <fnmatch.h>
#include <stdio.h>

#include "column/concat.h"
#include "column/part.h"
#include "dataset/opener.h"

/* Opening a remote file is a chain of round trips. */
#define REMOTE_THREADS 32

typedef struct builder {
    const rf_opener *o;
    rf_dataset **parts;
    size_t count;
    _Atomic size_t next;
    atomic_bool has_failed;
    rf_error failure;
} builder;

/* Adds the matches to the dataset's storage, in natural order. */
static rf_status find_files(const rf_opener *o, const rf_source *folder, const char *pattern)
{
    char first[RF_MAX_PATH];
    size_t length = strcspn(pattern, "/");
    snprintf(first, sizeof first, "%.*s", (int)length, pattern);
    rf_names names;
    rf_status status = rf_folder_list(o->plan->index->io, folder, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        if (fnmatch(first, names.items[i], FNM_CASEFOLD) != 0)
            continue;
        rf_source *source = rf_source_create(folder, "%s/%s", folder->path, names.items[i]);
        if (!source || !pattern[length]) {
            status = rf_dataset_add_storage(o->dataset, source, o->err);
            continue;
        }
        status = rf_folder_check(o->plan->index->io, source, o->err);
        status = status == RF_OK    ? find_files(o, source, pattern + length + 1)
                 : status == RF_END ? RF_OK
                                    : status;
        rf_source_release(source);
    }
    rf_names_free(&names);
    return status;
}

static void *open_parts(void *arg)
{
    builder *b = arg;
    for (size_t i; !b->has_failed && (i = b->next++) < b->count;) {
        rf_error err;
        if (rf_opener_open_part(b->o, b->o->dataset->storage.items[i], &b->parts[i], &err) !=
                RF_OK &&
            !atomic_exchange(&b->has_failed, true))
            b->failure = err;
    }
    return NULL;
}

static rf_status open_all(builder *b)
{
    pthread_t threads[REMOTE_THREADS];
    size_t started = 0;
    size_t wanted =
        rf_source_is_remote(b->o->dataset->source) ? rf_min(b->count - 1, REMOTE_THREADS) : 0;
    while (started < wanted &&
           rf_thread_start(&threads[started], "reelfeed-open", open_parts, b, NULL) == RF_OK)
        started++;
    open_parts(b);
    while (started)
        pthread_join(threads[--started], NULL);
    return b->has_failed ? rf_error_copy(b->o->err, &b->failure) : RF_OK;
}

static rf_column *column_of(const rf_dataset *part, const char *name, bool per_episode)
{
    const rf_named_columns *columns = per_episode ? &part->episode_columns : &part->columns;
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].info.name, name) == 0)
            return columns->items[i].column;
    return NULL;
}

static rf_status join(const builder *b, const char *name, bool per_episode, rf_column **pieces)
{
    const rf_opener *o = b->o;
    for (size_t i = 0; i < b->count; i++) {
        const rf_dataset *part = b->parts[i];
        rf_column *column = column_of(part, name, per_episode);
        uint64_t rows = per_episode ? part->info.episodes : rf_dataset_extent(part);
        bool is_in_order = true;
        for (uint64_t e = 0; per_episode && column && e < rows; e++)
            is_in_order &= part->episode_rows[e] == e;
        if (!column || !is_in_order || (i && !rf_column_same_rows(column, pieces[0]))) {
            rf_text reason = {0};
            rf_text_add(&reason, column ? "its type or shape changes in %s" : "%s does not have it",
                        part->info.path + strlen(o->dataset->info.path) + 1);
            return rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT, reason.chars, o->err);
        }
        RF_TRY(rf_part_column_create(column, 0, rows, &pieces[i], o->err));
    }
    rf_column *whole;
    RF_TRY(rf_concat_column_create(pieces, b->count, &whole, o->err));
    rf_status status = (per_episode ? rf_dataset_add_episode_column
                                    : rf_dataset_add_column)(o->dataset, name, whole, o->err);
    rf_column_release(whole);
    return status;
}

static rf_status add_columns(const builder *b, const rf_dataset *part, bool per_episode)
{
    const rf_named_columns *columns = per_episode ? &part->episode_columns : &part->columns;
    rf_status status = RF_OK;
    for (size_t c = 0; status == RF_OK && c < columns->count; c++) {
        const char *name = columns->items[c].info.name;
        if (column_of(b->o->dataset, name, per_episode) ||
            rf_dataset_has_skipped(b->o->dataset, name))
            continue;
        rf_column **pieces = rf_calloc(b->count, sizeof(rf_column *));
        status = pieces ? join(b, name, per_episode, pieces) : rf_no_memory(b->o->err);
        for (size_t i = 0; pieces && i < b->count; i++)
            rf_column_release(pieces[i]);
        rf_free(pieces);
    }
    return status;
}

/* What only the first file says of skipped arrays stands for all. */
static rf_status add_part(const builder *b, const rf_dataset *part, uint64_t episode, uint64_t row)
{
    rf_dataset *dataset = b->o->dataset;
    for (uint64_t e = 0; e < part->info.episodes; e++) {
        dataset->starts[episode + e] = rf_add(row, part->starts[e]);
        dataset->lengths[episode + e] = part->lengths[e];
    }
    RF_TRY(add_columns(b, part, false));
    RF_TRY(add_columns(b, part, true));
    for (size_t i = 0; part == b->parts[0] && i < part->skipped.count; i++) {
        const rf_skipped *s = &part->skipped.items[i];
        RF_TRY(rf_dataset_skip(dataset, s->info.name, s->kind, s->info.reason, b->o->err));
    }
    return rf_dataset_add_metadata_of(dataset, part, episode, b->o->err);
}

static rf_status build(builder *b)
{
    rf_dataset *dataset = b->o->dataset;
    uint64_t episodes = 0;
    RF_TRY(open_all(b));
    for (size_t i = 0; i < b->count; i++)
        episodes += b->parts[i]->info.episodes;
    RF_TRY(rf_dataset_set_episodes(dataset, episodes, b->o->err));
    dataset->info.format = b->parts[0]->info.format;
    dataset->info.layout = b->parts[0]->info.layout;
    for (uint64_t i = 0, episode = 0, row = 0; i < b->count;
         episode += b->parts[i++]->info.episodes) {
        RF_TRY(add_part(b, b->parts[i], episode, row));
        row = rf_add(row, rf_dataset_extent(b->parts[i]));
    }
    return rf_dataset_number_episode_rows(dataset, b->o->err);
}

rf_status rf_files_dataset_open(const rf_opener *o, const char *pattern)
{
    RF_TRY(find_files(o, o->dataset->source, pattern));
    builder b = {o, .count = o->dataset->storage.count};
    if (!b.count)
        return rf_fail(o->err, RF_ERR_NOT_FOUND, "no file matches '%s'", pattern);
    b.parts = rf_calloc(b.count, sizeof(rf_dataset *));
    rf_status status = b.parts ? build(&b) : rf_no_memory(o->err);
    for (size_t i = 0; b.parts && i < b.count; i++)
        rf_dataset_release(b.parts[i]);
    rf_free(b.parts);
    return status;
}
