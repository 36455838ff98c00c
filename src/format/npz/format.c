#include "format/format.h"
#include "format/npz/npz.h"

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    return rf_npz_open(plan->index, container->source, out, err);
}

const rf_container_format rf_npz_format = {
    .name = "npz",
    .noun = "a NumPy file",
    .plural = ".npz files",
    .has_signature = rf_npz_has_signature,
    .suffixes = {".npz"},
    .is_last_resort = true,
    .list = list,
};
