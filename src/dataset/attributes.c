#include "dataset/dataset.h"
#include "dataset/names.h"
#include "engine/batch.h"

rf_status rf_dataset_read_attributes(const rf_dataset *dataset, const rf_stored_array *attributes,
                                     size_t count, rf_batch **out, rf_error *err)
{
    rf_output *outputs = rf_calloc(count, sizeof *outputs);
    if (!outputs)
        return rf_no_memory(err);
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        const rf_stored_array *array = &attributes[i];
        if (strcmp(array->name, RF_METADATA_NAME) != 0)
            outputs[shown++] =
                rf_output_of(array->name, array->column, array->rows, array->has_rows, false);
    }
    rf_status status = rf_dataset_read(dataset, outputs, shown, 0, out, err);
    rf_free(outputs);
    return status;
}

static rf_status read_from_file(const rf_dataset *dataset, const char *object, rf_batch **out,
                                rf_error *err)
{
    const rf_container *container = dataset->container;
    if (!container || !container->format->list_attributes)
        return rf_fail(err, RF_ERR_KEY, "%s: its format, %s, has no attributes that reelfeed reads",
                       dataset->info.path, dataset->info.format);
    rf_own_plan own;
    rf_attributes attributes = {0};
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status =
        container->format->list_attributes(container, &own.plan, object, &attributes, err);
    rf_own_plan_end(&own);
    if (status == RF_OK) {
        status = rf_dataset_read_attributes(dataset, attributes.values.items,
                                            attributes.values.count, out, err);
    } else if (status == RF_ABSENT) {
        status = rf_fail(err, RF_ERR_KEY, "%s: no object '%s'", dataset->info.path, object);
    } else {
        rf_error_prefix(err, "the attributes of '%s'", object);
        rf_dataset_blame(dataset, NULL, err);
    }
    rf_stored_arrays_free(&attributes.values);
    return status;
}

static bool are_equal(const rf_array *a, const rf_array *b)
{
    size_t offsets_bytes = a->offsets ? (rf_product(a->shape, a->ndim) + 1) * sizeof(uint64_t) : 0;
    return a->dtype == b->dtype && a->ndim == b->ndim && a->bytes == b->bytes &&
           !a->offsets == !b->offsets &&
           memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0 &&
           (!a->bytes || memcmp(a->data, b->data, a->bytes) == 0) &&
           (!offsets_bytes || memcmp(a->offsets, b->offsets, offsets_bytes) == 0);
}

/* In a merge the first part that has it counts. In a concat, all that have it must agree. */
static bool counts(const rf_dataset *view, rf_batch *const *found, size_t part, const rf_array *own)
{
    for (size_t i = 0; i < view->parts.count; i++) {
        const rf_array *other = found[i] ? rf_batch_get(found[i], own->name) : NULL;
        if (other && (i < part || (view->is_concat && !are_equal(own, other))))
            return false;
    }
    return true;
}

static rf_status combine(const rf_dataset *view, rf_batch *const *found, rf_batch **out,
                         rf_error *err)
{
    size_t most = 0, count = 0;
    for (size_t i = 0; i < view->parts.count; i++)
        most += found[i] ? found[i]->count : 0;
    if (!(*out = rf_batch_create(most)))
        return rf_no_memory(err);
    for (size_t i = 0; i < view->parts.count; i++)
        for (size_t k = 0; found[i] && k < found[i]->count; k++)
            if (counts(view, found, i, rf_batch_at(found[i], k)))
                (*out)->arrays[count++] =
                    (rf_owned_array *)rf_array_retain(rf_batch_at(found[i], k));
    (*out)->count = count;
    return RF_OK;
}

/* A column's attributes go by its new name too. */
static const char *name_in_parts(const rf_dataset *view, const char *object)
{
    const rf_named_column *named = rf_named_columns_find(&view->columns, object + (*object == '/'));
    return named && named->origin_count == 1
               ? view->origins.items[named->first_origin].named->info.name
               : object;
}

rf_status rf_dataset_attributes(rf_dataset *dataset, const char *object, rf_batch **out,
                                rf_error *err)
{
    if (!dataset->parts.count)
        return read_from_file(dataset, object, out, err);
    rf_batch **found = rf_calloc(dataset->parts.count, sizeof(rf_batch *));
    if (!found)
        return rf_no_memory(err);
    object = name_in_parts(dataset, object);
    rf_status status = RF_ERR_KEY;
    bool has_found = false;
    for (size_t i = 0; i < dataset->parts.count - dataset->borrows_column &&
                       (status == RF_OK || status == RF_ERR_KEY);
         i++) {
        status = rf_dataset_attributes(dataset->parts.items[i], object, &found[i], err);
        has_found |= status == RF_OK;
    }
    if (has_found && (status == RF_OK || status == RF_ERR_KEY))
        status = combine(dataset, found, out, err);
    for (size_t i = 0; i < dataset->parts.count; i++)
        rf_batch_release(found[i]);
    rf_free(found);
    return status;
}

static bool is_foreign(const void *user, const char *owner, const char *name)
{
    const rf_dataset *file = user;
    bool is_episode = *owner ? rf_names_have(&file->groups, owner) : file->is_one_episode;
    return !is_episode && !rf_episode_data_name(name) && strcmp(name, RF_METADATA_NAME) != 0;
}

static rf_status look_for_others(const rf_dataset *d, rf_plan *plan, bool *found, rf_error *err)
{
    *found |= d->has_foreign_metadata;
    for (size_t i = 0; !*found && i < d->parts.count - d->borrows_column; i++)
        RF_TRY(look_for_others(d->parts.items[i], plan, found, err));
    for (size_t i = 0; !*found && i < d->files.count; i++)
        RF_TRY(look_for_others(d->files.items[i], plan, found, err));
    if (*found || !d->container)
        return RF_OK;
    return d->container->format->has_attribute(d->container, plan, is_foreign, d, found, err);
}

rf_status rf_dataset_has_other_attributes(const rf_dataset *dataset, bool *out, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    *out = false;
    rf_status status = look_for_others(dataset, &own.plan, out, err);
    rf_own_plan_end(&own);
    return status;
}
