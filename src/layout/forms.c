/* Some formats cannot hold every name or shape. Their writer notes those that it was given. */
#include "column/reshape.h"
#include "dataset/names.h"
#include "layout/opener.h"

/* Another program may have changed the column since, and then it stays as it is. */
static rf_status restore_shape(rf_named_column *named, const json_t *sides, rf_error *err)
{
    uint64_t shape[RF_MAX_RANK - 1];
    uint32_t ndim = (uint32_t)rf_min(json_array_size(sides), RF_MAX_RANK);
    const rf_column *stored = named->column;
    if (!json_is_array(sides) || ndim == RF_MAX_RANK || stored->is_variable || stored->is_frames)
        return RF_OK;
    for (uint32_t d = 0; d < ndim; d++)
        shape[d] = rf_json_count(json_array_get(sides, d));
    if (!stored->row_bytes || rf_product(shape, ndim) != rf_product(stored->shape, stored->ndim))
        return RF_OK;
    rf_column *view;
    RF_TRY(rf_reshaped_column_create(named->column, shape, ndim, &view, err));
    rf_named_column_replace(named, view);
    return RF_OK;
}

static bool move_entry(json_t *object, const char *from, const char *to)
{
    json_t *value = json_object_get(object, from);
    return !value ||
           (json_object_set(object, to, value) == 0 && json_object_del(object, from) == 0);
}

static rf_status restore_name(rf_dataset *dataset, rf_named_column *named, const char *name,
                              bool per_episode, rf_error *err)
{
    if (!*name || rf_dataset_column_named(dataset, name, per_episode))
        return RF_OK;
    if (!per_episode) {
        const json_t *stats;
        if (rf_dataset_stats(dataset, &stats, err) == RF_ERR_NOMEM)
            return RF_ERR_NOMEM;
        json_t *features = json_object_get(json_object_get(dataset->metadata, "info"), "features");
        if (!move_entry(dataset->stats, named->info.name, name) ||
            !move_entry(features, named->info.name, name))
            return rf_no_memory(err);
    }
    rf_free(named->info.name);
    return (named->info.name = rf_strdup(name)) ? RF_OK : rf_no_memory(err);
}

rf_status rf_opener_restore_forms(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    for (int per_episode = 0; per_episode < 2; per_episode++) {
        const json_t *forms = json_object_get(dataset->stored, rf_forms_key(per_episode));
        rf_named_columns *columns = per_episode ? &dataset->episode_columns : &dataset->columns;
        for (size_t i = 0; forms && i < columns->count; i++) {
            rf_named_column *named = &columns->items[i];
            const json_t *form = json_object_get(forms, named->info.name);
            RF_TRY(restore_shape(named, json_object_get(form, "shape"), o->err));
            RF_TRY(restore_name(dataset, named, rf_json_text(form, "name"), per_episode, o->err));
        }
    }
    return RF_OK;
}
