/* Datasets end to end: those that a user gives, and the files of a folder. */
#include "column/concat.h"
#include "dataset/dataset.h"

typedef struct joining {
    rf_dataset *whole;
    rf_dataset *const *parts;
    size_t count;
    rf_error *err;
} joining;

static rf_status join(const joining *j, const char *name, bool per_episode, rf_column **pieces)
{
    for (size_t i = 0; i < j->count; i++) {
        const rf_dataset *part = j->parts[i];
        rf_column *column = rf_dataset_column_named(part, name, per_episode);
        if (!column || (per_episode && !rf_dataset_has_all_episode_rows(part)) ||
            (i && !rf_column_same_rows(column, pieces[0]))) {
            rf_text reason = {0};
            const char *slash = strrchr(part->info.path, '/');
            rf_text_add(&reason, column ? "its type or shape changes in %s" : "%s does not have it",
                        slash ? slash + 1 : part->info.path);
            return rf_dataset_skip(j->whole, name, RF_SKIP_MISFIT, reason.chars, j->err);
        }
        RF_TRY(rf_dataset_pack_column(part, column, per_episode, &pieces[i], j->err));
    }
    rf_column *column;
    RF_TRY(rf_concat_column_create(pieces, j->count, &column, j->err));
    rf_status status = rf_named_columns_add(
        per_episode ? &j->whole->episode_columns : &j->whole->columns, name, column, j->err);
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
        rf_column **pieces = rf_calloc(j->count, sizeof(rf_column *));
        status = pieces ? join(j, name, per_episode, pieces) : rf_no_memory(j->err);
        for (size_t i = 0; pieces && i < j->count; i++)
            rf_column_release(pieces[i]);
        rf_free(pieces);
    }
    return status;
}

rf_status rf_dataset_fill_end_to_end(rf_dataset *whole, rf_dataset *const *parts, size_t count,
                                     rf_error *err)
{
    joining j = {whole, parts, count, err};
    uint64_t episodes = 0;
    for (size_t i = 0; i < count; i++)
        episodes += parts[i]->info.episodes;
    RF_TRY(rf_dataset_set_episodes(whole, episodes, err));
    whole->info.fps = parts[0]->info.fps;
    for (uint64_t i = 0, episode = 0; i < count; episode += parts[i++]->info.episodes) {
        memcpy(whole->lengths + episode, parts[i]->lengths,
               parts[i]->info.episodes * sizeof(uint64_t));
        whole->info.fps = parts[i]->info.fps == whole->info.fps ? whole->info.fps : 0;
        RF_TRY(add_columns(&j, parts[i], false));
        RF_TRY(add_columns(&j, parts[i], true));
        RF_TRY(rf_dataset_add_metadata_of(whole, parts[i], episode, err));
    }
    rf_dataset_pack_episodes(whole);
    return rf_dataset_number_episode_rows(whole, err);
}
