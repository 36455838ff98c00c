/* Datasets at a steady rate. Several are put on one timeline, and then merged. */
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "base/opts.h"
#include "base/wait.h"
#include "column/resampled.h"
#include "dataset/clock.h"
#include "dataset/view.h"

typedef struct member {
    rf_clock_reader reader;
    rf_clock clock; /* of the episode at hand */
    double zero;
    rf_timeline *timeline;
} member;

typedef struct resampling {
    rf_resample_opts opts;
    rf_dataset *const *datasets;
    size_t count;
    member *members;
    rf_dataset **views;
    rf_error *err;
} resampling;

static rf_status check_key(const resampling *r, const char *name)
{
    const rf_named_column *named;
    for (size_t i = 1; i < r->count; i++)
        if (rf_dataset_column_named(r->datasets[i], name, false))
            return RF_OK;
    return rf_dataset_find(r->datasets[0], name, &named, r->err);
}

static rf_status check_opts(const resampling *r)
{
    const rf_resample_opts *opts = &r->opts;
    if (!(opts->fps > 0 && opts->fps <= 1e9) || !(opts->clock_fps >= 0 && opts->clock_fps <= 1e9) ||
        !(opts->clock_unit >= 0 && opts->clock_unit <= 1e9))
        return rf_fail(r->err, RF_ERR_ARGUMENT,
                       "an fps and a unit must be above 0, and at most 1e9");
    if (opts->clock_fps > 0 && (opts->clock || opts->clock_unit > 0))
        return rf_fail(r->err, RF_ERR_ARGUMENT, "a clock has a column or an fps, but not both");
    if ((unsigned)opts->between > RF_BETWEEN_LINEAR)
        return rf_fail(r->err, RF_ERR_ARGUMENT, "slerp and sums are for columns that are named");
    if (opts->clock)
        RF_TRY(check_key(r, opts->clock));
    for (const rf_key_between *key = opts->keys; key && key->column; key++) {
        RF_TRY(check_key(r, key->column));
        if ((unsigned)key->between > RF_BETWEEN_SUM)
            return rf_fail(r->err, RF_ERR_ARGUMENT,
                           "a choice for '%s' is unknown to reelfeed " RF_VERSION, key->column);
    }
    for (size_t i = 1; i < r->count; i++)
        if (r->datasets[i]->info.episodes != r->datasets[0]->info.episodes)
            return rf_fail(r->err, RF_ERR_ARGUMENT, "%s does not have as many episodes as %s",
                           r->datasets[i]->info.path, r->datasets[0]->info.path);
    return RF_OK;
}

/* Timestamps share an axis. An episode that has none begins with the earliest that has. */
static void count_from_earliest(const resampling *r)
{
    double earliest = INFINITY;
    for (size_t i = 0; i < r->count; i++)
        earliest = fmin(earliest, r->members[i].zero);
    for (member *m = r->members; m < r->members + r->count; m++)
        m->zero = isnan(m->zero) ? 0 : m->zero - earliest;
}

/* The ticks cover the time in which all have rows. */
static rf_status add_episode(const resampling *r, uint64_t e)
{
    double from = 0, to = INFINITY, slack = 0;
    bool is_empty = false;
    for (member *m = r->members; m < r->members + r->count; m++)
        RF_TRY(rf_clock_read(&m->reader, e, &m->clock, &m->zero, r->err));
    count_from_earliest(r);
    for (const member *m = r->members; m < r->members + r->count; m++) {
        from = fmax(from, m->zero);
        to = fmin(to, m->zero + rf_clock_duration(&m->clock));
        /* A steady clock's rounding is behind it, but for that of its start. */
        slack = fmax(slack, m->clock.times || r->count > 1 ? m->clock.slack : 0);
        is_empty |= !m->clock.rows;
    }
    double ticks = is_empty ? 0 : floor((to - from + slack) * r->opts.fps + 1e-6) + 1;
    if (!is_empty && !(ticks >= 1 && ticks <= (double)RF_MAX_MARKED_ROWS))
        return rf_fail(r->err, RF_ERR_ARGUMENT,
                       ticks >= 1 ? "episode %" PRIu64 " would have over 2^32 rows: it lasts %g s"
                                  : "in episode %" PRIu64 ", one dataset ends %g s before another "
                                    "begins, so their timestamps are not of one clock",
                       e, fabs(to - from));
    for (size_t i = 0; i < r->count; i++) {
        member *m = &r->members[i];
        m->clock.slack = fmax(m->clock.slack, slack);
        RF_TRY(rf_timeline_add(m->timeline, r->datasets[i]->starts[e], &m->clock, from - m->zero,
                               r->opts.fps, (uint64_t)ticks, r->err));
    }
    return rf_check_in(NULL, r->err);
}

