#include "dataset/dataset.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "column/sizes.h"
#include "config/choices.h"
#include "io/folder.h"
#include "os/machine.h"

rf_dataset *rf_dataset_create(rf_source *source)
{
    rf_dataset *dataset = source ? rf_calloc(1, sizeof *dataset) : NULL;
    if (!dataset) {
        rf_source_release(source);
        return NULL;
    }
    dataset->refs = 1;
    dataset->source = source;
    dataset->info.path = source->path;
    rf_shared_context_join();
    return dataset;
}

rf_dataset *rf_dataset_retain(rf_dataset *dataset)
{
    rf_ref(&dataset->refs);
    return dataset;
}

static void free_column(rf_named_column *named)
{
    rf_free(named->info.name);
    rf_free(named->info.storage);
    rf_column_release(named->column);
}

void rf_named_columns_free(rf_named_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free_column(&columns->items[i]);
    rf_free(columns->items);
}

void rf_dataset_release(rf_dataset *dataset)
{
    if (!dataset || !rf_unref(&dataset->refs))
        return;
    rf_named_columns_free(&dataset->columns);
    for (size_t i = 0; i < dataset->skipped.count; i++) {
        rf_free(dataset->skipped.items[i].info.name);
        rf_free(dataset->skipped.items[i].info.reason);
    }
    rf_free(dataset->skipped.items);
    rf_free(dataset->starts);
    rf_named_columns_free(&dataset->episode_columns);
    rf_free(dataset->numbers);
    for (size_t i = 0; i < dataset->video_clocks.count; i++)
        rf_column_release(dataset->video_clocks.items[i].times);
    rf_free(dataset->video_clocks.items);
    rf_free(dataset->pattern);
    json_decref(dataset->metadata);
    rf_free(dataset->episode_rows);
    for (size_t i = 0; i < dataset->storage.count; i++)
        rf_source_release(dataset->storage.items[i]);
    rf_free(dataset->storage.items);
    rf_source_release(dataset->source);
    rf_container_close(dataset->container);
    json_decref(dataset->stats);
    json_decref(dataset->stored);
    rf_names_free(&dataset->groups);
    rf_names_free(&dataset->former_layout);
    rf_free(dataset->ids.items);
    for (size_t i = 0; i < dataset->files.count; i++)
        rf_dataset_release(dataset->files.items[i]);
    rf_free(dataset->files.items);
    rf_free(dataset->picked);
    for (size_t i = 0; i < dataset->parts.count; i++)
        rf_dataset_release(dataset->parts.items[i]);
    rf_free(dataset->parts.items);
    rf_free(dataset->origins.items);
    rf_free(dataset);
    rf_shared_context_leave();
}

/* What opening and loading take for each, with space to spare. */
#define EPISODE_BYTES 128

rf_status rf_dataset_set_episodes(rf_dataset *dataset, uint64_t count, rf_error *err)
{
    if (count > RF_MAX_EPISODES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%" PRIu64 " episodes are over the limit of %" PRIu64, count,
                       RF_MAX_EPISODES);
    if (count > RF_MIB(1) && count * EPISODE_BYTES > rf_usable_memory())
        return rf_fail(err, RF_ERR_NOMEM,
                       "%" PRIu64 " episodes are too many for this machine's memory", count);
    rf_free(dataset->starts);
    dataset->starts = rf_calloc(count, 2 * sizeof(uint64_t));
    if (!dataset->starts)
        return rf_no_memory(err);
    dataset->info.lengths = dataset->lengths = dataset->starts + count;
    dataset->info.episodes = count;
    return RF_OK;
}

rf_status rf_dataset_set_one_episode(rf_dataset *dataset, uint64_t rows, rf_error *err)
{
    RF_TRY(rf_dataset_set_episodes(dataset, 1, err));
    dataset->lengths[0] = rows;
    return RF_OK;
}

rf_status rf_dataset_keep_episodes(rf_dataset *dataset, const uint64_t *episodes, uint64_t count,
                                   rf_error *err)
{
    uint64_t *numbers = rf_calloc(count, sizeof *numbers);
    if (!numbers)
        return rf_no_memory(err);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t e = episodes ? episodes[i] : i;
        numbers[i] = rf_dataset_number_of(dataset, e);
        dataset->starts[i] = dataset->starts[e];
        dataset->lengths[i] = dataset->lengths[e];
        if (dataset->episode_rows)
            dataset->episode_rows[i] = dataset->episode_rows[e];
    }
    rf_free(dataset->numbers);
    dataset->numbers = numbers;
    dataset->info.episodes = count;
    json_t *splits = json_incref(json_object_get(dataset->metadata, "splits"));
    json_object_del(dataset->metadata, "splits");
    rf_status status = rf_dataset_add_splits_of(dataset, 0, splits, episodes, count, err);
    json_decref(splits);
    return status;
}

