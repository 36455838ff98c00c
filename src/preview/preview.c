/* What a preview shows. */
#include <reelfeed/loader.h>
#include <reelfeed/preview.h>
#include <reelfeed/views.h>

#include "base/names.h"
#include "base/opts.h"
#include "os/path.h"
#include "preview/sheet.h"

#define MOST_FRAMES 1024
#define MOST_SIZE 4096
#define MOST_PLOTTED_ROWS 1024
#define MOST_PLOTS 16
#define MOST_LINES 64

typedef struct preview {
    rf_preview_opts opts;
    rf_sheet sheet;
    size_t plots;
    rf_error *err;
} preview;

static rf_status begin(preview *p, const rf_preview_opts *opts, rf_error *err)
{
    *p = (preview){.err = err};
    RF_TRY(rf_opts_read(&p->opts, sizeof p->opts, opts, err));
    p->opts.frames = p->opts.frames ? p->opts.frames : 32;
    p->opts.size = p->opts.size ? p->opts.size : 160;
    return p->opts.frames > MOST_FRAMES || p->opts.size > MOST_SIZE
               ? rf_fail(err, RF_ERR_ARGUMENT,
                         "a preview has at most 1,024 frames, of up to 4,096 pixels a side")
               : RF_OK;
}

static rf_status end(preview *p, rf_status status, uint8_t **png, size_t *png_size)
{
    if (status == RF_OK)
        status = rf_sheet_encode(&p->sheet, png, png_size, p->err);
    rf_sheet_free(&p->sheet);
    return status;
}

/* Counters and masks tell little. */
static bool is_worth_a_plot(const preview *p, const char *name, uint64_t width)
{
    static const char *const endings[] = {"index", "timestamp", "_is_pad", "_mask", "source_id"};
    for (size_t i = 0; i < RF_COUNT_OF(endings); i++)
        if (rf_path_has_suffix(name, endings[i]))
            return false;
    return width && width <= MOST_LINES && p->plots < MOST_PLOTS;
}

/* Up to so many rows, from all through the episode, as (rows, 1, a row). */
static rf_status read_spread(preview *p, rf_dataset *episode, const char *key, uint64_t most,
                             rf_batch **out)
{
    _Static_assert(MOST_PLOTTED_ROWS <= MOST_FRAMES, "the ids have room for both");
    rf_clips *rows;
    rf_clips_opts opts = RF_CLIPS_OPTS(1, .keys_to_load = (const char *[]){key, NULL},
                                       .dense = (const char *[]){NULL});
    RF_TRY(rf_clips_create(episode, &opts, &rows, p->err));
    uint64_t ids[MOST_FRAMES], length = rf_clips_count(rows), count = rf_min(length, most);
    for (uint64_t i = 0; i < count; i++)
        ids[i] = i ? i * (length - 1) / (count - 1) : 0;
    rf_status status = count ? rf_clips_read(rows, ids, count, out, p->err)
                             : rf_fail(p->err, RF_ERR_KEY, "the episode has no rows to draw");
    rf_clips_release(rows);
    return status;
}

static rf_status draw_column(preview *p, rf_dataset *episode, const char *key, uint32_t rank)
{
    rf_batch *batch;
    RF_TRY(read_spread(p, episode, key, rank > 1 ? p->opts.frames : MOST_PLOTTED_ROWS, &batch));
    const rf_array *array = rf_batch_at(batch, 0);
    rf_status status;
    if (array->offsets || !array->bytes || rank > 3)
        status = rf_fail(p->err, RF_ERR_KEY, "'%s' has no images or numbers to draw", key);
    else if (rank > 1)
        status = rf_sheet_add_frames(&p->sheet, array, rank, p->opts.size, p->err);
    else
        status = rf_sheet_add_plot(&p->sheet, array, rf_product(array->shape + 1, array->ndim - 1),
                                   array->shape[0], p->err);
    p->plots += rank <= 1;
    rf_batch_release(batch);
    return status;
}

/* 0 if there is no such column, which reading it will then say. */
static uint32_t rank_of(const rf_dataset *dataset, const char *key)
{
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    for (size_t i = 0; i < info->columns + info->aliases; i++) {
        const rf_column_info *column = i < info->columns
                                           ? rf_dataset_column(dataset, i)
                                           : rf_dataset_alias(dataset, i - info->columns);
        if (strcmp(column->name, key) == 0)
            return column->ndim;
    }
    return 0;
}

