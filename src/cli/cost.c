#include "cli/cost.h"

#include <stdlib.h>
#include <string.h>

/* The first fill the caches with indexes, as an epoch's first would. */
#define WARM_SAMPLES 8
#define SAMPLES 24

typedef struct cost {
    double frames, delivered, bytes, requests, row_bytes;
} cost;

static rf_status take(rf_loader *loader, int count, rf_loader_stats *stats, rf_error *err)
{
    rf_status status = RF_OK;
    for (rf_batch *batch;
         count-- && (status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK;)
        rf_batch_release(batch);
    return status == RF_OK ? rf_loader_get_stats(loader, stats, err) : status;
}

static bool measure(rf_dataset *dataset, const rf_clips_opts *opts, cost *out, rf_error *err)
{
    rf_loader_opts one_by_one =
        RF_LOADER_OPTS(.shuffle = RF_SHUFFLE_EXACT, .flags = RF_LOADER_ENDLESS,
                       .threads = RF_THREADS_CALLER, .prefetch = 1,
                       .frame_cache = RF_FRAME_CACHE_OFF);
    rf_loader_stats a = RF_LOADER_STATS_INIT, b = a;
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    bool ok = rf_clips_create(dataset, opts, &clips, err) == RF_OK &&
              rf_loader_create(clips, &one_by_one, &loader, err) == RF_OK &&
              take(loader, WARM_SAMPLES, &a, err) == RF_OK &&
              take(loader, SAMPLES, &b, err) == RF_OK;
    *out = (cost){.frames = (double)(b.frames_decoded - a.frames_decoded) / SAMPLES,
                  .delivered = (double)(b.frames_delivered - a.frames_delivered) / SAMPLES,
                  .bytes = (double)(b.bytes_read - a.bytes_read) / SAMPLES,
                  .requests = (double)(b.requests - a.requests) / SAMPLES};
    rf_loader_release(loader);
    rf_clips_release(clips);
    return ok;
}

static const char *advise(cost c, const rf_column_info *image)
{
    double size = (double)rf_dtype_size(image->dtype) * c.delivered;
    for (uint32_t d = 0; d < image->ndim; d++)
        size *= (double)image->shape[d];
    /* The GOP that is advised costs 2.5 frames for each one. */
    if (c.frames > 3 * c.delivered)
        return "most frames are decoded only on the way to others: see below, or convert it "
               "with --gop 4";
    if (c.bytes > 2 * size || c.requests > 3 * c.delivered)
        return "a frame shares its chunks with others: convert it, which gives a frame a chunk";
    if (c.bytes > size / 2)
        return "the frames are hardly compressed: from a slow disk or a server, convert it to "
               "lance";
    return strstr(image->storage, "PNG") ? "PNG decodes slowly: see below" : NULL;
}

static void add_cost(json_t *costs, rf_dataset *dataset, rf_clips_opts opts,
                     const char *const *keys, const rf_column_info *image)
{
    cost c;
    rf_error err;
    json_t *names = json_array();
    for (opts.keys_to_load = keys; *keys; keys++)
        json_array_append_new(names, cli_string(*keys));
    if (!measure(dataset, &opts, &c, &err)) {
        json_array_append_new(
            costs, json_pack("{so so}", "columns", names, "error", cli_string(err.message)));
        return;
    }
    const char *advice = image            ? advise(c, image)
                         : c.requests > 1 ? "keys_to_cache would save these reads"
                                          : NULL;
    json_array_append_new(costs, json_pack("{so sf sf sf ss?}", "columns", names, "frames_decoded",
                                           c.frames, "bytes", c.bytes, "requests", c.requests,
                                           "advice", advice));
}

json_t *cli_measure_cost(rf_dataset *dataset, uint32_t num_steps, uint32_t frameskip)
{
    rf_clips_opts opts = RF_CLIPS_OPTS(.num_steps = num_steps, .frameskip = frameskip);
    json_t *costs = json_array();
    const char **rest = calloc(rf_dataset_describe(dataset)->columns + 1, sizeof *rest);
    const rf_column_info *column;
    for (size_t i = 0, count = 0; rest && (column = rf_dataset_column(dataset, i)); i++) {
        if (column->kind == RF_KIND_IMAGE)
            add_cost(costs, dataset, opts, (const char *[]){column->name, NULL}, column);
        else
            rest[count++] = column->name;
    }
    if (rest && *rest)
        add_cost(costs, dataset, opts, rest, NULL);
    free(rest);
    return costs;
}

static json_t *figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value ? cli_format("%.1f", json_real_value(value)) : json_string("?");
}

