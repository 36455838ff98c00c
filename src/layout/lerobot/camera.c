/* A camera's videos as one column. Where an episode has as many frames as rows, they go one to one.
 * Otherwise each row's timestamp names its frame. Times are added as doubles, and looked up among
 * the frames' own, so nothing drifts late in a long file. */
#include <inttypes.h>
#include <math.h>

#include "column/inline_read.h"
#include "layout/lerobot/lerobot.h"

#define TOLERANCE 0.25 /* of the time between rows */

typedef struct episode_span {
    uint64_t file, rows_before; /* in that file */
    double from;                /* NaN if it is not said */
    bool is_even;               /* it lasts as long as its rows */
} episode_span;

typedef struct video {
    rf_video_file file;
    rf_column *column;
    uint64_t rows;
} video;

typedef struct camera {
    rf_column column;
    double fps;
    uint64_t episodes, *ends;
    episode_span *spans;
    RF_VEC(video) videos;
    rf_column *timestamps;
    float *depths; /* by level; NULL for colour */
} camera;

/* Rows of one episode, and how they find their frames. */
typedef struct frame_search {
    const camera *c;
    const episode_span *span;
    uint64_t first_row, end_row; /* of the episode */
    uint64_t gop;                /* the file's longest */
    const double *times;         /* of the wanted rows; NULL if all rows are evenly spaced */
    rf_plan *plan;
} frame_search;

static rf_status frame_at(const frame_search *f, double seconds, uint64_t *out, rf_error *err)
{
    seconds += isnan(f->span->from) ? 0 : f->span->from;
    return rf_video_frame_at(&f->c->videos.items[f->span->file].file, f->plan, seconds, f->c->fps,
                             TOLERANCE, out, err);
}

static bool has_frame(const frame_search *f, uint64_t row, uint64_t frame)
{
    uint64_t found;
    return frame_at(f, (double)(row - f->first_row) / f->c->fps, &found, NULL) == RF_OK &&
           found == frame;
}

/* Narrows the run's bounds to the rows around it that are seen to go one to one with frames too, so
 * that a frame which is offered is never taken for another row's. */
static rf_rows bound_run(const frame_search *f, rf_rows run, uint64_t first_frame)
{
    uint64_t reach = f->gop, row = rf_row(run, 0), low = row, high = row;
    if (f->times || !f->plan->sink->ops->offer)
        return rf_rows_within(run, row, row);
    while (low > f->first_row && row - low < reach &&
           has_frame(f, low - 1, first_frame - (row - low) - 1))
        low--;
    while (high < rf_min(f->end_row, rf_row(run, run.count - 1) + reach) &&
           has_frame(f, high, first_frame + high - row))
        high++;
    return rf_rows_within(run, low, high);
}

/* Locates runs of rows that lie near each other, and as far from their frames. */
static rf_status add_frames(const frame_search *f, rf_rows rows, rf_error *err)
{
    const rf_column *frames = f->c->videos.items[f->span->file].column;
    uint64_t shift = 0, before = 0;
    for (size_t first = 0, i = 0; i <= rows.count; i++, before = shift) {
        if (i < rows.count) {
            uint64_t frame;
            f->plan->blame = &rows.ids[i];
            RF_TRY(frame_at(
                f, f->times ? f->times[i] : (double)(rf_row(rows, i) - f->first_row) / f->c->fps,
                &frame, err));
            shift = rows.ids[i] - frame;
        }
        bool is_far = i && i < rows.count && rows.ids[i] - rows.ids[i - 1] > rf_max(f->gop, 1);
        if (i && (i == rows.count || shift != before || is_far)) {
            rf_rows run = bound_run(f, rf_rows_between(rows, first, i), rows.ids[first] - before);
            run.base = before;
            RF_TRY(frames->ops->locate(frames, run, f->plan, err));
            first = i;
        }
    }
    return RF_OK;
}

