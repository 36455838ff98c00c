/* Gives each key its list of transforms. */
#include "clips/clips.h"
#include "column/concat.h"
#include "column/derived.h"
#include "column/transformed.h"
#include "config/choices.h"

typedef struct transforming {
    const rf_clips *owner;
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
    const rf_window *w = rf_clips_feed(t->owner, source, t->output)->window;
    stored_column stored = {rf_clips_source(t->owner, source)->dataset, w->inputs->stored};
    rf_transforming how = {t->list, t->key, rf_window_width(w), find_range, &stored};
    return rf_transformed_column_create(column, &how, out, t->err);
}

typedef struct mixed_column {
    const transforming *t;
    const rf_column *column;
} mixed_column;

/* A mix's column has a part for each source that has the key. They differ in their own transforms,
 * their range and their padding, so each gets the list by itself. */
static rf_status transform_part(const void *user, uint64_t source, rf_column **out, rf_error *err)
{
    const mixed_column *mixed = user;
    const transforming *t = mixed->t;
    const rf_feed *feed = rf_clips_feed(t->owner, source, t->output);
    if (!feed->window)
        return RF_OK;
    size_t count, part = 0;
    for (size_t before = 0; before < source; before++)
        part += rf_clips_feed(t->owner, before, t->output)->window != NULL;
    return transform_source(t, source, rf_concat_parts(mixed->column, &count)[part], out);
}

static rf_status transform_parts(const transforming *t, const rf_column *column, rf_column **out)
{
    return rf_concat_column_make(transform_part, &(mixed_column){t, column},
                                 rf_clips_source_count(t->owner), out, t->err);
}

static rf_status transform_output(const transforming *t, rf_output *output, rf_column **out)
{
    rf_column *before = (rf_column *)output->column;
    if (t->owner->dataset)
        RF_TRY(transform_source(t, 0, before, out));
    else
        RF_TRY(transform_parts(t, before, out));
    if (output->has_steps && (*out)->transform_scratch_bytes)
        return rf_fail(t->err, RF_ERR_ARGUMENT,
                       "its rows are flattened into steps, so they are no images");
    output->column = *out;
    output->dtype = (*out)->dtype;
    if (output->has_steps)
        output->shape[1] =
            output->rows / output->shape[0] * rf_product((*out)->shape, (*out)->ndim);
    else
        *output = rf_output_of(output->name, *out, output->rows, output->ndim > before->ndim, true);
    return RF_OK;
}

/* The key that has a goal's column as it is stored, by that column's name if there is a choice.
 * NULL if there is none, or the output is no goal. */
static const char *key_behind_goal(const rf_clips *owner, size_t output)
{
    const char *key = NULL;
    for (size_t i = 0; !key && i < rf_clips_source_count(owner); i++) {
        const rf_window *goal = rf_clips_feed(owner, i, output)->window;
        const rf_clips *source = rf_clips_source(owner, i);
        for (size_t k = 0; goal && goal->is_goal && k < source->window_count; k++) {
            const rf_window *w = &source->windows[k];
            if (w->inputs->stored == goal->inputs->stored && !w->is_goal && !w->is_computed &&
                (!key || strcmp(w->name, w->inputs->stored->info.name) == 0))
                key = w->name;
        }
    }
    return key;
}

static rf_status check_key(const rf_clips *owner, const char *key, rf_error *err)
{
    size_t found = rf_clips_find_output(owner, key);
    if (found < owner->output_count && owner->outputs[found].column)
        return RF_OK;
    rf_choices choices = {.given = key};
    for (size_t k = 0; k < owner->output_count; k++)
        if (owner->outputs[k].column)
            rf_choices_add(&choices, owner->outputs[k].name);
    return rf_choices_refuse(&choices, RF_ERR_KEY, "key", err);
}

/* A key's mask follows it if its last axis is padded. */
static void fit_mask(const rf_clips *owner, size_t key, rf_output *outputs)
{
    size_t k = rf_clips_find_output(
        owner, rf_path_of("%s%s", outputs[key].name, rf_role_suffix(RF_ROLE_HAS)).chars);
    if (k == owner->output_count || owner->feeds[k].role != RF_ROLE_HAS ||
        outputs[key].column->transform_scratch_bytes)
        return;
    const char *name = outputs[k].name;
    outputs[k] =
        rf_output_for(&(rf_window){.column = (rf_column *)outputs[key].column}, RF_ROLE_HAS);
    outputs[k].name = name;
}

/* A goal with no list of its own takes its column's, and draws as that does. */
static rf_status transform_all(const rf_clips *owner, json_t *tree, rf_output *outputs,
                               rf_column **made, rf_error *err)
{
    if (!json_is_object(tree))
        return rf_fail(err, RF_ERR_ARGUMENT, "the transforms must be a mapping from keys to lists");
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        RF_TRY(check_key(owner, json_object_iter_key(at), err));
    for (size_t k = 0; k < owner->output_count; k++) {
        const char *key = outputs[k].name;
        if (!outputs[k].column)
            continue;
        if (!json_object_get(tree, key))
            key = key_behind_goal(owner, k);
        transforming t = {owner, k, key ? json_object_get(tree, key) : NULL, key, err};
        rf_status status = t.list ? transform_output(&t, &outputs[k], &made[k]) : RF_OK;
        if (status != RF_OK) {
            rf_error_prefix(err, "the transforms of '%s'", key);
            return status;
        }
        fit_mask(owner, k, outputs);
    }
    return RF_OK;
}

rf_status rf_outputs_transform(const rf_clips *owner, const char *transforms, rf_output *outputs,
                               rf_column **made, rf_error *err)
{
    json_t *tree = NULL;
    rf_status status = rf_yaml_parse(transforms, strlen(transforms), &tree, err);
    if (status == RF_OK)
        status = transform_all(owner, tree, outputs, made, err);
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
        if (!made[k]->transform_scratch_bytes)
            window->filled = rf_column_width(window->column);
        rf_column_release(window->column);
        window->column = made[k];
    }
    rf_free(made);
    return status;
}