void rf_dataset_pack_episodes(rf_dataset *dataset)
{
    for (uint64_t e = 0, rows = 0; e < dataset->info.episodes;
         rows = rf_add(rows, dataset->lengths[e++]))
        dataset->starts[e] = rows;
}

rf_status rf_dataset_add_storage(rf_dataset *dataset, rf_source *source, rf_error *err)
{
    if (source && RF_VEC_APPEND(dataset->storage, &source, 1))
        return RF_OK;
    rf_source_release(source);
    return rf_no_memory(err);
}

rf_status rf_dataset_stored_bytes(const rf_dataset *dataset, uint64_t *bytes, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = RF_OK;
    *bytes = 0;
    for (size_t i = 0;
         status == RF_OK && !dataset->is_in_memory && i < rf_max(dataset->storage.count, 1); i++)
        status = rf_source_measure(
            own.index.io, dataset->storage.count ? dataset->storage.items[i] : dataset->source,
            bytes, err);
    rf_own_plan_end(&own);
    return status;
}

const char *rf_kind_name(rf_kind kind)
{
    static const char *const names[] = {"unknown", "numeric", "image", "string", "bytes", "ragged"};
    return names[(size_t)kind < RF_COUNT_OF(names) ? kind : 0];
}

static rf_kind kind_of(const rf_column *column)
{
    if (rf_dtype_is_text(column->dtype))
        return column->dtype == RF_STRING ? RF_KIND_STRING : RF_KIND_BYTES;
    if (column->is_variable)
        return RF_KIND_RAGGED;
    return column->is_image ? RF_KIND_IMAGE : RF_KIND_NUMERIC;
}

rf_status rf_named_columns_add(rf_named_columns *columns, const char *name, rf_column *column,
                               rf_error *err)
{
    rf_named_column *named = RF_VEC_PUSH(*columns);
    if (!named)
        return rf_no_memory(err);
    rf_text storage = {0};
    column->ops->describe(column, &storage);
    *named = (rf_named_column){.info = {.name = rf_strdup(name),
                                        .kind = kind_of(column),
                                        .dtype = column->dtype,
                                        .ndim = column->ndim,
                                        .shape = column->shape,
                                        .storage = rf_strdup(storage.chars)},
                               .column = rf_column_retain(column)};
    return named->info.name && named->info.storage ? RF_OK : rf_no_memory(err);
}

rf_status rf_named_columns_add_like(rf_named_columns *columns, const char *name, rf_column *column,
                                    const rf_named_column *like, rf_error *err)
{
    RF_TRY(rf_named_columns_add(columns, name, column, err));
    columns->items[columns->count - 1].is_task_index = like->is_task_index;
    columns->items[columns->count - 1].is_attribute = like->is_attribute;
    columns->items[columns->count - 1].drops_lone_axis = like->drops_lone_axis;
    columns->items[columns->count - 1].is_always_kept = like->is_always_kept;
    columns->items[columns->count - 1].is_alias = like->is_alias;
    return RF_OK;
}

void rf_named_column_replace(rf_named_column *named, rf_column *view)
{
    rf_column_release(named->column);
    named->column = view;
    named->info.kind = kind_of(view);
    named->info.dtype = view->dtype;
    named->info.has_mixed_sizes = view->size_count;
    named->info.ndim = view->ndim;
    named->info.shape = view->shape;
}

rf_named_column *rf_named_columns_find(const rf_named_columns *columns, const char *name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].info.name, name) == 0)
            return &columns->items[i];
    return NULL;
}

rf_status rf_dataset_add_column(rf_dataset *dataset, const char *name, rf_column *column,
                                rf_error *err)
{
    return rf_named_columns_add(&dataset->columns, name, column, err);
}

rf_status rf_dataset_add_episode_column(rf_dataset *dataset, const char *name, rf_column *column,
                                        rf_error *err)
{
    return rf_named_columns_add(&dataset->episode_columns, name, column, err);
}

