/* Zarr, versions 2 and 3, in a folder or a zip. */
#ifndef RF_FORMAT_ZARR_H
#define RF_FORMAT_ZARR_H

#include "config/json.h"
#include "format/format.h"

/* Reads every array's metadata, and no data. RF_DECLINED if it is no Zarr store. A store that is
 * one array calls it "array". `attributes` gets each group's and array's mapping of those, by its
 * path. Free the list also if it fails. */
rf_status rf_zarr_open(rf_plan *plan, rf_source *source, bool is_zip, rf_stored_arrays *out,
                       json_t *attributes, rf_error *err);

#endif