static rf_status locate_episode(const camera *c, uint64_t e, rf_rows rows, rf_plan *plan,
                                rf_error *err)
{
    const episode_span *s = &c->spans[e];
    const video *v = &c->videos.items[s->file];
    uint64_t first_row = e ? c->ends[e - 1] : 0;
    rf_video_info info;
    plan->blame = rows.ids;
    RF_TRY(rf_video_describe(&v->file, plan, &info, err));
    if (isnan(s->from) && info.frames == v->rows) {
        rows = rf_rows_within(rows, first_row, c->ends[e]);
        rows.base += first_row - s->rows_before;
        return v->column->ops->locate(v->column, rows, plan, err);
    }
    if (isnan(s->from) && v->rows != c->ends[e] - first_row)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: it has %" PRIu64 " frames for %" PRIu64
                       " rows, and nothing says where its episodes begin",
                       v->file.source->path, info.frames, v->rows);
    rf_scratch scratch = {0};
    double *times = NULL;
    rf_status status =
        s->is_even || !c->timestamps
            ? RF_OK
            : rf_read_numbers_inline(plan, c->timestamps, rows, &scratch, &times, err);
    frame_search search = {.c = c,
                           .span = s,
                           .first_row = first_row,
                           .end_row = c->ends[e],
                           .gop = info.longest_gop,
                           .times = times,
                           .plan = plan};
    if (status == RF_OK)
        status = add_frames(&search, rows, err);
    rf_scratch_free(&scratch, plan->index);
    return status;
}

