/* A dataset's clips: their windows, and which rows are anchors. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/opts.h"
#include "clips/clips.h"
#include "column/derived.h"
#include "column/memory.h"

typedef struct builder {
    rf_clips *clips;
    rf_clips_opts opts;
    const rf_option *goal_keys;
    rf_column **cached; /* by the dataset's columns */
    uint64_t longest;
    rf_error *err;
} builder;

static void release_array(const void *array)
{
    rf_array_release(array);
}

static bool is_cached(const builder *b, const char *name)
{
    return name && rf_has_name(b->opts.keys_to_cache, rf_count_names(b->opts.keys_to_cache), name);
}

/* A cached one has only the episodes' rows, end to end. The builder or the dataset holds it. */
static rf_status get_column(const builder *b, const char *name, bool caches, rf_column **out)
{
    const rf_dataset *dataset = b->clips->dataset;
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(dataset, name, &named, b->err));
    rf_column **cached = &b->cached[named - dataset->columns.items], *packed;
    if (caches && !*cached) {
        const rf_array *all;
        RF_TRY(rf_dataset_pack_column(dataset, named->column, false, &packed, b->err));
        rf_dataset blamed = {
            .info = dataset->info, .starts = b->clips->row_starts, .lengths = dataset->lengths};
        rf_status status =
            rf_dataset_read_rows(&blamed, name, packed, 0, packed->rows, &all, b->err);
        if (status == RF_OK)
            status = rf_memory_column_create(
                packed, (rf_memory_rows){all->data, all->offsets, all->nulls, all, release_array},
                cached, b->err);
        rf_column_release(packed);
        RF_TRY(status);
    }
    *out = caches ? *cached : named->column;
    return RF_OK;
}

static rf_status add_window(const builder *b, const char *key, const char *name, bool caches,
                            rf_window **out)
{
    rf_clips *clips = b->clips;
    rf_column *column;
    RF_TRY(get_column(b, name, caches, &column));
    *(*out = &clips->windows[clips->window_count++]) =
        (rf_window){.name = rf_strdup(key),
                    .column = rf_column_retain(column),
                    .stored = rf_named_columns_find(&clips->dataset->columns, name),
                    .starts = caches ? clips->row_starts : clips->dataset->starts,
                    .count = 1,
                    .digest = strcmp(key, name) == 0 ? 0 : rf_hash_text(0, name)};
    return (*out)->name ? RF_OK : rf_no_memory(b->err);
}

static bool is_named_as_actions(const char *name)
{
    if (strncmp(name, "action", strlen("action")) != 0)
        return false;
    name += strlen("action");
    name += *name == 's';
    return !*name || *name == '.' || *name == '/';
}

/* With no frameskip there is no row to lose, and only "action" changes its shape. */
static bool is_dense(const builder *b, const char *name, const rf_column *column)
{
    if (b->opts.dense)
        return rf_has_name(b->opts.dense, rf_count_names(b->opts.dense), name);
    if (column->is_variable)
        return false;
    return strcmp(name, "action") == 0 ||
           (b->opts.frameskip > 1 && is_named_as_actions(name) && !rf_column_has_frames(column));
}

/* stable-worldmodel's rules. */
static rf_status add_by_steps(const builder *b, const char *name)
{
    rf_window *w;
    RF_TRY(add_window(b, name, name, is_cached(b, name), &w));
    w->stride = b->opts.frameskip;
    if (b->opts.num_steps && !rf_dtype_is_text(w->column->dtype)) {
        bool takes_all = is_dense(b, name, w->stored->column);
        b->clips->has_more_dense |= takes_all && !b->opts.dense && strcmp(name, "action") != 0;
        w->axis = takes_all ? RF_AXIS_STEPS : RF_AXIS_ROWS;
        w->steps = b->opts.num_steps;
        w->count = w->steps * (takes_all ? w->stride : 1);
        w->stride = takes_all ? 1 : w->stride;
    }
    return rf_clips_add_output(b->clips, w, RF_ROLE_ROWS, b->err);
}

static int64_t offset_of(const builder *b, const rf_key_offsets *given, size_t i)
{
    /* Further than any episode is long, and near enough that adding a row cannot overflow. */
    const int64_t far = (int64_t)RF_MAX_ROWS + 1;
    int64_t offset = given->seconds
                         ? (int64_t)nearbyint(given->seconds[i] * b->clips->dataset->info.fps)
                         : given->offsets[i];
    return offset < -far ? -far : offset > far ? far : offset;
}

