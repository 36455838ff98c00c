#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <spng.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "cli/reading.h"

#define ACROSS 8
#define CLIP_STEPS 4
#define GAP 2
#define MOST_FRAMES 1024

static const char usage[] =
    "Usage: reelfeed preview [OPTIONS] PATH OUT.png\n"
    "\n"
    "Draws frames from all through an episode as a contact sheet; or, with --transforms, a "
    "shuffled\n"
    "batch of clips of 4 steps. What is not uint8 is stretched from black to white.\n"
    "\n"
    "  --column NAME  (default: the first of images)\n"
    "  --episode N    (default 0)\n"
    "  --frames N     the most to draw (default 32)\n"
    "  --size N       the longest that a frame's side is drawn (default 160)\n"
    "  --transforms T a list in YAML\n"
    "  --seed N       (default 0)\n" CLI_READING_USAGE "\n"
    "Example: reelfeed preview pusht.h5 sheet.png --transforms '[random_shift: {padding: 8}, "
    "heavy]'\n";

typedef struct choices {
    const char *column, *transforms;
    uint64_t episode, frames, size, seed;
} choices;

static bool read_episode(rf_dataset *dataset, const choices *c, rf_batch **out, rf_error *err)
{
    rf_dataset *episode = NULL;
    rf_clips *rows = NULL;
    bool ok = rf_dataset_select(dataset, &c->episode, 1, &episode, err) == RF_OK &&
              rf_clips_create(episode,
                              &RF_CLIPS_OPTS(1, .keys_to_load = (const char *[]){c->column, NULL}),
                              &rows, err) == RF_OK;
    uint64_t ids[MOST_FRAMES], length = ok ? rf_clips_count(rows) : 0;
    uint64_t count = length < c->frames ? length : c->frames;
    for (uint64_t i = 0; i < count; i++)
        ids[i] = i ? i * (length - 1) / (count - 1) : 0;
    ok = ok && rf_clips_read(rows, ids, count, out, err) == RF_OK;
    rf_clips_release(rows);
    rf_dataset_release(episode);
    return ok;
}

static bool read_batch(rf_dataset *dataset, const choices *c, rf_batch **out, rf_error *err)
{
    json_t *name = cli_string(c->column);
    char *key = json_dumps(name, JSON_ENCODE_ANY), *transforms = NULL;
    rf_loader_opts opts =
        RF_LOADER_OPTS(.batch_size = (uint32_t)(c->frames + CLIP_STEPS - 1) / CLIP_STEPS,
                       .frame_cache = RF_FRAME_CACHE_OFF, .seed = c->seed, .prefetch = 1);
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    bool ok = (key && (transforms = rf_format("{%s: %s}", key, c->transforms))) ||
              cli_refuse(err, "out of memory");
    opts.transforms = transforms;
    ok = ok &&
         rf_clips_create(
             dataset, &RF_CLIPS_OPTS(CLIP_STEPS, .keys_to_load = (const char *[]){c->column, NULL}),
             &clips, err) == RF_OK &&
         rf_loader_create(clips, &opts, &loader, err) == RF_OK &&
         rf_loader_next(loader, RF_WAIT_FOREVER, out, err) == RF_OK;
    rf_loader_release(loader);
    rf_clips_release(clips);
    json_decref(name);
    free(key);
    rf_free(transforms);
    return ok;
}

/* From (clips, steps, an image) to (frames, H, W, C) of float32. */
static bool shrink(const rf_array *frames, uint64_t size, const rf_array **out, rf_error *err)
{
    const uint64_t *shape = frames->shape;
    if (frames->ndim != 4 && frames->ndim != 5)
        return cli_refuse(err, "'%s' has no images", frames->name);
    uint64_t own[] = {shape[0] * shape[1], shape[2], shape[3], frames->ndim == 5 ? shape[4] : 1};
    const uint64_t *sides = own + (own[3] == 1 || own[3] == 3 ? 1 : 2);
    double scale = fmin((double)size / fmax((double)sides[0], (double)sides[1]), 1);
    char steps[128];
    snprintf(steps, sizeof steps,
             "[cast: {dtype: float32}, resize: {size: [%.0f, %.0f]}, channels_last]",
             fmax((double)sides[0] * scale, 1), fmax((double)sides[1] * scale, 1));
    rf_augmenter *augmenter = NULL;
    bool ok = rf_augmenter_create(steps, NULL, &augmenter, err) == RF_OK &&
              rf_augmenter_apply(augmenter,
                                 &(rf_input){.name = NULL,
                                             .data = frames->data,
                                             .dtype = frames->dtype,
                                             .ndim = 4,
                                             .shape = own},
                                 NULL, out, err) == RF_OK;
    rf_augmenter_free(augmenter);
    return ok;
}

