#include <inttypes.h>

#include <reelfeed/views.h>

#include "base/number.h"
#include "column/derived.h"
#include "column/remap.h"
#include "dataset/dataset.h"

bool rf_dataset_has_all_episode_rows(const rf_dataset *dataset)
{
    for (uint64_t e = 0; dataset->episode_rows && e < dataset->info.episodes; e++)
        if (dataset->episode_rows[e] == UINT64_MAX)
            return false;
    return dataset->episode_rows;
}

rf_status rf_dataset_pack_column(const rf_dataset *dataset, rf_column *column, bool per_episode,
                                 rf_column **out, rf_error *err)
{
    return rf_remap_column_create(column, per_episode ? dataset->episode_rows : dataset->starts,
                                  per_episode ? NULL : dataset->lengths, dataset->info.episodes,
                                  out, err);
}

/* Its storage is theirs, which a writer must know in order to leave it be. */
static rf_status begin(rf_dataset *const *parts, size_t count, rf_dataset **out, rf_error *err)
{
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "there are no datasets");
    rf_dataset *view = *out = rf_dataset_create(
        count == 1 ? rf_source_retain(parts[0]->source)
                   : rf_source_create(NULL, "%s and %zu more", parts[0]->info.path, count - 1));
    if (!view)
        return rf_no_memory(err);
    view->info.format = parts[0]->info.format;
    view->info.layout = "view";
    view->info.fps = parts[0]->info.fps;
    view->is_in_memory = true;
    for (size_t i = 0; i < count; i++) {
        const rf_dataset *part = parts[i];
        view->is_remote |= rf_dataset_is_remote(part);
        view->is_in_memory &= part->is_in_memory;
        view->info.format =
            strcmp(view->info.format, part->info.format) == 0 ? part->info.format : "mixed";
        for (size_t s = 0; !part->is_in_memory && s < rf_max(part->storage.count, 1); s++)
            RF_TRY(rf_dataset_add_storage(
                view, rf_source_retain(part->storage.count ? part->storage.items[s] : part->source),
                err));
    }
    return RF_OK;
}

static rf_status end(rf_dataset *view, rf_status status, rf_dataset **out, rf_error *err)
{
    if (status == RF_OK)
        status = rf_dataset_seal(view, NULL, err);
    if (status == RF_OK)
        *out = view;
    else
        rf_dataset_release(view);
    return status;
}

static rf_status add_all(rf_named_columns *to, const rf_named_columns *from, const char *but,
                         rf_error *err)
{
    for (size_t i = 0; i < from->count; i++)
        if (!but || strcmp(from->items[i].info.name, but) != 0)
            RF_TRY(rf_named_columns_add(to, from->items[i].info.name, from->items[i].column, err));
    return RF_OK;
}

/* With all of it but its columns. NULL episodes are all. */
static rf_status begin_like(rf_dataset *parent, const uint64_t *episodes, size_t count,
                            rf_dataset **out, rf_error *err)
{
    RF_TRY(begin(&parent, 1, out, err));
    rf_dataset *view = *out;
    view->parent = rf_dataset_retain(parent->parent ? parent->parent : parent);
    RF_TRY(rf_dataset_set_episodes(view, count, err));
    if (parent->episode_rows && !(view->episode_rows = rf_calloc(count, sizeof(uint64_t))))
        return rf_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        uint64_t e = episodes ? episodes[i] : i;
        if (e >= parent->info.episodes)
            return rf_fail(err, RF_ERR_RANGE, "no episode %" PRIu64 "; there are %" PRIu64, e,
                           parent->info.episodes);
        view->starts[i] = parent->starts[e];
        view->lengths[i] = parent->lengths[e];
        if (parent->episode_rows)
            view->episode_rows[i] = parent->episode_rows[e];
    }
    if (parent->metadata && !(view->metadata = json_copy(parent->metadata)))
        return rf_no_memory(err);
    if (episodes)
        json_object_del(view->metadata, "splits");
    return add_all(&view->episode_columns, &parent->episode_columns, NULL, err);
}

rf_status rf_dataset_select(rf_dataset *dataset, const uint64_t *episodes, size_t count,
                            rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin_like(dataset, episodes, count, &view, err);
    if (status == RF_OK)
        status = add_all(&view->columns, &dataset->columns, NULL, err);
    return end(view, status, out, err);
}

rf_status rf_dataset_concat(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                            rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin(datasets, count, &view, err);
    if (status == RF_OK)
        status = rf_dataset_fill_end_to_end(view, datasets, count, err);
    return end(view, status, out, err);
}

