#include "base/table.h"
#include "format/format.h"
#include "os/path.h"

/* Zarr comes before NumPy, since both may be a zip. */
#define FORMATS(ROW)                                                                               \
    ROW(rf_lance_format)                                                                           \
    ROW(rf_hdf5_format)                                                                            \
    ROW(rf_zarr_format)                                                                            \
    ROW(rf_npz_format)                                                                             \
    ROW(rf_parquet_format)

RF_TABLE(rf_container_format, formats, FORMATS);

const rf_container_format *rf_format_at(size_t index)
{
    return index < RF_COUNT_OF(formats) ? formats[index] : NULL;
}

bool rf_format_has_suffix(const rf_container_format *format, const char *name)
{
    for (size_t i = 0; i < RF_COUNT_OF(format->suffixes) && format->suffixes[i]; i++)
        if (rf_path_has_suffix(name, format->suffixes[i]))
            return true;
    return false;
}

rf_status rf_container_open(rf_container wanted, rf_plan *plan, rf_container **out, rf_error *err)
{
    const rf_container_format *format = wanted.format;
    rf_container *container = rf_calloc(1, rf_max(format->container_bytes, sizeof *container));
    if (!container)
        return rf_no_memory(err);
    *container = wanted;
    container->version = 0;
    rf_source_retain(container->source);
    rf_status status = format->open ? format->open(container, plan, wanted.version, err) : RF_OK;
    container->filter = (rf_path_filter){0};
    if (status == RF_OK)
        *out = container;
    else
        rf_container_close(container);
    return status;
}

void rf_container_close(rf_container *container)
{
    if (container && container->format->close)
        container->format->close(container);
    rf_source_release(container ? container->source : NULL);
    rf_free(container);
}
