/* A view whose columns have been through transforms, for a writer. */
#include "column/transformed.h"
#include "dataset/view.h"
#include "transform/recipe.h"

typedef struct named_in {
    const rf_dataset *dataset;
    const rf_named_column *named;
} named_in;

static rf_status find_range(const void *user, rf_pixel_range *out, rf_error *err)
{
    const named_in *in = user;
    return rf_dataset_range(in->dataset, in->named, out, err);
}

/* A stored row has no sample to draw for. */
static rf_status check_fixed(json_t *list, const char *key, rf_error *err)
{
    rf_recipe recipe = {0};
    rf_status status = rf_recipe_parse(list, key, &recipe, err);
    for (size_t i = 0; status == RF_OK && i < recipe.steps.count; i++)
        if (recipe.steps.items[i]->transform->is_random)
            status = rf_fail(err, RF_ERR_ARGUMENT,
                             "%s is random, and so is for clips or a loader, not for stored rows",
                             recipe.steps.items[i]->transform->name);
    rf_recipe_free(&recipe);
    return status;
}

static rf_status transform_column(named_in in, json_t *list, rf_column **out, rf_error *err)
{
    rf_column *stored = in.named->column, *column;
    rf_transforming how = {list, in.named->info.name, UINT64_MAX, find_range, &in};
    RF_TRY(check_fixed(list, how.key, err));
    RF_TRY(rf_transformed_column_create(stored, &how, &column, err));
    if (!column->is_image || column->is_channels_last) {
        *out = column;
        return RF_OK;
    }
    how.list = json_pack("[s]", "channels_last"); /* as images are stored */
    rf_status status =
        how.list ? rf_transformed_column_create(column, &how, out, err) : rf_no_memory(err);
    json_decref(how.list);
    rf_column_release(column);
    return status;
}

/* With no origin, so that the statistics of what it was are not taken for its own. */
static rf_status add_transformed(rf_dataset *view, named_in in, json_t *list, rf_error *err)
{
    rf_column *column = NULL;
    rf_status status = transform_column(in, list, &column, err);
    if (status == RF_OK)
        status = rf_dataset_add_column(view, in.named->info.name, column, err);
    else
        rf_error_prefix(err, "the transforms of '%s'", in.named->info.name);
    if (status == RF_OK && rf_column_keeps_scale(column) && in.named->range != RF_RANGE_UNSETTLED)
        view->columns.items[view->columns.count - 1].range = in.named->range;
    rf_column_release(column);
    return status;
}

static rf_status add_columns(rf_dataset *view, const rf_dataset *dataset, json_t *lists,
                             rf_error *err)
{
    const rf_named_column *named;
    if (!json_is_object(lists))
        return rf_fail(err, RF_ERR_ARGUMENT, "the transforms must be a mapping from keys to lists");
    for (void *at = json_object_iter(lists); at; at = json_object_iter_next(lists, at))
        RF_TRY(rf_dataset_find(dataset, json_object_iter_key(at), &named, err));
    for (size_t i = 0; i < dataset->columns.count; i++) {
        named = &dataset->columns.items[i];
        json_t *list = json_object_get(lists, named->info.name);
        RF_TRY(list ? add_transformed(view, (named_in){dataset, named}, list, err)
                    : rf_view_add_from(view, named->info.name, named->column, 0, named, err));
    }
    return RF_OK;
}

rf_status rf_dataset_transformed(rf_dataset *dataset, const char *transforms, rf_dataset **out,
                                 rf_error *err)
{
    rf_dataset *view = NULL;
    json_t *lists = NULL;
    rf_status status = rf_yaml_parse(transforms, strlen(transforms), &lists, err);
    if (status != RF_OK)
        rf_error_prefix(err, "the transforms");
    if (status == RF_OK)
        status = rf_view_begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_columns(view, dataset, lists, err);
    json_decref(lists);
    return rf_view_end(view, status, out, err);
}
