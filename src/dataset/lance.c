#include "dataset/lance.h"

#include <inttypes.h>

#include "dataset/names.h"
#include "format/lance/protobuf.h"

/* Rows of episode_idx that are held at once. */
#define WINDOW_ROWS ((uint64_t)1 << 18)

rf_status rf_lance_episode_column(const rf_opener *o, rf_lance_table *table, rf_column **out)
{
    const rf_lance_leaf *leaf = rf_lance_find(table, "episode_idx");
    if (!leaf || leaf->lists || leaf->dtype < RF_INT8 || leaf->dtype > RF_UINT64 ||
        leaf->item_bytes != rf_dtype_size(leaf->dtype))
        return rf_fail(o->err, RF_ERR_FORMAT, "%s: it needs a column episode_idx of integers",
                       table->folder->path);
    return rf_lance_column_create(o->plan, table, leaf, false, out, o->err);
}

typedef struct runs {
    rf_episode_ids *ids;
    RF_VEC(uint64_t) lengths;
} runs;

static rf_status add_runs(const rf_opener *o, const rf_array *window, uint64_t first, runs *r)
{
    for (uint64_t i = 0; i < window->shape[0]; i++) {
        int64_t id = rf_array_integer(window, i);
        size_t count = r->lengths.count;
        if (count && id == r->ids->items[count - 1]) {
            r->lengths.items[count - 1]++;
        } else if (count && id < r->ids->items[count - 1]) {
            return rf_fail(o->err, RF_ERR_CORRUPT,
                           "episode_idx falls from %" PRId64 " to %" PRId64 " at row %" PRIu64
                           ": sort the table, or read it as one episode with layout=\"table\"",
                           r->ids->items[count - 1], id, first + i);
        } else if (count == RF_MAX_EPISODES) {
            return rf_dataset_set_episodes(o->dataset, count + 1, o->err);
        } else if (!RF_VEC_APPEND(r->lengths, &(uint64_t){1}, 1) ||
                   !RF_VEC_APPEND(*r->ids, &id, 1)) {
            return rf_no_memory(o->err);
        }
    }
    return RF_OK;
}

static rf_status find_episodes(const rf_opener *o, rf_lance_table *table, rf_episode_ids *ids)
{
    rf_column *column;
    RF_TRY(rf_lance_episode_column(o, table, &column));
    runs r = {ids};
    rf_status status = RF_OK;
    for (uint64_t first = 0; status == RF_OK && first < table->rows; first += WINDOW_ROWS) {
        const rf_array *window = NULL;
        status = rf_dataset_read_rows(o->dataset, "episode_idx", column, first,
                                      rf_min(WINDOW_ROWS, table->rows - first), &window, o->err);
        if (status == RF_OK)
            status = add_runs(o, window, first, &r);
        rf_array_release(window);
    }
    if (status == RF_OK)
        status = rf_dataset_set_episodes(o->dataset, ids->count, o->err);
    if (status == RF_OK && r.lengths.count) {
        memcpy(o->dataset->lengths, r.lengths.items, r.lengths.count * sizeof(uint64_t));
        rf_dataset_pack_episodes(o->dataset);
    }
    rf_free(r.lengths.items);
    rf_column_release(column);
    return status;
}

static rf_status add_leaf(const rf_opener *o, rf_lance_table *table, const rf_lance_leaf *leaf,
                          bool has_episodes)
{
    const char *name = leaf->name;
    if (has_episodes && (strcmp(name, "episode_idx") == 0 || strcmp(name, "step_idx") == 0))
        return rf_dataset_skip(o->dataset, name, RF_SKIP_INDEX, "it marks the episodes", o->err);
    rf_column *column;
    rf_status status =
        rf_lance_column_create(o->plan, table, leaf, rf_opener_is_raw(o, name), &column, o->err);
    if (status != RF_OK)
        return rf_opener_skip_unsupported(o, name, status);
    return column->dtype == RF_BYTES ? rf_opener_add_bytes(o, name, column, false)
                                     : rf_opener_add(o, name, column);
}

static rf_status build(const rf_opener *o, rf_lance_table *table, rf_episode_ids *ids)
{
    const char *asked = o->opts->layout;
    bool has_episodes =
        asked ? strcmp(asked, "table") != 0 : rf_lance_find(table, "episode_idx") != NULL;
    RF_TRY(rf_opener_set_layout(o, has_episodes ? "stable-worldmodel" : "table"));
    RF_TRY(has_episodes ? find_episodes(o, table, ids)
                        : rf_dataset_set_one_episode(o->dataset, table->rows, o->err));
    for (size_t i = 0; i < table->leaves.count; i++)
        RF_TRY(add_leaf(o, table, &table->leaves.items[i], has_episodes));
    return RF_OK;
}

static rf_status build_own(const rf_opener *o, rf_lance_table *table)
{
    rf_stored_arrays arrays = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < table->leaves.count; i++) {
        const rf_lance_leaf *leaf = &table->leaves.items[i];
        rf_column *column = NULL;
        status = rf_lance_column_create(o->plan, table, leaf, rf_opener_is_raw(o, leaf->name),
                                        &column, o->err);
        status = rf_stored_arrays_add(&arrays, leaf->name, status, column, o->err);
    }
    if (status == RF_OK)
        status = rf_leaves_build_arrays(o, &arrays);
    rf_stored_arrays_free(&arrays);
    return status;
}

static rf_status read_metadata(const rf_opener *o, const rf_lance_table *table,
                               const rf_episode_ids *ids)
{
    rf_cursor rest = rf_cursor_over(table->manifest.items, table->manifest.count);
    for (rf_pb_field entry; rf_pb_take(&rest, RF_LANCE_SCHEMA_METADATA, &entry);) {
        if (!rf_pb_equals(rf_pb_child(entry.bytes, 1), RF_METADATA_NAME))
            o->dataset->has_foreign_metadata = true;
        else if (!o->dataset->stored)
            RF_TRY(rf_opener_apply_stored(o, rf_pb_child(entry.bytes, 2), ids->items));
    }
    return RF_OK;
}

rf_status rf_lance_dataset_open(const rf_opener *o, const rf_names *names)
{
    rf_lance_table *table;
    o->dataset->info.format = "lance";
    RF_TRY(rf_dataset_add_storage(o->dataset, rf_source_retain(o->dataset->source), o->err));
    RF_TRY(rf_lance_open(o->plan, o->dataset->source, o->opts->version, &table, o->err));
    rf_episode_ids ids = {0};
    bool is_own = rf_layout_has_rule(o->own);
    o->dataset->info.version = table->version;
    rf_status status = is_own ? build_own(o, table) : build(o, table, &ids);
    if (status == RF_OK && !is_own)
        status = rf_lance_add_side_tables(o, &ids, rf_names_have(names, RF_INCOMING_FOLDER));
    if (status == RF_OK && ids.count)
        status = read_metadata(o, table, &ids);
    rf_free(ids.items);
    rf_lance_release(table);
    return status;
}
