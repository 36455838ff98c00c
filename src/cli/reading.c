#include "cli/reading.h"

int cli_read(const cli_reading *command, int argc, char **argv)
{
    cli_storage storage = {0};
    rf_error err;
    rf_dataset_opts opts = RF_DATASET_OPTS(.storage_options = storage.options);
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
    rf_dataset *dataset;
    if (rf_dataset_open(argv[optind], &opts, &dataset, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    int status = command->run(command->user, dataset, argv + optind + 1);
    rf_dataset_release(dataset);
    return status;
}
