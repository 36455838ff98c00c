#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/bench_flags.h"
#include "cli/bench_loss.h"
#include "cli/bench_report.h"
#include "cli/yaml_tree.h"

static const char usage[] =
    "Usage: reelfeed bench [OPTIONS] [PATH...] [SECTION.KEY=VALUE...]\n"
    "\n"
    "Measures how fast batches of clips load, and prints a Markdown table.\n"
    "Paths alone are read shuffled. A config that gives no order is read in order, and shuffled.\n"
    "A copy of the first dataset has the PSNR of its frames beside it.\n"
    "\n"
    "  --keys A,B          the columns to load (default: all)\n"
    "  --window KEY=ROWS   that key's offsets, as 0..15 or -2,0, in place of steps; may be "
    "repeated\n"
    "  --num-steps N, --frameskip N, --batch-size N, --steps N   as the keys of benchmark below\n"
    "  --original PATH     what the PSNR is measured against, in place of the first dataset\n"
    "  --config FILE       a YAML file with the sections benchmark and datasets\n"
    "  --config-name NAME  the same for configs/NAME.yaml; with no paths, NAME is benchmark\n"
    "  --json              print JSON\n"
    "\n"
    "Keys of benchmark, with their defaults: num_steps 4, frameskip 5, batch_size 64,\n"
    "num_workers (all cores; 0 is the calling thread), warmup 5, steps 100, shuffle, seed 0, "
    "memory,\n"
    "frame_cache (on, so data that fits in it looks faster than more would; false turns it off).\n"
    "Keys of each of datasets: name, format, source, path, keys_to_load, keys_to_cache, offsets,\n"
    "transforms, aws_region, aws_access_key_id, aws_secret_access_key.\n"
    "\n"
    "The exit status is 1 if any dataset was skipped.\n"
    "\n"
    "Examples:\n"
    "  reelfeed bench pusht.h5 pusht-video --keys pixels --window action=0..15\n"
    "  reelfeed bench pusht.h5 benchmark.batch_size=32 'datasets.0.keys_to_cache=[action]'\n"
    "  reelfeed bench --config benchmark.yaml benchmark.shuffle=true\n";

typedef struct run {
    bench_report report;
    rf_dataset *original; /* NULL until there is one */
} run;

static bool measure(const run *r, rf_dataset *dataset, const bench_entry *entry, bool is_cached,
                    bench_row *row, rf_error *err)
{
    bench_settings settings = r->report.settings;
    if (!bench_measure(dataset, &settings, entry, is_cached, &row->result, err))
        return false;
    /* In order, video looks several times as fast as it trains. */
    settings.shuffle = RF_SHUFFLE_EXACT;
    return (settings.has_order ||
            bench_measure(dataset, &settings, entry, is_cached, &row->shuffled, err)) &&
           rf_dataset_stored_bytes(dataset, &row->stored_bytes, err) == RF_OK;
}

static void run_dataset(run *r, rf_dataset *dataset, const bench_entry *entry)
{
    bench_row row = {.format = rf_dataset_describe(dataset)->format, .psnr = NAN};
    rf_error err;
    if (!r->original)
        r->original = rf_dataset_retain(dataset);
    else if (!bench_measure_loss(r->original, dataset, &row.psnr, &err))
        cli_fail(CLI_OK, "note: %s has no PSNR: %s", entry->name, err.message);
    for (int is_cached = 0; is_cached <= (entry->keys_to_cache != NULL); is_cached++) {
        row.cache = is_cached ? "cached" : "no-cache";
        if (measure(r, dataset, entry, is_cached, &row, &err))
            bench_add_row(&r->report, entry, &row);
        else
            bench_add_skipped(&r->report, entry, row.cache, &err);
    }
}

static void run_entry(run *r, json_t *item)
{
    bench_entry entry;
    rf_dataset *dataset;
    rf_error err;
    if (bench_read_entry(item, &entry, &err) && bench_open(&entry, &dataset, &err)) {
        run_dataset(r, dataset, &entry);
        rf_dataset_release(dataset);
    } else {
        bench_add_skipped(&r->report, &entry, NULL, &err);
    }
    bench_entry_free(&entry);
}

static int run_all(json_t *root, const bench_flags *flags, bool shuffle)
{
    run r = {0};
    rf_error err;
    const json_t *datasets = rf_option_value(root, "datasets");
    if (!bench_read_settings(root, shuffle, &r.report.settings, &err))
        return cli_fail(CLI_USAGE, "%s", err.message);
    if (!json_array_size(datasets))
        return cli_fail(CLI_USAGE, "no datasets: give a path, or list some under 'datasets'");
    if (flags->original && rf_dataset_open(flags->original, NULL, &r.original, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    r.report.results = json_array();
    r.report.skipped = json_array();
    for (size_t i = 0; i < json_array_size(datasets); i++)
        run_entry(&r, json_array_get(datasets, i));
    bench_print(&r.report, flags->as_json);
    int status = json_array_size(r.report.skipped) ? CLI_FAILED : CLI_OK;
    json_decref(r.report.results);
    json_decref(r.report.skipped);
    rf_dataset_release(r.original);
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

static int run_command(const bench_flags *flags, char **arguments)
{
    static const char usual[] = "configs/benchmark.yaml";
    bool has_path = false;
    for (char **argument = arguments; *argument; argument++)
        has_path |= !is_override(*argument);
    const char *config = *flags->config ? flags->config : NULL;
    if (!config && !has_path && access(usual, F_OK) == 0)
        config = usual;
    json_t *root = config ? load_config(config) : json_object();
    int status = root ? apply_arguments(root, arguments) : CLI_USAGE;
    if (status == CLI_OK) {
        bench_apply_flags(flags, root);
        status = run_all(root, flags, !config);
    }
    json_decref(root);
    return status;
}

int cli_bench(int argc, char **argv)
{
    bench_flags flags = {.settings = json_object(), .entry = json_object()};
    int status = CLI_OK, code = 0;
    rf_error err;
    while (status == CLI_OK && code != 'h' &&
           (code = getopt_long(argc, argv, ":h", bench_options, NULL)) != -1) {
        if (code == '?' || code == ':')
            status = cli_bad_option(argv, code, bench_options);
        else if (code != 'h' && !bench_take_flag(&flags, code, optarg, &err))
            status = cli_fail(CLI_USAGE, "%s", err.message);
    }
    if (status == CLI_OK)
        status = code == 'h' ? fputs(usage, stdout) < 0 : run_command(&flags, argv + optind);
    json_decref(flags.settings);
    json_decref(flags.entry);
    return status;
}
