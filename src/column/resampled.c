/* A column that takes whole rows hands them to the inner one all at once, with a map, so that a
 * video still decodes them in one pass. Any other is worked out inline. */
#include "column/resampled.h"

#include <math.h>

#include "column/derived.h"
#include "column/missing.h"
#include "column/spots.h"

/* A tick that is half way between two rows goes to the earlier, whatever the rounding. */
#define NEARLY_HALF (0.5 - 1e-6)

typedef struct resampled_column {
    rf_column column;
    rf_column *inner;
    rf_timeline *timeline;
    rf_between between;
    rf_geometry geometry;
} resampled_column;

static uint64_t first_tick(const rf_timeline *timeline, uint64_t episode)
{
    return episode ? timeline->ends[episode - 1] : 0;
}

static uint64_t episode_of(const rf_timeline *timeline, uint64_t row)
{
    return rf_first_above(timeline->ends, timeline->episodes, row);
}

/* The inner row of one of ours, which is in this episode. */
static uint64_t pick(const resampled_column *r, uint64_t episode, uint64_t row)
{
    const rf_ticks *ticks = &r->timeline->ticks[episode];
    double place = rf_tick_place(ticks, row - first_tick(r->timeline, episode));
    place += r->between == RF_BETWEEN_NEAREST ? NEARLY_HALF : 0;
    return ticks->start + rf_min((uint64_t)place, ticks->rows - 1);
}