static rf_status make_relative(const builder *b, const rf_key_offsets *given, bool caches,
                               rf_window *w)
{
    rf_column *origins, *relative;
    for (size_t i = 0; i < w->count; i++)
        w->reach = rf_min(rf_max(w->reach, 2 * (uint64_t)llabs(w->offsets[i])), b->longest);
    RF_TRY(get_column(b, given->relative_to, caches, &origins));
    RF_TRY(rf_relative_column_create(w->column, origins, given->relative_dims,
                                     given->relative_dim_count, w->reach, &relative, b->err));
    rf_column_release(w->column);
    w->column = relative;
    w->is_relative = true;
    w->digest = rf_hash_text(w->digest, given->relative_to);
    for (size_t i = 0; given->relative_dims && i < given->relative_dim_count; i++)
        w->digest = rf_hash_add(w->digest, given->relative_dims[i]);
    return RF_OK;
}

static rf_status add_by_offsets(const builder *b, const rf_key_offsets *given)
{
    const char *name = given->column ? given->column : given->key;
    bool caches = is_cached(b, name) || is_cached(b, given->relative_to);
    rf_window *w;
    RF_TRY(add_window(b, given->key, name, caches, &w));
    w->count = given->count;
    w->axis = given->count > 1 || !w->stored->drops_lone_axis ? RF_AXIS_ROWS : RF_AXIS_NONE;
    w->pad = given->pad;
    w->slides = given->slides;
    w->digest = w->pad || w->slides ? rf_hash_add(w->digest, 2 * w->pad + w->slides) : w->digest;
    if (!(w->offsets = rf_calloc(given->count, sizeof *w->offsets)))
        return rf_no_memory(b->err);
    for (size_t i = 0; i < given->count; i++) {
        w->offsets[i] = offset_of(b, given, i);
        w->least = !i || w->offsets[i] < w->least ? w->offsets[i] : w->least;
    }
    if (given->relative_to)
        RF_TRY(make_relative(b, given, caches, w));
    return rf_clips_add_output(b->clips, w, RF_ROLE_ROWS, b->err);
}

static rf_status add_key(const builder *b, const char *key)
{
    const rf_key_offsets *given = b->opts.offsets;
    while (given->key && strcmp(given->key, key) != 0)
        given++;
    if (rf_clips_find_output(b->clips, key) < b->clips->output_count)
        return RF_OK;
    return given->key ? add_by_offsets(b, given) : add_by_steps(b, key);
}

static rf_status add_outputs(const builder *b)
{
    rf_clips *clips = b->clips;
    for (size_t i = 0; !b->opts.keys_to_load && i < clips->dataset->columns.count; i++)
        RF_TRY(add_key(b, clips->dataset->columns.items[i].info.name));
    for (const char *const *key = b->opts.keys_to_load; key && *key; key++)
        RF_TRY(add_key(b, *key));
    for (const rf_key_offsets *given = b->opts.offsets; given->key; given++)
        RF_TRY(add_key(b, given->key));
    for (const rf_key_offsets *given = b->opts.offsets; given->key; given++)
        if (given->mask != RF_MASK_NONE)
            RF_TRY(rf_clips_add_output(
                clips, clips->feeds[rf_clips_find_output(clips, given->key)].window,
                given->mask == RF_MASK_IS_PAD ? RF_ROLE_IS_PAD : RF_ROLE_IS_REAL, b->err));
    for (const rf_option *pair = b->goal_keys; pair && pair->name; pair++) {
        rf_window *w;
        RF_TRY(add_window(b, pair->value, pair->name, is_cached(b, pair->name), &w));
        w->is_goal = true;
        w->axis = rf_dtype_is_text(w->column->dtype) ? RF_AXIS_NONE : RF_AXIS_ROWS;
        w->digest = rf_hash_add(w->digest, rf_goals_digest(&clips->goals));
        RF_TRY(rf_clips_add_output(clips, w, RF_ROLE_ROWS, b->err));
    }
    return RF_OK;
}

