/* ALOHA's: an episode a file. */
#include "layout/arrays.h"

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *action = rf_arrays_with_rows(arrays, "action");
    if (!action || !rf_arrays_with_rows(arrays, "observations/qpos"))
        return RF_DECLINED;
    o->dataset->is_one_episode = true;
    RF_TRY(rf_dataset_set_one_episode(o->dataset, action->rows, o->err));
    /* Its recorder hands RGB to OpenCV, which takes it for BGR. */
    rf_array_fit fit = {.marks = {rf_arrays_find(arrays, "compress_len")}, .is_bgr = true};
    return rf_arrays_add_fitting(o, arrays, fit);
}

const rf_layout rf_aloha_layout = {
    .name = "aloha",
    .from_arrays = from_arrays,
    .needs = "arrays action and observations/qpos",
};
