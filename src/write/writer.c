#include "write/writer.h"

#include "base/opts.h"
#include "layout/log/log.h"
#include "write/merge.h"
#include "write/targets.h"

/* A folder stands for the one container in it, as it does for a reader. */
static rf_status find_existing(rf_path *target, const char **format, rf_error *err)
{
    rf_dataset *existing;
    RF_TRY(rf_dataset_open_as_stored(target->chars, "{videos: false}", &existing, err));
    *format = existing->info.format;
    rf_status status = rf_stage_resolve(existing->info.path, target, err);
    rf_dataset_release(existing);
    return status;
}

static rf_status merge_waiting(const rf_writer *w, rf_error *err)
{
    const rf_target_ops *ops = w->settings.target->ops;
    if (ops->merge)
        RF_TRY(ops->merge(&w->settings, &w->stage, err));
    return rf_merge_log(&w->settings, &w->stage, err);
}

static rf_status set_up(rf_writer *w, const char *path, const rf_writer_opts *opts, rf_error *err)
{
    rf_path target;
    const char *found = NULL;
    RF_TRY(rf_stage_resolve(path, &target, err));
    if (opts->mode == RF_WRITE_APPEND && rf_is_taken(target.chars))
        RF_TRY(find_existing(&target, &found, err));
    const rf_target *format;
    RF_TRY(rf_choose_target(opts->format, found, target.chars, &format, err));
    RF_TRY(rf_write_settings_make(opts, format, &w->settings, err));
    RF_TRY(rf_stage_open(&w->stage, target.chars, err));
    RF_TRY(rf_targets_recover(&w->stage, err));
    w->transaction =
        (rf_transaction){.settings = &w->settings, .stage = &w->stage, .fields = &w->fields};
    if (opts->mode == RF_WRITE_APPEND && rf_is_taken(target.chars))
        return merge_waiting(w, err);
    return rf_guard_target(target.chars, opts->mode == RF_WRITE_OVERWRITE, err);
}

rf_status rf_writer_create(const char *path, const rf_writer_opts *user_opts, rf_writer **out,
                           rf_error *err)
{
    rf_writer_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    rf_writer *w = rf_calloc(1, sizeof *w);
    if (!w)
        return rf_no_memory(err);
    w->refs = 1;
    w->fork_generation = rf_fork_generation();
    rf_shared_context_join();
    rf_status status = set_up(w, path, &opts, err);
    if (status == RF_OK)
        *out = w;
    else
        rf_writer_release(w);
    return status;
}

static rf_status check_usable(const rf_writer *w, rf_error *err)
{
    if (w->fork_generation != rf_fork_generation())
        return rf_fail(err, RF_ERR_STATE, "this writer was made before a fork");
    return w->stage.is_open ? RF_OK
                            : rf_fail(err, RF_ERR_STATE, "the writer is closed, or has failed");
}

static void shut(rf_writer *w)
{
    rf_transaction_free(&w->transaction);
    rf_stage_close(&w->stage);
}

static rf_status plan(rf_writer *w, rf_error *err)
{
    rf_transaction *t = &w->transaction;
    const char *target = w->stage.target.chars;
    bool appends = w->settings.opts.mode == RF_WRITE_APPEND && rf_is_taken(target);
    t->replaces = w->settings.opts.mode == RF_WRITE_OVERWRITE;
    rf_dataset *existing = NULL;
    rf_status status = t->replaces ? rf_log_read_id(rf_log_beside(target).chars, &t->ended_log, err)
                       : appends   ? rf_dataset_open_as_stored(target, NULL, &existing, err)
                                   : RF_OK;
    if (status == RF_OK)
        status = rf_transaction_plan(t, target, existing, err);
    if (status != RF_OK)
        rf_error_name_file(err, target);
    return status;
}

static rf_status begin_first(rf_writer *w, const rf_intake *in, rf_error *err)
{
    RF_TRY(plan(w, err));
    RF_TRY(rf_fields_announce(&w->fields, &w->settings, in->sources, in->source_count, err));
    RF_TRY(rf_metadata_plan(&w->transaction, in, err));
    return rf_transaction_begin(&w->transaction, err);
}

/* A recording's first episode goes into the dataset, which shows that the others can follow. Those
 * wait in a log, since no format takes one more at a cost that does not grow. */
