#include "cli/writing.h"
#include "config/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = true;
}

static bool on_loss(void *writing, const char *message)
{
    const cli_writing *w = writing;
    if (!w->refuses_loss)
        cli_fail(CLI_OK, "note: %s", message);
    return !w->refuses_loss;
}

bool cli_writing_progress(void *writing, uint64_t done, uint64_t total)
{
    cli_writing *w = writing;
    cli_progress_show(&w->bar, done, total);
    return !interrupted;
}

static bool on_wait(void *unused, const char *outage)
{
    return cli_on_wait(NULL, outage) && !interrupted;
}

void cli_writing_begin(cli_writing *w)
{
    *w = (cli_writing){
        .opts = RF_WRITER_OPTS(.on_loss = on_loss, .on_progress = cli_writing_progress, .user = w)};
    /* The first signal has the staged files cleared away, and a second ends the program. */
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    rf_on_wait(on_wait, NULL);
    signal(SIGXFSZ, SIG_IGN);
}

static bool read_number(const char *name, uint32_t most, uint32_t *out, rf_error *err)
{
    uint64_t value = 0;
    bool ok = cli_parse_count(name, optarg, 1, most, &value, err);
    *out = (uint32_t)value;
    return ok;
}

static bool read_rate(double *out, rf_error *err)
{
    rf_option_spec spec = {.name = "--fps", .read = rf_option_number, .least = 1e-9, .most = 1e9};
    return rf_option_read_text(&spec, optarg, out, err) == RF_OK;
}

bool cli_writing_option(cli_writing *w, int code, rf_error *err)
{
    rf_writer_opts *opts = &w->opts;
    switch (code) {
    case 'F':
        opts->format = optarg;
        return true;
    case 'C':
        opts->codec = optarg;
        return true;
    case 'N':
        opts->flags |= RF_WRITER_NO_CHECKSUMS;
        return true;
    case 'Q':
        return read_number("--quality", 100, &opts->quality, err);
    case 'G':
        return read_number("--gop", 1 << 24, &opts->gop, err);
    case 'P':
        return read_rate(&opts->exact_fps, err);
    case 'R':
        return read_number("--chunk-rows", UINT32_MAX, &opts->chunk_rows, err);
    case 'T':
        return read_number("--threads", 1024, &opts->threads, err);
    default:
        if (opts->mode != RF_WRITE_ERROR)
            return cli_refuse(err, "give one of --append and --overwrite");
        opts->mode = code == 'A' ? RF_WRITE_APPEND : RF_WRITE_OVERWRITE;
        return true;
    }
}

int cli_writing_end(const cli_writing *w, const char *path, rf_status status, rf_error *err)
{
    cli_progress_clear(&w->bar);
    rf_dataset *dataset = NULL;
    uint64_t bytes;
    if (status == RF_OK)
        status = rf_dataset_open(path, NULL, &dataset, err);
    if (status == RF_OK)
        status = rf_dataset_stored_bytes(dataset, &bytes, err);
    if (status == RF_OK) {
        const rf_dataset_info *info = rf_dataset_describe(dataset);
        printf("Wrote %s: %" PRIu64 " episodes, %" PRIu64 " rows, %s\n", path, info->episodes,
               info->rows, cli_format_size(bytes).text);
    }
    rf_dataset_release(dataset);
    if (status == RF_OK)
        return CLI_OK;
    return cli_fail(CLI_FAILED, "%s%s", err->message,
                    status == RF_ERR_EXISTS && w->opts.mode == RF_WRITE_ERROR
                        ? " (--append, --overwrite)"
                        : "");
}
