#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cost.h"
#include "cli/reading.h"

#define BATCH_SIZE 64
#define TASKS_SHOWN 10

static const char usage[] =
    "Usage: reelfeed inspect [OPTIONS] PATH\n"
    "\n"
    "Shows a dataset's layout, its episodes, its columns and how each is stored. It also loads a\n"
    "few shuffled samples, to say what one costs and what would make it cheaper.\n"
    "\n"
    "  --json         print JSON, with every episode's length\n"
    "  --num-steps N  of those samples (default 1)\n"
    "  --frameskip N  likewise\n"
    "  --memory SIZE  the budget of a loader of batches of 64, for what its caches would "
    "save\n" CLI_READING_USAGE "\n"
    "Example: reelfeed inspect pusht.h5\n";

static json_t *numbers(const uint64_t *values, uint64_t count)
{
    json_t *list = json_array();
    for (uint64_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)values[i]));
    return list;
}

typedef const rf_column_info *column_fn(const rf_dataset *dataset, size_t index);

static json_t *columns_json(const rf_dataset *dataset, column_fn *column)
{
    json_t *list = json_array();
    const rf_column_info *c;
    for (size_t i = 0; (c = column(dataset, i)); i++)
        json_array_append_new(list, json_pack("{so ss ss so ss}", "name", cli_string(c->name),
                                              "kind", rf_kind_name(c->kind), "dtype",
                                              rf_dtype_name(c->dtype), "shape",
                                              numbers(c->shape, c->ndim), "storage", c->storage));
    return list;
}

/* NULL if it has none. */
static json_t *metadata_of(rf_dataset *dataset, const char *name)
{
    char *text;
    if (rf_dataset_metadata(dataset, name, &text, NULL) != RF_OK)
        return NULL;
    json_t *value = json_loads(text, JSON_ALLOW_NUL, NULL);
    free(text);
    return value;
}

/* NULL unless it has topics. */
static json_t *topics_of(rf_dataset *dataset)
{
    if (strcmp(rf_dataset_describe(dataset)->format, "mcap") != 0)
        return NULL;
    json_t *info = metadata_of(dataset, "info"),
           *topics = json_incref(json_object_get(info, "topics"));
    json_decref(info);
    return topics;
}

/* Takes them over. */
static void print_tasks(json_t *tasks)
{
    size_t count = json_array_size(tasks);
    json_t *rows = json_pack("[[ss]]", "Task", "Text");
    for (size_t i = 0; i < count && i < TASKS_SHOWN; i++)
        json_array_append_new(rows,
                              json_pack("[oO]", cli_format("%zu", i), json_array_get(tasks, i)));
    putchar('\n');
    cli_print_table(rows, "rl");
    if (count > TASKS_SHOWN)
        printf("\nThere are %zu tasks in all, which --json lists.\n", count);
    json_decref(tasks);
}

/* Takes them over. */
static void print_topics(json_t *topics)
{
    json_t *rows = json_pack("[[sssss]]", "Topic", "Type", "Messages", "Per second", "Longest gap");
    for (void *at = json_object_iter(topics); at; at = json_object_iter_next(topics, at)) {
        const json_t *topic = json_object_iter_value(at);
        json_array_append_new(
            rows,
            json_pack(
                "[ooooo]", cli_string(json_object_iter_key(at)),
                cli_string(json_string_value(json_object_get(topic, "type"))),
                cli_format("%.0f", json_number_value(json_object_get(topic, "messages"))),
                cli_format("%.1f", json_number_value(json_object_get(topic, "rate"))),
                cli_format("%.3f s", json_number_value(json_object_get(topic, "longest_gap")))));
    }
    putchar('\n');
    cli_print_table(rows, "llrrr");
    json_decref(topics);
}

static void print_json(rf_dataset *dataset, uint64_t stored_bytes, json_t *costs, json_t *caches)
{
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    json_t *skipped = json_array();
    for (size_t i = 0; i < info->skipped; i++) {
        const rf_skipped_info *s = rf_dataset_skipped(dataset, i);
        json_array_append_new(skipped, json_pack("{so so}", "name", cli_string(s->name), "reason",
                                                 cli_string(s->reason)));
    }
    cli_print_json(json_pack(
        "{so ss ss so* sI sI sI so so so sO sO so so* so* so* so}", "path", cli_string(info->path),
        "format", info->format, "layout", info->layout, "version",
        info->version ? json_integer((json_int_t)info->version) : NULL, "stored_bytes",
        (json_int_t)stored_bytes, "episodes", (json_int_t)info->episodes, "rows",
        (json_int_t)info->rows, "columns", columns_json(dataset, rf_dataset_column),
        "episode_columns", columns_json(dataset, rf_dataset_episode_column), "skipped", skipped,
        "sample_cost", costs, "caches", caches, "lengths", numbers(info->lengths, info->episodes),
        "topics", topics_of(dataset), "fps", info->fps > 0 ? json_real(info->fps) : NULL, "tasks",
        metadata_of(dataset, "tasks"), "aliases", columns_json(dataset, rf_dataset_alias)));
}

