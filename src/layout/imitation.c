/* The imitation library's: `indices` has the row of `acts` at which each episode but the first
 * begins. */
#include "layout/arrays.h"

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_dataset *dataset = o->dataset;
    const rf_stored_array *cuts = rf_arrays_with_rows(arrays, "indices");
    const rf_stored_array *actions = rf_arrays_with_rows(arrays, "acts");
    const rf_stored_array *observations = rf_arrays_with_rows(arrays, "obs");
    if (!cuts || !actions || !observations || observations->rows != actions->rows + cuts->rows + 1)
        return RF_DECLINED;
    RF_TRY(rf_episodes_from_ends(o, cuts));
    rf_cutting cutting = {0};
    uint64_t last = actions->rows - rf_dataset_extent(dataset);
    rf_status status = RF_OK;
    if (last > actions->rows)
        status = rf_fail(o->err, RF_ERR_CORRUPT, "its indices lie past the end of its acts");
    else if (!RF_VEC_APPEND(cutting.lengths, dataset->lengths, cuts->rows) ||
             !RF_VEC_APPEND(cutting.lengths, &last, 1))
        status = rf_no_memory(o->err);
    else
        status = rf_cutting_set_episodes(o, &cutting);
    rf_cutting_free(&cutting);
    RF_TRY(status);
    rf_dataset_note_former(dataset, false, "\"name\": \"arrays\"");
    return rf_arrays_add_fitting(o, arrays, (rf_array_fit){.marks = {cuts}});
}

const rf_layout rf_imitation_layout = {
    .name = "imitation",
    .from_arrays = from_arrays,
    .needs = "arrays indices, acts and obs",
};
