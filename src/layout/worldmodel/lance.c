#include "layout/worldmodel/lance.h"

#include "dataset/names.h"
#include "format/wire/protobuf.h"
#include "layout/arrays.h"
#include "layout/worldmodel/names.h"

rf_status rf_lance_episode_column(const rf_opener *o, rf_lance_table *table, rf_column **out)
{
    const rf_lance_leaf *leaf = rf_lance_find(table, "episode_idx");
    if (!leaf || leaf->lists || leaf->dtype < RF_INT8 || leaf->dtype > RF_UINT64 ||
        leaf->item_bytes != rf_dtype_size(leaf->dtype))
        return rf_fail(o->err, RF_ERR_FORMAT, "%s: it needs a column episode_idx of integers",
                       table->folder->path);
    return rf_lance_column_create(o->plan, table, leaf, false, out, o->err);
}

static rf_status find_episodes(const rf_opener *o, rf_lance_table *table, rf_cutting *out)
{
    const char *name = o->described->steps ? o->described->steps : "step_idx";
    const rf_lance_leaf *leaf = rf_lance_find(table, name);
    rf_stored_array ids = {.name = "episode_idx", .has_rows = true, .rows = table->rows},
                    steps = ids;
    if (!leaf && o->described->steps && *name)
        return rf_fail(o->err, RF_ERR_KEY, "it has no column '%s' to number the steps", name);
    RF_TRY(rf_lance_episode_column(o, table, &ids.column));
    rf_status status = RF_OK;
    if (leaf && !leaf->problem && rf_dtype_size(leaf->dtype) == leaf->item_bytes && !leaf->lists &&
        leaf->item_bytes) {
        steps.name = leaf->name;
        status = rf_lance_column_create(o->plan, table, leaf, false, &steps.column, o->err);
    }
    if (status == RF_OK)
        status = rf_cut_by_ids(
            o, (rf_ids){.ids = &ids, .steps = steps.column ? &steps : NULL, .sorts = true}, out);
    rf_column_release(ids.column);
    rf_column_release(steps.column);
    RF_TRY(status);
    if (out->starts.count && !o->described->steps)
        rf_dataset_note_former(o->dataset, true, "\"steps\": False");
    return rf_cutting_set_episodes(o, out);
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
    return column->dtype == RF_BYTES ? rf_opener_add_bytes(o, name, column, (rf_image_reading){0})
                                     : rf_opener_add(o, name, column);
}

static rf_status build(const rf_opener *o, rf_lance_table *table, rf_cutting *cutting)
{
    const char *asked = rf_opener_asked_layout(o);
    bool has_episodes =
        asked ? strcmp(asked, "table") != 0 : rf_lance_find(table, "episode_idx") != NULL;
    RF_TRY(rf_opener_set_layout(o, has_episodes ? RF_WORLDMODEL : "table"));
    if (has_episodes)
        RF_TRY(find_episodes(o, table, cutting));
    else
        RF_TRY(rf_dataset_set_one_episode(o->dataset, table->rows, o->err));
    for (size_t i = 0; i < table->leaves.count; i++)
        RF_TRY(add_leaf(o, table, &table->leaves.items[i], has_episodes));
    if (has_episodes || asked || o->role == RF_FILE_IS_EPISODE)
        return rf_cutting_move_rows(o, cutting);
    rf_status status = rf_opener_cut_by_marks(o, false, NULL);
    if (status == RF_OK)
        rf_dataset_note_former(o->dataset, false, "\"name\": \"table\"");
    return status == RF_DECLINED ? RF_OK : status;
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
    rf_cutting cutting = {0};
    rf_status status = build(o, table, &cutting);
    rf_episode_ids ids = {.items = cutting.ids.items, .count = cutting.ids.count};
    if (status == RF_OK)
        status = rf_lance_add_side_tables(o, &ids, rf_names_have(o->entries, RF_INCOMING_FOLDER));
    if (status == RF_OK && ids.count)
        status = read_metadata(o, table, &ids);
    rf_cutting_free(&cutting);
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

/* A table with no episode_idx and no other marks is one episode, and its layout is named "table".
 */
const rf_layout rf_worldmodel_lance_layout = {
    .name = RF_WORLDMODEL,
    .from_container = from_container,
    .is_companion = is_side_table,
};