static json_t *shape_text(const rf_column_info *column)
{
    char text[256] = "";
    for (uint32_t d = 0; d < column->ndim; d++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%" PRIu64, d ? ", " : "",
                 column->shape[d]);
    return cli_format("(%s)", text);
}

static void print_columns(const rf_dataset *dataset, const char *heading, column_fn *column)
{
    json_t *rows = json_pack("[[sssss]]", heading, "Kind", "Type", "Row shape", "Stored as");
    const rf_column_info *c;
    for (size_t i = 0; (c = column(dataset, i)); i++)
        json_array_append_new(rows, json_pack("[ossos]", cli_string(c->name), rf_kind_name(c->kind),
                                              rf_dtype_name(c->dtype), shape_text(c), c->storage));
    putchar('\n');
    cli_print_table(rows, "lllll");
}

static void print_text(rf_dataset *dataset, uint64_t stored_bytes, json_t *costs, json_t *caches)
{
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    uint64_t shortest = info->rows, longest = 0;
    for (uint64_t e = 0; e < info->episodes; e++) {
        shortest = info->lengths[e] < shortest ? info->lengths[e] : shortest;
        longest = info->lengths[e] > longest ? info->lengths[e] : longest;
    }
    cli_print_plain(stdout, info->path);
    printf("\nformat:   %s, %s\n", info->format, cli_format_size(stored_bytes).text);
    if (info->version)
        printf("version:  %" PRIu64 "\n", info->version);
    printf("layout:   %s\n", info->layout);
    printf("episodes: %" PRIu64 ", of %" PRIu64 " to %" PRIu64 " rows; %" PRIu64 " rows in all\n",
           info->episodes, shortest, longest, info->rows);
    if (info->fps > 0)
        printf("fps:      %g\n", info->fps);

    print_columns(dataset, "Column", rf_dataset_column);
    if (info->aliases)
        print_columns(dataset, "Alias", rf_dataset_alias);
    if (info->episode_columns)
        print_columns(dataset, "Episode column", rf_dataset_episode_column);
    json_t *tasks = metadata_of(dataset, "tasks"), *topics = topics_of(dataset);
    if (tasks)
        print_tasks(tasks);
    if (topics)
        print_topics(topics);
    putchar('\n');
    cli_print_cost(costs);
    putchar('\n');
    cli_print_caches(caches);
    if (!info->skipped)
        return;
    putchar('\n');
    json_t *rows = json_pack("[[ss]]", "Not a column", "Why");
    for (size_t i = 0; i < info->skipped; i++) {
        const rf_skipped_info *s = rf_dataset_skipped(dataset, i);
        json_array_append_new(rows, json_pack("[oo]", cli_string(s->name), cli_string(s->reason)));
    }
    cli_print_table(rows, "ll");
}

typedef struct choices {
    bool as_json;
    uint64_t num_steps, frameskip, memory;
} choices;

static int run(void *user, rf_dataset *dataset, char **arguments)
{
    const choices *c = user;
    uint64_t bytes;
    rf_error err;
    if (rf_dataset_stored_bytes(dataset, &bytes, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    json_t *costs = cli_measure_cost(dataset, (uint32_t)c->num_steps, (uint32_t)c->frameskip);
    rf_clips_opts opts =
        RF_CLIPS_OPTS(.num_steps = (uint32_t)c->num_steps, .frameskip = (uint32_t)c->frameskip);
    json_t *caches = cli_estimate_caches(dataset, &opts, BATCH_SIZE, c->memory);
    (c->as_json ? print_json : print_text)(dataset, bytes, costs, caches);
    json_decref(caches);
    json_decref(costs);
    return CLI_OK;
}

static bool take_option(void *user, int code, rf_error *err)
{
    choices *c = user;
    if (code == 'm')
        return rf_parse_bytes(optarg, &c->memory, err) == RF_OK;
    c->as_json |= code == 'j';
    return code == 'j' ||
           cli_parse_count(code == 'n' ? "--num-steps" : "--frameskip", optarg, 1, UINT32_MAX,
                           code == 'n' ? &c->num_steps : &c->frameskip, err);
}

int cli_inspect(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"num-steps", required_argument, NULL, 'n'},
                                            {"frameskip", required_argument, NULL, 'f'},
                                            {"memory", required_argument, NULL, 'm'},
                                            CLI_READING_OPTIONS};
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take_option,
                                   .user = &(choices){.num_steps = 1, .frameskip = 1},
                                   .run = run},
                    argc, argv);
}
