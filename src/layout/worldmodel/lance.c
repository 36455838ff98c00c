#include "layout/worldmodel/lance.h"

#include <inttypes.h>

#include "dataset/names.h"
#include "format/wire/protobuf.h"
#include "layout/worldmodel/names.h"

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
    runs r = {.ids = ids};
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
    RF_TRY(rf_opener_set_layout(o, has_episodes ? RF_WORLDMODEL : "table"));
    if (has_episodes)
        RF_TRY(find_episodes(o, table, ids));
    else
        RF_TRY(rf_dataset_set_one_episode(o->dataset, table->rows, o->err));
    for (size_t i = 0; i < table->leaves.count; i++)
        RF_TRY(add_leaf(o, table, &table->leaves.items[i], has_episodes));
    return RF_OK;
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

static rf_status from_container(const rf_opener *o)
{
    rf_lance_table *table = rf_lance_table_in(o->container);
    if (!table)
        return RF_DECLINED;
    RF_TRY(rf_dataset_add_storage(o->dataset, rf_source_retain(o->dataset->source), o->err));
    rf_episode_ids ids = {0};
    rf_status status = build(o, table, &ids);
    if (status == RF_OK)
        status = rf_lance_add_side_tables(o, &ids, rf_names_have(o->entries, RF_INCOMING_FOLDER));
    if (status == RF_OK && ids.count)
        status = read_metadata(o, table, &ids);
    rf_free(ids.items);
    return status;
}

static bool is_side_table(const rf_names *names, const char *name)
{
    if (!rf_path_has_suffix(name, RF_EPISODES_ENDING ".lance") &&
        !rf_path_has_suffix(name, RF_VIDEOS_ENDING ".lance"))
        return false;
    rf_path main = rf_path_of("%.*s.lance", (int)(strrchr(name, '_') - name), name);
    return rf_names_have(names, main.chars);
}

/* A table with no episode_idx is one episode, and its layout is named "table". */
const rf_layout rf_worldmodel_lance_layout = {
    .name = RF_WORLDMODEL,
    .from_container = from_container,
    .is_companion = is_side_table,
};
