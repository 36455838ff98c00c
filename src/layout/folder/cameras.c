/* From recordings to columns. A recording has a frame for each row, and may have one more, of what
 * the last action led to. Diffusion Policy's are at a higher rate than its rows. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "column/files.h"
#include "column/remap.h"
#include "column/texts.h"
#include "layout/folder/folder.h"

typedef struct camera {
    const rf_opener *o;
    const rf_recordings *recordings;
    const char *name;
    rf_recording **of_episode;
    rf_video_info *like;
    uint64_t *frames; /* each row's, where that is by its time; else NULL */
    bool is_next;     /* the column at hand begins at each second frame */
} camera;

static const char *path_of(const camera *c, const rf_recording *r)
{
    return c->recordings->files.items[r->first]->path;
}

static bool is_one_to_one(const rf_recording *r, uint64_t rows)
{
    return r->frames == RF_UNKNOWN || r->frames - rows <= 1;
}

/* RF_DECLINED unless every row has a frame at its time. Its recorder starts both at once. */
static rf_status find_frames_by_time(camera *c, const rf_recording *r)
{
    const rf_dataset *dataset = c->o->dataset;
    const rf_column *clock = rf_dataset_column_named(dataset, "timestamp", false);
    uint64_t start = dataset->starts[r->episode], rows = dataset->lengths[r->episode];
    const rf_array *times;
    if (strcmp(dataset->info.layout, "replay-buffer") != 0 || !clock ||
        !rf_column_is_one_number(clock) || !(r->info.fps > 0))
        return RF_DECLINED;
    if (!c->frames && !(c->frames = rf_calloc(rf_dataset_extent(dataset), sizeof *c->frames)))
        return rf_no_memory(c->o->err);
    RF_TRY(rf_dataset_read_rows(dataset, "timestamp", clock, start, rows, &times, c->o->err));
    bool fits = true;
    for (uint64_t i = 0; fits && i < rows; i++) {
        double frame = round((rf_array_number(times, i) - rf_array_number(times, 0)) * r->info.fps);
        fits = frame >= 0 && frame < (double)r->frames;
        c->frames[start + i] = fits ? (uint64_t)frame : 0;
    }
    rf_array_release(times);
    return fits ? RF_OK : RF_DECLINED;
}

/* Fills in `reason` if the camera cannot be a column. `longer` counts those with a frame more. */
static rf_status check(camera *c, const rf_recording *first, uint64_t *longer, rf_text *reason)
{
    const rf_dataset *dataset = c->o->dataset;
    if (rf_dataset_column_named(dataset, c->name, false))
        rf_text_add(reason, "%s would take the name of an array", path_of(c, first));
    for (uint64_t e = 0; !*reason->chars && e < dataset->info.episodes; e++) {
        rf_recording *r = c->of_episode[e];
        uint64_t rows = dataset->lengths[e];
        if (!rows) {
            ++*longer;
        } else if (!r || !r->video.source != !first->video.source) {
            rf_text_add(reason, "episode %" PRIu64 " has nothing like %s", e, path_of(c, first));
        } else if (is_one_to_one(r, rows)) {
            *longer += r->frames == rows + 1;
        } else {
            rf_status status = find_frames_by_time(c, r);
            if (status != RF_DECLINED)
                RF_TRY(status);
            else
                rf_text_add(reason, "%s has %" PRIu64 " frames for %" PRIu64 " rows", path_of(c, r),
                            r->frames, rows);
        }
        if (!c->like && rows && r && r->frames != RF_UNKNOWN)
            c->like = &r->info;
    }
    if (!c->like && !*reason->chars)
        rf_text_add(reason, "%s cannot be read, nor any like it", path_of(c, first));
    return RF_OK;
}

static rf_status make_video(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const camera *c = user;
    const rf_recording *r = c->of_episode[e];
    uint64_t rows = c->o->dataset->lengths[e], first = c->is_next;
    rf_column *whole;
    if (!rows)
        return RF_OK;
    bool is_timed = !is_one_to_one(r, rows);
    rf_video_info own = r->frames == RF_UNKNOWN ? *c->like : r->info;
    own.grey_bits = c->like->grey_bits;
    RF_TRY(rf_video_column_create(&r->video, is_timed ? r->frames : first + rows, &own, NULL,
                                  &whole, err));
    rf_status status = is_timed
                           ? rf_remap_column_create(whole, c->frames + c->o->dataset->starts[e],
                                                    NULL, rows, out, err)
                           : rf_remap_column_create(whole, &first, &rows, 1, out, err);
    rf_column_release(whole);
    return status;
}

static rf_status add_images(const camera *c, const char *name)
{
    const rf_opener *o = c->o;
    json_t *paths = json_array();
    bool ok = paths;
    for (uint64_t e = 0; e < o->dataset->info.episodes; e++)
        for (uint64_t i = 0; ok && i < o->dataset->lengths[e]; i++) {
            const rf_item *frame =
                c->recordings->files.items[c->of_episode[e]->first + c->is_next + i];
            ok = json_array_append_new(paths, json_string_nocheck(frame->path)) == 0;
        }
    rf_column *names = NULL, *files;
    rf_status status =
        ok ? rf_texts_column_create(paths, NULL, json_array_size(paths), &names, o->err)
           : rf_no_memory(o->err);
    json_decref(paths);
    if (status == RF_OK)
        status = rf_listed_files_column_create(o->dataset->source, names, NULL, &files, o->err);
    rf_column_release(names);
    RF_TRY(status);
    return rf_opener_add_bytes(o, name, files, (rf_image_reading){0});
}

