/* A camera's videos as one column. Where an episode has as many frames as rows, they go one to one.
 * Otherwise each row's timestamp names its frame. Times are added as doubles, and looked up among
 * the frames' own, so nothing drifts late in a long file. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "column/inline_read.h"
#include "layout/lerobot/lerobot.h"

#define TOLERANCE 0.25 /* of the time between rows */
#define MOST_MISSING_SAMPLES 32

typedef struct episode_span {
    uint64_t file, rows_before; /* in that file */
    double from;                /* NaN if it is not said */
    double to;    /* where its frames end or another's begin; infinite if neither is said */
    bool is_even; /* it lasts as long as its rows */
} episode_span;

typedef struct video {
    rf_source *usual; /* where it lies, unless the storage is Lance */
    rf_video_file file;
    rf_column *column;
    uint64_t rows, episodes;
    double last_row; /* the time that its episodes' last is said to have; 0 if it is not */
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
    double slack = TOLERANCE / f->c->fps, from = isnan(f->span->from) ? 0 : f->span->from;
    if (isfinite(f->span->to) && !(seconds >= -slack && from + seconds < f->span->to - slack))
        return rf_fail(err, RF_ERR_CORRUPT,
                       "%s: the row is at %.4f s, but its episode's frames go from %.4f up to %.4f "
                       "s" RF_TO_READ_UNCHECKED,
                       f->c->videos.items[f->span->file].usual->path, from + seconds, from,
                       f->span->to);
    seconds += from;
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
            shift = rf_row(rows, i) - frame;
        }
        bool is_far =
            i && i < rows.count && rf_row(rows, i) - rf_row(rows, i - 1) > rf_max(f->gop, 1);
        if (i && (i == rows.count || shift != before || is_far)) {
            rf_rows run =
                bound_run(f, rf_rows_between(rows, first, i), rf_row(rows, first) - before);
            run.base += before;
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
                       v->usual->path, info.frames, v->rows);
    /* Whichever frames were lost, those after them would go to other episodes. */
    if (v->episodes > 1 && info.fps > 0 &&
        (double)(info.frames - 1) / info.fps < v->last_row - TOLERANCE / c->fps)
        return rf_fail(
            err, RF_ERR_CORRUPT,
            "%s: it has %" PRIu64
            " frames, but its episodes are said to reach frame %.0f" RF_TO_READ_UNCHECKED,
            v->usual->path, info.frames, v->last_row * info.fps);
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
        rf_source_release(c->videos.items[i].usual);
        rf_column_release(c->videos.items[i].file.blobs);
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
    const json_t *info = rf_lerobot_media_info(feature);
    if (!rf_lerobot_is_depth(feature) || !strstr(rf_json_text(info, "video.pix_fmt"), "12"))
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

/* Takes over the source. */
static rf_status add_video(const builder *b, rf_source *source)
{
    video own = {.usual = source, .file = {.source = source, .id = rf_unique_id()}};
    rf_status status = b->l->lance ? rf_lerobot_lance_video(b->l, source->path, &own.file) : RF_OK;
    if (status == RF_OK && !RF_VEC_APPEND(b->c->videos, &own, 1))
        status = rf_no_memory(b->l->o.err);
    if (status != RF_OK)
        rf_source_release(source);
    else if (own.file.blobs)
        rf_column_retain(own.file.blobs);
    return status;
}

static rf_status add_span(void *user, uint64_t e, rf_source *source)
{
    const builder *b = user;
    const rf_dataset *dataset = b->l->o.dataset;
    camera *c = b->c;
    if (source)
        RF_TRY(add_video(b, source));
    video *v = &c->videos.items[c->videos.count - 1];
    uint64_t row = dataset->episode_rows[e], rows = dataset->lengths[e];
    double from = b->froms ? rf_array_number(b->froms, row) : NAN;
    double frames = b->tos ? (rf_array_number(b->tos, row) - from) * c->fps : NAN;
    c->spans[e] = (episode_span){.file = c->videos.count - 1,
                                 .rows_before = v->rows,
                                 .from = from,
                                 .to = INFINITY,
                                 .is_even = fabs(frames - (double)rows) < 0.5};
    v->episodes += rows > 0;
    c->ends[e] = dataset->starts[e] + rows;
    v->rows += rows;
    return RF_OK;
}

