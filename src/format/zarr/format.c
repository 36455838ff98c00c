#include "format/format.h"
#include "format/zarr/zarr.h"

static bool is_zip(rf_cursor head)
{
    return rf_take_magic(&head, "PK\3\4");
}

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    return rf_zarr_open(plan, container->source, !container->is_folder, out, err);
}

/* They are not listed, so all count. */
static rf_status has_attribute(const rf_container *container, rf_plan *plan,
                               rf_attribute_filter *filter, const void *user, bool *out,
                               rf_error *err)
{
    return rf_zarr_has_attributes(plan, container->source, !container->is_folder, out, err);
}

const rf_container_format rf_zarr_format = {
    .name = "zarr",
    .plural = "Zarr stores",
    .has_signature = is_zip,
    .may_be_folder = true,
    .suffixes = {".zarr", ".zarr.zip"},
    .list = list,
    .has_attribute = has_attribute,
};