static rf_status draw_episode(preview *p, rf_dataset *episode)
{
    const rf_column_info *c;
    for (const char *const *key = p->opts.keys; key && *key; key++)
        RF_TRY(draw_column(p, episode, *key, rank_of(episode, *key)));
    for (size_t i = 0; !p->opts.keys && (c = rf_dataset_column(episode, i)); i++)
        if (c->kind == RF_KIND_IMAGE && c->ndim <= 3)
            RF_TRY(draw_column(p, episode, c->name, c->ndim));
    for (size_t i = 0; !p->opts.keys && (c = rf_dataset_column(episode, i)); i++)
        if (c->kind == RF_KIND_NUMERIC &&
            is_worth_a_plot(p, c->name, rf_product(c->shape, c->ndim)))
            RF_TRY(draw_column(p, episode, c->name, 1));
    return RF_OK;
}

rf_status rf_dataset_preview(rf_dataset *dataset, const rf_preview_opts *opts, uint8_t **png,
                             size_t *png_size, rf_error *err)
{
    preview p;
    rf_dataset *episode;
    RF_TRY(begin(&p, opts, err));
    RF_TRY(rf_dataset_select(dataset, &p.opts.episode, 1, &episode, err));
    rf_status status = draw_episode(&p, episode);
    rf_dataset_release(episode);
    return end(&p, status, png, png_size);
}

static bool is_named(const preview *p, const char *key)
{
    return rf_has_name(p->opts.keys, rf_count_names(p->opts.keys), key);
}

/* Of a batch's images, with their channels first or last, or if they are named without any. 0 for
 * anything else. */
static uint32_t image_rank(const preview *p, const rf_array *array)
{
    if (array->offsets || !array->bytes || array->ndim < 4)
        return 0;
    const uint64_t *last = array->shape + array->ndim - 3;
    bool has_channels = last[0] == 1 || last[0] == 3 || last[2] == 1 || last[2] == 3;
    if (has_channels && rf_product(last, 3) > MOST_LINES)
        return 3;
    return is_named(p, array->name) ? 2 : 0;
}

static rf_status draw_batch(preview *p, const rf_batch *batch)
{
    const rf_array *a;
    for (size_t i = 0; (a = rf_batch_at(batch, i)); i++)
        if (image_rank(p, a) && (!p->opts.keys || is_named(p, a->name)))
            RF_TRY(rf_sheet_add_frames(&p->sheet, a, image_rank(p, a), p->opts.size, p->err));
    for (size_t i = 0; (a = rf_batch_at(batch, i)); i++) {
        if (a->offsets || !a->bytes || image_rank(p, a))
            continue;
        /* With three axes or more, the second is a clip's steps. */
        size_t steps = a->ndim > 2 ? a->shape[1] : 1;
        size_t width = rf_product(a->shape + 1, a->ndim - 1) / steps;
        if (p->opts.keys ? !is_named(p, a->name) : !is_worth_a_plot(p, a->name, width))
            continue;
        RF_TRY(rf_sheet_add_plot(&p->sheet, a, width, steps > 1 ? steps : a->shape[0], p->err));
        p->plots++;
    }
    return RF_OK;
}

/* As many as have about the frames that are asked for. */
static rf_status count_clips(const preview *p, rf_clips *clips, uint32_t *out)
{
    rf_batch *first;
    const rf_array *a;
    uint64_t frames = 1;
    RF_TRY(rf_clips_read(clips, &(uint64_t){0}, 1, &first, p->err));
    for (size_t i = 0; (a = rf_batch_at(first, i)); i++)
        if (image_rank(p, a))
            frames = rf_max(frames, rf_product(a->shape, a->ndim - image_rank(p, a)));
    rf_status status = RF_OK;
    for (const char *const *key = p->opts.keys; key && *key; key++)
        if (!rf_batch_get(first, *key))
            status = rf_fail(p->err, RF_ERR_KEY, "the clips have no key '%s'", *key);
    rf_batch_release(first);
    *out = (uint32_t)((p->opts.frames + frames - 1) / frames);
    return status;
}

rf_status rf_clips_preview(rf_clips *clips, const rf_preview_opts *opts, uint8_t **png,
                           size_t *png_size, rf_error *err)
{
    preview p;
    RF_TRY(begin(&p, opts, err));
    if (!rf_clips_count(clips))
        return rf_fail(err, RF_ERR_KEY, "there are no clips to draw");
    rf_loader_opts loading =
        RF_LOADER_OPTS(.frame_cache = RF_FRAME_CACHE_OFF, .seed = p.opts.seed, .prefetch = 1);
    RF_TRY(count_clips(&p, clips, &loading.batch_size));
    rf_loader *loader;
    rf_batch *batch = NULL;
    RF_TRY(rf_loader_create(clips, &loading, &loader, err));
    rf_status status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err);
    rf_loader_release(loader);
    if (status == RF_OK)
        status = draw_batch(&p, batch);
    rf_batch_release(batch);
    return end(&p, status, png, png_size);
}
