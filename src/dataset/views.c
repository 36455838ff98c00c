#include <inttypes.h>

#include <reelfeed/views.h>

#include "base/number.h"
#include "column/derived.h"
#include "column/remap.h"
#include "column/reshape.h"
#include "dataset/view.h"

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
        rf_dataset *part = parts[i];
        if (!RF_VEC_APPEND(view->parts, &part, 1))
            return rf_no_memory(err);
        rf_dataset_retain(part);
        rf_dataset_inherit_former(view, part);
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

/* The parts have warned of these already. */
static rf_status add_skipped(rf_dataset *view, const rf_dataset *part, rf_error *err)
{
    rf_error warning = view->warning;
    for (size_t i = 0; i < part->skipped.count; i++) {
        const rf_skipped *s = &part->skipped.items[i];
        if (!rf_dataset_column_named(view, s->info.name, false) &&
            !rf_dataset_has_skipped(view, s->info.name))
            RF_TRY(rf_dataset_skip(view, s->info.name, s->kind, s->info.reason, err));
    }
    view->warning = warning;
    return RF_OK;
}

rf_status rf_view_end(rf_dataset *view, rf_status status, rf_dataset **out, rf_error *err)
{
    for (size_t i = 0; view && status == RF_OK && i < view->parts.count; i++)
        status = add_skipped(view, view->parts.items[i], err);
    if (status == RF_OK)
        status = rf_dataset_seal(view, NULL, err);
    if (status == RF_OK)
        *out = view;
    else
        rf_dataset_release(view);
    return status;
}

/* A column's origins are added one after another. */
static rf_status add_origin(rf_dataset *view, rf_named_column *named, rf_column_origin origin,
                            rf_error *err)
{
    if (!named->origin_count++)
        named->first_origin = view->origins.count;
    return RF_VEC_APPEND(view->origins, &origin, 1) ? RF_OK : rf_no_memory(err);
}

static rf_named_column *last_column(const rf_dataset *view)
{
    return &view->columns.items[view->columns.count - 1];
}

rf_status rf_view_add_from(rf_dataset *view, const char *name, rf_column *column, size_t part,
                           const rf_named_column *from, rf_error *err)
{
    RF_TRY(rf_named_columns_add_like(&view->columns, name, column, from, err));
    return add_origin(view, last_column(view), (rf_column_origin){.part = part, .named = from},
                      err);
}

static rf_status add_all(rf_dataset *view, const rf_dataset *parent, const char *but, rf_error *err)
{
    for (size_t i = 0; i < parent->columns.count; i++) {
        const rf_named_column *from = &parent->columns.items[i];
        if (!but || strcmp(from->info.name, but) != 0)
            RF_TRY(rf_view_add_from(view, from->info.name, from->column, 0, from, err));
    }
    return RF_OK;
}

static rf_status add_numbers(rf_dataset *view, rf_error *err)
{
    view->numbers = rf_calloc(view->info.episodes, sizeof *view->numbers);
    return view->numbers ? RF_OK : rf_no_memory(err);
}

rf_status rf_view_begin_like(rf_dataset *parent, const uint64_t *episodes, size_t count,
                             rf_dataset **out, rf_error *err)
{
    RF_TRY(begin(&parent, 1, out, err));
    rf_dataset *view = *out;
    view->info.version = parent->info.version;
    RF_TRY(rf_dataset_set_episodes(view, count, err));
    RF_TRY(add_numbers(view, err));
    if (episodes && !(view->picked = rf_calloc(count, sizeof(uint64_t))))
        return rf_no_memory(err);
    if (parent->episode_rows && !(view->episode_rows = rf_calloc(count, sizeof(uint64_t))))
        return rf_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        uint64_t e = episodes ? episodes[i] : i;
        if (e >= parent->info.episodes)
            return rf_fail(err, RF_ERR_RANGE, "no episode %" PRIu64 "; there are %" PRIu64, e,
                           parent->info.episodes);
        view->starts[i] = parent->starts[e];
        view->lengths[i] = parent->lengths[e];
        view->numbers[i] = rf_dataset_number_of(parent, e);
        if (episodes)
            view->picked[i] = e;
        if (parent->episode_rows)
            view->episode_rows[i] = parent->episode_rows[e];
    }
    if (parent->metadata && !(view->metadata = json_copy(parent->metadata)))
        return rf_no_memory(err);
    json_object_del(view->metadata, "splits");
    RF_TRY(rf_dataset_add_splits_of(view, 0, json_object_get(parent->metadata, "splits"), episodes,
                                    count, err));
    for (size_t i = 0; i < parent->episode_columns.count; i++) {
        const rf_named_column *from = &parent->episode_columns.items[i];
        RF_TRY(rf_named_columns_add_like(&view->episode_columns, from->info.name, from->column,
                                         from, err));
    }
    return RF_OK;
}