void cli_print_cost(const json_t *costs)
{
    json_t *rows = json_pack("[[sssss]]", "A shuffled sample of", "Frames decoded", "Read",
                             "Requests", "Note");
    for (size_t i = 0; i < json_array_size(costs); i++) {
        const json_t *c = json_array_get(costs, i), *names = json_object_get(c, "columns");
        const json_t *error = json_object_get(c, "error");
        const char *note = json_string_value(error ? error : json_object_get(c, "advice"));
        cli_size bytes = cli_format_size((uint64_t)json_real_value(json_object_get(c, "bytes")));
        json_array_append_new(rows, json_pack("[sosos]",
                                              json_array_size(names) > 1
                                                  ? "the other columns"
                                                  : json_string_value(json_array_get(names, 0)),
                                              figure(c, "frames_decoded"), error ? "?" : bytes.text,
                                              figure(c, "requests"), note ? note : ""));
    }
    cli_print_table(rows, "lrrrl");
}

json_t *cli_estimate_caches(rf_dataset *dataset, const rf_clips_opts *opts, uint32_t batch_size,
                            uint64_t memory)
{
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    rf_loader_stats s = RF_LOADER_STATS_INIT;
    rf_error err;
    /* With its cache off it only estimates, and makes no folder. */
    rf_loader_opts loading = RF_LOADER_OPTS(.batch_size = batch_size, .memory = memory,
                                            .frame_cache = RF_FRAME_CACHE_OFF);
    bool ok = rf_clips_create(dataset, opts, &clips, &err) == RF_OK &&
              rf_loader_create(clips, &loading, &loader, &err) == RF_OK &&
              rf_loader_get_stats(loader, &s, &err) == RF_OK;
    rf_loader_release(loader);
    rf_clips_release(clips);
    if (!ok)
        return json_pack("{so}", "error", cli_string(err.message));
    return json_pack("{sI sI sI sf sf sf}", "memory", (json_int_t)s.memory_budget, "batch_size",
                     (json_int_t)batch_size, "all_frames_bytes", (json_int_t)s.all_frames_bytes,
                     "frames_without_cache", s.frames_without_cache, "frames_with_cache",
                     s.frames_with_cache, "frames_with_blocks", s.frames_with_blocks);
}

static cli_size size_at(const json_t *object, const char *key)
{
    return cli_format_size((uint64_t)json_integer_value(json_object_get(object, key)));
}

void cli_print_caches(const json_t *estimate)
{
    const char *error = json_string_value(json_object_get(estimate, "error"));
    if (error || !json_integer_value(json_object_get(estimate, "all_frames_bytes"))) {
        cli_print_plain(stdout, error ? error : "No cache would save it any work.");
        putchar('\n');
        return;
    }
    cli_print_table(json_pack("[[os] [so] [so] [so] [os]]",
                              cli_format("With %s of memory", size_at(estimate, "memory").text),
                              "Frames decoded a sample, about", "no cache",
                              figure(estimate, "frames_without_cache"),
                              "the frame cache, which is the default",
                              figure(estimate, "frames_with_cache"), "and the block shuffle",
                              figure(estimate, "frames_with_blocks"),
                              cli_format("and a disk cache of %s, after one epoch",
                                         size_at(estimate, "all_frames_bytes").text),
                              "0.0"),
                    "lr");
}