static rf_key_between choice_for(const resampling *r, const rf_named_column *named)
{
    const rf_column *column = named->column;
    for (const rf_key_between *key = r->opts.keys; key && key->column; key++)
        if (strcmp(key->column, named->info.name) == 0)
            return (rf_key_between){
                NULL, !key->between && key->geometry ? RF_BETWEEN_LINEAR : key->between,
                key->geometry};
    bool can_blend = rf_dtype_is_float(column->dtype) && !column->is_variable &&
                     column->row_bytes && !rf_column_has_frames(column);
    return (rf_key_between){.between = r->opts.between != RF_BETWEEN_LINEAR || can_blend
                                           ? r->opts.between
                                           : RF_BETWEEN_LATEST};
}

static rf_status add_column(const resampling *r, size_t i, const rf_named_column *from)
{
    rf_dataset *view = r->views[i];
    const char *name = from->info.name;
    rf_key_between choice = choice_for(r, from);
    rf_column *column;
    rf_status status = rf_resampled_column_create(from->column, r->members[i].timeline,
                                                  choice.between, choice.geometry, &column, r->err);
    if (status != RF_OK) {
        rf_error_prefix(r->err, "'%s'", name);
        return status;
    }
    /* The stored statistics are not those of sums. */
    status = choice.between == RF_BETWEEN_SUM
                 ? rf_named_columns_add_like(&view->columns, name, column, from, r->err)
                 : rf_view_add_from(view, name, column, 0, from, r->err);
    rf_column_release(column);
    if (status == RF_OK && i && rf_is_clock_name(name, &r->opts))
        view->columns.items[view->columns.count - 1].is_attribute = true;
    return status;
}

static rf_status set_rate(rf_dataset *view, double fps, rf_error *err)
{
    view->is_resampled = true;
    view->info.fps = fps;
    json_t *info = json_object_get(view->metadata, "info");
    if (!json_object_get(info, "fps"))
        return RF_OK;
    RF_TRY(rf_dataset_set_metadata(view, "info", info = json_copy(info), err));
    json_t *rate = fps == floor(fps) ? json_integer((json_int_t)fps) : json_real(fps);
    return json_object_set_new(info, "fps", rate) == 0 ? RF_OK : rf_no_memory(err);
}

static rf_status fill_view(const resampling *r, size_t i)
{
    rf_dataset *dataset = r->datasets[i];
    const uint64_t *ends = r->members[i].timeline->ends;
    RF_TRY(rf_view_begin_like(dataset, NULL, dataset->info.episodes, &r->views[i], r->err));
    rf_dataset *view = r->views[i];
    for (uint64_t e = 0; e < view->info.episodes; e++)
        view->lengths[e] = ends[e] - (e ? ends[e - 1] : 0);
    rf_dataset_pack_episodes(view);
    for (size_t c = 0; c < dataset->columns.count; c++)
        RF_TRY(add_column(r, i, &dataset->columns.items[c]));
    return set_rate(view, r->opts.fps, r->err);
}

static rf_status resample(const resampling *r, rf_dataset **out)
{
    uint64_t episodes = r->datasets[0]->info.episodes;
    RF_TRY(check_opts(r));
    for (size_t i = 0; i < r->count; i++) {
        r->members[i].reader = (rf_clock_reader){.dataset = r->datasets[i], .opts = &r->opts};
        if (!(r->members[i].timeline = rf_timeline_create(episodes)))
            return rf_no_memory(r->err);
    }
    for (uint64_t e = 0; e < episodes; e++)
        RF_TRY(add_episode(r, e));
    for (size_t i = 0; i < r->count; i++) {
        rf_status status = fill_view(r, i);
        rf_dataset *view = r->views[i];
        r->views[i] = NULL;
        RF_TRY(rf_view_end(view, status, &r->views[i], r->err));
    }
    if (r->count > 1)
        return rf_dataset_merge(r->views, r->count, out, r->err);
    *out = rf_dataset_retain(r->views[0]);
    return RF_OK;
}

rf_status rf_dataset_resample(rf_dataset *const *datasets, size_t count,
                              const rf_resample_opts *opts, rf_dataset **out, rf_error *err)
{
    resampling r = {.datasets = datasets, .count = count, .err = err};
    RF_TRY(rf_opts_read(&r.opts, sizeof r.opts, opts, err));
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "there are no datasets");
    r.members = rf_calloc(count, sizeof *r.members);
    r.views = rf_calloc(count, sizeof(rf_dataset *));
    rf_status status = r.members && r.views ? resample(&r, out) : rf_no_memory(err);
    for (size_t i = 0; r.members && r.views && i < count; i++) {
        rf_clock_reader_free(&r.members[i].reader);
        rf_timeline_release(r.members[i].timeline);
        rf_dataset_release(r.views[i]);
    }
    rf_free(r.members);
    rf_free((void *)r.views);
    return status;
}
