#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/bench_run.h"
#include "cli/yaml_tree.h"

static const char usage[] =
    "Usage: reelfeed bench [OPTIONS] [PATH...] [SECTION.KEY=VALUE...]\n"
    "\n"
    "Measures how fast batches of clips load, and prints a Markdown table.\n"
    "Paths alone are read shuffled; a config is read in order unless it says otherwise.\n"
    "\n"
    "  --config FILE       a YAML file with the sections benchmark and datasets\n"
    "  --config-name NAME  the same for configs/NAME.yaml; with no paths, NAME is benchmark\n"
    "  --json              print JSON\n"
    "\n"
    "Keys of benchmark, with their defaults: num_steps 4, frameskip 5, batch_size 64,\n"
    "num_workers (all cores; 0 is the calling thread), warmup 5, steps 100, shuffle, seed 0, "
    "memory.\n"
    "Keys of each of datasets: name, format, source, path, keys_to_load, keys_to_cache,\n"
    "aws_region, aws_access_key_id, aws_secret_access_key.\n"
    "\n"
    "The exit status is 1 if any dataset was skipped.\n"
    "\n"
    "Examples:\n"
    "  reelfeed bench pusht.h5\n"
    "  reelfeed bench pusht.h5 benchmark.batch_size=32 'datasets.0.keys_to_cache=[action]'\n"
    "  reelfeed bench --config benchmark.yaml benchmark.shuffle=true\n";

typedef struct report {
    bench_settings settings;
    json_t *results, *skipped, *table;
    uint64_t threads;
} report;

static void add_skipped(report *r, const bench_entry *entry, const char *cache, const rf_error *err)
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

static void add_result(report *r, const bench_entry *entry, const rf_dataset_info *info,
                       uint64_t stored_bytes, const char *cache, bench_result result)
{
    double rate = (double)result.samples / result.seconds;
    double step_ms = 1e3 * result.seconds / (double)r->settings.steps;
    r->threads = result.threads;
    json_array_append_new(
        r->results,
        json_pack("{so ss ss ss sf sf sI sI sf sI sI}", "dataset", cli_string(entry->name),
                  "format", info->format, "source", entry->source, "cache", cache,
                  "samples_per_second", rate, "ms_per_step", step_ms, "storage_bytes",
                  (json_int_t)stored_bytes, "samples", (json_int_t)result.samples, "seconds",
                  result.seconds, "requests", (json_int_t)result.requests, "bytes_read",
                  (json_int_t)result.bytes_read));
    json_array_append_new(r->table, json_pack("[osssoos]", cli_string(entry->name), info->format,
                                              entry->source, cache, cli_format("%.1f", rate),
                                              cli_format("%.2f", step_ms),
                                              cli_format_size(stored_bytes).text));
}

static void run_entry(report *r, json_t *item)
{
    bench_entry entry;
    rf_dataset *dataset;
    rf_error err;
    if (bench_read_entry(item, &entry, &err) && bench_open(&entry, &dataset, &err)) {
        for (int cached = 0; cached <= (entry.keys_to_cache != NULL); cached++) {
            const char *cache = cached ? "cached" : "no-cache";
            bench_result result;
            uint64_t stored_bytes;
            if (bench_measure(dataset, &r->settings, &entry, cached, &result, &err) &&
                rf_dataset_stored_bytes(dataset, &stored_bytes, &err) == RF_OK)
                add_result(r, &entry, rf_dataset_describe(dataset), stored_bytes, cache, result);
            else
                add_skipped(r, &entry, cache, &err);
        }
        rf_dataset_release(dataset);
    } else {
        add_skipped(r, &entry, NULL, &err);
    }
    bench_entry_free(&entry);
}

static void print_report(const report *r, bool as_json)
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
    printf("Order: %s. Threads: %" PRIu64 "%s. Batch %" PRIu64 ", num_steps %" PRIu64
           ", frameskip %" PRIu64 "; %" PRIu64 " steps timed.\n\n",
           orders[s->shuffle], r->threads, r->threads ? "" : " (the calling thread)", s->batch_size,
           s->num_steps, s->frameskip, s->steps);
    cli_print_table(json_incref(r->table), "llllrrr");
}