static rf_status prepare(rf_writer *w, const rf_intake *in, rf_error *err)
{
    const rf_target_ops *ops = w->settings.target->ops;
    rf_transaction *t = &w->transaction;
    if (!w->stored && !t->ops) {
        rf_fields_free(&w->fields);
        RF_TRY(rf_fields_from(in->sources[0], in->columns, &w->fields, err));
        if (ops->add_fields)
            RF_TRY(ops->add_fields(&w->fields, err));
    }
    for (size_t i = 0; i < in->source_count; i++) {
        rf_status status = rf_fields_check(&w->fields, in->sources[i], in->columns, err);
        if (status != RF_OK)
            rf_error_name_file(err, in->sources[i]->info.path);
        RF_TRY(status);
    }
    if (t->ops)
        return RF_OK;
    t->intake = in;
    rf_status status =
        w->stored
            ? rf_transaction_divert(t, &rf_log_ops, rf_log_beside(w->stage.target.chars).chars, err)
            : begin_first(w, in, err);
    t->intake = NULL;
    if (status != RF_OK)
        rf_transaction_end(t);
    return status;
}

static rf_status commit(rf_writer *w, rf_error *err)
{
    rf_transaction *t = &w->transaction;
    /* Much may have happened to the folder since it was first looked at. */
    if (t->replaces)
        RF_TRY(rf_guard_target(t->path.chars, true, err));
    RF_TRY(t->ops->commit(t, err));
    w->stored += t->episodes;
    t->episodes_before += t->episodes;
    t->rows_before += t->rows;
    return t->replaces ? rf_targets_clear_replaced(&w->stage, err) : RF_OK;
}

static rf_status move_on(rf_writer *w, rf_error *err)
{
    const rf_target_ops *ops = w->settings.target->ops;
    rf_path path = ops->move_on ? ops->move_on(w->stage.target.chars) : (rf_path){0};
    if (!*path.chars)
        return RF_OK;
    rf_stage inner = {0};
    rf_status status = rf_stage_open(&inner, path.chars, err);
    rf_stage_close(&w->stage);
    w->stage = inner;
    return status;
}

rf_status rf_writer_take(rf_writer *w, const rf_intake *in, rf_error *err)
{
    RF_TRY(prepare(w, in, err));
    size_t tasks = json_array_size(w->transaction.tasks.texts);
    rf_status status = rf_transaction_add(&w->transaction, in->episodes, in->count, err);
    if (w->settings.opts.flags & RF_WRITER_ATOMIC) {
        if (status != RF_OK)
            shut(w);
        return status;
    }
    bool is_new = !w->stored && !w->transaction.existing;
    if (status == RF_OK)
        status = commit(w, err);
    rf_transaction_end(&w->transaction);
    if (status != RF_OK)
        rf_task_list_cut(&w->transaction.tasks, tasks);
    return status == RF_OK && is_new ? move_on(w, err) : status;
}

rf_status rf_writer_add(rf_writer *w, const rf_input *columns, const rf_input *data, rf_error *err)
{
    rf_dataset *episode;
    RF_TRY(check_usable(w, err));
    RF_TRY(rf_dataset_of_inputs(columns, data, &episode, err));
    rf_intake in = {&episode, 1, NULL, &(rf_episode_ref){episode, 0}, 1};
    rf_status status = rf_writer_take(w, &in, err);
    rf_dataset_release(episode);
    return status;
}

rf_status rf_writer_close(rf_writer *w, rf_error *err)
{
    RF_TRY(check_usable(w, err));
    rf_status status = RF_OK;
    if (w->transaction.ops)
        status = commit(w, err);
    else if (w->stored)
        status = merge_waiting(w, err);
    shut(w);
    return status;
}

rf_writer *rf_writer_retain(rf_writer *w)
{
    rf_ref(&w->refs);
    return w;
}

void rf_writer_release(rf_writer *w)
{
    /* In a forked child, the staged files are still the parent's. */
    if (!w || !rf_unref(&w->refs) || w->fork_generation != rf_fork_generation())
        return;
    shut(w);
    rf_fields_free(&w->fields);
    rf_free(w);
    rf_shared_context_leave();
}