rf_status rf_dataset_select(rf_dataset *dataset, const uint64_t *episodes, size_t count,
                            rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = rf_view_begin_like(dataset, episodes, count, &view, err);
    if (status == RF_OK)
        status = add_all(view, dataset, NULL, err);
    return rf_view_end(view, status, out, err);
}

static rf_status drop_episode_columns(rf_dataset *view, const rf_names *names, rf_error *err)
{
    rf_named_columns all = view->episode_columns;
    rf_status status = RF_OK;
    view->episode_columns = (rf_named_columns){0};
    for (size_t i = 0; status == RF_OK && i < all.count; i++) {
        const rf_named_column *named = &all.items[i];
        if (!rf_has_name((const char *const *)names->items, names->count, named->info.name))
            status = rf_named_columns_add_like(&view->episode_columns, named->info.name,
                                               named->column, named, err);
    }
    rf_named_columns_free(&all);
    return status;
}

rf_status rf_dataset_without_episode_columns(rf_dataset *dataset, const rf_names *names,
                                             rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = rf_view_begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_all(view, dataset, NULL, err);
    if (status == RF_OK)
        status = drop_episode_columns(view, names, err);
    return rf_view_end(view, status, out, err);
}

static rf_status add_renumbered(rf_dataset *view, const rf_dataset *dataset,
                                const rf_task_list *tasks, rf_error *err)
{
    for (size_t i = 0; i < dataset->columns.count; i++) {
        const rf_named_column *from = &dataset->columns.items[i];
        rf_column *column;
        RF_TRY(rf_task_list_renumber(tasks, dataset, from, &column, err));
        rf_status status = rf_view_add_from(view, from->info.name, column, 0, from, err);
        rf_column_release(column);
        RF_TRY(status);
    }
    return rf_dataset_set_metadata(view, "tasks", json_incref(tasks->texts), err);
}

rf_status rf_dataset_with_tasks(rf_dataset *dataset, const rf_task_list *tasks, rf_dataset **out,
                                rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = rf_view_begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_renumbered(view, dataset, tasks, err);
    return rf_view_end(view, status, out, err);
}

static rf_status concat(rf_dataset *view, rf_dataset *const *parts, size_t count, rf_error *err)
{
    view->is_concat = true;
    RF_TRY(rf_dataset_fill_end_to_end(view, parts, count, err));
    RF_TRY(add_numbers(view, err));
    for (uint64_t i = 0, *number = view->numbers; i < count; i++)
        for (uint64_t e = 0; e < parts[i]->info.episodes; e++)
            *number++ = rf_dataset_number_of(parts[i], e);
    for (size_t c = 0; c < view->columns.count; c++) {
        rf_named_column *named = &view->columns.items[c];
        for (size_t i = 0; i < count; i++) {
            rf_column_origin origin = {
                .part = i, .named = rf_named_columns_find(&parts[i]->columns, named->info.name)};
            RF_TRY(add_origin(view, named, origin, err));
        }
    }
    return RF_OK;
}

rf_status rf_dataset_concat(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                            rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin(datasets, count, &view, err);
    if (status == RF_OK)
        status = concat(view, datasets, count, err);
    return rf_view_end(view, status, out, err);
}

static bool is_column_of_a_part(const rf_dataset *view, const char *name)
{
    for (size_t i = 0; i < view->parts.count; i++) {
        const rf_named_column *named = rf_named_columns_find(&view->parts.items[i]->columns, name);
        if (named && !named->is_alias)
            return true;
    }
    return false;
}

static rf_status merge_column(rf_dataset *view, size_t number, const rf_named_column *from,
                              bool per_episode, const rf_task_list *tasks, rf_error *err)
{
    const rf_dataset *part = view->parts.items[number];
    const char *name = from->info.name;
    if (from->is_alias && is_column_of_a_part(view, name))
        return RF_OK;
    if (rf_dataset_column_named(view, name, per_episode)) {
        if (!from->is_attribute && !from->is_alias)
            rf_dataset_note(view, "left out the '%s' of %s, since an earlier one has it", name,
                            part->info.path);
        return RF_OK;
    }
    rf_column *own, *packed = NULL;
    RF_TRY(rf_task_list_renumber(tasks, part, from, &own, err));
    rf_status status = rf_dataset_pack_column(part, own, per_episode, &packed, err);
    if (status == RF_OK)
        status = per_episode
                     ? rf_named_columns_add_like(&view->episode_columns, name, packed, from, err)
                     : rf_view_add_from(view, name, packed, number, from, err);
    rf_column_release(packed);
    rf_column_release(own);
    return status;
}

