/* ALOHA's and RoboTwin's: an episode a file. Both recorders hand RGB to OpenCV, which takes it for
 * BGR. Many other programs write ALOHA's names, so those alone are no evidence of that. */
#include "layout/arrays.h"

static rf_status add_episode(const rf_opener *o, const rf_stored_arrays *arrays, uint64_t rows,
                             rf_array_fit fit, bool was_bgr)
{
    rf_dataset *dataset = o->dataset;
    dataset->is_one_episode = true;
    RF_TRY(rf_dataset_set_one_episode(dataset, rows, o->err));
    RF_TRY(rf_arrays_add_fitting(o, arrays, fit));
    for (size_t i = 0; !o->described->bgr && fit.is_bgr != was_bgr && i < dataset->columns.count;
         i++)
        if (dataset->columns.items[i].column->is_frames &&
            rf_opener_wants(o, dataset->columns.items[i].info.name))
            rf_dataset_note_former(dataset, true, was_bgr ? "\"bgr\": True" : "\"bgr\": False");
    return RF_OK;
}

static rf_status has_root_attribute(const rf_opener *o, const char *name, bool *out)
{
    const rf_container_format *format = o->container->format;
    rf_attributes attributes = {0};
    rf_status status = format->list_attributes ? format->list_attributes(o->container, o->plan, "/",
                                                                         &attributes, o->err)
                                               : RF_OK;
    *out = rf_arrays_find(&attributes.values, name);
    rf_stored_arrays_free(&attributes.values);
    return status == RF_ABSENT || rf_is_lasting_fault(status) ? RF_OK : status;
}

static rf_status from_aloha(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *action = rf_arrays_with_rows(arrays, "action");
    if (!action || !rf_arrays_with_rows(arrays, "observations/qpos"))
        return RF_DECLINED;
    rf_array_fit fit = {.marks = {rf_arrays_find(arrays, "compress_len")}};
    RF_TRY(has_root_attribute(o, "compress", &fit.is_bgr));
    /* The second is in what RoboTwin exports in this layout. */
    fit.is_bgr |= fit.marks[0] || rf_arrays_find(arrays, "observations/left_arm_dim");
    return add_episode(o, arrays, action->rows, fit, true);
}

static rf_status from_robotwin(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *action = NULL;
    bool has_camera = false;
    for (size_t i = 0; i < arrays->count; i++) {
        const rf_stored_array *array = &arrays->items[i];
        action = array->has_rows && rf_path_is_under(array->name, "joint_action") ? array : action;
        has_camera |= rf_path_is_under(array->name, "observation") &&
                      rf_path_has_suffix(array->name, "_camera/rgb");
    }
    if (!action || !has_camera)
        return RF_DECLINED;
    return add_episode(o, arrays, action->rows, (rf_array_fit){.is_bgr = true}, false);
}

const rf_layout rf_aloha_layout = {
    .name = "aloha",
    .from_arrays = from_aloha,
    .needs = "arrays action and observations/qpos",
};

const rf_layout rf_robotwin_layout = {
    .name = "robotwin",
    .from_arrays = from_robotwin,
    .needs = "arrays in joint_action, and such as observation/head_camera/rgb",
};
