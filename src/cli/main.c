#include <string.h>

#include "cli/cli.h"
#include "config/choices.h"

static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"bench", "measure how fast datasets load", cli_bench},
    {"cache", "fill, show or clear the disk cache of decoded frames", cli_cache},
    {"convert", "write datasets in another format, or as one", cli_convert},
    {"index", "scan a dataset's files now, so that no later run has to", cli_index},
    {"inspect", "show a dataset's layout and columns, and what a sample costs", cli_inspect},
    {"preview", "draw an episode or an augmented batch as a PNG", cli_preview},
    {"stats", "give the means, spreads and quantiles of columns", cli_stats},
    {"synth", "write a synthetic dataset to try things on", cli_synth},
    {"verify", "read everything, and list what is damaged", cli_verify},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: reelfeed COMMAND [OPTIONS]\n\nCommands:\n", stream);
    for (size_t i = 0; i < CLI_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'reelfeed COMMAND --help' describes one; 'reelfeed --version' gives the version.\n",
          stream);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return CLI_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("reelfeed %s\n", rf_version());
        return CLI_OK;
    }
    rf_choices choices = {.given = argv[1]};
    for (size_t i = 0; i < CLI_COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
        rf_choices_add(&choices, commands[i].name);
    }
    rf_error err;
    rf_choices_explain(&choices, RF_ERR_ARGUMENT, "command", &err);
    return cli_fail(CLI_USAGE, "%s", err.message);
}

int main(int argc, char **argv)
{
    rf_on_wait(cli_on_wait, NULL);
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(CLI_FAILED, "cannot write the output");
    return status;
}
