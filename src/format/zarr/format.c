#include "format/zarr/store.h"
#include "format/zarr/zarr.h"

typedef struct zarr_container {
    rf_container container;
    json_t *attributes; /* as rf_zarr_open gives them, once it has been listed */
} zarr_container;

static json_t *attributes_in(const rf_container *container)
{
    return ((const zarr_container *)container)->attributes;
}

static bool is_zip(rf_cursor head)
{
    return rf_take_magic(&head, "PK\3\4");
}

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    json_decref(attributes_in(container));
    if (!(((zarr_container *)container)->attributes = json_object()))
        return rf_no_memory(err);
    return rf_zarr_open(plan, container->source, !container->is_folder, out,
                        attributes_in(container), err);
}

static void close_container(rf_container *container)
{
    json_decref(attributes_in(container));
}

static rf_status list_attributes(const rf_container *container, rf_plan *plan, const char *object,
                                 rf_attributes *out, rf_error *err)
{
    json_t *mapping = json_object_get(attributes_in(container), object + strspn(object, "/"));
    return mapping ? rf_zarr_add_attributes(mapping, out, err) : RF_ABSENT;
}

static rf_status has_attribute(const rf_container *container, rf_plan *plan,
                               rf_attribute_filter *filter, const void *user, bool *out,
                               rf_error *err)
{
    json_t *all = attributes_in(container);
    rf_status status = RF_OK;
    *out = false;
    for (void *at = json_object_iter(all); status == RF_OK && at;
         at = json_object_iter_next(all, at)) {
        rf_attributes own = {0};
        status = rf_zarr_add_attributes(json_object_iter_value(at), &own, err);
        *out |= own.has_unsupported;
        for (size_t i = 0; i < own.values.count; i++)
            *out |= filter(user, json_object_iter_key(at), own.values.items[i].name);
        rf_stored_arrays_free(&own.values);
    }
    return status;
}

const rf_container_format rf_zarr_format = {
    .name = "zarr",
    .plural = "Zarr stores",
    .container_bytes = sizeof(zarr_container),
    .has_signature = is_zip,
    .may_be_folder = true,
    .suffixes = {".zarr", ".zarr.zip"},
    .list = list,
    .close = close_container,
    .list_attributes = list_attributes,
    .has_attribute = has_attribute,
};