static void draw(uint8_t *sheet, size_t width, const rf_array *small, bool is_levels)
{
    const float *values = small->data;
    size_t count = small->bytes / sizeof *values, channels = small->shape[3];
    size_t height = small->shape[1], across = small->shape[2];
    float low = is_levels ? 0 : INFINITY, high = is_levels ? 255 : -INFINITY;
    for (size_t i = 0; !is_levels && i < count; i++) {
        low = isfinite(values[i]) ? fminf(low, values[i]) : low;
        high = isfinite(values[i]) ? fmaxf(high, values[i]) : high;
    }
    for (size_t pixel = 0; pixel < count / channels; pixel++) {
        size_t frame = pixel / across / height;
        size_t y = frame / ACROSS * (height + GAP) + pixel / across % height;
        size_t x = frame % ACROSS * (across + GAP) + pixel % across;
        for (size_t c = 0; c < 3; c++) {
            float level = (values[pixel * channels + c % channels] - low) / (high - low) * 255;
            sheet[(y * width + x) * 3 + c] = (uint8_t)rintf(fminf(fmaxf(level, 0), 255));
        }
    }
}

static bool write_sheet(const char *path, const rf_array *small, bool is_levels, rf_error *err)
{
    size_t frames = small->shape[0];
    size_t width = (frames < ACROSS ? frames : ACROSS) * (small->shape[2] + GAP) - GAP;
    size_t height = (frames + ACROSS - 1) / ACROSS * (small->shape[1] + GAP) - GAP;
    struct spng_ihdr header = {.width = (uint32_t)width,
                               .height = (uint32_t)height,
                               .bit_depth = 8,
                               .color_type = SPNG_COLOR_TYPE_TRUECOLOR};
    uint8_t *sheet = calloc(width * height, 3);
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    FILE *file = sheet && encoder ? fopen(path, "wb") : NULL;
    if (file)
        draw(sheet, width, small, is_levels);
    bool ok =
        file && !spng_set_png_file(encoder, file) && !spng_set_ihdr(encoder, &header) &&
        !spng_encode_image(encoder, sheet, width * height * 3, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
    ok = (!file || fclose(file) == 0) && ok;
    ok = ok || cli_refuse(err, "%s: %s", path, strerror(errno));
    spng_ctx_free(encoder);
    free(sheet);
    return ok;
}

static int run(void *user, rf_dataset *dataset, char **arguments)
{
    choices *c = user;
    const char *suffix = strrchr(*arguments, '.');
    if (!suffix || strcasecmp(suffix, ".png") != 0) /* a slip must not overwrite a dataset */
        return cli_fail(CLI_USAGE, "the sheet's name must end in .png");
    const rf_column_info *column;
    for (size_t i = 0; !c->column && (column = rf_dataset_column(dataset, i)); i++)
        c->column = column->kind == RF_KIND_IMAGE && column->ndim == 3 ? column->name : NULL;
    if (!c->column)
        return cli_fail(CLI_FAILED, "the dataset has no column of images");
    rf_batch *batch = NULL;
    const rf_array *small = NULL;
    rf_error err;
    bool ok = (c->transforms ? read_batch : read_episode)(dataset, c, &batch, &err) &&
              shrink(rf_batch_at(batch, 0), c->size, &small, &err) && small &&
              write_sheet(*arguments, small, rf_batch_at(batch, 0)->dtype == RF_UINT8, &err);
    rf_array_release(small);
    rf_batch_release(batch);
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