/* The episode's first row that has this inner one or a later, or else its end. */
static uint64_t first_from(const resampled_column *r, uint64_t episode, uint64_t inner_row)
{
    uint64_t low = first_tick(r->timeline, episode), high = r->timeline->ends[episode];
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (pick(r, episode, middle) < inner_row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool map_back(const rf_row_map *map, uint64_t inner_row, uint64_t *row)
{
    const resampled_column *r = (const resampled_column *)map->column;
    uint64_t episode = episode_of(r->timeline, rf_row(map->outer, 0));
    *row = first_from(r, episode, inner_row);
    return *row < r->timeline->ends[episode] && pick(r, episode, *row) == inner_row;
}

static rf_status locate_episode(const resampled_column *r, uint64_t episode, rf_rows rows,
                                rf_plan *plan, rf_error *err)
{
    const rf_ticks *ticks = &r->timeline->ticks[episode];
    rf_row_map *map;
    plan->blame = rows.ids;
    RF_TRY(rf_scratch_take(&plan->maps, plan->index, sizeof *map + rows.count * sizeof(uint64_t),
                           (void *)&map, err));
    *map = (rf_row_map){.column = &r->column, .outer = rows, .back = map_back};
    for (size_t i = 0; i < rows.count; i++)
        map->rows[i] = pick(r, episode, rf_row(rows, i));
    rf_rows mapped = {.ids = rows.ids,
                      .count = rows.count,
                      .low = ticks->start,
                      .high = ticks->start + ticks->rows,
                      .map = map};
    bool missed = false;
    /* Batches ask for no row twice, since they go by rf_column_first_alike. Inline reads may. */
    for (size_t first = 0, end = 1; first < rows.count && !plan->index->wanted; first = end++) {
        while (end < rows.count && map->rows[end] != map->rows[end - 1])
            end++;
        RF_TRY(rf_note_miss(
            r->inner->ops->locate(r->inner, rf_rows_between(mapped, first, end), plan, err),
            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status picked_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const resampled_column *r = (const resampled_column *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t e = rf_rows_run(rows, first, r->timeline->ends, r->timeline->episodes, &end);
        RF_TRY(rf_note_miss(locate_episode(r, e, rf_rows_between(rows, first, end), plan, err),
                            &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static const rf_column *picked_inner(const rf_column *column, uint64_t *row)
{
    const resampled_column *r = (const resampled_column *)column;
    *row = pick(r, episode_of(r->timeline, *row), *row);
    return r->inner;
}

static uint64_t picked_repeats(const rf_column *column, uint64_t row)
{
    const resampled_column *r = (const resampled_column *)column;
    uint64_t episode = episode_of(r->timeline, row);
    return row - first_from(r, episode, pick(r, episode, row));
}

typedef struct translation {
    const resampled_column *r;
    uint64_t episode, shift;
    rf_status (*found)(void *user, uint64_t first, uint64_t end, bool is_usual, rf_error *err);
    void *user;
} translation;

static rf_status tell_missing(void *user, uint64_t first, uint64_t end, bool is_usual,
                              rf_error *err)
{
    const translation *t = user;
    first = first_from(t->r, t->episode, first);
    end = first_from(t->r, t->episode, end);
    return first < end ? t->found(t->user, first + t->shift, end + t->shift, is_usual, err) : RF_OK;
}

static rf_status find_missing(const rf_column *column, uint64_t first, uint64_t end, uint64_t shift,
                              rf_missing_search *search, rf_error *err)
{
    const resampled_column *r = (const resampled_column *)column;
    translation t = {.r = r, .shift = shift, .found = search->found, .user = search->user};
    rf_status status = RF_OK;
    search->found = t.found ? tell_missing : NULL;
    search->user = &t;
    for (; status == RF_OK && first < end; first = r->timeline->ends[t.episode]) {
        t.episode = episode_of(r->timeline, first);
        uint64_t last = rf_min(end, r->timeline->ends[t.episode]) - 1;
        status = rf_column_find_missing(r->inner, pick(r, t.episode, first),
                                        pick(r, t.episode, last) + 1, 0, search, err);
        if (status < 0)
            search->row = rf_min(first_from(r, t.episode, search->row), last) + shift;
    }
    search->found = t.found;
    search->user = t.user;
    return status;
}

/* The last sum takes what is left of the episode, so that each row is in one. */
static rf_spot spot_of(const resampled_column *r, uint64_t row)
{
    uint64_t episode = episode_of(r->timeline, row), tick = row - first_tick(r->timeline, episode);
    const rf_ticks *ticks = &r->timeline->ticks[episode];
    double last = (double)(ticks->rows - 1), place = fmin(rf_tick_place(ticks, tick), last);
    rf_spot spot = {.row = ticks->start + (uint64_t)place, .rows = 1};
    if (r->between != RF_BETWEEN_SUM) {
        spot.fraction = place - floor(place);
        return spot;
    }
    double next = rf_tick_place(ticks, tick + 1);
    bool takes_rest = next > last && row + 1 == r->timeline->ends[episode];
    spot.rows = (takes_rest ? ticks->rows : (uint64_t)fmin(next, last)) - (uint64_t)place;
    return spot;
}

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const resampled_column *r = (const resampled_column *)column;
    const rf_geometry *g = &r->geometry;
    rf_spot *spots;
    uint8_t *buffer;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof *spots, &spots, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, column->row_bytes, &buffer, err));
    for (size_t i = 0; i < rows.count; i++)
        spots[i] = spot_of(r, rf_row(rows, i));
    rf_spot_reading reading = {
        .column = r->inner, .geometry = g, .form = &g->stored, .spots = spots, .count = rows.count};
    rf_status status = rf_read_spots(plan, &reading, scratch, err);
    plan->blame = &rows.ids[status == RF_AGAIN ? 0 : reading.blamed];
    for (size_t i = 0; status == RF_OK && i < rows.count; i++)
        rf_sink_doubles(plan->sink, column, &rows.ids[i], reading.values + i * g->stored.width,
                        buffer);
    return status;
}

static uint64_t bytes_for_a_row(const resampled_column *r)
{
    return rf_spot_bytes(r->inner,
                         r->between == RF_BETWEEN_SUM ? (uint64_t)r->timeline->most_step + 2 : 2);
}

static rf_status blended_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    return rf_derive_rows(column, rows, bytes_for_a_row((const resampled_column *)column),
                          make_rows, plan, err);
}

static void describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const resampled_column *)column)->inner;
    inner->ops->describe(inner, text);
    rf_text_add(text, ", resampled");
}

static void destroy(rf_column *column)
{
    resampled_column *r = (resampled_column *)column;
    rf_column_release(r->inner);
    rf_timeline_release(r->timeline);
    rf_geometry_free(&r->geometry);
    rf_free(r);
}

static rf_status make_blended(resampled_column *r, const rf_geometry_opts *geometry, rf_error *err)
{
    static const rf_column_ops ops = {.locate = blended_locate,
                                      .describe = describe,
                                      .destroy = destroy,
                                      .find_missing = find_missing};
    rf_column *column = &r->column;
    rf_geometry_sizes sizes = {.width = rf_product(column->shape, column->ndim),
                               .between = r->between};
    RF_TRY(rf_spots_check(r->inner, err));
    RF_TRY(rf_geometry_init(&r->geometry, geometry, sizes, err));
    if (r->geometry.changes_poses)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "resampling keeps a pose's format, which a window can change");
    column->ops = &ops;
    column->dtype = rf_spots_dtype(r->inner, r->between == RF_BETWEEN_SUM);
    column->row_bytes = sizes.width * rf_dtype_size(column->dtype);
    column->delivers_inline = true;
    column->has_repeats = false;
    column->unit_bytes = rf_mul(rf_add(column->unit_bytes, bytes_for_a_row(r)), 2);
    return RF_OK;
}

rf_status rf_resampled_column_create(rf_column *inner, rf_timeline *timeline, rf_between between,
                                     const rf_geometry_opts *geometry, rf_column **out,
                                     rf_error *err)
{
    static const rf_column_ops ops = {.locate = picked_locate,
                                      .describe = describe,
                                      .destroy = destroy,
                                      .find_missing = find_missing,
                                      .inner = picked_inner,
                                      .repeats = picked_repeats};
    resampled_column *r = rf_calloc(1, sizeof *r);
    if (!r)
        return rf_no_memory(err);
    rf_column *column = &r->column;
    rf_column_init_like(column, &ops, inner);
    r->inner = rf_column_retain(inner);
    r->between = between;
    r->timeline = timeline;
    rf_ref(&timeline->refs);
    column->rows = first_tick(timeline, timeline->episodes);
    column->has_repeats = timeline->has_repeats;
    if (column->key_interval && timeline->most_step > 0)
        column->key_interval = (uint64_t)ceil((double)column->key_interval / timeline->most_step);
    rf_status status = between >= RF_BETWEEN_LINEAR ? make_blended(r, geometry, err) : RF_OK;
    if (status == RF_OK)
        *out = column;
    else
        destroy(column);
    return status;
}