static int run_all(json_t *root, bool shuffle, bool as_json)
{
    report r = {0};
    rf_error err;
    const json_t *datasets = rf_option_value(root, "datasets");
    if (!bench_read_settings(root, shuffle, &r.settings, &err))
        return cli_fail(CLI_USAGE, "%s", err.message);
    if (!json_array_size(datasets))
        return cli_fail(CLI_USAGE, "no datasets: give a path, or list some under 'datasets'");
    r.results = json_array();
    r.skipped = json_array();
    r.table = json_pack("[[sssssss]]", "Dataset", "Format", "Source", "Cache", "samples/s",
                        "ms/step", "Storage");
    for (size_t i = 0; i < json_array_size(datasets); i++)
        run_entry(&r, json_array_get(datasets, i));
    print_report(&r, as_json);
    int status = json_array_size(r.skipped) ? CLI_FAILED : CLI_OK;
    json_decref(r.results);
    json_decref(r.skipped);
    json_decref(r.table);
    return status;
}

static json_t *load_config(const char *path)
{
    rf_error err;
    FILE *file = fopen(path, "re");
    json_t *root = file ? yaml_tree_from_file(file, &err) : NULL;
    if (!json_is_object(root)) {
        cli_fail(CLI_USAGE, "%s: %s", path,
                 !file  ? strerror(errno)
                 : root ? "it must be a mapping"
                        : err.message);
        json_decref(root);
        root = NULL;
    }
    if (file)
        fclose(file);
    return root;
}

static bool is_override(const char *argument)
{
    static const char *const sections[] = {"benchmark.", "datasets.", "hydra."};
    argument += strspn(argument, "+");
    for (size_t i = 0; i < CLI_COUNT(sections); i++)
        if (strncmp(argument, sections[i], strlen(sections[i])) == 0)
            return strchr(argument, '=');
    return false;
}

/* Paths come first, so that an override can name one by its number. */
static int apply_arguments(json_t *root, char **arguments)
{
    if (!json_is_array(rf_option_value(root, "datasets")))
        json_object_set_new(root, "datasets", json_array());
    for (char **argument = arguments; *argument; argument++)
        if (!is_override(*argument))
            json_array_append_new(
                rf_option_value(root, "datasets"),
                json_pack("{so ss}", "path", json_string_nocheck(*argument), "aws_region", ""));
    rf_error err;
    for (char **argument = arguments; *argument; argument++)
        if (is_override(*argument) &&
            strncmp(*argument + strspn(*argument, "+"), "hydra.", 6) != 0 &&
            !yaml_tree_override(root, *argument, &err))
            return cli_fail(CLI_USAGE, "%s", err.message);
    return CLI_OK;
}

int cli_bench(int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"config-name", required_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    char named[PATH_MAX] = "configs/benchmark.yaml";
    const char *config = NULL;
    bool as_json = false, has_path = false;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'n') {
            const char *dot = strrchr(optarg, '.');
            snprintf(named, sizeof named, "configs/%s%s", optarg,
                     dot && strcmp(dot, ".yaml") == 0 ? "" : ".yaml");
            config = named;
        } else if (code == 'c') {
            config = optarg;
        } else if (code == 'j') {
            as_json = true;
        } else {
            return code == 'h' ? fputs(usage, stdout) < 0 : cli_bad_option(argv, code, options);
        }
    }
    for (int i = optind; i < argc; i++)
        has_path |= !is_override(argv[i]);
    if (!config && !has_path && access(named, F_OK) == 0)
        config = named;

    json_t *root = config ? load_config(config) : json_object();
    int status = root ? apply_arguments(root, argv + optind) : CLI_USAGE;
    if (status == CLI_OK)
        status = run_all(root, !config, as_json);
    json_decref(root);
    return status;
}
