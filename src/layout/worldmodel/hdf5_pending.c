/* Episodes that a recording of release 0.1 left beside an HDF5 file, as 0.h5, 1.h5 and so on.
 *
 * The merge leaves its result as "merged" among them, then makes the file "done", and then moves
 * the result into place. So "done" without "merged" says that the episodes are in the dataset. */
#include <unistd.h>

#include "layout/opener.h"
#include "layout/worldmodel/hdf5_pending.h"
#include "layout/worldmodel/names.h"
#include "transaction/guards.h"

static rf_path inside(const rf_stage *stage, const char *name)
{
    return rf_path_of("%s" RF_PENDING_SUFFIX "%s", stage->target.chars, name);
}

static rf_path episode_path(const rf_stage *stage, size_t number)
{
    return rf_path_of("%s/%zu.h5", inside(stage, "").chars, number);
}

static size_t count_waiting(const rf_stage *stage)
{
    size_t count = 0;
    while (rf_exists(episode_path(stage, count).chars))
        count++;
    return count;
}

static rf_status append_all(rf_transaction *t, rf_episode_ref *episodes, size_t count,
                            rf_error *err)
{
    const rf_stage *stage = t->stage;
    for (size_t i = 0; i < count; i++) {
        RF_TRY(rf_dataset_open(episode_path(stage, i).chars, NULL, &episodes[i].dataset, err));
        rf_dataset *dataset = episodes[i].dataset;
        if (dataset->info.episodes != 1 || !dataset->info.rows)
            return rf_fail(err, RF_ERR_CORRUPT, "%s: it must hold one episode", dataset->info.path);
        if (i == 0)
            RF_TRY(rf_fields_from(dataset, NULL, t->fields, err));
        else
            RF_TRY(rf_fields_check(t->fields, dataset, false, err));
    }
    rf_dataset *existing;
    RF_TRY(rf_dataset_open_as_stored(stage->target.chars, NULL, &existing, err));
    RF_TRY(rf_transaction_plan(t, inside(stage, "/merged").chars, existing, err));
    RF_TRY(rf_metadata_plan(t, &(rf_intake){0}, err));
    RF_TRY(rf_transaction_begin(t, err));
    RF_TRY(rf_transaction_add(t, episodes, count, err));
    return t->ops->commit(t, err);
}

static rf_status make_merged(rf_write_settings settings, const rf_stage *stage, size_t count,
                             rf_error *err)
{
    rf_fields fields = {0};
    settings.asked.fps = 0; /* the file has had its rate since the recording's first episode */
    rf_transaction t = {.settings = &settings, .stage = stage, .fields = &fields};
    rf_episode_ref *episodes = rf_calloc(count, sizeof *episodes);
    rf_status status = episodes ? append_all(&t, episodes, count, err) : rf_no_memory(err);
    rf_transaction_free(&t);
    for (size_t i = 0; episodes && i < count; i++)
        rf_dataset_release(episodes[i].dataset);
    rf_free(episodes);
    rf_fields_free(&fields);
    if (status != RF_OK)
        rf_error_append(err, "; %zu recorded episodes are kept in %s", count,
                        inside(stage, "").chars);
    return status;
}

static bool have_joined(const rf_stage *stage)
{
    return rf_exists(inside(stage, "/done").chars) && !rf_exists(inside(stage, "/merged").chars);
}

/* File by file, since the folder may hold more. Until the last step, it says the same. */
rf_status rf_pending_clear(const rf_stage *stage, rf_error *err)
{
    for (size_t count = count_waiting(stage); count; count--)
        RF_TRY(rf_stage_discard(stage, episode_path(stage, count - 1).chars, err));
    RF_TRY(rf_stage_discard(stage, inside(stage, "/done").chars, err));
    rmdir(inside(stage, "").chars);
    return RF_OK;
}

/* Of a merge that was cut short. */
static rf_status clear_attempt(const rf_stage *stage, rf_error *err)
{
    RF_TRY(rf_stage_discard(stage, inside(stage, "/done").chars, err));
    return rf_stage_discard(stage, inside(stage, "/merged").chars, err);
}

static rf_status bring_in_merged(const rf_stage *stage, rf_error *err)
{
    rf_out mark;
    RF_TRY(rf_out_open(&mark, inside(stage, "/done").chars, err));
    RF_TRY(rf_out_close(&mark, err));
    RF_TRY(rf_sync(inside(stage, "").chars, err));
    RF_TRY(rf_move(inside(stage, "/merged").chars, stage->target.chars, true, err));
    return rf_pending_clear(stage, err);
}

rf_status rf_pending_merge(const rf_write_settings *settings, const rf_stage *stage, rf_error *err)
{
    size_t count = count_waiting(stage);
    if (!count || have_joined(stage))
        return rf_pending_clear(stage, err);
    RF_TRY(clear_attempt(stage, err));
    RF_TRY(make_merged(*settings, stage, count, err));
    return bring_in_merged(stage, err);
}

/* The new file goes the way of a merged one, so that the old episodes can never join it. */
rf_status rf_pending_replace(const rf_stage *stage, const char *staged, rf_error *err)
{
    if (!count_waiting(stage) || have_joined(stage))
        return rf_stage_publish(stage, staged, stage->target.chars, true, err);
    RF_TRY(clear_attempt(stage, err));
    RF_TRY(rf_stage_publish(stage, staged, inside(stage, "/merged").chars, false, err));
    return bring_in_merged(stage, err);
}

rf_path rf_pending_beside(const char *path, size_t index)
{
    return index == 0 ? rf_path_of("%s" RF_PENDING_SUFFIX, path) : (rf_path){0};
}

rf_status rf_pending_check(const char *path, bool may_replace, rf_error *err)
{
    rf_path pending = rf_pending_beside(path, 0);
    if (!may_replace && rf_has_entry(pending.chars, "0.h5"))
        return rf_refuse_existing(pending.chars, err);
    return RF_OK;
}
