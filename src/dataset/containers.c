/* Containers that are no more than their arrays: NumPy's files, Zarr and Parquet. */
#include "dataset/leaves.h"
#include "format/npz/npz.h"
#include "format/parquet/parquet.h"
#include "format/zarr/zarr.h"

static rf_status build(const rf_opener *o, const char *format, rf_status status,
                       rf_stored_arrays *arrays)
{
    o->dataset->info.format = format;
    if (status == RF_OK)
        status = rf_leaves_build_arrays(o, arrays);
    rf_stored_arrays_free(arrays);
    return status;
}

rf_status rf_npz_dataset_open(const rf_opener *o)
{
    rf_stored_arrays arrays;
    return build(o, "npz", rf_npz_open(o->plan->index, o->dataset->source, &arrays, o->err),
                 &arrays);
}

rf_status rf_zarr_dataset_open(const rf_opener *o, bool is_zip)
{
    rf_stored_arrays arrays;
    o->dataset->is_zip = is_zip;
    return build(o, "zarr", rf_zarr_open(o->plan, o->dataset->source, is_zip, &arrays, o->err),
                 &arrays);
}

rf_status rf_parquet_dataset_open(const rf_opener *o)
{
    rf_parquet_table *table;
    rf_stored_arrays arrays = {0};
    rf_names names;
    RF_TRY(rf_parquet_open(o->plan, o->dataset->source, &table, o->err));
    rf_status status = rf_parquet_list(o->plan, table, &names, o->err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        rf_column *column = NULL;
        status = rf_parquet_column_create(o->plan, table, names.items[i],
                                          rf_opener_is_raw(o, names.items[i]) ? RF_PARQUET_RAGGED
                                                                              : RF_PARQUET_ARRAYS,
                                          &column, o->err);
        status = rf_stored_arrays_add(&arrays, names.items[i], status, column, o->err);
    }
    rf_names_free(&names);
    rf_parquet_release(table);
    return build(o, "parquet", status, &arrays);
}
