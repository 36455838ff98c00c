/* Some clips of others, or some more often than the rest. */
#include "clips/clips.h"

rf_status rf_clips_select(rf_clips *source, const uint64_t *ids, size_t count, rf_clips **out,
                          rf_error *err)
{
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "no clips are selected");
    rf_clips *clips = rf_clips_allocate(RF_CLIPS_LISTED, 0, &source, 1);
    if (!clips || !(clips->ids = rf_calloc(count, sizeof *ids)))
        return rf_clips_end(clips, rf_no_memory(err), out);
    for (; clips->count < count; clips->count++)
        clips->lengths_digest = rf_hash_add(clips->lengths_digest, ids[clips->count]);
    return rf_clips_end(clips, rf_clips_fix_ids(source, ids, count, clips->ids, err), out);
}

rf_status rf_clips_set_blend(rf_clips *clips, const double *weights, const uint64_t *sizes,
                             size_t count, rf_error *err)
{
    if (rf_max(clips->count, clips->total) > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_ARGUMENT, "an epoch cannot be longer than 2^48");
    RF_TRY(rf_blend_init(&clips->blend, weights, sizes, count, err));
    for (size_t i = 0; i < count; i++)
        clips->lengths_digest = rf_hash_add(clips->lengths_digest, clips->blend.ends[i]);
    return RF_OK;
}

static uint64_t episode_of(const rf_clips *clips, uint64_t id)
{
    return rf_clips_place(clips, id, (rf_sample_key){0}).episode;
}

rf_status rf_clips_count_by_episode(const rf_clips *clips, uint64_t *counts, size_t episodes,
                                    rf_error *err)
{
    if (!rf_clips_output_owner(clips)->dataset || episodes != clips->episodes)
        return rf_fail(err, RF_ERR_ARGUMENT, "they are not the clips of a dataset of %zu episodes",
                       episodes);
    bool is_listed = clips->kind == RF_CLIPS_LISTED;
    for (uint64_t e = 0; e < episodes; e++)
        counts[e] = is_listed ? 0 : clips->ends[e] - rf_end_before(clips->ends, e);
    for (uint64_t id = 0; is_listed && id < clips->count; id++)
        counts[episode_of(clips, id)]++;
    return RF_OK;
}

static bool are_in_episode_order(const rf_clips *clips)
{
    for (uint64_t id = 1; clips->kind == RF_CLIPS_LISTED && id < clips->count; id++)
        if (episode_of(clips, id) < episode_of(clips, id - 1))
            return false;
    return true;
}

/* With no weights, each episode has one turn. */
static rf_status weight(rf_clips *clips, const double *weights, uint64_t epoch_length,
                        uint64_t *sizes, rf_error *err)
{
    const rf_clips *source = clips->sources[0];
    if (!(clips->ends = rf_calloc(source->episodes, sizeof *clips->ends)))
        return rf_no_memory(err);
    if (!are_in_episode_order(source))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "selected clips can be weighted only in the order of their episodes");
    RF_TRY(rf_clips_count_by_episode(source, sizes, source->episodes, err));
    for (uint64_t e = 0; e < source->episodes; e++)
        clips->ends[e] = clips->total += sizes[e];
    clips->count = epoch_length ? epoch_length : weights ? source->count : 0;
    clips->has_one_per_episode = !weights;
    for (uint64_t e = 0; !weights && e < source->episodes; e++)
        clips->count += sizes[e] = sizes[e] > 0;
    return rf_clips_set_blend(clips, weights, sizes, source->episodes, err);
}

static rf_status by_episode(rf_clips *source, const double *weights, uint64_t epoch_length,
                            rf_clips **out, rf_error *err)
{
    if (rf_clips_take_turns(source) || !rf_clips_output_owner(source)->dataset)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "only a dataset's own clips can be weighted or drawn by episode");
    rf_clips *clips = rf_clips_allocate(RF_CLIPS_WEIGHTED, 0, &source, 1);
    uint64_t *sizes = rf_calloc(source->episodes, sizeof *sizes);
    rf_status status =
        clips && sizes ? weight(clips, weights, epoch_length, sizes, err) : rf_no_memory(err);
    rf_free(sizes);
    return rf_clips_end(clips, status, out);
}

rf_status rf_clips_weight(rf_clips *source, const double *weights, uint64_t epoch_length,
                          rf_clips **out, rf_error *err)
{
    if (!weights)
        return rf_fail(err, RF_ERR_ARGUMENT, "there are no weights");
    return by_episode(source, weights, epoch_length, out, err);
}

rf_status rf_clips_one_per_episode(rf_clips *source, rf_clips **out, rf_error *err)
{
    return by_episode(source, NULL, 0, out, err);
}
