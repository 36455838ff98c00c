#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/reading.h"

static const char usage[] =
    "Usage: reelfeed stats [OPTIONS] PATH [COLUMN...]\n"
    "\n"
    "Gives each element's or channel's statistics over all rows, leaving out NaNs. By default it\n"
    "takes the columns of numbers that are no images.\n"
    "\n"
    "  --json         print JSON, with a list for each column and statistic\n"
    "  --samples N    take only so many rows, at random\n" CLI_READING_USAGE "\n"
    "Example: reelfeed stats pusht.h5 action pixels --samples 1000\n";

static const double quantiles[] = {0.01, 0.1, 0.5, 0.9, 0.99};
static const char *const names[] = {"count", "mean", "std", "min", "max",
                                    "q01",   "q10",  "q50", "q90", "q99"};

static double value_of(const rf_array *array, size_t row, size_t element)
{
    return ((const double *)array->data)[row * array->shape[1] + element];
}

static void print_json(const rf_batch *stats)
{
    json_t *all = json_object();
    for (size_t k = 0; k < rf_batch_count(stats); k++) {
        const rf_array *array = rf_batch_at(stats, k);
        json_t *own = json_object(), *name = cli_string(array->name);
        for (size_t row = 0; row < CLI_COUNT(names); row++) {
            json_t *list = json_array();
            for (size_t e = 0; e < array->shape[1]; e++) {
                double value = value_of(array, row, e);
                json_array_append_new(list, isfinite(value) ? json_real(value) : json_null());
            }
            json_object_set_new(own, names[row], list);
        }
        json_object_set_new(all, json_string_value(name), own);
        json_decref(name);
    }
    json_dumpf(all, stdout,
               JSON_INDENT(2) | JSON_ENSURE_ASCII); /* with all digits, which a large mean needs */
    putchar('\n');
    json_decref(all);
}

static void print_text(const rf_batch *stats)
{
    json_t *rows = json_pack("[[ss]]", "Column", "Element");
    for (size_t row = 0; row < CLI_COUNT(names); row++)
        json_array_append_new(json_array_get(rows, 0), json_string(names[row]));
    for (size_t k = 0; k < rf_batch_count(stats); k++) {
        const rf_array *array = rf_batch_at(stats, k);
        for (size_t e = 0; e < array->shape[1]; e++) {
            json_t *cells = json_pack("[oo]", cli_string(array->name), cli_format("%zu", e));
            for (size_t row = 0; row < CLI_COUNT(names); row++)
                json_array_append_new(cells,
                                      cli_format("%.*g", row ? 5 : 16, value_of(array, row, e)));
            json_array_append_new(rows, cells);
        }
    }
    cli_print_table(rows, "lrrrrrrrrrrr");
}

typedef struct choices {
    rf_stats_opts opts;
    bool as_json;
    cli_progress bar;
} choices;

static bool show_progress(void *user, uint64_t done, uint64_t total)
{
    cli_progress_show(&((choices *)user)->bar, done, total);
    return true;
}

static int run(void *user, rf_dataset *dataset, char **columns)
{
    const choices *c = user;
    const char **numeric = calloc(rf_dataset_describe(dataset)->columns + 1, sizeof *numeric);
    if (!numeric)
        return cli_fail(CLI_FAILED, "out of memory");
    const rf_column_info *column;
    for (size_t i = 0, count = 0; (column = rf_dataset_column(dataset, i)); i++)
        if (column->kind == RF_KIND_NUMERIC)
            numeric[count++] = column->name;
    const char *const *keys = *columns ? (const char *const *)columns : *numeric ? numeric : NULL;
    rf_clips *clips = NULL;
    rf_batch *stats = NULL;
    rf_error err;
    bool ok =
        rf_clips_create(dataset, &RF_CLIPS_OPTS(.keys_to_load = keys), &clips, &err) == RF_OK &&
        rf_clips_stats(clips, &c->opts, &stats, &err) == RF_OK;
    cli_progress_clear(&c->bar);
    if (ok)
        (c->as_json ? print_json : print_text)(stats);
    rf_batch_release(stats);
    rf_clips_release(clips);
    free(numeric);
    return ok ? CLI_OK : cli_fail(CLI_FAILED, "%s", err.message);
}

static bool take_option(void *user, int code, rf_error *err)
{
    choices *c = user;
    c->as_json |= code == 'j';
    return code == 'j' ||
           cli_parse_count("--samples", optarg, 1, UINT64_MAX, &c->opts.most_samples, err);
}

int cli_stats(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"samples", required_argument, NULL, 'n'},
                                            CLI_READING_OPTIONS};
    choices c = {.opts = RF_STATS_OPTS(quantiles, CLI_COUNT(quantiles),
                                       .on_progress = show_progress, .user = &c)};
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take_option,
                                   .user = &c,
                                   .least = 0,
                                   .most = INT_MAX,
                                   .run = run},
                    argc, argv);
}