static rf_status merge_columns(rf_dataset *view, const rf_dataset *part, bool per_episode,
                               rf_error *err)
{
    const rf_named_columns *from = per_episode ? &part->episode_columns : &part->columns;
    for (size_t i = 0; i < from->count && (!per_episode || rf_dataset_has_all_episode_rows(part));
         i++) {
        const char *name = from->items[i].info.name;
        rf_column *column;
        if (rf_dataset_column_named(view, name, per_episode)) {
            rf_dataset_note(view, "left out the '%s' of %s, since an earlier one has it", name,
                            part->info.path);
            continue;
        }
        RF_TRY(rf_dataset_pack_column(part, from->items[i].column, per_episode, &column, err));
        rf_status status = rf_named_columns_add(
            per_episode ? &view->episode_columns : &view->columns, name, column, err);
        rf_column_release(column);
        RF_TRY(status);
    }
    return RF_OK;
}

static rf_status merge(rf_dataset *view, rf_dataset *const *parts, size_t count, rf_error *err)
{
    size_t episodes = parts[0]->info.episodes;
    RF_TRY(rf_dataset_set_episodes(view, episodes, err));
    memcpy(view->lengths, parts[0]->lengths, episodes * sizeof(uint64_t));
    rf_dataset_pack_episodes(view);
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->info.episodes != episodes ||
            memcmp(parts[i]->lengths, view->lengths, episodes * sizeof(uint64_t)) != 0)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the episodes of %s are not as long as those of %s", parts[i]->info.path,
                           parts[0]->info.path);
        RF_TRY(merge_columns(view, parts[i], false, err));
        RF_TRY(merge_columns(view, parts[i], true, err));
        view->info.fps = view->info.fps > 0 ? view->info.fps : parts[i]->info.fps;
    }
    RF_TRY(rf_dataset_add_metadata_of(view, parts[0], 0, err));
    return rf_dataset_number_episode_rows(view, err);
}

rf_status rf_dataset_merge(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                           rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin(datasets, count, &view, err);
    if (status == RF_OK)
        status = merge(view, datasets, count, err);
    return end(view, status, out, err);
}

static rf_status add_renamed(rf_dataset *view, const rf_dataset *dataset, const rf_option *names,
                             rf_error *err)
{
    const rf_named_column *named;
    for (const rf_option *pair = names; pair->name; pair++)
        RF_TRY(rf_dataset_find(dataset, pair->name, &named, err));
    for (size_t i = 0; i < dataset->columns.count; i++) {
        const rf_option *pair = names;
        named = &dataset->columns.items[i];
        while (pair->name && strcmp(pair->name, named->info.name) != 0)
            pair++;
        const char *name = pair->name ? pair->value : named->info.name;
        if (rf_dataset_column_named(view, name, false))
            return rf_fail(err, RF_ERR_ARGUMENT, "two columns would be named '%s'", name);
        RF_TRY(rf_dataset_add_column(view, name, named->column, err));
    }
    return RF_OK;
}

rf_status rf_dataset_rename(rf_dataset *dataset, const rf_option *names, rf_dataset **out,
                            rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_renamed(view, dataset, names, err);
    return end(view, status, out, err);
}

static rf_status make_joined(const rf_dataset *dataset, const rf_column_slice *slices, size_t count,
                             rf_strip *strips, rf_column **out, rf_error *err)
{
    rf_dtype dtype = 0;
    uint64_t width = 0;
    for (size_t i = 0; i < count; i++) {
        const rf_named_column *named;
        RF_TRY(rf_dataset_find(dataset, slices[i].column, &named, err));
        uint64_t stop = rf_min(slices[i].stop, rf_column_width(named->column));
        strips[i] = (rf_strip){named->column, slices[i].start, rf_sub(stop, slices[i].start)};
        if (!rf_columns_align(strips->column, named->column) || !strips[i].width)
            return rf_fail(
                err, RF_ERR_ARGUMENT,
                "cannot take that slice of '%s': it must have numbers, in rows that differ "
                "from the others' only in their last axis",
                slices[i].column);
        dtype = rf_dtype_for_both(i ? dtype : named->column->dtype, named->column->dtype);
        width += strips[i].width;
    }
    return count ? rf_strips_column_create(strips, count, dtype, width, out, err)
                 : rf_fail(err, RF_ERR_ARGUMENT, "there are no columns to join");
}

rf_status rf_dataset_join(rf_dataset *dataset, const char *name, const rf_column_slice *slices,
                          size_t count, rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_column *column = NULL;
    rf_strip *strips = rf_calloc(count, sizeof *strips);
    rf_status status =
        strips ? make_joined(dataset, slices, count, strips, &column, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_all(&view->columns, &dataset->columns, name, err);
    if (status == RF_OK)
        status = rf_dataset_add_column(view, name, column, err);
    rf_column_release(column);
    rf_free(strips);
    return end(view, status, out, err);
}
