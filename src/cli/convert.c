#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/episode_filter.h"
#include "cli/writing.h"
#include "config/json.h"

#define MOST_FILTERS 16

static const char usage[] =
    "Usage: reelfeed convert [OPTIONS] SOURCE... TARGET\n"
    "\n"
    "Writes the sources' episodes as one dataset, all or nothing. What the format cannot keep\n"
    "is announced first. Frames that are already encoded are copied if the format can hold them,\n"
    "unless --codec, --quality or --gop is given.\n"
    "\n"
    "  --columns A,B,...   only these\n"
    "  --episodes LIST     only these, counted through all sources, such as 0-99,120\n"
    "  --filter CONDITION  only the episodes for which it holds, of their data or their length:\n"
    "                      success, task=push, 'length>=50'. There may be several\n"
    "  --resample FPS      leaves out or repeats rows, for this many a second\n"
    "  --resize H[xW]      all cameras: the shorter side to H, or both sides\n"
    "  --transforms YAML   in place of that, a list for each column, as in a loader\n"
    "  --layout L          of the sources: a name, or a YAML file that describes one\n"
    "  --lossless          stop instead of losing anything\n" CLI_STORAGE_USAGE CLI_WRITING_USAGE
    "\n"
    "Examples:\n"
    "  reelfeed convert pusht.h5 pusht.lance\n"
    "  reelfeed convert day1.h5 day2.h5 all --format video --gop 8\n"
    "  reelfeed convert raw small --format lerobot --filter success --resize 224x224 --gop 2\n";

typedef struct job {
    cli_writing writing;
    cli_storage storage;
    const char *layout;
    char *columns, *episodes, *resize, *made_transforms;
    const char *transforms, *filters[MOST_FILTERS];
    size_t filter_count;
    double rate;
    rf_dataset **sources;
    size_t count;
    const char **names;
    uint64_t *numbers, number_count;
} job;

static bool read_columns(job *j, rf_error *err)
{
    j->names = calloc(strlen(j->columns) + 2, sizeof *j->names);
    for (size_t i = 0; j->names && j->columns; i++)
        j->names[i] = rf_take_until(&j->columns, ',');
    return j->names || cli_refuse(err, "out of memory");
}

static bool read_episodes(job *j, uint64_t total, rf_error *err)
{
    while (j->episodes) {
        char *to = rf_take_until(&j->episodes, ','), *from = rf_take_until(&to, '-');
        uint64_t first, last;
        if (!cli_parse_count("an episode", from, 0, total - 1, &first, err) ||
            !cli_parse_count("an episode", to ? to : from, first, total - 1, &last, err))
            return false;
        uint64_t *more = realloc(j->numbers, (j->number_count + last - first + 1) * sizeof *more);
        if (!more)
            return cli_refuse(err, "out of memory");
        for (j->numbers = more; first <= last; first++)
            j->numbers[j->number_count++] = first;
    }
    return true;
}

static bool apply_filters(job *j, uint64_t total, rf_error *err)
{
    bool *marks = malloc(total + 1), ok = marks, has_all = !j->numbers;
    if (has_all)
        j->numbers = calloc((j->number_count = total) + 1, sizeof *j->numbers);
    if (!ok || !j->numbers) {
        free(marks);
        return cli_refuse(err, "out of memory");
    }
    memset(marks, true, total);
    for (size_t i = 0, first = 0; i < j->count;
         first += rf_dataset_describe(j->sources[i++])->episodes)
        for (size_t f = 0; ok && f < j->filter_count; f++)
            ok = cli_filter_episodes(j->sources[i], j->filters[f], marks + first, err);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < j->number_count; i++)
        if (marks[has_all ? i : j->numbers[i]])
            j->numbers[kept++] = has_all ? i : j->numbers[i];
    j->number_count = kept;
    free(marks);
    return ok;
}

static bool describe_resize(job *j, rf_error *err)
{
    char *width = j->resize, *height = rf_take_until(&width, 'x');
    uint64_t sides[2] = {0};
    if (j->transforms)
        return cli_refuse(err, "give --resize or --transforms, not both");
    if (!cli_parse_count("--resize", height, 1, 1 << 16, &sides[0], err) ||
        (width && !cli_parse_count("--resize", width, 1, 1 << 16, &sides[1], err)))
        return false;
    json_t *size = width ? json_pack("[ii]", (int)sides[0], (int)sides[1])
                         : json_integer((json_int_t)sides[0]);
    json_t *lists = json_object();
    bool ok = true;
    const rf_column_info *column;
    for (size_t i = 0; ok && (column = rf_dataset_column(j->sources[0], i)); i++)
        if (column->kind == RF_KIND_IMAGE)
            ok = json_object_set_new(lists, column->name,
                                     json_pack("[{s{sO}}]", "resize", "size", size)) == 0;
    j->transforms = j->made_transforms = ok ? json_dumps(lists, 0) : NULL;
    bool has_cameras = json_object_size(lists);
    json_decref(size);
    json_decref(lists);
    return (j->transforms && has_cameras) || cli_refuse(err, "--resize has found no camera");
}

