/* A clip's number is turned into rows on demand, so memory follows episodes and not clips. */
#include "dataset/clips.h"

#include <inttypes.h>
#include <math.h>

#include "base/opts.h"
#include "base/search.h"
#include "column/memory.h"

rf_place rf_clips_choose(const rf_clips *clips, uint64_t id, void *const *slots)
{
    const rf_dataset *dataset = clips->dataset;
    uint64_t episode = rf_first_above(clips->ends, dataset->info.episodes, id);
    int64_t row = (int64_t)(id - (episode ? clips->ends[episode - 1] : 0));
    int64_t last = (int64_t)dataset->lengths[episode] - 1;
    for (size_t k = 0; k < clips->output_count; k++) {
        const rf_window *window = &clips->windows[k];
        for (uint64_t i = 0; i < window->count; i++) {
            int64_t wanted =
                row + (window->offsets ? window->offsets[i] : (int64_t)(i * window->stride));
            int64_t held = wanted < 0 ? 0 : wanted > last ? last : wanted;
            if (window->column)
                ((uint64_t *)slots[k])[i] = dataset->starts[episode] + (uint64_t)held;
            else
                ((uint8_t *)slots[k])[i] = held != wanted;
        }
    }
    return (rf_place){episode, (uint64_t)row};
}

bool rf_clips_has_output(const rf_clips *clips, const char *name)
{
    for (size_t k = 0; k < clips->output_count; k++)
        if (strcmp(clips->outputs[k].name, name) == 0)
            return true;
    return false;
}

static rf_status count_clips(rf_clips *clips, const rf_clips_opts *opts, rf_error *err)
{
    const rf_dataset_info *info = &clips->dataset->info;
    uint64_t span = rf_max((uint64_t)opts->num_steps * opts->frameskip, 1), longest = 0;
    clips->ends = rf_calloc(info->episodes, sizeof *clips->ends);
    if (!clips->ends)
        return rf_no_memory(err);
    for (uint64_t e = 0; e < info->episodes; e++) {
        clips->ends[e] = clips->count += rf_sub(info->lengths[e] + 1, span);
        longest = rf_max(longest, info->lengths[e]);
    }
    if (!longest)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: the dataset has no rows", info->path);
    if (!clips->count)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "%s: no episode is long enough: a clip spans %" PRIu64
                       " rows (num_steps %u x frameskip %u), and the longest episode has %" PRIu64,
                       info->path, span, opts->num_steps, opts->frameskip, longest);
    return RF_OK;
}

static void release_array(const void *array)
{
    rf_array_release(array);
}

static rf_status get_column(const rf_clips *clips, const rf_named_column *named,
                            const rf_clips_opts *opts, rf_column **out, rf_error *err)
{
    if (!rf_has_name(opts->keys_to_cache, rf_count_names(opts->keys_to_cache), named->info.name)) {
        *out = rf_column_retain(named->column);
        return RF_OK;
    }
    const rf_array *all;
    RF_TRY(rf_dataset_read_rows(clips->dataset, named->info.name, named->column, 0,
                                named->column->rows, &all, err));
    rf_memory_rows rows = {all->data, all->offsets, all->nulls, all, release_array};
    return rf_memory_column_create(named->column, rows, out, err);
}

/* stable-worldmodel's rules. */
static rf_output by_steps(rf_window *window, const rf_clips_opts *opts)
{
    const rf_column *column = window->column;
    bool has_axis = opts->num_steps && !rf_dtype_is_text(column->dtype);
    bool is_action = has_axis && !column->is_variable && strcmp(window->name, "action") == 0;
    window->stride = is_action ? 1 : opts->frameskip;
    window->count = !has_axis ? 1 : (uint64_t)opts->num_steps * (is_action ? opts->frameskip : 1);
    rf_output output = rf_output_of(window->name, column, window->count, has_axis, true);
    if (is_action) {
        output.ndim = 2;
        output.shape[0] = opts->num_steps;
        output.shape[1] = opts->frameskip * rf_product(column->shape, column->ndim);
    }
    return output;
}

