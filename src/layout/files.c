/* Many files as one dataset. Each is opened alone, and their columns are put end to end. */
#include <fnmatch.h>
#include <libavutil/avstring.h>
#include <poll.h>
#include <stdio.h>

#include "base/wait.h"
#include "layout/opener.h"
#include "os/thread.h"

/* Opening a remote file is a chain of round trips. */
#define REMOTE_THREADS 32

typedef struct builder {
    const rf_opener *o;
    rf_dataset **parts;
    size_t count;
    _Atomic size_t next, helped; /* the second counts the threads that have ended */
    atomic_bool has_failed;
    rf_error failure;
} builder;

static rf_path lower_case(const char *text)
{
    rf_path lower = rf_path_of("%s", text);
    for (char *c = lower.chars; *c; c++)
        *c = (char)av_tolower(*c);
    return lower;
}

/* Adds the matches to the dataset's storage, in natural order. */
static rf_status find_files(const rf_opener *o, const rf_source *folder, const char *pattern)
{
    char first[RF_MAX_PATH];
    size_t length = strcspn(pattern, "/");
    snprintf(first, sizeof first, "%.*s", (int)length, pattern);
    rf_names names;
    rf_status status = rf_folder_list(o->plan->index->io, folder, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        if (fnmatch(lower_case(first).chars, lower_case(names.items[i]).chars, 0) != 0)
            continue;
        rf_source *source = rf_source_create(folder, "%s/%s", folder->path, names.items[i]);
        if (!source || !pattern[length]) {
            status = rf_dataset_add_storage(o->dataset, source, o->err);
            continue;
        }
        status = rf_folder_check(o->plan->index->io, source, o->err);
        status = status == RF_OK       ? find_files(o, source, pattern + length + 1)
                 : status == RF_ABSENT ? RF_OK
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

/* What the first file says of the arrays that it skips stands for all. */
static rf_status build(builder *b)
{
    rf_dataset *dataset = b->o->dataset;
    RF_TRY(open_all(b));
    const rf_dataset *first = b->parts[0];
    dataset->info.format = first->info.format;
    dataset->info.layout = first->info.layout;
    for (size_t i = 0; i < first->skipped.count; i++) {
        const rf_skipped *s = &first->skipped.items[i];
        RF_TRY(rf_dataset_skip(dataset, s->info.name, s->kind, s->info.reason, b->o->err));
    }
    for (size_t i = 0; i < b->count; i++) {
        if (!b->parts[i]->container)
            continue;
        if (!RF_VEC_APPEND(dataset->files, &b->parts[i], 1))
            return rf_no_memory(b->o->err);
        rf_dataset_retain(b->parts[i]);
    }
    return rf_dataset_fill_end_to_end(dataset, b->parts, b->count, b->o->err);
}

rf_status rf_opener_open_files(const rf_opener *o, const char *pattern)
{
    RF_TRY(find_files(o, o->dataset->source, pattern));
    rf_opener_note_listing(o);
    builder b = {.o = o, .count = o->dataset->storage.count};
    if (!b.count)
        return rf_fail(o->err, RF_ERR_NOT_FOUND, "no file matches '%s'", pattern);
    b.parts = rf_calloc(b.count, sizeof(rf_dataset *));
    rf_status status = b.parts ? build(&b) : rf_no_memory(o->err);
    for (size_t i = 0; b.parts && i < b.count; i++)
        rf_dataset_release(b.parts[i]);
    rf_free(b.parts);
    return status;
}

rf_status rf_opener_open_series(const rf_opener *o, const char *first)
{
    static const struct {
        const char *first, *stem;
    } series[] = {
        {.first = "episode_[0-9]*", .stem = "episode_[0-9]*"},
        {.first = "*_demo.[hH]*", .stem = "*_demo"}, /* LIBERO's tasks, in HDF5 */
    };
    for (size_t i = 0; i < RF_COUNT_OF(series); i++)
        if (fnmatch(series[i].first, first, 0) == 0)
            return rf_opener_open_files(
                o, rf_path_of("%s%s", series[i].stem, strrchr(first, '.')).chars);
    return RF_DECLINED;
}
