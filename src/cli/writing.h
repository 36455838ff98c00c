/* What convert and synth share: their options, their progress bar and Ctrl-C. */
#ifndef RF_CLI_WRITING_H
#define RF_CLI_WRITING_H

#include "cli/cli.h"

#define CLI_WRITING_USAGE                                                                          \
    "  --format NAME       hdf5, lance, lance_video, video, folder, lerobot or lerobot-v2\n"       \
    "                      (default: by the suffix)\n"                                             \
    "  --append            add to the dataset if it exists\n"                                      \
    "  --overwrite         replace it, once the new one is complete\n"                             \
    "  --codec NAME        hdf5: none or blosc. lance, folder: jpeg or png.\n"                     \
    "                      lance_video, video: h264, hevc, av1 or vp9.\n"                          \
    "                      lerobot: those, png or jpeg (default: the first)\n"                     \
    "  --quality N         1 to 100 (default 95 for JPEG, 65 for video)\n"                         \
    "  --gop N             frames to a key frame (default 4)\n"                                    \
    "  --fps N             rows a second (default: the source's; else videos play at 25)\n"        \
    "  --chunk-rows N      frames to an HDF5 chunk (default 1)\n"                                  \
    "  --no-checksums      in HDF5\n"                                                              \
    "  --threads N         (default: all cores)\n"

// clang-format off
#define CLI_WRITING_OPTIONS \
    {"format", required_argument, NULL, 'F'}, {"append", no_argument, NULL, 'A'}, \
    {"overwrite", no_argument, NULL, 'O'}, {"codec", required_argument, NULL, 'C'}, \
    {"quality", required_argument, NULL, 'Q'}, {"gop", required_argument, NULL, 'G'}, \
    {"fps", required_argument, NULL, 'P'}, {"chunk-rows", required_argument, NULL, 'R'}, \
    {"no-checksums", no_argument, NULL, 'N'}, {"threads", required_argument, NULL, 'T'}
// clang-format on

typedef struct cli_writing {
    rf_writer_opts opts;
    bool refuses_loss;
    cli_progress bar;
} cli_writing;

void cli_writing_begin(cli_writing *w);

/* For one of CLI_WRITING_OPTIONS. */
bool cli_writing_option(cli_writing *w, int code, rf_error *err);

/* Draws the bar, if stderr is a terminal. False after Ctrl-C. */
bool cli_writing_progress(void *writing, uint64_t done, uint64_t total);

/* Says how it went, and returns the exit status. */
int cli_writing_end(const cli_writing *w, const char *path, rf_status status, rf_error *err);

#endif