static rf_status set_offsets(rf_window *window, const rf_key_offsets *given, double fps,
                             rf_error *err)
{
    window->count = given->count;
    window->offsets = rf_calloc(given->count, sizeof *window->offsets);
    if (!window->offsets)
        return rf_no_memory(err);
    /* Further than any episode is long, and near enough that adding a row cannot overflow. */
    const int64_t far = (int64_t)RF_MAX_ROWS + 1;
    for (size_t i = 0; i < given->count; i++) {
        int64_t offset =
            given->seconds ? (int64_t)nearbyint(given->seconds[i] * fps) : given->offsets[i];
        window->offsets[i] = offset < -far ? -far : offset > far ? far : offset;
    }
    return RF_OK;
}

static rf_status add_pad_mask(rf_clips *clips, const rf_key_offsets *given, rf_error *err)
{
    rf_window *window = &clips->windows[clips->output_count];
    window->name = rf_format("%s_is_pad", given->key);
    if (!window->name)
        return rf_no_memory(err);
    bool is_taken = rf_clips_has_output(clips, window->name);
    clips->outputs[clips->output_count++] =
        (rf_output){window->name, .dtype = RF_BOOL, .ndim = 1, .shape = {given->count}};
    if (is_taken)
        return rf_fail(err, RF_ERR_ARGUMENT, "the key '%s' would be given twice", window->name);
    return set_offsets(window, given, clips->dataset->info.fps, err);
}

static rf_status add_key(rf_clips *clips, const rf_named_column *named, const rf_clips_opts *opts,
                         rf_error *err)
{
    const rf_key_offsets *given = opts->offsets;
    while (given->key && strcmp(given->key, named->info.name) != 0)
        given++;
    rf_output *output = &clips->outputs[clips->output_count];
    rf_window *window = &clips->windows[clips->output_count++];
    window->name = rf_strdup(named->info.name);
    if (!window->name)
        return rf_no_memory(err);
    RF_TRY(get_column(clips, named, opts, &window->column, err));
    bool has_axis = given->count > 1 || !named->column->drops_lone_axis;
    *output = given->key ? rf_output_of(window->name, window->column, given->count, has_axis, true)
                         : by_steps(window, opts);
    return given->key ? set_offsets(window, given, clips->dataset->info.fps, err) : RF_OK;
}

static rf_status add_named_key(rf_clips *clips, const char *name, const rf_clips_opts *opts,
                               rf_error *err)
{
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(clips->dataset, name, &named, err));
    return rf_clips_has_output(clips, name) ? RF_OK : add_key(clips, named, opts, err);
}

static rf_status check_seconds(const rf_key_offsets *given, double fps, rf_error *err)
{
    const double tolerance = 1e-4; /* in seconds, as LeRobot's */
    if (!(fps > 0))
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "the dataset does not say its fps: give it in the layout, or give offsets in rows");
    for (size_t i = 0; i < given->count; i++) {
        double rows = given->seconds[i] * fps;
        if (!(fabs(rows) <= (double)RF_MAX_ROWS && fabs(rows - nearbyint(rows)) / fps <= tolerance))
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%g s, of '%s', is no whole number of rows at %g fps", given->seconds[i],
                           given->key, fps);
    }
    return RF_OK;
}

/* Before anything slow is done. */
static rf_status check_opts(const rf_dataset *dataset, const rf_clips_opts *opts, rf_error *err)
{
    if (opts->offsets->key && (opts->num_steps || opts->frameskip > 1))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "give offsets, or num_steps and frameskip, but not both");
    if (!opts->num_steps && opts->frameskip > 1)
        return rf_fail(err, RF_ERR_ARGUMENT, "frameskip needs num_steps");
    if (opts->keys_to_load && !opts->keys_to_load[0] && !opts->offsets->key)
        return rf_fail(err, RF_ERR_ARGUMENT, "keys_to_load is empty");
    const rf_named_column *named;
    for (const char *const *key = opts->keys_to_load; key && *key; key++)
        RF_TRY(rf_dataset_find(dataset, *key, &named, err));
    for (const char *const *key = opts->keys_to_cache; key && *key; key++)
        RF_TRY(rf_dataset_find(dataset, *key, &named, err));
    for (const rf_key_offsets *given = opts->offsets; given->key; given++) {
        RF_TRY(rf_dataset_find(dataset, given->key, &named, err));
        if (!given->count)
            return rf_fail(err, RF_ERR_ARGUMENT, "the offsets of '%s' are empty", given->key);
        RF_TRY(given->seconds ? check_seconds(given, dataset->info.fps, err) : RF_OK);
    }
    return RF_OK;
}

