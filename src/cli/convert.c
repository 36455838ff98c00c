#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/writing.h"

static const char usage[] =
    "Usage: reelfeed convert [OPTIONS] SOURCE... TARGET\n"
    "\n"
    "Writes the sources' episodes as one dataset, all or nothing. What the format cannot keep\n"
    "is announced first. Frames that are already encoded are copied if the format can hold them,\n"
    "unless --codec, --quality or --gop is given.\n"
    "\n"
    "  --columns A,B,...   only these\n"
    "  --episodes LIST     only these, counted through all sources, such as 0-99,120\n"
    "  --layout L          of the sources: a name, or a YAML file that describes one\n"
    "  --lossless          stop instead of losing anything\n" CLI_STORAGE_USAGE CLI_WRITING_USAGE
    "\n"
    "Examples:\n"
    "  reelfeed convert pusht.h5 pusht.lance\n"
    "  reelfeed convert day1.h5 day2.h5 all --format video --gop 8\n";

typedef struct job {
    cli_writing writing;
    cli_storage storage;
    const char *layout;
    char *columns, *episodes;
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
    if ((j->columns && !read_columns(j, &err)) || (total && !read_episodes(j, total, &err)))
        return cli_fail(CLI_USAGE, "%s", err.message);
    rf_convert_opts choice = RF_CONVERT_OPTS(.columns = j->names, .episodes = j->numbers,
                                             .episode_count = j->number_count);
    rf_status status =
        rf_convert(j->sources, j->count, &choice, paths[j->count], &j->writing.opts, &err);
    return cli_writing_end(&j->writing, paths[j->count], status, &err);
}

int cli_convert(int argc, char **argv)
{
    static const struct option options[] = {{"columns", required_argument, NULL, 'c'},
                                            {"episodes", required_argument, NULL, 'e'},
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
        if (code == 'c')
            j.columns = optarg;
        else if (code == 'e')
            j.episodes = optarg;
        else if (code == 'L')
            j.layout = optarg;
        else if (code == 'l')
            j.writing.refuses_loss = true;
        else if (code == 's' ? !cli_add_storage_option(&j.storage, optarg, &err)
                             : !cli_writing_option(&j.writing, code, &err))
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
    return status;
}
