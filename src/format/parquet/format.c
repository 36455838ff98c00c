#include "format/format.h"
#include "format/parquet/parquet.h"

static bool has_signature(rf_cursor head)
{
    return rf_take_magic(&head, RF_PARQUET_MAGIC);
}

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    rf_parquet_table *table;
    rf_names names;
    RF_TRY(rf_parquet_open(plan, container->source, &table, err));
    rf_status status = rf_parquet_list(plan, table, &names, err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        const char *name = names.items[i];
        bool is_raw = rf_has_name(raw, rf_count_names(raw), name);
        rf_column *column = NULL;
        status = rf_parquet_column_create(
            plan, table, name, is_raw ? RF_PARQUET_RAGGED : RF_PARQUET_ARRAYS, 0, &column, err);
        status = rf_stored_arrays_add(out, name, status, column, err);
    }
    rf_names_free(&names);
    rf_parquet_release(table);
    return status;
}

const rf_container_format rf_parquet_format = {
    .name = "parquet",
    .noun = "a Parquet file",
    .plural = "Parquet files",
    .has_signature = has_signature,
    .suffixes = {".parquet"},
    .is_table = true,
    .is_last_resort = true,
    .list = list,
};
