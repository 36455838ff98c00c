#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "cli/reading.h"
#include "config/choices.h"
#include "config/json.h"

#define BATCH_ROWS 32

static const char usage[] =
    "Usage: reelfeed cache fill [OPTIONS] PATH [COLUMN...]\n"
    "       reelfeed cache show [--dir FOLDER] [--json]\n"
    "       reelfeed cache clear [--dir FOLDER]\n"
    "\n"
    "Fills the disk cache with a dataset's decoded frames, in their order; shows how much it "
    "holds; or\n"
    "removes its frames. By default it is filled with all columns of images.\n"
    "\n"
    "  --dir FOLDER   the cache (default: $REELFEED_FRAME_CACHE)\n"
    "  --size SIZE    the most that it may hold (default: half the free space)\n"
    "  --transforms Y YAML with a list for each column, as the loader will have it\n"
    "  --json         print JSON\n" CLI_READING_USAGE "\n"
    "Example: reelfeed cache fill pusht-video --dir frames --transforms 'pixels: [resize: {size: "
    "96}]'\n";

typedef struct choices {
    const char *folder, *transforms;
    uint64_t size;
    bool as_json;
} choices;

static bool take_option(void *user, int code, rf_error *err)
{
    choices *c = user;
    if (code == 'd')
        c->folder = optarg;
    else if (code == 't')
        c->transforms = optarg;
    else if (code == 'j')
        c->as_json = true;
    else
        return rf_parse_bytes(optarg, &c->size, err) == RF_OK;
    return true;
}

static bool has_folder(const choices *c)
{
    if (c->folder && *c->folder)
        return true;
    cli_fail(CLI_USAGE, "give --dir, or set REELFEED_FRAME_CACHE");
    return false;
}