static rf_status add_outputs(rf_clips *clips, const rf_clips_opts *opts, rf_error *err)
{
    const rf_dataset *dataset = clips->dataset;
    size_t most = dataset->columns.count;
    for (const rf_key_offsets *given = opts->offsets; given->key; given++)
        most++;
    clips->outputs = rf_calloc(most, sizeof *clips->outputs);
    clips->windows = rf_calloc(most, sizeof *clips->windows);
    if (!clips->outputs || !clips->windows)
        return rf_no_memory(err);
    for (size_t i = 0; !opts->keys_to_load && i < dataset->columns.count; i++)
        RF_TRY(add_key(clips, &dataset->columns.items[i], opts, err));
    for (const char *const *key = opts->keys_to_load; key && *key; key++)
        RF_TRY(add_named_key(clips, *key, opts, err));
    for (const rf_key_offsets *given = opts->offsets; given->key; given++)
        RF_TRY(add_named_key(clips, given->key, opts, err));
    for (const rf_key_offsets *given = opts->offsets; given->key; given++)
        RF_TRY(add_pad_mask(clips, given, err));
    return RF_OK;
}

rf_status rf_clips_create(rf_dataset *dataset, const rf_clips_opts *user_opts, rf_clips **out,
                          rf_error *err)
{
    static const rf_key_offsets no_offsets = {0};
    rf_clips_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    opts.frameskip = opts.frameskip ? opts.frameskip : 1;
    opts.offsets = opts.offsets ? opts.offsets : &no_offsets;
    RF_TRY(check_opts(dataset, &opts, err));
    rf_clips *clips = rf_calloc(1, sizeof *clips);
    if (!clips)
        return rf_no_memory(err);
    clips->refs = 1;
    clips->frameskip = opts.frameskip;
    clips->dataset = rf_dataset_retain(dataset);
    rf_status status = count_clips(clips, &opts, err);
    if (status == RF_OK)
        status = add_outputs(clips, &opts, err);
    if (status == RF_OK)
        *out = clips;
    else
        rf_clips_release(clips);
    return status;
}

rf_clips *rf_clips_retain(rf_clips *clips)
{
    rf_ref(&clips->refs);
    return clips;
}

void rf_clips_release(rf_clips *clips)
{
    if (!clips || !rf_unref(&clips->refs))
        return;
    for (size_t k = 0; k < clips->output_count; k++) {
        rf_free(clips->windows[k].name);
        rf_free(clips->windows[k].offsets);
        rf_column_release(clips->windows[k].column);
    }
    rf_free(clips->windows);
    rf_free(clips->outputs);
    rf_free(clips->ends);
    rf_dataset_release(clips->dataset);
    rf_free(clips);
}

uint64_t rf_clips_count(const rf_clips *clips)
{
    return clips->count;
}

typedef struct listed {
    const rf_clips *clips;
    const uint64_t *ids;
} listed;

static void choose_listed(const void *user, uint64_t sample, void *const *slots)
{
    const listed *list = user;
    rf_clips_choose(list->clips, list->ids[sample], slots);
}

rf_status rf_clips_read(rf_clips *clips, const uint64_t *ids, size_t count, rf_batch **out,
                        rf_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= clips->count)
            return rf_fail(err, RF_ERR_RANGE, "no clip %" PRIu64 "; there are %" PRIu64, ids[i],
                           clips->count);
    rf_job_spec spec = {clips->outputs, clips->output_count,
                        choose_listed,  &(listed){clips, ids},
                        count,          .batch_size = rf_max(count, 1)};
    rf_blame blame;
    rf_status status = rf_run_now(&spec, out, &blame, err);
    if (status != RF_OK)
        rf_dataset_blame(clips->dataset, &blame, err);
    return status;
}