typedef struct start {
    const char *path;
    double from;
    uint64_t episode;
} start;

static int by_file_and_time(const void *first, const void *second)
{
    const start *a = first, *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->from > b->from) - (a->from < b->from);
}

/* Some writers give the time of an episode's last frame for its end. */
static bool are_ends_inclusive(const builder *b)
{
    const rf_dataset *dataset = b->l->o.dataset;
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        double frames =
            (rf_array_number(b->tos, dataset->episode_rows[e]) - b->c->spans[e].from) * b->c->fps;
        if (dataset->lengths[e] && !(fabs(frames + 1 - (double)dataset->lengths[e]) < 0.5))
            return false;
    }
    return true;
}

static rf_status bound_spans(const builder *b)
{
    const rf_dataset *dataset = b->l->o.dataset;
    camera *c = b->c;
    double more = b->tos && are_ends_inclusive(b) ? 1 / c->fps : 0;
    size_t count = 0;
    start *starts = rf_calloc(c->episodes, sizeof *starts);
    if (!starts)
        return rf_no_memory(b->l->o.err);
    for (uint64_t e = 0; e < c->episodes; e++) {
        episode_span *s = &c->spans[e];
        video *v = &c->videos.items[s->file];
        double to = b->tos ? rf_array_number(b->tos, dataset->episode_rows[e]) + more : NAN;
        if (isnan(s->from) || !dataset->lengths[e])
            continue;
        s->to = to > s->from ? to : INFINITY;
        v->last_row = to > s->from ? fmax(v->last_row, to - 1 / c->fps) : v->last_row;
        starts[count++] = (start){v->usual->path, s->from, e};
    }
    qsort(starts, count, sizeof *starts, by_file_and_time);
    for (size_t i = 1; i < count; i++) {
        episode_span *before = &c->spans[starts[i - 1].episode],
                     *own = &c->spans[starts[i].episode];
        if (strcmp(starts[i - 1].path, starts[i].path) != 0)
            continue;
        before->to = fmin(before->to, own->from);
        if (before->from == own->from) /* nothing tells whose the frames are */
            own->to = own->from;
    }
    rf_free(starts);
    return RF_OK;
}

/* The sample's video, or else one of those that follow it. */
static rf_status describe_some_video(const builder *b, const json_t *feature, rf_video_info *out)
{
    const camera *c = b->c;
    const json_t *shape = json_object_get(feature, "shape");
    rf_status status = RF_ERR_NOT_FOUND;
    size_t first = c->spans[b->l->sample].file, left = c->videos.count - first;
    for (size_t i = 0; status == RF_ERR_NOT_FOUND && i < rf_min(left, MOST_MISSING_SAMPLES); i++) {
        size_t file = first + (i + 1 < MOST_MISSING_SAMPLES ? i : left - 1);
        status = rf_opener_describe_video(&b->l->o, &c->videos.items[file].file, out);
    }
    if (c->depths || rf_json_count(json_array_get(shape, 0)) == 3 ||
        rf_json_count(json_array_get(shape, 2)) == 3)
        out->grey_bits = 0;
    if (status == RF_OK)
        rf_opener_settle_grey(&b->l->o, out);
    return status;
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
    if (o->described->check_episodes != RF_OFF)
        RF_TRY(bound_spans(b));
    RF_TRY(describe_some_video(b, feature, &like));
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
    bool may_have_alias = json_object_get(o->dataset->metadata, RF_MODALITY_KEY);
    if (o->opts->columns && !o->described->columns && !may_have_alias && !rf_opener_wants(o, name))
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
                                 "it is listed, but its videos are missing", o->err)
               : rf_opener_skip_unsupported(o, name, status);
}