static rf_status check_window(const builder *b, const rf_key_offsets *given)
{
    const double tolerance = 1e-4, fps = b->clips->dataset->info.fps; /* in seconds, as LeRobot's */
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(b->clips->dataset, given->column ? given->column : given->key, &named,
                           b->err));
    if (!given->count)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "the offsets of '%s' are empty", given->key);
    if ((unsigned)given->pad > RF_PAD_DROP || (unsigned)given->mask > RF_MASK_NONE ||
        memcmp(given->reserved, (uint64_t[RF_COUNT_OF(given->reserved)]){0},
               sizeof given->reserved) != 0)
        return rf_fail(b->err, RF_ERR_ARGUMENT,
                       "a choice for '%s' is unknown to reelfeed " RF_VERSION, given->key);
    if (given->slides && given->pad == RF_PAD_DROP)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "the window of '%s' cannot both slide and drop",
                       given->key);
    if (given->seconds && !(fps > 0))
        return rf_fail(
            b->err, RF_ERR_ARGUMENT,
            "the dataset does not say its fps: give it in the layout, or give offsets in rows");
    for (size_t i = 0; given->seconds && i < given->count; i++) {
        double rows = given->seconds[i] * fps;
        if (!(fabs(rows) <= (double)RF_MAX_ROWS && fabs(rows - nearbyint(rows)) / fps <= tolerance))
            return rf_fail(b->err, RF_ERR_ARGUMENT,
                           "%g s, of '%s', is no whole number of rows at %g fps", given->seconds[i],
                           given->key, fps);
    }
    for (const rf_key_offsets *other = b->opts.offsets; other < given; other++)
        if (strcmp(other->key, given->key) == 0)
            return rf_fail(b->err, RF_ERR_ARGUMENT, "the key '%s' would be given twice",
                           given->key);
    return RF_OK;
}

/* Before anything slow is done. */
static rf_status check_opts(builder *b)
{
    const rf_clips_opts *opts = &b->opts;
    const rf_named_column *named;
    if (opts->offsets->key && (opts->num_steps || opts->frameskip > 1))
        return rf_fail(b->err, RF_ERR_ARGUMENT,
                       "give offsets, or num_steps and frameskip, but not both");
    if (!opts->num_steps && opts->frameskip > 1)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "frameskip needs num_steps");
    if (opts->keys_to_load && !opts->keys_to_load[0] && !opts->offsets->key)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "keys_to_load is empty");
    for (const char *const *key = opts->keys_to_cache; key && *key; key++)
        RF_TRY(rf_dataset_find(b->clips->dataset, *key, &named, b->err));
    for (const char *const *key = opts->dense; key && *key; key++) {
        RF_TRY(rf_dataset_find(b->clips->dataset, *key, &named, b->err));
        if (!opts->num_steps || named->column->is_variable)
            return rf_fail(b->err, RF_ERR_ARGUMENT,
                           "'%s' cannot be dense: that takes num_steps, and rows of one size",
                           *key);
    }
    for (const rf_key_offsets *given = opts->offsets; given->key; given++)
        RF_TRY(check_window(b, given));
    return opts->goals ? rf_goals_check(&b->clips->goals, opts->num_steps, b->err) : RF_OK;
}

static rf_status count_clips(builder *b)
{
    rf_clips *clips = b->clips;
    const rf_clips_opts *opts = &b->opts;
    const rf_dataset_info *info = &clips->dataset->info;
    int64_t span =
        (int64_t)rf_min(rf_max((uint64_t)opts->num_steps * opts->frameskip, 1), 2 * RF_MAX_ROWS);
    int64_t before = opts->drop_first, after = span - 1 + opts->drop_last;
    if (opts->goals && after < (int64_t)rf_min(rf_goals_rows_after(clips), 2 * RF_MAX_ROWS))
        after = (int64_t)rf_min(rf_goals_rows_after(clips), 2 * RF_MAX_ROWS);
    for (const rf_key_offsets *given = opts->offsets; given->key; given++) {
        for (size_t i = 0; given->pad == RF_PAD_DROP && i < given->count; i++) {
            int64_t offset = offset_of(b, given, i);
            before = -offset > before ? -offset : before;
            after = offset > after ? offset : after;
        }
    }
    clips->first_anchor = (uint64_t)before;
    clips->keys_digest =
        before || after != span - 1 ? rf_hash_add((uint64_t)before, (uint64_t)after) : 0;
    for (uint64_t e = 0; e < info->episodes; e++) {
        int64_t anchors = (int64_t)info->lengths[e] - before - after;
        clips->ends[e] = clips->count += info->lengths[e] && anchors > 0 ? (uint64_t)anchors : 0;
        clips->lengths_digest = rf_hash_add(clips->lengths_digest, info->lengths[e]);
        clips->numbers_digest =
            rf_hash_add(clips->numbers_digest, rf_dataset_number_of(clips->dataset, e));
        b->longest = rf_max(b->longest, info->lengths[e]);
        if (clips->row_starts)
            clips->row_starts[e + 1] = clips->row_starts[e] + info->lengths[e];
    }
    if (!b->longest)
        return rf_fail(b->err, RF_ERR_ARGUMENT, "%s: the dataset has no rows", info->path);
    if (clips->count)
        return RF_OK;
    rf_error_set(b->err, RF_ERR_ARGUMENT,
                 "%s: no episode is long enough: a clip spans %" PRId64 " rows", info->path,
                 before + after + 1);
    if (opts->num_steps)
        rf_error_append(b->err, " (num_steps %u x frameskip %u)", opts->num_steps, opts->frameskip);
    rf_error_append(b->err, ", and the longest episode has %" PRIu64, b->longest);
    return RF_ERR_ARGUMENT;
}

