#include "base/hash.h"
#include "format/hdf5/hdf5.h"
#include "os/path.h"

typedef struct hdf5_container {
    rf_container container;
    rf_h5_file *file;
} hdf5_container;

static const rf_h5_file *file_in(const rf_container *container)
{
    return ((const hdf5_container *)container)->file;
}

static rf_status open_container(rf_container *container, rf_plan *plan, uint64_t version,
                                rf_error *err)
{
    return rf_h5_open(plan->index, container->source, container->filter,
                      &((hdf5_container *)container)->file, err);
}

static void close_container(rf_container *container)
{
    rf_h5_close(((hdf5_container *)container)->file);
}

/* Depth first, with the links that lead nowhere. */
static rf_status list_under(const rf_h5_file *file, const rf_h5_node *group, rf_stored_arrays *out,
                            rf_error *err)
{
    for (size_t i = 0; i < group->child_count; i++) {
        const rf_h5_node *child = &file->nodes.items[group->first_child + i];
        rf_stored_array array = {.name = child->path,
                                 .column = child->array.column,
                                 .problem = child->problem,
                                 .has_rows = child->kind == RF_H5_ARRAY &&
                                             child->array.extent == RF_H5_SIMPLE,
                                 .rows = child->array.rows,
                                 .is_group = child->kind == RF_H5_GROUP && !child->problem};
        size_t before = out->count;
        RF_TRY(list_under(file, child, out, err));
        if (out->count == before && (child->kind != RF_H5_OTHER || child->problem))
            RF_TRY(rf_stored_arrays_copy(out, array, err));
    }
    return RF_OK;
}

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    return list_under(file_in(container), file_in(container)->nodes.items, out, err);
}

static rf_source *linked_file_at(const rf_container *container, size_t index)
{
    const rf_h5_file *file = file_in(container);
    return index + 1 < file->homes.count ? file->homes.items[index + 1].h5.source : NULL;
}

static rf_reopen_fn list_all_places;

static rf_status add_place(const rf_h5_file *file, const char *name, uint64_t place, uint64_t rows,
                           rf_error *err)
{
    return rf_source_add_place(file->homes.items->h5.source, list_all_places,
                               rf_hash_text(place, name), rows, err);
}

/* Others hold a reference to the arrays that the dataset is made of. */
static rf_status add_places(const rf_h5_file *file, bool only_used, rf_error *err)
{
    for (size_t n = 0; n < file->nodes.count; n++) {
        const rf_h5_node *node = &file->nodes.items[n];
        if (node->array.column && !node->home && (!only_used || node->array.column->refs > 1))
            RF_TRY(add_place(file, node->path, node->array.place, node->array.rows, err));
    }
    return RF_OK;
}

static rf_status list_all_places(rf_index_reader *index, rf_source *fresh, rf_error *err)
{
    rf_h5_file *file;
    rf_attributes attributes = {0};
    RF_TRY(rf_h5_open(index, fresh, (rf_path_filter){0}, &file, err));
    rf_status status = add_places(file, false, err);
    if (status == RF_OK)
        status = rf_h5_list_attributes(index, file, file->nodes.items, &attributes, err);
    for (size_t i = 0; status == RF_OK && i < attributes.values.count; i++) {
        const rf_stored_array *value = &attributes.values.items[i];
        status = add_place(file, value->name, value->place, value->rows, err);
    }
    rf_stored_arrays_free(&attributes.values);
    rf_h5_close(file);
    return status;
}

static rf_status watch_arrays(rf_container *container, rf_error *err)
{
    return add_places(file_in(container), true, err);
}

static rf_status watch_attribute(rf_container *container, const rf_stored_array *attribute,
                                 rf_error *err)
{
    return add_place(file_in(container), attribute->name, attribute->place, attribute->rows, err);
}

static bool leads_to(const void *object, const char *path)
{
    return rf_path_is_under((const char *)object + strspn(object, "/"), path);
}

static rf_status list_attributes_in(const rf_h5_file *file, rf_plan *plan, const char *object,
                                    rf_attributes *out, rf_error *err)
{
    const rf_h5_node *node = rf_h5_find(file, file->nodes.items, object);
    if (!node || node->address == UINT64_MAX)
        return RF_ABSENT;
    return rf_h5_list_attributes(plan->index, file, node, out, err);
}

static rf_status list_attributes(const rf_container *container, rf_plan *plan, const char *object,
                                 rf_attributes *out, rf_error *err)
{
    rf_status status = list_attributes_in(file_in(container), plan, object, out, err);
    if (status != RF_ABSENT || !file_in(container)->is_partial)
        return status;
    rf_h5_file *rest;
    RF_TRY(
        rf_h5_open(plan->index, container->source, (rf_path_filter){leads_to, object}, &rest, err));
    status = list_attributes_in(rest, plan, object, out, err);
    rf_h5_close(rest);
    return status;
}

static rf_status has_attribute(const rf_container *container, rf_plan *plan,
                               rf_attribute_filter *filter, const void *user, bool *out,
                               rf_error *err)
{
    const rf_h5_file *file = file_in(container);
    *out = false;
    for (size_t n = 0; !*out && n < file->nodes.count; n++) {
        const rf_h5_node *node = &file->nodes.items[n];
        if (node->kind == RF_H5_OTHER || node->is_hidden || node->address == UINT64_MAX)
            continue;
        rf_attributes own;
        RF_TRY(rf_h5_list_attributes(plan->index, file, node, &own, err));
        *out = own.has_unsupported;
        for (size_t i = 0; i < own.values.count; i++)
            *out |= filter(user, n ? node->path : "", own.values.items[i].name);
        rf_stored_arrays_free(&own.values);
    }
    return RF_OK;
}

/* Its signature may lie behind a user block, so the first bytes cannot tell. */
const rf_container_format rf_hdf5_format = {
    .name = "hdf5",
    .noun = "an HDF5 file",
    .plural = "HDF5 files",
    .container_bytes = sizeof(hdf5_container),
    .suffixes = {".h5", ".hdf5"},
    .takes_filter = true,
    .stores_all_rows = true,
    .marks_unfinished = true,
    .open = open_container,
    .list = list,
    .close = close_container,
    .linked_file_at = linked_file_at,
    .watch_arrays = watch_arrays,
    .watch_attribute = watch_attribute,
    .list_attributes = list_attributes,
    .has_attribute = has_attribute,
};
