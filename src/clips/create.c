/* A dataset's clips. */
#include "base/opts.h"
#include "clips/builder.h"

typedef rf_clips_builder builder;

static rf_status check_stepped(const builder *b, const char *const *keys, const char *adjective)
{
    const rf_named_column *named;
    for (; keys && *keys; keys++) {
        RF_TRY(rf_dataset_find(b->clips->dataset, *keys, &named, b->err));
        if (!b->opts.num_steps || named->column->is_variable)
            return rf_fail(b->err, RF_ERR_ARGUMENT,
                           "'%s' cannot be %s: that takes num_steps, and rows of one size", *keys,
                           adjective);
    }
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
    RF_TRY(check_stepped(b, opts->dense, "dense"));
    RF_TRY(check_stepped(b, opts->summed, "summed"));
    RF_TRY(rf_windows_prepare(b));
    return opts->goals ? rf_goals_check(&b->clips->goals, opts->num_steps, b->err) : RF_OK;
}

/* The keys are summed, since a converted dataset may list them in another order. */
static void add_keys_to_digest(rf_clips *clips)
{
    for (size_t k = 0; k < clips->output_count; k++) {
        const rf_output *output = &clips->outputs[k];
        const rf_window *w = clips->feeds[k].window;
        uint64_t key = rf_hash_add(rf_hash_text(output->dtype, output->name), w->offsets.stride);
        for (uint32_t d = 0; d < output->ndim; d++)
            key = rf_hash_add(key, output->shape[d]);
        for (uint64_t i = 0; w->offsets.whole && i < w->offsets.count; i++)
            key = rf_hash_add(key, (uint64_t)w->offsets.whole[i]);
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
    RF_TRY(rf_anchors_find(b));
    RF_TRY(rf_windows_add(b));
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
    size_t windows = 0;
    while (b.opts.offsets[windows].key)
        windows++;
    size_t most = dataset->columns.count + dataset->episode_columns.count + 3 * windows;
    for (const rf_option *pair = b.goal_keys = goals.keys; pair && pair->name; pair++)
        most++;
    b.clips = rf_clips_allocate(RF_CLIPS_OF_DATASET, most, NULL, 0);
    b.cached = rf_calloc(dataset->columns.count, sizeof(rf_column *));
    b.offsets = rf_calloc(windows, sizeof *b.offsets);
    if (b.clips && b.opts.goals)
        b.clips->goals = goals;
    rf_status status = b.clips && b.cached && b.offsets ? build(&b, dataset) : rf_no_memory(err);
    for (size_t i = 0; b.cached && i < dataset->columns.count; i++)
        rf_column_release(b.cached[i]);
    for (size_t i = 0; i < b.offset_count; i++)
        rf_offsets_free(&b.offsets[i]);
    rf_free(b.cached);
    rf_free(b.offsets);
    return rf_clips_end(b.clips, status, out);
}
