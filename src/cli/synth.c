#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/synth_scene.h"
#include "cli/writing.h"

static const char usage[] =
    "Usage: reelfeed synth [OPTIONS] PATH\n"
    "\n"
    "Writes a PushT-like dataset of moving shapes, with the columns pixels, action and proprio.\n"
    "The same options give the same data. HDF5 is stored as stable-worldmodel stores it.\n"
    "\n"
    "  --episodes N        (default 20)\n"
    "  --length N          mean rows of an episode (default 125)\n"
    "  --size N            width and height of a frame (default 224)\n"
    "  --seed N            (default 0)\n"
    "  --compression NAME  of HDF5: none (default), or blosc with 100 frames a "
    "chunk\n" CLI_WRITING_USAGE "\n"
    "Examples:\n"
    "  reelfeed synth pusht.h5 --episodes 160 --compression blosc\n"
    "  reelfeed synth pusht --format video\n";

typedef struct settings {
    uint64_t episodes, length, size, seed;
    cli_writing writing;
} settings;

static rf_status add_episode(rf_writer *writer, const settings *s, uint64_t episode, rf_error *err)
{
    uint64_t rows = scene_episode_length(s->seed, episode, s->length),
             frame_bytes = s->size * s->size * 3;
    scene *steps = calloc(rows, sizeof *steps);
    float(*action)[2] = calloc(rows, sizeof *action), (*proprio)[4] = calloc(rows, sizeof *proprio);
    uint8_t *pixels = calloc(rows, frame_bytes);
    rf_status status = RF_ERR_NOMEM;
    if (steps && action && proprio && pixels) {
        scene_play(s->seed, episode, steps, rows);
        for (uint64_t i = 0; i < rows; i++) {
            scene_draw(&steps[i], pixels + i * frame_bytes, (int)s->size);
            memcpy(action[i], steps[i].action, sizeof *action);
            memcpy(proprio[i], steps[i].proprio, sizeof *proprio);
        }
        rf_input columns[] = {{.name = "pixels",
                               .data = pixels,
                               .dtype = RF_UINT8,
                               .ndim = 4,
                               .shape = (uint64_t[]){rows, s->size, s->size, 3}},
                              {.name = "action",
                               .data = action,
                               .dtype = RF_FLOAT32,
                               .ndim = 2,
                               .shape = (uint64_t[]){rows, 2}},
                              {.name = "proprio",
                               .data = proprio,
                               .dtype = RF_FLOAT32,
                               .ndim = 2,
                               .shape = (uint64_t[]){rows, 4}},
                              {0}};
        status = rf_writer_add(writer, columns, NULL, err);
    } else {
        cli_refuse(err, "an episode does not fit in memory");
    }
    free(steps);
    free(action);
    free(proprio);
    free(pixels);
    return status;
}

static int write_dataset(const char *path, settings *s)
{
    rf_writer_opts opts = s->writing.opts;
    opts.flags |= RF_WRITER_ATOMIC | RF_WRITER_NO_CHECKSUMS;
    opts.on_loss = NULL; /* there is no original to lose anything of */
    opts.on_progress = NULL;
    bool is_named = strlen(path) >= 6 && strcmp(path + strlen(path) - 6, ".lance") == 0;
    opts.format = opts.format || is_named || opts.mode == RF_WRITE_APPEND ? opts.format : "hdf5";
    rf_writer *writer = NULL;
    rf_error err;
    rf_status status = rf_writer_create(path, &opts, &writer, &err);
    for (uint64_t e = 0; status == RF_OK && e < s->episodes; e++) {
        bool goes_on =
            cli_writing_progress(&s->writing, e, s->episodes) || cli_refuse(&err, "stopped");
        status = goes_on ? add_episode(writer, s, e, &err) : RF_ERR_CANCELLED;
    }
    if (status == RF_OK)
        status = rf_writer_close(writer, &err);
    rf_writer_release(writer);
    return cli_writing_end(&s->writing, path, status, &err);
}

static bool read_option(int code, settings *s, rf_error *err)
{
    rf_writer_opts *opts = &s->writing.opts;
    switch (code) {
    case 'e':
        return cli_parse_count("--episodes", optarg, 1, 10000000, &s->episodes, err);
    case 'l':
        return cli_parse_count("--length", optarg, 1, 10000000, &s->length, err);
    case 'z':
        return cli_parse_count("--size", optarg, 1, 1024, &s->size, err);
    case 's':
        return cli_parse_count("--seed", optarg, 0, UINT64_MAX, &s->seed, err);
    case 'c':
        opts->codec = optarg;
        if (strcmp(optarg, "blosc") != 0)
            return strcmp(optarg, "none") == 0 ||
                   cli_refuse(err, "--compression must be none or blosc, not '%s'", optarg);
        opts->chunk_rows = opts->chunk_rows ? opts->chunk_rows : 100;
        return true;
    default:
        return cli_writing_option(&s->writing, code, err);
    }
}

int cli_synth(int argc, char **argv)
{
    static const struct option options[] = {{"episodes", required_argument, NULL, 'e'},
                                            {"length", required_argument, NULL, 'l'},
                                            {"size", required_argument, NULL, 'z'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"compression", required_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            CLI_WRITING_OPTIONS,
                                            {0}};
    settings s = {.episodes = 20, .length = 125, .size = 224};
    rf_error err;
    cli_writing_begin(&s.writing);
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout) < 0;
        if (code == ':' || code == '?')
            return cli_bad_option(argv, code, options);
        if (!read_option(code, &s, &err))
            return cli_fail(CLI_USAGE, "%s", err.message);
    }
    if (optind + 1 != argc)
        return cli_fail(CLI_USAGE, "synth takes one path; see 'reelfeed synth --help'");
    return write_dataset(argv[optind], &s);
}