static rf_status add_column(const camera *c, const char *name, bool is_video)
{
    rf_column *column;
    if (!is_video)
        return add_images(c, name);
    RF_TRY(rf_opener_join(c->o, make_video, c, &column));
    return rf_opener_add(c->o, name, column);
}

static rf_status add_storage(const camera *c, const rf_recording *r)
{
    const rf_source *root = c->o->dataset->source;
    rf_source *source =
        r->video.source
            ? rf_source_retain(r->video.source)
            : rf_source_create(
                  root, "%s",
                  rf_path_parent(rf_path_of("%s/%s", root->path, path_of(c, r)).chars).chars);
    return rf_dataset_add_storage(c->o->dataset, source, c->o->err);
}

rf_status rf_set_video_clock(rf_dataset *dataset, uint64_t episode, const rf_video_file *file,
                             const rf_video_info *info, rf_error *err)
{
    uint64_t number = rf_dataset_number_of(dataset, episode), rows = dataset->lengths[episode];
    while (dataset->video_clocks.count <= number)
        if (!RF_VEC_APPEND(dataset->video_clocks, &(rf_video_clock){0}, 1))
            return rf_no_memory(err);
    rf_video_clock *clock = &dataset->video_clocks.items[number];
    if (clock->fps > 0 || clock->times)
        return RF_OK;
    clock->fps = info->fps;
    return clock->fps > 0 || rows < 2
               ? RF_OK
               : rf_video_times_column_create(file, rows, &clock->times, err);
}

static rf_status add_camera(camera *c, rf_recording *const *own, size_t count, size_t *added)
{
    const rf_opener *o = c->o;
    rf_path next = rf_path_of("next_%s", c->name);
    rf_text reason = {0};
    uint64_t longer = 0, with_rows = 0;
    for (size_t i = 0; i < count; i++) {
        if (c->of_episode[own[i]->episode] && !*reason.chars)
            rf_text_add(&reason, "%s and %s are of one episode",
                        path_of(c, c->of_episode[own[i]->episode]), path_of(c, own[i]));
        c->of_episode[own[i]->episode] = own[i];
        for (size_t file = 0; file < own[i]->count; file++)
            c->recordings->files.items[own[i]->first + file]->is_used = true;
    }
    if (!rf_opener_wants(o, c->name) && !rf_opener_wants(o, next.chars))
        return rf_dataset_skip(o->dataset, c->name, RF_SKIP_EXPECTED, "it was not asked for",
                               o->err);
    RF_TRY(check(c, own[0], &longer, &reason));
    if (*reason.chars)
        return rf_dataset_skip(o->dataset, c->name, RF_SKIP_MISFIT, reason.chars, o->err);
    rf_opener_settle_grey(o, c->like);
    RF_TRY(add_column(c, c->name, own[0]->video.source));
    c->is_next = true;
    for (uint64_t e = 0; e < o->dataset->info.episodes; e++)
        with_rows += o->dataset->lengths[e] > 0;
    if (longer == o->dataset->info.episodes &&
        !rf_dataset_column_named(o->dataset, next.chars, false))
        RF_TRY(add_column(c, next.chars, own[0]->video.source));
    else if (longer > o->dataset->info.episodes - with_rows)
        rf_dataset_note(o->dataset,
                        "left out the last frame of '%s' in episodes that have one more than rows",
                        c->name);
    for (size_t i = 0; i < count; i++) {
        const rf_recording *r = own[i];
        RF_TRY(add_storage(c, r));
        if (r->video.source && r->frames != RF_UNKNOWN &&
            is_one_to_one(r, o->dataset->lengths[r->episode]))
            RF_TRY(rf_set_video_clock(o->dataset, r->episode, &r->video, &r->info, o->err));
    }
    ++*added;
    return RF_OK;
}

/* A camera's episodes lie end to end, so the other columns' must. */
static rf_status pack_columns(const rf_opener *o)
{
    for (size_t i = 0; i < o->dataset->columns.count; i++) {
        rf_named_column *named = &o->dataset->columns.items[i];
        rf_column *packed;
        RF_TRY(rf_dataset_pack_column(o->dataset, named->column, false, &packed, o->err));
        rf_named_column_replace(named, packed);
    }
    rf_dataset_pack_episodes(o->dataset);
    return RF_OK;
}

static int by_camera(const void *first, const void *second)
{
    const rf_recording *a = *(rf_recording *const *)first, *b = *(rf_recording *const *)second;
    int order = rf_natural_compare(a->camera, b->camera);
    return order ? order : (a > b) - (a < b);
}

rf_status rf_add_cameras(const rf_opener *o, rf_recordings *recordings, size_t *added)
{
    uint64_t episodes = o->dataset->info.episodes;
    size_t count = 0;
    rf_recording **sorted = rf_calloc(recordings->all.count + episodes, sizeof(rf_recording *));
    if (!sorted)
        return rf_no_memory(o->err);
    for (size_t i = 0; i < recordings->all.count; i++)
        if (recordings->all.items[i].camera)
            sorted[count++] = &recordings->all.items[i];
    qsort((void *)sorted, count, sizeof(rf_recording *), by_camera);
    rf_status status = count ? pack_columns(o) : RF_OK;
    for (size_t first = 0, end = 1; status == RF_OK && first < count; first = end++) {
        camera c = {.o = o,
                    .recordings = recordings,
                    .name = sorted[first]->camera,
                    .of_episode = sorted + count};
        while (end < count && strcmp(sorted[end]->camera, c.name) == 0)
            end++;
        status = add_camera(&c, sorted + first, end - first, added);
        for (size_t i = first; i < end; i++)
            c.of_episode[sorted[i]->episode] = NULL;
        rf_free(c.frames);
    }
    rf_free((void *)sorted);
    return status;
}
