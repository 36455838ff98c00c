#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/synth_hdf5.h"

static const char usage[] =
    "Usage: reelfeed synth [OPTIONS] PATH\n"
    "\n"
    "Writes a PushT-like dataset of moving shapes, with the columns pixels, action and proprio,\n"
    "as HDF5 in stable-worldmodel's layout. The same options give the same data.\n"
    "\n"
    "  --episodes N        (default 20)\n"
    "  --length N          mean rows of an episode (default 125)\n"
    "  --size N            width and height of a frame (default 224)\n"
    "  --seed N            (default 0)\n"
    "  --compression NAME  none, a frame a chunk (default); or blosc, 100 frames a chunk\n"
    "  --overwrite         replace PATH if it exists\n"
    "\n"
    "Example: reelfeed synth pusht.h5 --episodes 160 --compression blosc\n";

/* The file takes its name only once it is complete. */
static int write_dataset(const char *path, const synth_settings *settings, bool overwrite)
{
    struct stat info;
    if (!overwrite && lstat(path, &info) == 0)
        return cli_fail(CLI_FAILED, "%s exists; add --overwrite to replace it", path);
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s.%d.partial", path, getpid()) >= (int)sizeof partial)
        return cli_fail(CLI_FAILED, "the path is too long");
    uint64_t rows;
    errno = 0;
    if (!synth_write_hdf5(partial, settings, &rows) || stat(partial, &info) != 0 ||
        rename(partial, path) != 0) {
        cli_fail(CLI_FAILED, "cannot write %s: %s", path,
                 errno ? strerror(errno) : "libhdf5 failed");
        unlink(partial);
        return CLI_FAILED;
    }
    printf("Wrote %s: %" PRIu64 " episodes, %" PRIu64 " frames, %s\n", path, settings->episodes,
           rows, cli_format_size((uint64_t)info.st_size).text);
    return CLI_OK;
}

static bool read_option(int code, synth_settings *s, rf_error *err)
{
    switch (code) {
    case 'e':
        return cli_parse_count("--episodes", optarg, 1, 10000000, &s->episodes, err);
    case 'l':
        return cli_parse_count("--length", optarg, 1, 10000000, &s->length, err);
    case 'z':
        return cli_parse_count("--size", optarg, 1, 1024, &s->size, err);
    case 's':
        return cli_parse_count("--seed", optarg, 0, UINT64_MAX, &s->seed, err);
    default:
        s->blosc = strcmp(optarg, "blosc") == 0;
        return s->blosc || strcmp(optarg, "none") == 0 ||
               cli_refuse(err, "--compression must be none or blosc, not '%s'", optarg);
    }
}

int cli_synth(int argc, char **argv)
{
    static const struct option options[] = {{"episodes", required_argument, NULL, 'e'},
                                            {"length", required_argument, NULL, 'l'},
                                            {"size", required_argument, NULL, 'z'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"compression", required_argument, NULL, 'c'},
                                            {"overwrite", no_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    synth_settings settings = {.episodes = 20, .length = 125, .size = 224};
    bool overwrite = false;
    rf_error err;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout) < 0;
        if (code == ':' || code == '?')
            return cli_bad_option(argv, code);
        if (code == 'o')
            overwrite = true;
        else if (!read_option(code, &settings, &err))
            return cli_fail(CLI_USAGE, "%s", err.message);
    }
    if (optind + 1 != argc)
        return cli_fail(CLI_USAGE, "synth takes one path; see 'reelfeed synth --help'");
    return write_dataset(argv[optind], &settings, overwrite);
}
