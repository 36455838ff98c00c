/* Gives each key its list of transforms. */
#include "config/choices.h"
#include "clips/clips.h"
#include "column/concat.h"
#include "column/derived.h"
#include "column/transformed.h"

typedef struct transforming {
    const rf_clips *maker;
    size_t output;
    json_t *list;
    const char *key; /* whose list it is */
    rf_error *err;
} transforming;

typedef struct stored_column {
    const rf_dataset *dataset;
    const rf_named_column *named;
} stored_column;

static rf_status find_range(const void *user, rf_pixel_range *out, rf_error *err)
{
    const stored_column *stored = user;
    return rf_dataset_range(stored->dataset, stored->named, out, err);
}

static rf_status transform_source(const transforming *t, size_t source, rf_column *column,
                                  rf_column **out)
{
    const rf_window *w = rf_clips_feed(t->maker, source, t->output)->window;
    stored_column stored = {rf_clips_source(t->maker, source)->dataset, w->stored};
    rf_transforming how = {t->list, t->key, rf_column_width(w->column), find_range, &stored};
    return rf_transformed_column_create(column, &how, out, t->err);
}

/* A mix's column has a part for each source that has the key. They differ in their own transforms,
 * their range and their padding, so each gets the list by itself. */
static rf_status transform_parts(const transforming *t, const rf_column *column, rf_column **out)
{
    size_t count, made = 0;
    rf_column *const *parts = rf_concat_parts(column, &count);
    rf_column **own = rf_calloc(count, sizeof(rf_column *));
    rf_status status = own ? RF_OK : rf_no_memory(t->err);
    for (size_t source = 0; status == RF_OK && made < count; source++) {
        if (!rf_clips_feed(t->maker, source, t->output)->window)
            continue;
        status = transform_source(t, source, parts[made], &own[made]);
        made++;
    }
    if (status == RF_OK)
        status = rf_concat_column_create(own, count, out, t->err);
    while (made)
        rf_column_release(own[--made]);
    rf_free(own);
    return status;
}

static rf_status transform_output(const transforming *t, rf_output *output, rf_column **out)
{
    rf_column *before = (rf_column *)output->column;
    RF_TRY(t->maker->dataset ? transform_source(t, 0, before, out)
                             : transform_parts(t, before, out));
    if (output->has_steps && (*out)->room_bytes)
        return rf_fail(t->err, RF_ERR_ARGUMENT,
                       "its rows are flattened into steps, so they are no images");
    output->column = *out;
    output->dtype = (*out)->dtype;
    if (!output->has_steps)
        *output = rf_output_of(output->name, *out, output->rows, output->ndim > before->ndim, true);
    return RF_OK;
}

/* The key that has a goal's column as it is stored, by that column's name if there is a choice.
 * NULL if there is none, or the output is no goal. */
static const char *key_behind_goal(const rf_clips *maker, size_t output)
{
    const char *key = NULL;
    for (size_t i = 0; !key && i < rf_clips_source_count(maker); i++) {
        const rf_window *goal = rf_clips_feed(maker, i, output)->window;
        const rf_clips *source = rf_clips_source(maker, i);
        for (size_t k = 0; goal && goal->is_goal && k < source->window_count; k++) {
            const rf_window *w = &source->windows[k];
            if (w->stored == goal->stored && !w->is_goal && !w->is_relative &&
                (!key || strcmp(w->name, w->stored->info.name) == 0))
                key = w->name;
        }
    }
    return key;
}

static rf_status check_key(const rf_clips *maker, const char *key, rf_error *err)
{
    size_t found = rf_clips_find_output(maker, key);
    if (found < maker->output_count && maker->outputs[found].column)
        return RF_OK;
    rf_choices choices = {key};
    for (size_t k = 0; k < maker->output_count; k++)
        if (maker->outputs[k].column)
            rf_choices_add(&choices, maker->outputs[k].name);
    return rf_choices_refuse(&choices, RF_ERR_KEY, "key", err);
}

/* A goal with no list of its own takes its column's, and draws as that does. */
static rf_status transform_all(const rf_clips *maker, json_t *tree, rf_output *outputs,
                               rf_column **made, rf_error *err)
{
    if (!json_is_object(tree))
        return rf_fail(err, RF_ERR_ARGUMENT, "the transforms must be a mapping from keys to lists");
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        RF_TRY(check_key(maker, json_object_iter_key(at), err));
    for (size_t k = 0; k < maker->output_count; k++) {
        const char *key = outputs[k].name;
        if (!outputs[k].column)
            continue;
        if (!json_object_get(tree, key))
            key = key_behind_goal(maker, k);
        transforming t = {maker, k, key ? json_object_get(tree, key) : NULL, key, err};
        rf_status status = t.list ? transform_output(&t, &outputs[k], &made[k]) : RF_OK;
        if (status != RF_OK) {
            rf_error_prefix(err, "the transforms of '%s'", key);
            return status;
        }
    }
    return RF_OK;
}

rf_status rf_outputs_transform(const rf_clips *maker, const char *transforms, rf_output *outputs,
                               rf_column **made, rf_error *err)
{
    json_t *tree = NULL;
    rf_status status = rf_yaml_parse(transforms, strlen(transforms), &tree, err);
    if (status == RF_OK)
        status = transform_all(maker, tree, outputs, made, err);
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
    rf_status status = rf_outputs_transform(clips, transforms, clips->outputs, made, err);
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
