#include "format/lance/lance.h"

typedef struct lance_container {
    rf_container container;
    rf_lance_table *table;
} lance_container;

rf_lance_table *rf_lance_table_in(const rf_container *container)
{
    return container->format == &rf_lance_format ? ((const lance_container *)container)->table
                                                 : NULL;
}

static rf_status open_container(rf_container *container, rf_plan *plan, uint64_t version,
                                rf_error *err)
{
    lance_container *own = (lance_container *)container;
    RF_TRY(rf_lance_open(plan, container->source, version, &own->table, err));
    container->version = own->table->version;
    return RF_OK;
}

static rf_status list(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err)
{
    rf_lance_table *table = rf_lance_table_in(container);
    for (size_t i = 0; i < table->leaves.count; i++) {
        const rf_lance_leaf *leaf = &table->leaves.items[i];
        bool is_raw = rf_has_name(raw, rf_count_names(raw), leaf->name);
        rf_column *column = NULL;
        rf_status status = rf_lance_column_create(plan, table, leaf, is_raw, &column, err);
        RF_TRY(rf_stored_arrays_add(out, leaf->name, status, column, err));
    }
    return RF_OK;
}

static void close_container(rf_container *container)
{
    rf_lance_release(rf_lance_table_in(container));
}

const rf_container_format rf_lance_format = {
    .name = "lance",
    .plural = "Lance tables",
    .container_bytes = sizeof(lance_container),
    .marker = "_versions",
    .suffixes = {".lance"},
    .is_always_folder = true,
    .is_table = true,
    .open = open_container,
    .list = list,
    .close = close_container,
};
