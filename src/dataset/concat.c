/* Datasets end to end: those that a user gives, and the files of a folder. */
#include "column/concat.h"
#include "column/derived.h"
#include "dataset/dataset.h"

typedef struct joining {
    rf_dataset *whole;
    rf_dataset *const *parts;
    size_t count;
    rf_task_list tasks;
    rf_error *err;
} joining;

/* Says nothing if the part's column can follow the first part's. */
static void explain_misfit(const rf_dataset *part, const rf_named_column *own,
                           const rf_named_column *first, bool per_episode, rf_text *reason)
{
    const char *slash = strrchr(part->info.path, '/'), *name = slash ? slash + 1 : part->info.path;
    if (!own || (per_episode && !rf_dataset_has_all_episode_rows(part)))
        rf_text_add(reason, "%s does not have it", name);
    else if (!rf_columns_can_follow(own->column, first->column))
        rf_text_add(reason, "its type or shape changes in %s", name);
    else if (own->is_task_index != first->is_task_index)
        rf_text_add(reason, "only one of the first part and %s has tasks for it to number", name);
}

static rf_status join(const joining *j, const rf_named_column *found, bool per_episode,
                      rf_column **packed)
{
    const char *name = found->info.name;
    const rf_named_column *first = NULL;
    rf_column *column;
    for (size_t i = 0; i < j->count; i++) {
        const rf_dataset *part = j->parts[i];
        const rf_named_column *own =
            rf_named_columns_find(per_episode ? &part->episode_columns : &part->columns, name);
        first = i ? first : own;
        rf_text reason = {0};
        explain_misfit(part, own, first, per_episode, &reason);
        if (!own || *reason.chars)
            return rf_dataset_skip(j->whole, name,
                                   found->is_attribute || found->is_alias ? RF_SKIP_EXPECTED
                                                                          : RF_SKIP_MISFIT,
                                   reason.chars, j->err);
        RF_TRY(rf_task_list_renumber(&j->tasks, part, own, &column, j->err));
        rf_status status = rf_dataset_pack_column(part, column, per_episode, &packed[i], j->err);
        rf_column_release(column);
        RF_TRY(status);
    }
    RF_TRY(rf_columns_promote(packed, j->count, j->err));
    RF_TRY(rf_concat_column_create(packed, j->count, &column, j->err));
    rf_status status = rf_named_columns_add_like(
        per_episode ? &j->whole->episode_columns : &j->whole->columns, name, column, first, j->err);
    rf_column_release(column);
    return status;
}

static rf_status add_columns(const joining *j, const rf_dataset *part, bool per_episode)
{
    const rf_named_columns *columns = per_episode ? &part->episode_columns : &part->columns;
    rf_status status = RF_OK;
    for (size_t c = 0; status == RF_OK && c < columns->count; c++) {
        const char *name = columns->items[c].info.name;
        if (rf_dataset_column_named(j->whole, name, per_episode) ||
            rf_dataset_has_skipped(j->whole, name))
            continue;
        rf_column **packed = rf_calloc(j->count, sizeof(rf_column *));
        status = packed ? join(j, &columns->items[c], per_episode, packed) : rf_no_memory(j->err);
        for (size_t i = 0; packed && i < j->count; i++)
            rf_column_release(packed[i]);
        rf_free(packed);
    }
    return status;
}

static rf_status fill(joining *j)
{
    rf_dataset *whole = j->whole;
    uint64_t episodes = 0;
    for (size_t i = 0; i < j->count; i++) {
        episodes += j->parts[i]->info.episodes;
        RF_TRY(rf_task_list_add(&j->tasks, j->parts[i], j->err));
    }
    RF_TRY(rf_dataset_set_episodes(whole, episodes, j->err));
    whole->info.fps = j->parts[0]->info.fps;
    for (uint64_t i = 0, episode = 0; i < j->count; episode += j->parts[i++]->info.episodes) {
        const rf_dataset *part = j->parts[i];
        memcpy(whole->lengths + episode, part->lengths, part->info.episodes * sizeof(uint64_t));
        whole->info.fps = part->info.fps == whole->info.fps ? whole->info.fps : 0;
        RF_TRY(add_columns(j, part, false));
        RF_TRY(rf_dataset_add_splits_of(whole, episode, json_object_get(part->metadata, "splits"),
                                        NULL, part->info.episodes, j->err));
    }
    for (size_t i = 0; i < j->count; i++) /* last, so that one which is skipped hides no column */
        RF_TRY(add_columns(j, j->parts[i], true));
    rf_dataset_pack_episodes(whole);
    return rf_dataset_number_episode_rows(whole, j->err);
}

rf_status rf_dataset_fill_end_to_end(rf_dataset *whole, rf_dataset *const *parts, size_t count,
                                     rf_error *err)
{
    joining j = {.whole = whole, .parts = parts, .count = count, .err = err};
    return rf_task_list_end(&j.tasks, whole, fill(&j), err);
}