rf_status rf_dataset_number_episode_rows(rf_dataset *dataset, rf_error *err)
{
    uint64_t rows = UINT64_MAX;
    if (!dataset->episode_columns.count)
        return RF_OK;
    for (size_t i = 0; i < dataset->episode_columns.count; i++)
        rows = rf_min(rows, dataset->episode_columns.items[i].column->rows);
    rf_free(dataset->episode_rows);
    dataset->episode_rows = rf_calloc(dataset->info.episodes, sizeof *dataset->episode_rows);
    if (!dataset->episode_rows)
        return rf_no_memory(err);
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        dataset->episode_rows[e] = e < rows ? e : UINT64_MAX;
    return RF_OK;
}

rf_status rf_dataset_skip(rf_dataset *dataset, const char *name, rf_skip_kind kind,
                          const char *reason, rf_error *err)
{
    rf_skipped *skipped = RF_VEC_PUSH(dataset->skipped);
    if (!skipped)
        return rf_no_memory(err);
    *skipped = (rf_skipped){{rf_strdup(name), rf_strdup(reason)}, kind};
    if (kind >= RF_SKIP_MISFIT)
        rf_error_append(&dataset->warning, "%s'%s' (%s)",
                        *dataset->warning.message ? ", " : "left out ", name, reason);
    return skipped->info.name && skipped->info.reason ? RF_OK : rf_no_memory(err);
}

bool rf_dataset_has_skipped(const rf_dataset *dataset, const char *name)
{
    for (size_t i = 0; i < dataset->skipped.count; i++)
        if (strcmp(dataset->skipped.items[i].info.name, name) == 0)
            return true;
    return false;
}

void rf_dataset_note(rf_dataset *dataset, const char *format, ...)
{
    char note[sizeof dataset->notes.message];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    rf_error_append(&dataset->notes, "%s%s", *dataset->notes.message ? "; " : "", note);
}

void rf_dataset_note_former(rf_dataset *dataset, bool is_unseen, const char *entry)
{
    rf_names *entries = &dataset->former_layout;
    dataset->has_changed_unseen |= is_unseen;
    for (size_t i = 0; i < entries->count; i++)
        if (strncmp(entries->items[i], entry, strcspn(entry, ":") + 1) == 0)
            return;
    rf_names_add(entries, rf_strdup(entry));
}

void rf_dataset_inherit_former(rf_dataset *dataset, const rf_dataset *part)
{
    for (size_t i = 0; i < part->former_layout.count; i++)
        rf_dataset_note_former(dataset, part->has_changed_unseen, part->former_layout.items[i]);
}

uint64_t rf_dataset_extent(const rf_dataset *dataset)
{
    uint64_t end = 0;
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        end = rf_max(end, rf_add(dataset->starts[e], dataset->lengths[e]));
    return end;
}

rf_column *rf_dataset_column_named(const rf_dataset *dataset, const char *name, bool per_episode)
{
    const rf_named_column *named =
        rf_named_columns_find(per_episode ? &dataset->episode_columns : &dataset->columns, name);
    return named ? named->column : NULL;
}

rf_status rf_dataset_find(const rf_dataset *dataset, const char *name, const rf_named_column **out,
                          rf_error *err)
{
    if ((*out = rf_named_columns_find(&dataset->columns, name)))
        return RF_OK;
    for (size_t i = 0; i < dataset->skipped.count; i++) {
        const rf_skipped *skipped = &dataset->skipped.items[i];
        if (strcmp(skipped->info.name, name) != 0)
            continue;
        rf_status status = skipped->kind == RF_SKIP_UNSUPPORTED ? RF_ERR_UNSUPPORTED : RF_ERR_KEY;
        return rf_fail(err, status, "%s: cannot read '%s': %s", dataset->info.path, name,
                       skipped->info.reason);
    }
    rf_choices choices = {.given = name};
    for (size_t i = 0; i < dataset->columns.count; i++)
        rf_choices_add(&choices, dataset->columns.items[i].info.name);
    rf_choices_explain(&choices, RF_ERR_KEY, "column", err);
    rf_error_prefix(err, "%s", dataset->info.path);
    return RF_ERR_KEY;
}

static rf_status keep_only(rf_dataset *dataset, const char *const *wanted, rf_error *err)
{
    size_t count = rf_count_names(wanted), chosen = 0;
    const rf_named_column *found;
    for (size_t i = 0; i < count; i++)
        RF_TRY(rf_dataset_find(dataset, wanted[i], &found, err));
    for (size_t i = 0; i < dataset->columns.count; i++) {
        rf_named_column *named = &dataset->columns.items[i];
        named->is_alias = false;
        if (rf_has_name(wanted, count, named->info.name))
            dataset->columns.items[chosen++] = *named;
        else
            free_column(named);
    }
    dataset->columns.count = chosen;
    dataset->warning.message[0] = '\0'; /* nothing that was asked for is missing */
    return RF_OK;
}

