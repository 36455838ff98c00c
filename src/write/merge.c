/* The dataset notes the log's id in the step that gives it the episodes. So a log that is still
 * there after that is known to be spent. */
#include "write/merge.h"

#include "dataset/names.h"
#include "layout/log/log.h"

typedef struct merging {
    rf_write_settings settings;
    rf_fields fields;
    rf_transaction t;
    rf_dataset *logged;
    rf_episode_ref *episodes;
} merging;

/* Takes over the dataset. */
static rf_status append_all(merging *m, rf_dataset *existing, rf_error *err)
{
    const rf_target_ops *ops = m->settings.target->ops;
    m->t.existing = existing;
    RF_TRY(rf_dataset_open_as_stored(rf_log_beside(m->t.stage->target.chars).chars, NULL,
                                     &m->logged, err));
    size_t count = m->logged->info.episodes;
    if (!(m->episodes = rf_calloc(count, sizeof *m->episodes)))
        return rf_no_memory(err);
    for (size_t e = 0; e < count; e++)
        m->episodes[e] = (rf_episode_ref){m->logged, e};
    RF_TRY(rf_fields_from(m->logged, NULL, &m->fields, err));
    if (ops->add_fields)
        RF_TRY(ops->add_fields(&m->fields, err));
    RF_TRY(rf_transaction_plan(&m->t, m->t.stage->target.chars, existing, err));
    RF_TRY(rf_metadata_plan(&m->t, &(rf_intake){0}, err));
    RF_TRY(rf_transaction_begin(&m->t, err));
    RF_TRY(rf_transaction_add(&m->t, m->episodes, count, err));
    return m->t.ops->commit(&m->t, err);
}

/* Lance has one table of ops for its formats with images and with videos. */
static const rf_target *target_for(const rf_log *log, const rf_target *asked, rf_target *own)
{
    *own = *asked;
    for (size_t k = 0; !asked->ops->holds_images && k < log->header.columns.count; k++)
        if (log->header.columns.items[k].form >= RF_LOG_IMAGES)
            own->frames = log->header.columns.items[k].form == RF_LOG_VIDEO ? RF_FRAMES_AS_VIDEOS
                                                                            : RF_FRAMES_AS_IMAGES;
    return own;
}

static rf_status merge(const rf_write_settings *settings, const rf_stage *stage, const rf_log *log,
                       rf_error *err)
{
    rf_dataset *existing;
    RF_TRY(rf_dataset_open_as_stored(stage->target.chars, NULL, &existing, err));
    if (strcmp(rf_json_text(existing->stored, RF_ENDED_LOG_KEY), log->header.id) == 0) {
        rf_dataset_release(existing);
        return RF_OK;
    }
    /* All has been decided and announced when the episodes were recorded. */
    rf_target target;
    merging m = {.settings = {.opts = settings->opts,
                              .target = target_for(log, settings->target, &target),
                              .copies_frames = true}};
    m.settings.opts.on_loss = NULL;
    m.t = (rf_transaction){.settings = &m.settings, .stage = stage, .fields = &m.fields};
    rf_text_add(&m.t.ended_log, "%s", log->header.id);
    rf_status status = append_all(&m, existing, err);
    rf_transaction_free(&m.t);
    rf_fields_free(&m.fields);
    rf_dataset_release(m.logged);
    rf_free(m.episodes);
    return status;
}

rf_status rf_merge_log(const rf_write_settings *settings, const rf_stage *stage, rf_error *err)
{
    rf_path folder = rf_log_beside(stage->target.chars);
    rf_log *log = NULL;
    if (!rf_exists(folder.chars))
        return RF_OK;
    RF_TRY(rf_log_check_all_owned(folder.chars, err));
    rf_status status = rf_log_open(folder.chars, &log, err);
    if (status == RF_OK && log->episodes && (status = merge(settings, stage, log, err)) != RF_OK)
        rf_error_append(err, "; %zu recorded episodes are kept in %s", (size_t)log->episodes,
                        folder.chars);
    rf_log_release(log);
    if (status == RF_ABSENT && rf_has_entry(folder.chars, "0.index"))
        return rf_fail(err, RF_ERR_CORRUPT, "%s: it has episodes, but no " RF_LOG_HEADER,
                       folder.chars);
    return status < 0 ? status : rf_stage_discard(stage, folder.chars, err);
}