/* Of what several parts have, the first's counts. */
static rf_status merge_metadata(rf_dataset *view, const rf_dataset *part, rf_error *err)
{
    if (!(view->info.fps > 0))
        view->info.fps = part->info.fps;
    else if (part->info.fps > 0 && part->info.fps != view->info.fps)
        rf_dataset_note(view, "%s has %g fps, and an earlier one's %g count", part->info.path,
                        part->info.fps, view->info.fps);
    json_t *info = json_object_get(part->metadata, "info");
    if (info && !json_object_get(view->metadata, "info"))
        RF_TRY(rf_dataset_set_metadata(view, "info", json_incref(info), err));
    json_t *splits = json_object_get(part->metadata, "splits");
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at))
        if (!json_object_get(json_object_get(view->metadata, "splits"), json_object_iter_key(at)))
            RF_TRY(rf_dataset_add_split(view, json_object_iter_key(at),
                                        json_incref(json_object_iter_value(at)), err));
    return RF_OK;
}

/* If a column is to be replaced, it is left out, and so is all but the first part. */
static rf_status merge(rf_dataset *view, const char *replaced, rf_task_list *tasks, rf_error *err)
{
    const rf_dataset *first = view->parts.items[0];
    size_t episodes = first->info.episodes;
    RF_TRY(rf_dataset_set_episodes(view, episodes, err));
    RF_TRY(add_numbers(view, err));
    for (size_t e = 0; e < episodes; e++) {
        view->lengths[e] = first->lengths[e];
        view->numbers[e] = rf_dataset_number_of(first, e);
    }
    rf_dataset_pack_episodes(view);
    for (size_t i = 0; i < view->parts.count; i++) {
        const rf_dataset *part = view->parts.items[i];
        if (part->info.episodes != episodes ||
            memcmp(part->lengths, view->lengths, episodes * sizeof(uint64_t)) != 0)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the episodes of %s are not as long as those of %s", part->info.path,
                           first->info.path);
        RF_TRY(rf_task_list_add(tasks, part, err));
        if (replaced && i)
            continue;
        for (size_t c = 0; c < part->columns.count; c++)
            if (!replaced || strcmp(part->columns.items[c].info.name, replaced) != 0)
                RF_TRY(merge_column(view, i, &part->columns.items[c], false, tasks, err));
        size_t data_count = rf_dataset_has_all_episode_rows(part) ? part->episode_columns.count : 0;
        for (size_t c = 0; c < data_count; c++)
            RF_TRY(merge_column(view, i, &part->episode_columns.items[c], true, tasks, err));
        RF_TRY(merge_metadata(view, part, err));
    }
    return rf_dataset_number_episode_rows(view, err);
}

rf_status rf_dataset_merge(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                           rf_error *err)
{
    rf_dataset *view = NULL;
    rf_task_list tasks = {0};
    rf_status status = begin(datasets, count, &view, err);
    if (status == RF_OK)
        status = merge(view, NULL, &tasks, err);
    return rf_view_end(view, rf_task_list_end(&tasks, view, status, err), out, err);
}

static rf_status declare(rf_named_column *named, bool is_numeric, rf_dtype dtype, rf_error *err)
{
    rf_column *column = named->column, *view;
    if (!dtype && !(is_numeric && column->is_image))
        return RF_OK;
    if (column->is_variable || column->is_frames ||
        (dtype && rf_dtype_size(dtype) != rf_dtype_size(column->dtype)))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' cannot be taken for that type or kind",
                       named->info.name);
    RF_TRY(rf_reshaped_column_create(column, column->shape, column->ndim, &view, err));
    view->is_image = column->is_image && !is_numeric;
    view->dtype = dtype ? dtype : view->dtype;
    rf_named_column_replace(named, view);
    return RF_OK;
}

/* Of the other, only the one column counts. */
static rf_status add_other(rf_dataset *view, const char *name, rf_error *err)
{
    const rf_dataset *first = view->parts.items[0], *other = view->parts.items[1];
    const rf_named_column *named;
    rf_task_list tasks = {0};
    RF_TRY(rf_dataset_find(other, name, &named, err));
    view->borrows_column = true;
    view->info.format = first->info.format;
    rf_source_release(view->source);
    view->info.path = (view->source = rf_source_retain(first->source))->path;
    rf_status status = merge(view, name, &tasks, err);
    if (status == RF_OK)
        status = merge_column(view, 1, named, false, &tasks, err);
    return rf_task_list_end(&tasks, view, status, err);
}

