/* Appending to an HDF5 file safely takes a copy of it, which is too much for every episode of a
 * recording. So those go to files of their own, 0.h5, 1.h5 and so on, and are appended together.
 *
 * The merge leaves its result as "merged" among them, then makes the file "done", and then moves
 * the result into place. So "done" without "merged" says that the episodes are in the dataset. */
#include <errno.h>
#include <sys/stat.h>

#include "dataset/names.h"
#include "write/writer.h"

/* A file this small is copied about as fast as a second one is made. */
#define CHEAP_COPY_BYTES RF_MIB(8)

static rf_path inside(const rf_writer *w, const char *name)
{
    return rf_path_of("%s" RF_PENDING_SUFFIX "%s", w->stage.target.chars, name);
}

static rf_path episode_path(const rf_writer *w, size_t number)
{
    return rf_path_of("%s/%zu.h5", inside(w, "").chars, number);
}

static size_t count_waiting(const rf_writer *w)
{
    size_t count = 0;
    while (rf_exists(episode_path(w, count).chars))
        count++;
    return count;
}

/* A writer's first episode always goes into the file, which shows that the others can follow. */
rf_status rf_pending_next(const rf_writer *w, rf_path *out, rf_error *err)
{
    struct stat info;
    *out = (rf_path){""};
    if (w->settings.container != RF_TO_HDF5 || !w->stored)
        return RF_OK;
    if (stat(w->stage.target.chars, &info) != 0)
        return rf_fail_errno(err, errno, w->stage.target.chars);
    size_t count = count_waiting(w);
    if (!count && (uint64_t)info.st_size < CHEAP_COPY_BYTES)
        return RF_OK;
    *out = episode_path(w, count);
    return rf_make_folder(inside(w, "").chars, err);
}

static rf_status append_all(const rf_writer *w, rf_transaction *t, rf_episode_ref *episodes,
                            size_t count, rf_error *err)
{
    for (size_t i = 0; i < count; i++) {
        RF_TRY(rf_dataset_open(episode_path(w, i).chars, NULL, &episodes[i].dataset, err));
        rf_dataset *dataset = episodes[i].dataset;
        if (dataset->info.episodes != 1 || !dataset->info.rows)
            return rf_fail(err, RF_ERR_CORRUPT, "%s: it must hold one episode", dataset->info.path);
        RF_TRY(i ? rf_fields_check(t->fields, dataset, false, err)
                 : rf_fields_from(dataset, NULL, t->fields, err));
    }
    RF_TRY(rf_transaction_plan(t, inside(w, "/merged").chars, w->stage.target.chars, err));
    RF_TRY(rf_transaction_begin(t, err));
    RF_TRY(rf_transaction_add(t, episodes, count, err));
    return t->ops->commit(t, err);
}

static rf_status make_merged(const rf_writer *w, size_t count, rf_error *err)
{
    rf_fields fields = {0};
    rf_transaction t = {&w->settings, &w->stage, &fields};
    rf_episode_ref *episodes = rf_calloc(count, sizeof *episodes);
    rf_status status = episodes ? append_all(w, &t, episodes, count, err) : rf_no_memory(err);
    rf_transaction_end(&t);
    for (size_t i = 0; episodes && i < count; i++)
        rf_dataset_release(episodes[i].dataset);
    rf_free(episodes);
    rf_fields_free(&fields);
    if (status != RF_OK)
        rf_error_append(err, "; %zu recorded episodes are kept in %s", count, inside(w, "").chars);
    return status;
}

rf_status rf_pending_merge(const rf_writer *w, rf_error *err)
{
    rf_path done = inside(w, "/done"), merged = inside(w, "/merged");
    size_t count = count_waiting(w);
    if (count && (!rf_exists(done.chars) || rf_exists(merged.chars))) {
        RF_TRY(rf_stage_discard(&w->stage, done.chars, err));
        RF_TRY(rf_stage_discard(&w->stage, merged.chars, err));
        RF_TRY(make_merged(w, count, err));
        rf_out mark;
        RF_TRY(rf_out_open(&mark, done.chars, err));
        RF_TRY(rf_out_close(&mark, err));
        RF_TRY(rf_sync(inside(w, "").chars, err));
        RF_TRY(rf_move(merged.chars, w->stage.target.chars, true, err));
    }
    return rf_stage_discard(&w->stage, inside(w, "").chars, err);
}
