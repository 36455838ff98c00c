#include "cli/bench_run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool open_anywhere(const bench_entry *entry, rf_dataset **out, rf_error *err)
{
    const char *path = entry->path;
    const rf_option options[] = {{"region", entry->aws_region},
                                 {"access_key_id", entry->aws_access_key_id},
                                 {"secret_access_key", entry->aws_secret_access_key},
                                 {0}};
    rf_status status =
        rf_dataset_open(path, &RF_DATASET_OPTS(.storage_options = options), out, err);
    if (status != RF_ERR_NOT_FOUND || path[0] == '/' || path[0] == '~' || strstr(path, "://"))
        return status == RF_OK;
    const char *home = getenv("STABLEWM_HOME");
    char other[PATH_MAX];
    snprintf(other, sizeof other, "%s/datasets/%s", home && *home ? home : "~/.stable_worldmodel",
             path);
    status = rf_dataset_open(other, NULL, out, err);
    if (status == RF_ERR_NOT_FOUND)
        return cli_refuse(err, "%s: no such file or folder, here or as %s", path, other);
    return status == RF_OK;
}

bool bench_open(const bench_entry *entry, rf_dataset **out, rf_error *err)
{
    if (strcasecmp(entry->source, "s3") == 0 && strncmp(entry->path, "s3://", 5) != 0)
        return cli_refuse(err, "its source is s3, but its path does not begin with s3://");
    if (!open_anywhere(entry, out, err))
        return false;
    const char *format = rf_dataset_describe(*out)->format;
    if (!entry->format || strcasecmp(entry->format, format) == 0)
        return true;
    cli_refuse(err, "%s is %s, not %s", rf_dataset_describe(*out)->path, format, entry->format);
    rf_dataset_release(*out);
    return false;
}

/* Begins at `*epoch` and wraps into later ones, leaving there the last that it reached. */
static rf_status take_batches(rf_loader *loader, uint64_t count, uint64_t *epoch, uint64_t *samples,
                              rf_error *err)
{
    rf_status status = rf_loader_set_epoch(loader, *epoch, err);
    if (status == RF_OK)
        status = rf_loader_start(loader, err);
    for (*samples = 0; status == RF_OK && count;) {
        rf_batch *batch;
        status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err);
        if (status == RF_OK) {
            *samples += rf_batch_at(batch, 0)->shape[0];
            rf_batch_release(batch);
            count--;
        } else if (status == RF_END) {
            ++*epoch;
            status = rf_loader_start(loader, err);
        }
    }
    return status;
}

static rf_status time_loader(rf_loader *loader, const bench_settings *settings, bench_result *out,
                             rf_error *err)
{
    uint64_t epoch = 0;
    rf_status status = take_batches(loader, settings->warmup, &epoch, &out->samples, err);
    /* Skipping an epoch makes the loader drop what it has made ahead, so every batch that is
     * counted is made while the clock runs. */
    epoch += 2;
    rf_loader_stats warm = RF_LOADER_STATS_INIT;
    if (status == RF_OK)
        status = rf_loader_get_stats(loader, &warm, err);
    double start = cli_now();
    if (status == RF_OK)
        status = take_batches(loader, settings->steps, &epoch, &out->samples, err);
    out->seconds = cli_now() - start;
    rf_loader_stats stats = RF_LOADER_STATS_INIT;
    if (status == RF_OK)
        status = rf_loader_get_stats(loader, &stats, err);
    out->threads = stats.threads;
    out->requests = stats.requests - warm.requests;
    out->bytes_read = stats.bytes_read - warm.bytes_read;
    return status;
}

bool bench_measure(rf_dataset *dataset, const bench_settings *settings, const bench_entry *entry,
                   bool cached, bench_result *out, rf_error *err)
{
    rf_clips_opts clips_opts = RF_CLIPS_OPTS(.num_steps = (uint32_t)settings->num_steps,
                                             .frameskip = (uint32_t)settings->frameskip,
                                             .keys_to_load = entry->keys_to_load,
                                             .keys_to_cache = cached ? entry->keys_to_cache : NULL);
    if (entry->windows) {
        clips_opts.offsets = entry->windows;
        clips_opts.num_steps = clips_opts.frameskip = 0;
    }
    rf_loader_opts opts =
        RF_LOADER_OPTS(.batch_size = (uint32_t)settings->batch_size, .shuffle = settings->shuffle,
                       .seed = settings->seed, .memory = settings->memory,
                       .transforms = entry->transforms_text, .frame_cache = settings->frame_cache);
    if (settings->num_workers != BENCH_ALL_CORES)
        opts.threads = settings->num_workers ? (int32_t)settings->num_workers : RF_THREADS_CALLER;
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    bool ok = rf_clips_create(dataset, &clips_opts, &clips, err) == RF_OK &&
              rf_loader_create(clips, &opts, &loader, err) == RF_OK &&
              time_loader(loader, settings, out, err) == RF_OK;
    rf_loader_release(loader);
    rf_clips_release(clips);
    return ok;
}