/* Episodes that have been left out no longer count among the sizes of a column's images. */
static rf_status narrow_sizes(rf_dataset *dataset, rf_error *err)
{
    for (size_t i = 0; i < dataset->columns.count; i++) {
        rf_named_column *named = &dataset->columns.items[i];
        rf_column *narrowed;
        RF_TRY(rf_sized_column_create(named->column, dataset->starts, dataset->lengths,
                                      dataset->info.episodes, &narrowed, err));
        rf_named_column_replace(named, narrowed);
    }
    return RF_OK;
}

/* Gives the number of the others. */
static size_t put_aliases_last(rf_named_columns *columns)
{
    size_t others = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].is_alias)
            continue;
        rf_named_column own = columns->items[i];
        memmove(columns->items + others + 1, columns->items + others, (i - others) * sizeof own);
        columns->items[others++] = own;
    }
    return others;
}

rf_status rf_dataset_seal(rf_dataset *dataset, const char *const *wanted, rf_error *err)
{
    rf_dataset_info *info = &dataset->info;
    if (wanted)
        RF_TRY(keep_only(dataset, wanted, err));
    for (uint64_t e = 0; e < info->episodes; e++)
        info->rows = rf_add(info->rows, dataset->lengths[e]);
    if (info->rows > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "more than 2^48 rows are not supported");
    info->columns = put_aliases_last(&dataset->columns);
    info->aliases = dataset->columns.count - info->columns;
    if (!info->columns)
        return rf_fail(err, *dataset->warning.message ? RF_ERR_UNSUPPORTED : RF_ERR_FORMAT,
                       "it has no columns that can be read%s%s",
                       *dataset->warning.message ? "; " : "", dataset->warning.message);
    RF_TRY(narrow_sizes(dataset, err));
    info->source_episodes = dataset->numbers;
    info->episode_columns = dataset->episode_columns.count;
    info->skipped = dataset->skipped.count;
    if (*dataset->notes.message)
        rf_error_append(&dataset->warning, "%s%s", *dataset->warning.message ? "; " : "",
                        dataset->notes.message);
    if (*dataset->warning.message) {
        rf_error_prefix(&dataset->warning, "%s", info->path);
        info->warning = dataset->warning.message;
    }
    return RF_OK;
}

void rf_dataset_blame(const rf_dataset *dataset, const rf_blame *blame, rf_error *err)
{
    if (!err)
        return;
    const char *path = dataset->info.path;
    size_t length = strlen(path);
    if (strncmp(err->message, path, length) == 0 && strncmp(err->message + length, ": ", 2) == 0)
        memmove(err->message, err->message + length + 2, strlen(err->message + length + 2) + 1);
    /* A file inside the dataset is named from there. */
    if (strncmp(err->message, path, length) == 0 && err->message[length] == '/')
        memmove(err->message, err->message + length + 1, strlen(err->message + length + 1) + 1);
    if (blame && blame->output) {
        uint64_t e = 0, row = blame->row;
        while (e < dataset->info.episodes && row - dataset->starts[e] >= dataset->lengths[e])
            e++;
        if (e < dataset->info.episodes)
            rf_error_prefix(err, "column '%s', episode %" PRIu64 ", row %" PRIu64,
                            blame->output->name, e, row - dataset->starts[e]);
        else
            rf_error_prefix(err, "column '%s', row %" PRIu64, blame->output->name, row);
    }
    rf_error_prefix(err, "%s", path);
}

const rf_dataset_info *rf_dataset_describe(const rf_dataset *dataset)
{
    return &dataset->info;
}

const rf_column_info *rf_dataset_column(const rf_dataset *dataset, size_t index)
{
    return index < dataset->info.columns ? &dataset->columns.items[index].info : NULL;
}

const rf_column_info *rf_dataset_alias(const rf_dataset *dataset, size_t index)
{
    return index < dataset->info.aliases
               ? &dataset->columns.items[dataset->info.columns + index].info
               : NULL;
}

const rf_column_info *rf_dataset_episode_column(const rf_dataset *dataset, size_t index)
{
    return index < dataset->episode_columns.count ? &dataset->episode_columns.items[index].info
                                                  : NULL;
}

const rf_skipped_info *rf_dataset_skipped(const rf_dataset *dataset, size_t index)
{
    return index < dataset->skipped.count ? &dataset->skipped.items[index].info : NULL;
}
