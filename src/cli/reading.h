/* The command line of the commands that read one dataset. */
#ifndef RF_CLI_READING_H
#define RF_CLI_READING_H

#include <getopt.h>

#include "cli/cli.h"

#define CLI_READING_USAGE                                                                          \
    "  --layout L     the name of a layout, or a YAML file that describes one\n" CLI_STORAGE_USAGE

/* These end a command's table of options. */
// clang-format off
#define CLI_READING_OPTIONS \
    {"layout", required_argument, NULL, 'l'}, {"storage", required_argument, NULL, 's'}, \
    {"help", no_argument, NULL, 'h'}, {0}
// clang-format on

typedef struct cli_reading {
    const char *usage;
    const struct option *options;
    bool (*take)(void *user, int code, rf_error *err); /* an option of the command's own */
    /* Optional: completes the options for opening. */
    bool (*prepare)(void *user, rf_dataset_opts *opts, rf_error *err);
    void *user;
    int least, most; /* of the arguments after the path */
    /* Gets those, which end with NULL, and gives the exit status. */
    int (*run)(void *user, rf_dataset *dataset, char **arguments);
} cli_reading;

int cli_read(const cli_reading *command, int argc, char **argv);

#endif