static rf_status camera_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const camera *c = (const camera *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t e = rf_rows_run(rows, first, c->ends, c->episodes, &end);
        RF_TRY(rf_note_miss(locate_episode(c, e, rf_rows_between(rows, first, end), plan, err),
                            &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static void camera_describe(const rf_column *column, rf_text *text)
{
    const camera *c = (const camera *)column;
    c->videos.items->column->ops->describe(c->videos.items->column, text);
    rf_text_add(text, ", in %zu file%s", c->videos.count, c->videos.count == 1 ? "" : "s");
}

static void camera_destroy(rf_column *column)
{
    camera *c = (camera *)column;
    for (size_t i = 0; i < c->videos.count; i++) {
        rf_column_release(c->videos.items[i].column);
        rf_source_release(c->videos.items[i].file.source);
    }
    rf_column_release(c->timestamps);
    rf_free(c->videos.items);
    rf_free(c->ends);
    rf_free(c->spans);
    rf_free(c->depths);
    rf_free(c);
}

static double setting(const json_t *info, const char *key, double otherwise)
{
    const json_t *value = json_object_get(info, key);
    return rf_json_number(value, otherwise);
}

/* The writer spreads metres over the levels, evenly or by their logarithm. Single precision gives
 * the values that LeRobot's reader does. */
static void fill_depths(const json_t *info, bool in_metres, float *depths)
{
    double least = setting(info, "video.depth_min", 0.01),
           most = setting(info, "video.depth_max", 10);
    double shift = setting(info, "video.shift", 3.5);
    bool is_log = !json_is_false(json_object_get(info, "video.use_log"));
    double low = is_log ? log(least + shift) : least, high = is_log ? log(most + shift) : most;
    for (unsigned level = 0; level < RF_VIDEO_LEVELS; level++) {
        float value = (float)level * (float)((high - low) / (RF_VIDEO_LEVELS - 1));
        value += (float)low;
        value =
            fminf(fmaxf(is_log ? expf(value) - (float)shift : value, (float)least), (float)most);
        depths[level] = in_metres ? value : fminf(nearbyintf(value * 1000), UINT16_MAX);
    }
}

/* Older sets have the mark too, on ordinary pictures of depth. */
static rf_status set_depths(camera *c, const rf_opener *o, const json_t *feature)
{
    const json_t *info =
        json_object_get(feature, json_object_get(feature, "info") ? "info" : "video_info");
    bool is_marked = json_is_true(json_object_get(info, "is_depth_map")) ||
                     json_is_true(json_object_get(info, "video.is_depth_map"));
    if (!is_marked || !strstr(rf_json_text(info, "video.pix_fmt"), "12"))
        return RF_OK;
    if (!(c->depths = rf_calloc(RF_VIDEO_LEVELS, sizeof *c->depths)))
        return rf_no_memory(o->err);
    fill_depths(info, o->described->depth_unit == RF_METRES, c->depths);
    return RF_OK;
}

typedef struct builder {
    const rf_lerobot *l;
    camera *c;
    const rf_array *froms, *tos;
} builder;

static rf_status add_span(void *user, uint64_t e, rf_source *source)
{
    const builder *b = user;
    const rf_dataset *dataset = b->l->o.dataset;
    camera *c = b->c;
    if (source && !RF_VEC_APPEND(c->videos,
                                 (&(video){.file = {.source = source, .id = rf_unique_id()}}), 1)) {
        rf_source_release(source);
        return rf_no_memory(b->l->o.err);
    }
    video *v = &c->videos.items[c->videos.count - 1];
    uint64_t row = dataset->episode_rows[e], rows = dataset->lengths[e];
    double from = b->froms ? rf_array_number(b->froms, row) : NAN;
    double frames = b->tos ? (rf_array_number(b->tos, row) - from) * c->fps : NAN;
    c->spans[e] =
        (episode_span){c->videos.count - 1, v->rows, from, fabs(frames - (double)rows) < 0.5};
    c->ends[e] = dataset->starts[e] + rows;
    v->rows += rows;
    return RF_OK;
}

static rf_status fill(builder *b, const char *name, const json_t *feature)
{
    static const rf_column_ops ops = {.locate = camera_locate,
                                      .decode = NULL,
                                      .describe = camera_describe,
                                      .destroy = camera_destroy};
    const rf_opener *o = &b->l->o;
    camera *c = b->c;
    rf_video_info like;
    if (!c->ends || !c->spans)
        return rf_no_memory(o->err);
    RF_TRY(set_depths(c, o, feature));
    RF_TRY(rf_lerobot_episode_numbers(b->l, name, "from_timestamp", &b->froms));
    RF_TRY(rf_lerobot_episode_numbers(b->l, name, "to_timestamp", &b->tos));
    RF_TRY(rf_lerobot_walk_files(b->l, name, add_span, b));
    RF_TRY(rf_opener_describe_video(o, &c->videos.items[c->spans[b->l->sample].file].file, &like));
    for (video *v = c->videos.items; v < c->videos.items + c->videos.count; v++)
        RF_TRY(rf_video_column_create(&v->file, 0, &like, c->depths, &v->column, o->err));
    rf_column_init_like(&c->column, &ops, c->videos.items->column);
    c->column.rows = c->ends[c->episodes - 1];
    /* Its tables are pinned while its frames are planned. */
    c->column.unit_bytes = rf_add(c->column.unit_bytes, rf_mul(like.frames, 128));
    return RF_OK;
}

rf_status rf_lerobot_add_camera(const rf_lerobot *l, const char *name, const json_t *feature)
{
    const rf_opener *o = &l->o;
    uint64_t episodes = o->dataset->info.episodes;
    if (o->opts->columns && !o->described->columns &&
        !rf_has_name(o->opts->columns, rf_count_names(o->opts->columns), name))
        return RF_OK;
    builder b = {.l = l, .c = rf_malloc(sizeof(camera))};
    if (!b.c)
        return rf_no_memory(o->err);
    *b.c = (camera){.column = {0},
                    .fps = o->dataset->info.fps,
                    .episodes = episodes,
                    .ends = rf_calloc(episodes, sizeof(uint64_t)),
                    .spans = rf_calloc(episodes, sizeof(episode_span)),
                    .timestamps = l->timestamps ? rf_column_retain(l->timestamps) : NULL};
    rf_status status = fill(&b, name, feature);
    rf_array_release(b.froms);
    rf_array_release(b.tos);
    if (status == RF_OK) {
        RF_TRY(rf_opener_add(o, name, &b.c->column));
        /* As in LeRobot's own samples. */
        rf_named_columns_find(&o->dataset->columns, name)->drops_lone_axis = true;
        return RF_OK;
    }
    camera_destroy(&b.c->column);
    return status == RF_ERR_NOT_FOUND
               ? rf_dataset_skip(o->dataset, name, RF_SKIP_MISFIT,
                                 "it is listed, but its first video is missing", o->err)
               : rf_opener_skip_unsupported(o, name, status);
}