static int show(const choices *c, const rf_loader_stats *filled)
{
    rf_frame_folder_usage held = RF_FRAME_FOLDER_USAGE_INIT;
    rf_error err;
    if (rf_frame_folder_measure(c->folder, &held, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    if (c->as_json) {
        cli_print_json(json_pack("{so sI sI so*}", "folder", cli_string(c->folder), "bytes",
                                 (json_int_t)held.bytes, "files", (json_int_t)held.files,
                                 "frames_decoded",
                                 filled ? json_integer((json_int_t)filled->frames_decoded) : NULL));
        return CLI_OK;
    }
    if (filled)
        printf("Decoded %" PRIu64 " frames; %" PRIu64 " were there already.\n",
               filled->frames_decoded, filled->frame_folder_hits);
    cli_print_plain(stdout, c->folder);
    printf(": %s in %" PRIu64 " files\n", cli_format_size(held.bytes).text, held.files);
    return CLI_OK;
}

static rf_status load_all(rf_clips *clips, const choices *c, rf_loader_stats *stats, rf_error *err)
{
    rf_loader_opts opts = RF_LOADER_OPTS(.batch_size = BATCH_ROWS, .shuffle = RF_SHUFFLE_NONE,
                                         .flags = RF_LOADER_FILLS_FOLDER, .frame_folder = c->folder,
                                         .frame_folder_size = c->size);
    rf_loader *loader;
    rf_status status = rf_loader_create(clips, &opts, &loader, err);
    if (status != RF_OK)
        return status;
    cli_progress bar = {0};
    rf_batch *batch;
    for (uint64_t done = 1;
         (status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK; done++) {
        rf_batch_release(batch);
        cli_progress_show(&bar, done, rf_loader_length(loader));
    }
    cli_progress_clear(&bar);
    if (status == RF_END)
        status = rf_loader_get_stats(loader, stats, err);
    rf_loader_release(loader);
    return status;
}

/* A loader's transforms also name columns that are not being filled, which are left out here. */
static bool transforms_of(const char *const *keys, rf_dataset *dataset, const char *given,
                          char **out, rf_error *err)
{
    json_t *tree;
    if (rf_yaml_parse(given, strlen(given), &tree, err) != RF_OK)
        return false;
    const rf_column_info *column;
    for (size_t i = 0; (column = rf_dataset_column(dataset, i)); i++)
        if (!rf_has_name(keys, rf_count_names(keys), column->name))
            json_object_del(tree, column->name);
    *out = json_dumps(tree, JSON_ENCODE_ANY);
    json_decref(tree);
    return *out || cli_refuse(err, "out of memory");
}

static int fill(void *user, rf_dataset *dataset, char **columns)
{
    const choices *c = user;
    if (!has_folder(c))
        return CLI_USAGE;
    const char **images = calloc(rf_dataset_describe(dataset)->columns + 1, sizeof *images);
    if (!images)
        return cli_fail(CLI_FAILED, "out of memory");
    const rf_column_info *column;
    for (size_t i = 0, count = 0; (column = rf_dataset_column(dataset, i)); i++)
        if (column->kind == RF_KIND_IMAGE)
            images[count++] = column->name;
    const char *const *keys = *columns ? (const char *const *)columns : images;
    char *transforms = NULL;
    rf_clips *clips = NULL;
    rf_loader_stats stats = RF_LOADER_STATS_INIT;
    rf_error err;
    bool ok = (*keys || cli_refuse(&err, "it has no column of images")) &&
              (!c->transforms || transforms_of(keys, dataset, c->transforms, &transforms, &err));
    rf_clips_opts opts = RF_CLIPS_OPTS(.keys_to_load = keys, .transforms = transforms);
    ok = ok && rf_clips_create(dataset, &opts, &clips, &err) == RF_OK &&
         load_all(clips, c, &stats, &err) == RF_OK;
    rf_clips_release(clips);
    free(transforms);
    free(images);
    if (!ok)
        return cli_fail(CLI_FAILED, "%s", err.message);
    if (!stats.all_frames_bytes)
        return cli_fail(
            CLI_OK,
            "these frames are neither compressed nor remote, so a cache would save nothing");
    int status = show(c, &stats);
    return stats.is_frame_folder_full
               ? cli_fail(CLI_FAILED, "the cache is full, and has only some of the frames")
               : status;
}

static const struct option options[] = {{"dir", required_argument, NULL, 'd'},
                                        {"size", required_argument, NULL, 'z'},
                                        {"transforms", required_argument, NULL, 't'},
                                        {"json", no_argument, NULL, 'j'},
                                        CLI_READING_OPTIONS};

static int show_or_clear(choices *c, bool clears, int argc, char **argv)
{
    rf_error err;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout) < 0;
        if (code == '?' || code == ':')
            return cli_bad_option(argv, code, options);
        if (code != 'd' && code != 'j')
            return cli_fail(CLI_USAGE, "'%s' takes only --dir and --json", argv[0]);
        take_option(c, code, &err);
    }
    if (optind < argc)
        return cli_fail(CLI_USAGE, "'%s' takes no arguments; name the cache with --dir", argv[0]);
    if (!has_folder(c))
        return CLI_USAGE;
    if (clears && rf_frame_folder_clear(c->folder, &err) != RF_OK)
        return cli_fail(CLI_FAILED, "%s", err.message);
    return show(c, NULL);
}

int cli_cache(int argc, char **argv)
{
    static const char *const verbs[] = {"fill", "show", "clear", NULL};
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        fputs(usage, argc < 2 ? stderr : stdout);
        return argc < 2 ? CLI_USAGE : CLI_OK;
    }
    choices c = {.folder = getenv("REELFEED_FRAME_CACHE")};
    size_t verb;
    rf_error err;
    if (rf_choose_word(verbs, argv[1], "action", &verb, &err) != RF_OK)
        return cli_fail(CLI_USAGE, "%s", err.message);
    if (verb)
        return show_or_clear(&c, verb == 2, argc - 1, argv + 1);
    argv[1] = argv[0]; /* for the messages */
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take_option,
                                   .user = &c,
                                   .most = INT_MAX,
                                   .run = fill},
                    argc - 1, argv + 1);
}
