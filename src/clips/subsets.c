/* Some clips of others, or some more often than the rest. */
#include "clips/clips.h"

rf_status rf_clips_select(rf_clips *source, const uint64_t *ids, size_t count, rf_clips **out,
                          rf_error *err)
{
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "no clips are selected");
    RF_TRY(rf_clips_check_ids(source, ids, count, err));
    rf_clips *clips = rf_clips_allocate(RF_CLIPS_LISTED, 0, &source, 1);
    if (!clips || !(clips->ids = rf_calloc(count, sizeof *ids)))
        return rf_clips_end(clips, rf_no_memory(err), out);
    for (; clips->count < count; clips->count++)
        clips->lengths_digest =
            rf_hash_add(clips->lengths_digest, clips->ids[clips->count] = ids[clips->count]);
    return rf_clips_end(clips, RF_OK, out);
}

rf_status rf_clips_set_blend(rf_clips *clips, const double *weights, const uint64_t *sizes,
                             size_t count, rf_error *err)
{
    if (clips->count > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_ARGUMENT, "an epoch cannot be longer than 2^48");
    RF_TRY(rf_blend_init(&clips->blend, weights, sizes, count, err));
    for (size_t i = 0; i < count; i++)
        clips->lengths_digest = rf_hash_add(clips->lengths_digest, clips->blend.ends[i]);
    return RF_OK;
}

rf_status rf_clips_weight(rf_clips *source, const double *weights, uint64_t epoch_length,
                          rf_clips **out, rf_error *err)
{
    if (source->kind != RF_CLIPS_OF_DATASET)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "only a dataset's own clips can be weighted by episode");
    rf_clips *clips = rf_clips_allocate(RF_CLIPS_WEIGHTED, 0, &source, 1);
    uint64_t *sizes = rf_calloc(source->episodes, sizeof *sizes);
    rf_status status = clips && sizes ? RF_OK : rf_no_memory(err);
    if (status == RF_OK) {
        for (uint64_t e = 0; e < source->episodes; e++)
            sizes[e] = source->ends[e] - (e ? source->ends[e - 1] : 0);
        clips->count = epoch_length ? epoch_length : source->count;
        status = rf_clips_set_blend(clips, weights, sizes, source->episodes, err);
    }
    rf_free(sizes);
    return rf_clips_end(clips, status, out);
}
