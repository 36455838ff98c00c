/* Which rows are anchors. They are one run in each episode, unless `where` leaves only some: then
 * each run is listed, so that memory follows the runs and not the clips. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "clips/builder.h"

#define ROWS_AT_ONCE ((uint64_t)1 << 20)

/* What the windows need of an episode. */
typedef struct margins {
    int64_t before, after; /* rows, around an anchor */
    int64_t least_length;  /* for those that count from its ends */
} margins;

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t span_of(const rf_clips_opts *opts)
{
    return (int64_t)rf_min(rf_max((uint64_t)opts->num_steps * opts->frameskip, 1), 2 * RF_MAX_ROWS);
}

static margins find_margins(const rf_clips_builder *b)
{
    const rf_clips_opts *opts = &b->opts;
    margins m = {opts->drop_first, span_of(opts) - 1 + opts->drop_last, 1};
    if (opts->goals)
        m.after = larger(m.after, (int64_t)rf_min(rf_goals_rows_after(b->clips), 2 * RF_MAX_ROWS));
    for (const rf_offsets *o = b->offsets; o < b->offsets + b->offset_count; o++) {
        if (o->pad != RF_PAD_DROP)
            continue;
        int64_t most = rf_offsets_most(o);
        bool is_at_start = o->zero == RF_ZERO_AT_START;
        if (o->zero == RF_ZERO_AT_ANCHOR) {
            m.before = larger(m.before, -o->least);
            m.after = larger(m.after, most);
        } else if (is_at_start ? o->least < 0 : most > 0) {
            m.least_length = 2 * RF_MAX_ROWS;
        } else {
            m.least_length = larger(m.least_length, 1 + (is_at_start ? most : -o->least));
        }
    }
    return m;
}

typedef struct finder {
    const rf_clips_builder *b;
    margins margins;
    uint64_t episode, end; /* at hand, and the row after its last possible anchor */
    bool has_run;          /* in that episode */

    const rf_row_range *ranges; /* sorted, from the next on */
    size_t range_count;
    const rf_named_column *where;
    const rf_array *flags; /* some rows of that, from `first_flag` on */
    uint64_t first_flag;
} finder;

/* Ranges come in the order of their starts, and may overlap. */
static rf_status add_anchors(finder *f, uint64_t start, uint64_t stop)
{
    rf_clips *clips = f->b->clips;
    size_t runs = clips->run_ends.count;
    uint64_t reached = !f->has_run ? 0
                                   : clips->run_rows.items[runs - 1] + clips->count -
                                         rf_end_before(clips->run_ends.items, runs - 1);
    start = rf_max(rf_max(start, clips->first_anchor), reached);
    stop = rf_min(stop, f->end);
    if (start >= stop)
        return RF_OK;
    clips->count += stop - start;
    if (f->has_run && start == reached) {
        clips->run_ends.items[runs - 1] = clips->count;
        return RF_OK;
    }
    f->has_run = true;
    return RF_VEC_APPEND(clips->run_ends, &clips->count, 1) &&
                   RF_VEC_APPEND(clips->run_rows, &start, 1)
               ? RF_OK
               : rf_no_memory(f->b->err);
}

/* With the episodes after it, as far as they lie end to end. */
static rf_status read_flags(finder *f, uint64_t first)
{
    const rf_dataset *dataset = f->b->clips->dataset;
    uint64_t end = dataset->starts[f->episode];
    for (uint64_t e = f->episode;
         e < dataset->info.episodes && dataset->starts[e] == end && end < first + ROWS_AT_ONCE; e++)
        end += dataset->lengths[e];
    rf_array_release(f->flags);
    f->flags = NULL;
    f->first_flag = first;
    return rf_dataset_read_rows(dataset, f->where->info.name, f->where->column, first,
                                rf_min(end - first, ROWS_AT_ONCE), &f->flags, f->b->err);
}

static rf_status add_flagged(finder *f)
{
    const rf_dataset *dataset = f->b->clips->dataset;
    uint64_t start = dataset->starts[f->episode];
    for (uint64_t row = 0; row < rf_min(f->end, dataset->lengths[f->episode]); row++) {
        if (!f->flags || start + row - f->first_flag >= f->flags->shape[0])
            RF_TRY(read_flags(f, start + row));
        double flag = rf_array_number(f->flags, start + row - f->first_flag);
        if (flag != 0 && !isnan(flag))
            RF_TRY(add_anchors(f, row, row + 1));
    }
    return RF_OK;
}

static rf_status add_episode(finder *f)
{
    rf_clips *clips = f->b->clips;
    int64_t length = (int64_t)clips->dataset->lengths[f->episode];
    f->end = length < f->margins.least_length ? 0 : (uint64_t)larger(length - f->margins.after, 0);
    f->has_run = false;
    if (f->where)
        return add_flagged(f);
    if (!f->ranges)
        clips->count += rf_sub(f->end, clips->first_anchor);
    for (; f->range_count && f->ranges->episode == f->episode; f->range_count--, f->ranges++)
        RF_TRY(add_anchors(f, f->ranges->start, f->ranges->stop));
    return RF_OK;
}

