#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "cli/reading.h"

#define CLIP_STEPS 4
#define MOST_FRAMES 1024

static const char usage[] =
    "Usage: reelfeed preview [OPTIONS] PATH OUT.png\n"
    "\n"
    "Draws an episode: frames from all through it for each camera, and plots of its numbers.\n"
    "With --transforms it draws the cameras of a shuffled batch of clips of 4 steps. What is not\n"
    "uint8 is stretched from black to white.\n"
    "\n"
    "  --column NAME  only this one\n"
    "  --episode N    (default 0)\n"
    "  --frames N     the most to draw of each camera (default 32)\n"
    "  --size N       the longest that a frame's side is drawn (default 160)\n"
    "  --transforms T a list in YAML\n"
    "  --seed N       (default 0)\n" CLI_READING_USAGE "\n"
    "Example: reelfeed preview pusht.h5 sheet.png --transforms '[random_shift: {padding: 8}, "
    "heavy]'\n";

typedef struct choices {
    const char *column, *transforms;
    uint64_t episode, frames, size, seed;
} choices;

/* The same list for each key, as YAML for rf_free. NULL if memory ran out. */
static char *for_each_key(const char *const *keys, const char *list)
{
    char *all = rf_strdup("");
    for (; all && *keys; keys++) {
        json_t *name = cli_string(*keys);
        char *key = json_dumps(name, JSON_ENCODE_ANY);
        char *longer = key ? rf_format("%s%s: %s\n", all, key, list) : NULL;
        json_decref(name);
        free(key);
        rf_free(all);
        all = longer;
    }
    return all;
}

static bool make_clips(rf_dataset *dataset, const choices *c, const char **keys, rf_clips **out,
                       rf_error *err)
{
    const rf_column_info *column;
    for (size_t i = 0, count = 0; !c->column && (column = rf_dataset_column(dataset, i)); i++)
        if (column->kind == RF_KIND_IMAGE && column->ndim == 3)
            keys[count++] = column->name;
    if (!*keys)
        return cli_refuse(err, "the dataset has no column of images");
    char *transforms = for_each_key(keys, c->transforms);
    rf_clips_opts opts = RF_CLIPS_OPTS(CLIP_STEPS, .keys_to_load = keys, .transforms = transforms);
    bool ok = transforms ? rf_clips_create(dataset, &opts, out, err) == RF_OK
                         : cli_refuse(err, "out of memory");
    rf_free(transforms);
    return ok;
}

static bool write_file(const char *path, const uint8_t *png, size_t size, rf_error *err)
{
    FILE *file = fopen(path, "wb");
    bool ok = file && fwrite(png, 1, size, file) == size;
    ok = (!file || fclose(file) == 0) && ok;
    return ok || cli_refuse(err, "%s: %s", path, strerror(errno));
}

static int run(void *user, rf_dataset *dataset, char **arguments)
{
    const choices *c = user;
    const char *suffix = strrchr(*arguments, '.');
    if (!suffix || strcasecmp(suffix, ".png") != 0) /* a slip must not overwrite a dataset */
        return cli_fail(CLI_USAGE, "the sheet's name must end in .png");
    const char **keys = calloc(rf_dataset_describe(dataset)->columns + 1, sizeof *keys);
    if (!keys)
        return cli_fail(CLI_FAILED, "out of memory");
    *keys = c->column;
    rf_preview_opts opts =
        RF_PREVIEW_OPTS(.keys = c->column ? keys : NULL, .episode = c->episode, .seed = c->seed,
                        .frames = (uint32_t)c->frames, .size = (uint32_t)c->size);
    rf_clips *clips = NULL;
    uint8_t *png = NULL;
    size_t size = 0;
    rf_error err;
    bool ok = c->transforms ? make_clips(dataset, c, keys, &clips, &err) &&
                                  rf_clips_preview(clips, &opts, &png, &size, &err) == RF_OK
                            : rf_dataset_preview(dataset, &opts, &png, &size, &err) == RF_OK;
    ok = ok && write_file(*arguments, png, size, &err);
    rf_clips_release(clips);
    free(png);
    free((void *)keys);
    return ok ? CLI_OK : cli_fail(CLI_FAILED, "%s", err.message);
}

static bool take_option(void *user, int code, rf_error *err)
{
    choices *c = user;
    switch (code) {
    case 'e':
        return cli_parse_count("--episode", optarg, 0, UINT32_MAX, &c->episode, err);
    case 'f':
        return cli_parse_count("--frames", optarg, 1, MOST_FRAMES, &c->frames, err);
    case 'z':
        return cli_parse_count("--size", optarg, 4, 4096, &c->size, err);
    case 'r':
        return cli_parse_count("--seed", optarg, 0, UINT64_MAX, &c->seed, err);
    default:
        *(code == 'c' ? &c->column : &c->transforms) = optarg;
        return true;
    }
}

int cli_preview(int argc, char **argv)
{
    static const struct option options[] = {{"column", required_argument, NULL, 'c'},
                                            {"episode", required_argument, NULL, 'e'},
                                            {"frames", required_argument, NULL, 'f'},
                                            {"size", required_argument, NULL, 'z'},
                                            {"transforms", required_argument, NULL, 't'},
                                            {"seed", required_argument, NULL, 'r'},
                                            CLI_READING_OPTIONS};
    choices c = {.frames = 32, .size = 160};
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take_option,
                                   .user = &c,
                                   .least = 1,
                                   .most = 1,
                                   .run = run},
                    argc, argv);
}
