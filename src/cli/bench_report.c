#include "cli/bench_report.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

void bench_add_skipped(bench_report *r, const bench_entry *entry, const char *cache,
                       const rf_error *err)
{
    cli_fail(CLI_FAILED, "skipping %s (%s%s%s%s%s): %s", entry->name,
             entry->format ? entry->format : "", entry->format ? ", " : "", entry->source,
             cache ? ", " : "", cache ? cache : "", err->message);
    bool is_s3 = strcasecmp(entry->source, "s3") == 0;
    json_array_append_new(
        r->skipped, json_pack("{so so so ss* ss* so}", "dataset", cli_string(entry->name), "format",
                              cli_string(entry->format), "source", cli_string(entry->source),
                              "region", is_s3 ? entry->aws_region : NULL, "cache", cache, "reason",
                              cli_string(err->message)));
}

static double rate_of(bench_result result)
{
    return (double)result.samples / result.seconds;
}

void bench_add_row(bench_report *r, const bench_entry *entry, const bench_row *row)
{
    bench_result result = row->result;
    r->threads = result.threads;
    r->has_offsets |= entry->offsets != NULL;
    json_array_append_new(
        r->results,
        json_pack("{so ss ss ss sf so* sf sI sI sf sI sI so* so*}", "dataset",
                  cli_string(entry->name), "format", row->format, "source", entry->source, "cache",
                  row->cache, "samples_per_second", rate_of(result), "shuffled_samples_per_second",
                  row->shuffled.samples ? json_real(rate_of(row->shuffled)) : NULL, "ms_per_step",
                  1e3 * result.seconds / (double)r->settings.steps, "storage_bytes",
                  (json_int_t)row->stored_bytes, "samples", (json_int_t)result.samples, "seconds",
                  result.seconds, "requests", (json_int_t)result.requests, "bytes_read",
                  (json_int_t)result.bytes_read, "psnr",
                  isfinite(row->psnr) ? json_real(row->psnr) : NULL, "lossless",
                  isnan(row->psnr) ? NULL : json_boolean(isinf(row->psnr))));
}

static json_t *show_text(const json_t *value)
{
    return json_deep_copy(value);
}

static json_t *show_rate(const json_t *value)
{
    return cli_format("%.1f", json_number_value(value));
}

static json_t *show_time(const json_t *value)
{
    return cli_format("%.2f", json_number_value(value));
}

static json_t *show_size(const json_t *value)
{
    return json_string(cli_format_size((uint64_t)json_integer_value(value)).text);
}

static json_t *show_loss(const json_t *value)
{
    return json_is_true(value) ? json_string("lossless")
                               : cli_format("%.1f dB", json_number_value(value));
}

typedef struct table_column {
    const char *heading, *key, *other_key; /* the last counts if a result lacks the key */
    json_t *(*show)(const json_t *value);
} table_column;

static const table_column columns[] = {
    {"Dataset", "dataset", "", show_text},
    {"Format", "format", "", show_text},
    {"Source", "source", "", show_text},
    {"Cache", "cache", "", show_text},
    {"samples/s", "samples_per_second", "", show_rate},
    {"Shuffled", "shuffled_samples_per_second", "", show_rate},
    {"ms/step", "ms_per_step", "", show_time},
    {"Storage", "storage_bytes", "", show_size},
    {"PSNR", "psnr", "lossless", show_loss},
};

static const json_t *value_in(const json_t *results, size_t row, const table_column *c)
{
    const json_t *result = json_array_get(results, row), *value = json_object_get(result, c->key);
    return value ? value : json_object_get(result, c->other_key);
}

/* It has the columns that some result has. */
static void print_table(const json_t *results)
{
    char align[CLI_COUNT(columns) + 1] = "";
    size_t count = json_array_size(results), shown = 0;
    json_t *rows = json_array();
    for (size_t row = 0; row <= count; row++)
        json_array_append_new(rows, json_array());
    for (const table_column *c = columns; c < columns + CLI_COUNT(columns); c++) {
        bool is_used = false;
        for (size_t row = 0; row < count; row++)
            is_used |= value_in(results, row, c) != NULL;
        if (!is_used)
            continue;
        align[shown++] = c->show == show_text ? 'l' : 'r';
        json_array_append_new(json_array_get(rows, 0), json_string(c->heading));
        for (size_t row = 0; row < count; row++) {
            const json_t *value = value_in(results, row, c);
            json_array_append_new(json_array_get(rows, row + 1),
                                  value ? c->show(value) : json_string(""));
        }
    }
    cli_print_table(rows, align);
}

void bench_print(const bench_report *r, bool as_json)
{
    const bench_settings *s = &r->settings;
    static const char *const orders[] = {[RF_SHUFFLE_EXACT] = "shuffled",
                                         [RF_SHUFFLE_NONE] = "in order",
                                         [RF_SHUFFLE_GROUPED] = "grouped",
                                         [RF_SHUFFLE_BLOCK] = "block"};
    if (as_json) {
        json_t *settings = json_pack(
            "{sI sI sI sI sI sI so sI}", "num_steps", (json_int_t)s->num_steps, "frameskip",
            (json_int_t)s->frameskip, "batch_size", (json_int_t)s->batch_size, "threads",
            (json_int_t)r->threads, "warmup", (json_int_t)s->warmup, "steps", (json_int_t)s->steps,
            "shuffle",
            s->shuffle >= RF_SHUFFLE_GROUPED ? json_string(orders[s->shuffle])
                                             : json_boolean(s->shuffle == RF_SHUFFLE_EXACT),
            "seed", (json_int_t)s->seed);
        cli_print_json(json_pack("{so sO sO}", "benchmark", settings, "results", r->results,
                                 "skipped", r->skipped));
        return;
    }
    if (!json_array_size(r->results))
        return;
    printf("Order: %s. Threads: %" PRIu64 "%s. Batch %" PRIu64, orders[s->shuffle], r->threads,
           r->threads ? "" : " (the calling thread)", s->batch_size);
    if (!r->has_offsets)
        printf(", num_steps %" PRIu64 ", frameskip %" PRIu64, s->num_steps, s->frameskip);
    printf("; %" PRIu64 " steps timed. Frame cache: %s.\n\n", s->steps,
           s->frame_cache == RF_FRAME_CACHE_OFF ? "off" : "on");
    print_table(r->results);
}