/* The keys are summed, since a converted dataset may list them in another order. */
static void add_keys_to_digest(rf_clips *clips)
{
    for (size_t k = 0; k < clips->output_count; k++) {
        const rf_output *output = &clips->outputs[k];
        const rf_window *w = clips->feeds[k].window;
        uint64_t key = rf_hash_add(rf_hash_text(output->dtype, output->name), w->stride);
        for (uint32_t d = 0; d < output->ndim; d++)
            key = rf_hash_add(key, output->shape[d]);
        for (uint64_t i = 0; w->offsets && i < w->count; i++)
            key = rf_hash_add(key, (uint64_t)w->offsets[i]);
        clips->keys_digest += w->digest ? rf_hash_add(key, w->digest) : key;
    }
}

static rf_status build(builder *b, rf_dataset *dataset)
{
    rf_clips *clips = b->clips;
    bool needs_rows = b->opts.keys_to_cache || b->opts.goals;
    clips->dataset = rf_dataset_retain(dataset);
    clips->is_remote = rf_dataset_is_remote(dataset);
    clips->episodes = dataset->info.episodes;
    clips->draws = b->opts.goals || b->opts.transforms;
    clips->frameskip = b->opts.frameskip;
    clips->ends = rf_calloc(clips->episodes, sizeof *clips->ends);
    clips->row_starts =
        needs_rows ? rf_calloc(clips->episodes + 1, sizeof *clips->row_starts) : NULL;
    if (!clips->ends || (needs_rows && !clips->row_starts))
        return rf_no_memory(b->err);
    RF_TRY(check_opts(b));
    clips->goals.keys = NULL; /* they are the caller's */
    RF_TRY(count_clips(b));
    RF_TRY(add_outputs(b));
    add_keys_to_digest(clips); /* first, so that a run may resume with other transforms */
    return b->opts.transforms ? rf_clips_transform(clips, b->opts.transforms, b->err) : RF_OK;
}

rf_status rf_clips_create(rf_dataset *dataset, const rf_clips_opts *user_opts, rf_clips **out,
                          rf_error *err)
{
    static const rf_key_offsets no_offsets = {0};
    builder b = {.err = err};
    rf_goal_opts goals;
    RF_TRY(rf_opts_read(&b.opts, sizeof b.opts, user_opts, err));
    RF_TRY(rf_opts_read(&goals, sizeof goals, b.opts.goals, err));
    b.opts.frameskip = b.opts.frameskip ? b.opts.frameskip : 1;
    b.opts.offsets = b.opts.offsets ? b.opts.offsets : &no_offsets;
    size_t most = dataset->columns.count;
    for (const rf_key_offsets *given = b.opts.offsets; given->key; given++)
        most += 2;
    for (const rf_option *pair = b.goal_keys = goals.keys; pair && pair->name; pair++)
        most++;
    b.clips = rf_clips_allocate(RF_CLIPS_OF_DATASET, most, NULL, 0);
    b.cached = rf_calloc(dataset->columns.count, sizeof(rf_column *));
    if (b.clips && b.opts.goals)
        b.clips->goals = goals;
    rf_status status = b.clips && b.cached ? build(&b, dataset) : rf_no_memory(err);
    for (size_t i = 0; b.cached && i < dataset->columns.count; i++)
        rf_column_release(b.cached[i]);
    rf_free(b.cached);
    return rf_clips_end(b.clips, status, out);
}
