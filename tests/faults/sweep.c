/* Usage: sweep KIND load PATH [CACHE_DIR] | sweep KIND convert|record PATH FORMAT TARGET
 *
 * A PATH that is a pattern has the episode table "table.csv" beside it.
 *
 * Does the work once for each call of that kind, with that call failing. Each run must give an
 * error or the undisturbed result, and leak nothing. Prints the numbers of runs and of errors. */
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <reelfeed/reelfeed.h>

#include "base/xxh3.h"
#include "faults.h"
#include "loader/loader.h"

#define OUTPUT "output"

typedef struct task {
    const char *verb, *path, *cache, *format, *target;
} task;

static void add_batch(uint64_t *digest, rf_batch *batch)
{
    for (size_t i = 0; i < rf_batch_count(batch); i++) {
        const rf_array *array = rf_batch_at(batch, i);
        *digest = rf_xxh3(array->name, strlen(array->name), *digest);
        *digest = rf_xxh3(array->data, array->bytes, *digest);
    }
    rf_batch_release(batch);
}

/* The fault passes, so the batch that it has hit must come at the next try. */
static rf_status add_epoch(uint64_t *digest, rf_loader *loader, rf_error *err)
{
    for (bool has_failed = false;;) {
        rf_batch *batch;
        rf_status status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err);
        if (status == RF_END)
            return RF_OK;
        if (status == RF_OK)
            add_batch(digest, batch);
        else if (rf_is_lasting_fault(status))
            return status;
        else if (has_failed)
            return rf_fail(err, RF_ERR_STATE, "the loader does not recover");
        has_failed |= status != RF_OK;
    }
}

static rf_status load(const char *path, const char *cache, uint64_t *digest, rf_error *err)
{
    const rf_option options[] = {{"cache_dir", cache}, {"cache_size", "64MiB"}, {0}};
    rf_dataset *dataset = NULL;
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    rf_batch *data;
    rf_path table = rf_path_of("%s/table.csv", rf_path_parent(path).chars);
    bool is_collection = strchr(path, '*');
    RF_TRY(rf_dataset_open(path,
                           &RF_DATASET_OPTS(.storage_options = cache ? options : NULL,
                                            .episode_table = is_collection ? table.chars : NULL),
                           &dataset, err));
    *digest = rf_dataset_describe(dataset)->rows;
    rf_status status = rf_dataset_episode_data(dataset, 0, NULL, &data, err);
    if (status == RF_OK) {
        add_batch(digest, data);
        status = rf_clips_create(
            dataset,
            &RF_CLIPS_OPTS(.transforms =
                               is_collection ? "{pixels: [center_crop: {size: 8}]}" : NULL),
            &clips, err);
    }
    if (status == RF_OK)
        status = rf_loader_create(
            clips, &RF_LOADER_OPTS(.batch_size = 64, .threads = 2, .prefetch = 1), &loader, err);
    if (status == RF_OK)
        status = add_epoch(digest, loader, err);
    rf_loader_release(loader);
    rf_clips_release(clips);
    rf_dataset_release(dataset);
    return status;
}

static rf_status convert(const task *t, rf_error *err)
{
    rf_dataset *dataset;
    RF_TRY(rf_dataset_open(t->path, NULL, &dataset, err));
    rf_status status = rf_convert(&dataset, 1, NULL, t->target,
                                  &RF_WRITER_OPTS(.format = t->format, .threads = 2), err);
    rf_dataset_release(dataset);
    return status;
}

/* The second episode is appended to the first. */
static rf_status record(const task *t, rf_error *err)
{
    static const uint8_t pixels[2][16][16][3] = {{{{200}}}, {{{0, 200}}}};
    const rf_input columns[] = {{.name = "pixels",
                                 .data = pixels,
                                 .dtype = RF_UINT8,
                                 .ndim = 4,
                                 .shape = (uint64_t[]){2, 16, 16, 3}},
                                {.name = "step",
                                 .data = (int32_t[]){1, 2},
                                 .dtype = RF_INT32,
                                 .ndim = 1,
                                 .shape = (uint64_t[]){2}},
                                {0}};
    rf_writer *writer;
    RF_TRY(rf_writer_create(t->target, &RF_WRITER_OPTS(.format = t->format, .threads = 1), &writer,
                            err));
    rf_status status = RF_OK;
    for (int64_t seed = 0; status == RF_OK && seed < 2; seed++)
        status = rf_writer_add(
            writer, columns, (rf_input[]){{.name = "seed", .data = &seed, .dtype = RF_INT64}, {0}},
            err);
    if (status == RF_OK)
        status = rf_writer_close(writer, err);
    rf_writer_release(writer);
    return status;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    return remove(path);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    return folder && closedir(folder) == 0 ? count : 0;
}

typedef struct outcome {
    rf_status status;
    bool has_fired, has_digest;
    uint64_t digest;
    rf_error err;
} outcome;

static outcome run(const task *t, fault_kind kind, uint64_t nth)
{
    outcome o = {0};
    bool converts = t->target && strcmp(t->verb, "convert") == 0;
    nftw(OUTPUT, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    fault_arm(kind, nth);
    o.status = !t->target ? load(t->path, t->cache, &o.digest, &o.err)
               : converts ? convert(t, &o.err)
                          : record(t, &o.err);
    o.has_fired = fault_disarm();
    /* A conversion may fail once its result is in place, which must then be whole. */
    o.has_digest = o.status == RF_OK || (converts && access(t->target, F_OK) == 0);
    if (t->target && o.has_digest && load(t->target, NULL, &o.digest, &o.err) != RF_OK)
        o.digest = 0;
    return o;
}

static const char *find_flaw(const outcome *o, uint64_t digest, size_t descriptors)
{
    if (o->has_digest && o->digest != digest)
        return "the result is wrong";
    if (rf_memory_total().current || count_descriptors() != descriptors)
        return "memory or a descriptor has leaked";
    if (o->status == RF_OK)
        return NULL;
    if (!o->has_fired || o->status != o->err.status || !*o->err.message)
        return "the error has no cause";
    /* Any other could make a loader skip a sample that is sound. */
    return o->status == RF_ERR_IO || o->status == RF_ERR_NOMEM ? NULL
                                                               : "the error is of another kind";
}

int main(int argc, char **argv)
{
    static const char *const kinds[FAULT_KINDS] = {"allocation", "read", "write", "thread"};
    fault_kind kind = 0;
    while (argc > 1 && kind < FAULT_KINDS && strcmp(argv[1], kinds[kind]) != 0)
        kind++;
    if (argc < 4 || argc > 6 || kind == FAULT_KINDS)
        return 2;
    task t = argc == 6 ? (task){argv[2], argv[3], NULL, argv[4], argv[5]}
                       : (task){.verb = argv[2], .path = argv[3], .cache = argv[4]};
    outcome sound = run(&t, kind, INT64_MAX), o = sound;
    size_t descriptors = count_descriptors(), runs = 0, errors = 0, flaws = 0;
    do {
        const char *flaw = find_flaw(&o, sound.digest, descriptors);
        if (flaw)
            fprintf(stderr, "%s %zu: %s (%s)\n", kinds[kind], runs, flaw, o.err.message);
        flaws += flaw != NULL;
        errors += o.status != RF_OK;
    } while (flaws < 5 && (o.has_fired || !runs) && (o = run(&t, kind, ++runs), true));
    printf("%zu %zu\n", runs, errors);
    return flaws != 0;
}