static rf_status explain_none(const finder *f, uint64_t longest)
{
    const rf_clips_opts *opts = &f->b->opts;
    const char *path = f->b->clips->dataset->info.path;
    rf_error *err = f->b->err;
    int64_t span = larger(f->margins.before + f->margins.after + 1, f->margins.least_length);
    if (!longest)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: the dataset has no rows", path);
    if (span <= (int64_t)longest)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: `where` leaves no row that has room for a clip",
                       path);
    rf_error_set(err, RF_ERR_ARGUMENT,
                 "%s: no episode is long enough: a clip spans %" PRId64 " rows", path, span);
    if (opts->num_steps)
        rf_error_append(err, " (num_steps %u x frameskip %u)", opts->num_steps, opts->frameskip);
    rf_error_append(err, ", and the longest episode has %" PRIu64, longest);
    return RF_ERR_ARGUMENT;
}

static rf_status count_clips(finder *f)
{
    rf_clips *clips = f->b->clips;
    const rf_dataset_info *info = &clips->dataset->info;
    margins m = f->margins;
    uint64_t longest = 0;
    clips->first_anchor = (uint64_t)m.before;
    if (m.before || m.after != span_of(&f->b->opts) - 1)
        clips->keys_digest = rf_hash_add((uint64_t)m.before, (uint64_t)m.after);
    for (uint64_t e = 0; e < info->episodes; f->episode = ++e) {
        RF_TRY(add_episode(f));
        clips->ends[e] = clips->count;
        clips->lengths_digest = rf_hash_add(clips->lengths_digest, info->lengths[e]);
        clips->numbers_digest =
            rf_hash_add(clips->numbers_digest, rf_dataset_number_of(clips->dataset, e));
        longest = rf_max(longest, info->lengths[e]);
        if (clips->row_starts)
            clips->row_starts[e + 1] = clips->row_starts[e] + info->lengths[e];
    }
    for (uint64_t e = 0; clips->run_ends.count && e < info->episodes; e++)
        clips->keys_digest = rf_hash_add(clips->keys_digest, clips->ends[e]);
    for (size_t i = 0; i < clips->run_ends.count; i++)
        clips->keys_digest = rf_hash_add(rf_hash_add(clips->keys_digest, clips->run_ends.items[i]),
                                         clips->run_rows.items[i]);
    return clips->count ? RF_OK : explain_none(f, longest);
}

static int by_start(const void *first, const void *second)
{
    const rf_row_range *a = first, *b = second;
    if (a->episode != b->episode)
        return a->episode < b->episode ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static rf_status check_where(finder *f)
{
    const rf_clips_opts *opts = &f->b->opts;
    const rf_dataset *dataset = f->b->clips->dataset;
    rf_error *err = f->b->err;
    if (opts->where && opts->ranges)
        return rf_fail(err, RF_ERR_ARGUMENT, "give a column or ranges for `where`, but not both");
    for (size_t i = 0; opts->ranges && i < opts->range_count; i++) {
        rf_row_range range = opts->ranges[i];
        if (range.episode >= dataset->info.episodes)
            return rf_fail(err, RF_ERR_RANGE, "`where` has episode %" PRIu64 "; there are %" PRIu64,
                           range.episode, dataset->info.episodes);
        if (range.start > range.stop)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "a range of episode %" PRIu64 " stops before it starts", range.episode);
    }
    if (!opts->where)
        return RF_OK;
    RF_TRY(rf_dataset_find(dataset, opts->where, &f->where, err));
    if (!rf_column_is_one_number(f->where->column))
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "`where` takes a column with one boolean or number in each row, and '%s' is none",
            opts->where);
    return RF_OK;
}

rf_status rf_anchors_find(const rf_clips_builder *b)
{
    finder f = {.b = b, .margins = find_margins(b)};
    rf_row_range *sorted = NULL;
    RF_TRY(check_where(&f));
    if (b->opts.ranges) {
        if (!(f.ranges = sorted = rf_calloc(f.range_count = b->opts.range_count, sizeof *sorted)))
            return rf_no_memory(b->err);
        memcpy(sorted, b->opts.ranges, f.range_count * sizeof *sorted);
        qsort(sorted, f.range_count, sizeof *sorted, by_start);
    }
    rf_status status = count_clips(&f);
    rf_array_release(f.flags);
    rf_free(sorted);
    return status;
}

rf_place rf_anchors_place(const rf_clips *clips, uint64_t id)
{
    uint64_t episode = rf_first_above(clips->ends, clips->dataset->info.episodes, id);
    rf_place place = {.clips = clips, .id = id, .own_id = id, .episode = episode};
    if (!clips->run_ends.count) {
        place.row = clips->first_anchor + id - rf_end_before(clips->ends, episode);
        return place;
    }
    size_t run = rf_first_above(clips->run_ends.items, clips->run_ends.count, id);
    place.row = clips->run_rows.items[run] + id - rf_end_before(clips->run_ends.items, run);
    return place;
}

uint64_t rf_anchors_first_from(const rf_clips *clips, uint64_t episode, uint64_t row)
{
    uint64_t low = rf_end_before(clips->ends, episode), high = clips->ends[episode];
    if (!clips->run_ends.count)
        return rf_min(low + rf_sub(row, clips->first_anchor), high);
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (rf_anchors_place(clips, middle).row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
