#include "cli/reading.h"

static bool show_progress(void *bar, uint64_t done, uint64_t total)
{
    cli_progress_show(bar, done, total);
    return true;
}

int cli_read(const cli_reading *command, int argc, char **argv)
{
    cli_storage storage = {0};
    rf_error err;
    cli_progress bar = {0};
    rf_dataset_opts opts = RF_DATASET_OPTS(.storage_options = storage.options,
                                           .on_progress = show_progress, .user = &bar);
    for (int code; (code = getopt_long(argc, argv, ":h", command->options, NULL)) != -1;) {
        if (code == 'l')
            opts.layout = optarg;
        else if (code == 'h')
            return fputs(command->usage, stdout) < 0;
        else if (code == '?' || code == ':')
            return cli_bad_option(argv, code, command->options);
        else if (code == 's' ? !cli_add_storage_option(&storage, optarg, &err)
                             : !command->take(command->user, code, &err))
            return cli_fail(CLI_USAGE, "%s", err.message);
    }
    int more = argc - optind - 1;
    if (more < command->least || more > command->most)
        return cli_fail(CLI_USAGE, "too %s arguments; see 'reelfeed %s --help'",
                        more < command->least ? "few" : "many", argv[0]);
    if (command->prepare && !command->prepare(command->user, &opts, &err))
        return cli_fail(CLI_FAILED, "%s", err.message);
    rf_dataset *dataset;
    rf_status opened = rf_dataset_open(argv[optind], &opts, &dataset, &err);
    cli_progress_clear(&bar);
    if (opened != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    int status = command->run(command->user, dataset, argv + optind + 1);
    rf_dataset_release(dataset);
    return status;
}