static rf_status resample_all(job *j, rf_error *err)
{
    for (size_t i = 0; j->rate > 0 && i < j->count; i++) {
        rf_dataset *stored = j->sources[i];
        RF_TRY(rf_dataset_resample(&stored, 1, &RF_RESAMPLE_OPTS(.fps = j->rate), &j->sources[i],
                                   err));
        rf_dataset_release(stored);
    }
    return RF_OK;
}

static bool take_option(job *j, int code, rf_error *err)
{
    char *end;
    switch (code) {
    case 'c':
        j->columns = optarg;
        return true;
    case 'e':
        j->episodes = optarg;
        return true;
    case 'L':
        j->layout = optarg;
        return true;
    case 'l':
        j->writing.refuses_loss = true;
        return true;
    case 'z':
        j->resize = optarg;
        return true;
    case 't':
        j->transforms = optarg;
        return true;
    case 'f':
        if (j->filter_count == MOST_FILTERS)
            return cli_refuse(err, "there can be %d filters", MOST_FILTERS);
        j->filters[j->filter_count++] = optarg;
        return true;
    case 'r':
        j->rate = strtod(optarg, &end);
        return (!*end && j->rate > 0) || cli_refuse(err, "--resample takes a number above 0");
    case 's':
        return cli_add_storage_option(&j->storage, optarg, err);
    default:
        return cli_writing_option(&j->writing, code, err);
    }
}

static int run(job *j, char **paths)
{
    rf_error err;
    uint64_t total = 0;
    for (size_t i = 0; i < j->count; i++) {
        if (rf_dataset_open(
                paths[i],
                &RF_DATASET_OPTS(.layout = j->layout, .storage_options = j->storage.options),
                &j->sources[i], &err) != RF_OK)
            return cli_fail(CLI_FAILED, "%s", err.message);
        total += rf_dataset_describe(j->sources[i])->episodes;
    }
    if ((j->columns && !read_columns(j, &err)) || (total && !read_episodes(j, total, &err)) ||
        (j->filter_count && !apply_filters(j, total, &err)) ||
        (j->resize && !describe_resize(j, &err)))
        return cli_fail(CLI_USAGE, "%s", err.message);
    if (resample_all(j, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    rf_convert_opts choice =
        RF_CONVERT_OPTS(.columns = j->names, .episodes = j->numbers,
                        .episode_count = j->number_count, .transforms = j->transforms);
    rf_status status =
        rf_convert(j->sources, j->count, &choice, paths[j->count], &j->writing.opts, &err);
    return cli_writing_end(&j->writing, paths[j->count], status, &err);
}

int cli_convert(int argc, char **argv)
{
    static const struct option options[] = {{"columns", required_argument, NULL, 'c'},
                                            {"episodes", required_argument, NULL, 'e'},
                                            {"filter", required_argument, NULL, 'f'},
                                            {"resample", required_argument, NULL, 'r'},
                                            {"resize", required_argument, NULL, 'z'},
                                            {"transforms", required_argument, NULL, 't'},
                                            {"storage", required_argument, NULL, 's'},
                                            {"layout", required_argument, NULL, 'L'},
                                            {"lossless", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            CLI_WRITING_OPTIONS,
                                            {0}};
    job j = {0};
    rf_error err;
    cli_writing_begin(&j.writing);
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout) < 0;
        if (code == ':' || code == '?')
            return cli_bad_option(argv, code, options);
        if (!take_option(&j, code, &err))
            return cli_fail(CLI_USAGE, "%s", err.message);
    }
    if (argc - optind < 2)
        return cli_fail(CLI_USAGE,
                        "convert takes a source and a target; see 'reelfeed convert --help'");
    j.count = (size_t)(argc - optind - 1);
    j.sources = calloc(j.count, sizeof(rf_dataset *));
    int status = j.sources ? run(&j, argv + optind) : cli_fail(CLI_FAILED, "out of memory");
    for (size_t i = 0; j.sources && i < j.count; i++)
        rf_dataset_release(j.sources[i]);
    free(j.sources);
    free(j.names);
    free(j.numbers);
    free(j.made_transforms);
    return status;
}
