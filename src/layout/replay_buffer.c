/* Diffusion Policy's and UMI's: the columns in data/, and where each episode ends in meta/. */
#include "layout/arrays.h"

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *ends = rf_arrays_with_rows(arrays, "meta/episode_ends");
    if (!ends)
        return RF_DECLINED;
    RF_TRY(rf_episodes_from_ends(o, ends));
    return rf_arrays_add_fitting(
        o, arrays, (rf_array_fit){.marks = {ends}, .may_be_longer = true, .home = "data/"});
}

const rf_layout rf_replay_buffer_layout = {
    .name = "replay-buffer",
    .from_arrays = from_arrays,
    .needs = "an array meta/episode_ends",
};
