#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/index_folder.h"
#include "cli/reading.h"

static const char usage[] =
    "Usage: reelfeed index PATH [OPTIONS]\n"
    "\n"
    "Makes the indexes that opening the dataset needs, and keeps them, so that no later run waits\n"
    "for a scan. If it is stopped, it goes on with the files that are left.\n"
    "\n"
    "  --split NAME   only the files of this split\n"
    "  --to FOLDER    keep them there; readers then need "
    "REELFEED_INDEX_CACHE=FOLDER\n" CLI_READING_USAGE;

typedef struct choices {
    const char *split;
    rf_path folder;
} choices;

static bool take(void *user, int code, rf_error *err)
{
    if (code == 'p') {
        ((choices *)user)->split = optarg;
        return true;
    }
    char *folder;
    if (rf_path_resolve(optarg, &folder, err) != RF_OK)
        return false;
    int result = setenv("REELFEED_INDEX_CACHE", folder, true);
    rf_free(folder);
    return result == 0 || cli_refuse(err, "out of memory");
}

/* A reader does without the folder, but here that would waste the scan. */
static bool prepare(void *user, rf_dataset_opts *opts, rf_error *err)
{
    choices *c = user;
    opts->split = c->split;
    c->folder = rf_index_folder_find();
    return (*c->folder.chars && access(c->folder.chars, W_OK) == 0) ||
           cli_refuse(err, "there is no index folder of yours to write to; give one with --to");
}

static int report(void *user, rf_dataset *dataset, char **arguments)
{
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    printf("%" PRIu64 " episodes and %" PRIu64 " rows. The indexes are in %s\n", info->episodes,
           info->rows, ((const choices *)user)->folder.chars);
    return CLI_OK;
}

int cli_index(int argc, char **argv)
{
    static const struct option options[] = {{"split", required_argument, NULL, 'p'},
                                            {"to", required_argument, NULL, 't'},
                                            CLI_READING_OPTIONS};
    choices c = {0};
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take,
                                   .prepare = prepare,
                                   .user = &c,
                                   .run = report},
                    argc, argv);
}
