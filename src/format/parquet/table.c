#include "format/parquet/footer.h"

rf_parquet_table *rf_parquet_create(void)
{
    rf_parquet_table *table = rf_malloc(sizeof *table);
    if (table)
        *table = (rf_parquet_table){.refs = 1, .id = rf_unique_id()};
    return table;
}

void rf_parquet_release(rf_parquet_table *table)
{
    if (!table || !rf_unref(&table->refs))
        return;
    for (size_t i = 0; i < table->sources.count; i++)
        rf_source_release(table->sources.items[i]);
    rf_free(table->sources.items);
    rf_free(table->ends.items);
    rf_free(table);
}

rf_status rf_parquet_add(rf_parquet_table *table, rf_source *source, uint64_t rows, rf_error *err)
{
    uint64_t end = rf_add(table->ends.count ? table->ends.items[table->ends.count - 1] : 0, rows);
    if (source && RF_VEC_APPEND(table->ends, &end, 1) && RF_VEC_APPEND(table->sources, &source, 1))
        return RF_OK;
    rf_source_release(source);
    return rf_no_memory(err);
}

typedef struct look {
    rf_index_reader *index;
    const rf_parquet_table *table;
    void *out;
    size_t first_file;
} look;

static rf_status count_rows(void *user, size_t file, rf_error *err)
{
    const look *l = user;
    const rf_parquet_footer *footer;
    RF_TRY(rf_parquet_footer_get(l->index, l->table, l->first_file + file, &footer, err));
    ((uint64_t *)l->out)[file] = footer->rows;
    return RF_OK;
}

static rf_status count_rows_if_there(void *user, size_t file, rf_error *err)
{
    ((uint64_t *)((const look *)user)->out)[file] = UINT64_MAX;
    rf_status status = count_rows(user, file, err);
    return rf_is_lasting_fault(status) || status == RF_ERR_DENIED ? RF_OK : status;
}

rf_status rf_parquet_count_rows(rf_plan *plan, const rf_parquet_table *table, size_t first,
                                size_t count, uint64_t *rows, rf_error *err)
{
    return rf_index_run(plan->index, count_rows_if_there, &(look){plan->index, table, rows, first},
                        count, err);
}

rf_status rf_parquet_open(rf_plan *plan, rf_source *source, rf_parquet_table **out, rf_error *err)
{
    rf_parquet_table *table = rf_parquet_create();
    rf_status status =
        table ? rf_parquet_add(table, rf_source_retain(source), 0, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = rf_index_run(plan->index, count_rows,
                              &(look){plan->index, table, table->ends.items, 0}, 1, err);
    if (status == RF_OK) {
        *out = table;
        return RF_OK;
    }
    rf_error_name_file(err, source->path);
    rf_parquet_release(table);
    return status;
}

static rf_status list_members(const rf_parquet_node *group, const char *prefix, rf_names *names,
                              rf_error *err)
{
    for (const rf_parquet_node *node = group + 1; node < group + group->size; node += node->size) {
        bool is_spread = rf_parquet_is_spread(node);
        char *name = rf_format("%s%s%s", prefix, node->name, is_spread ? "/" : "");
        if (name && !is_spread && strlen(name) < RF_MAX_PATH && RF_VEC_APPEND(*names, &name, 1))
            continue;
        rf_status status = !name ? rf_no_memory(err)
                           : strlen(name) >= RF_MAX_PATH
                               ? rf_parquet_damaged(err, "a column's name")
                           : is_spread ? list_members(node, name, names, err)
                                       : rf_no_memory(err);
        rf_free(name);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status list(void *user, size_t step, rf_error *err)
{
    const look *l = user;
    const rf_parquet_footer *footer;
    RF_TRY(rf_parquet_footer_get(l->index, l->table, l->table->sample, &footer, err));
    return list_members(footer->nodes, "", l->out, err);
}

rf_status rf_parquet_list(rf_plan *plan, const rf_parquet_table *table, rf_names *out,
                          rf_error *err)
{
    *out = (rf_names){0};
    rf_status status = rf_index_run(plan->index, list, &(look){plan->index, table, out, 0}, 1, err);
    if (status != RF_OK)
        rf_error_name_file(err, table->sources.items[table->sample]->path);
    return status;
}