rf_status rf_dataset_with_column(rf_dataset *dataset, rf_dataset *other, const char *name,
                                 bool is_numeric, rf_dtype dtype, rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = begin((rf_dataset *[]){dataset, other}, 2, &view, err);
    if (status == RF_OK)
        status = add_other(view, name, err);
    if (status == RF_OK)
        status = declare(last_column(view), is_numeric, dtype, err);
    return rf_view_end(view, status, out, err);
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
        bool is_taken = rf_dataset_column_named(view, name, false);
        if (is_taken && named->is_alias && !pair->name)
            continue;
        if (is_taken)
            return rf_fail(err, RF_ERR_ARGUMENT, "two columns would be named '%s'", name);
        RF_TRY(rf_view_add_from(view, name, named->column, 0, named, err));
        last_column(view)->is_alias &= !pair->name;
    }
    return RF_OK;
}

rf_status rf_dataset_rename(rf_dataset *dataset, const rf_option *names, rf_dataset **out,
                            rf_error *err)
{
    rf_dataset *view = NULL;
    rf_status status = rf_view_begin_like(dataset, NULL, dataset->info.episodes, &view, err);
    if (status == RF_OK)
        status = add_renamed(view, dataset, names, err);
    return rf_view_end(view, status, out, err);
}

static void describe_rows(const rf_named_column *named, rf_text *text)
{
    const rf_column *column = named->column;
    rf_text_add(text, "'%s' has rows of (", named->info.name);
    for (uint32_t d = 0; d < column->ndim; d++)
        rf_text_add(text, "%s%" PRIu64, d ? ", " : "", column->shape[d]);
    rf_text_add(text, ")");
}

static rf_status check_strip(const rf_named_column *first, const rf_named_column *named,
                             rf_strip strip, rf_error *err)
{
    rf_text text = {0};
    describe_rows(named, &text);
    if (named->column->is_variable)
        return rf_fail(err, RF_ERR_ARGUMENT, "only numbers can be sliced or joined, and '%s' is %s",
                       named->info.name, rf_kind_name(named->info.kind));
    if (!strip.width)
        return rf_fail(err, RF_ERR_ARGUMENT, "the slice is empty: %s", text.chars);
    if (rf_columns_align(first->column, named->column))
        return RF_OK;
    rf_text_add(&text, ", and ");
    describe_rows(first, &text);
    return rf_fail(err, RF_ERR_ARGUMENT,
                   "columns that are joined may differ only in their last axis, but %s",
                   text.chars);
}

static rf_status add_joined(rf_dataset *view, const char *name, const rf_column_slice *slices,
                            size_t count, rf_strip *strips, rf_error *err)
{
    const rf_dataset *dataset = view->parts.items[0];
    const rf_named_column *first, *named;
    if (!count)
        return rf_fail(err, RF_ERR_ARGUMENT, "there are no columns to join");
    RF_TRY(rf_dataset_find(dataset, slices->column, &first, err));
    rf_dtype dtype = first->column->dtype;
    uint64_t width = 0;
    for (size_t i = 0; i < count; i++) {
        RF_TRY(rf_dataset_find(dataset, slices[i].column, &named, err));
        uint64_t stop = rf_min(slices[i].stop, rf_column_width(named->column));
        strips[i] = (rf_strip){named->column, slices[i].start, rf_sub(stop, slices[i].start)};
        RF_TRY(check_strip(first, named, strips[i], err));
        dtype = rf_dtype_for_both(dtype, named->column->dtype);
        width += strips[i].width;
    }
    rf_column *column;
    RF_TRY(rf_strips_column_create(strips, count, dtype, width, &column, err));
    rf_status status = rf_dataset_add_column(view, name, column, err);
    rf_column_release(column);
    RF_TRY(status);
    last_column(view)->is_task_index = count == 1 && first->is_task_index;
    for (size_t i = 0; i < count; i++) {
        named = rf_named_columns_find(&dataset->columns, slices[i].column);
        RF_TRY(add_origin(view, last_column(view),
                          (rf_column_origin){0, named, strips[i].start, strips[i].width}, err));
    }
    return RF_OK;
}

rf_status rf_dataset_join(rf_dataset *dataset, const char *name, const rf_column_slice *slices,
                          size_t count, rf_dataset **out, rf_error *err)
{
    rf_dataset *view = NULL;
    rf_strip *strips = rf_calloc(count, sizeof *strips);
    rf_status status = strips
                           ? rf_view_begin_like(dataset, NULL, dataset->info.episodes, &view, err)
                           : rf_no_memory(err);
    if (status == RF_OK)
        status = add_all(view, dataset, name, err);
    if (status == RF_OK)
        status = add_joined(view, name, slices, count, strips, err);
    rf_free(strips);
    return rf_view_end(view, status, out, err);
}
