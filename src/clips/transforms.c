#include "base/choices.h"
#include "clips/clips.h"
#include "column/transformed.h"

static rf_status transform_output(rf_output *output, json_t *list, rf_column **out, rf_error *err)
{
    const rf_column *before = output->column;
    RF_TRY(rf_transformed_column_create((rf_column *)before, list, output->name, out, err));
    if (output->has_steps && (*out)->room_bytes)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "its rows are flattened into steps, so they are no images");
    output->column = *out;
    output->dtype = (*out)->dtype;
    if (!output->has_steps)
        *output = rf_output_of(output->name, *out, output->rows, output->ndim > before->ndim, true);
    return RF_OK;
}

static rf_status refuse_key(const char *key, const rf_output *outputs, size_t count, rf_error *err)
{
    rf_choices choices = {key};
    for (size_t k = 0; k < count; k++)
        if (outputs[k].column)
            rf_choices_add(&choices, outputs[k].name);
    return rf_choices_refuse(&choices, RF_ERR_KEY, "key", err);
}

static rf_status transform_all(json_t *tree, rf_output *outputs, size_t count, rf_column **made,
                               rf_error *err)
{
    if (!json_is_object(tree))
        return rf_fail(err, RF_ERR_ARGUMENT, "the transforms must be a mapping from keys to lists");
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        const char *key = json_object_iter_key(at);
        size_t k = 0;
        while (k < count && (!outputs[k].column || strcmp(outputs[k].name, key) != 0))
            k++;
        if (k == count)
            return refuse_key(key, outputs, count, err);
        rf_status status = transform_output(&outputs[k], json_object_iter_value(at), &made[k], err);
        if (status != RF_OK) {
            rf_error_prefix(err, "the transforms of '%s'", key);
            return status;
        }
    }
    return RF_OK;
}

rf_status rf_outputs_transform(const char *transforms, rf_output *outputs, size_t count,
                               rf_column **made, rf_error *err)
{
    json_t *tree = NULL;
    rf_status status = rf_yaml_parse(transforms, strlen(transforms), &tree, err);
    if (status == RF_OK)
        status = transform_all(tree, outputs, count, made, err);
    else
        rf_error_prefix(err, "the transforms");
    json_decref(tree);
    return status;
}

rf_status rf_clips_transform(rf_clips *clips, const char *transforms, rf_error *err)
{
    rf_column **made = rf_calloc(clips->output_count, sizeof(rf_column *));
    if (!made)
        return rf_no_memory(err);
    rf_status status =
        rf_outputs_transform(transforms, clips->outputs, clips->output_count, made, err);
    for (size_t k = 0; k < clips->output_count; k++) {
        if (!made[k])
            continue;
        rf_window *window = (rf_window *)clips->feeds[k].window;
        rf_column_release(window->column);
        window->column = made[k];
    }
    rf_free(made);
    return status;
}
