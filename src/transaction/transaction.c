#include "transaction/transaction.h"

#include <inttypes.h>

#include "transaction/encoding.h"

#define CARRIED_BYTES RF_MIB(4)

/* Whatever is not a column would not grow with the others. */
static rf_status check_existing(const rf_transaction *t, rf_error *err)
{
    const rf_dataset *existing = t->existing;
    const rf_target_ops *ops = t->settings->target->ops;
    if (strncmp(existing->info.layout, ops->layout, strlen(ops->layout)) != 0)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its layout is %s, which cannot be appended to; convert it first",
                       existing->info.layout);
    for (size_t i = 0; i < existing->skipped.count; i++) {
        const rf_skipped *skipped = &existing->skipped.items[i];
        bool is_usual = skipped->kind == RF_SKIP_INDEX || skipped->kind == RF_SKIP_EXPECTED;
        if (!is_usual && !(ops->is_bystander && ops->is_bystander(existing, skipped->info.name)))
            return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot append to '%s': %s", skipped->info.name,
                           skipped->info.reason);
    }
    return RF_OK;
}

static void forget_tasks(rf_transaction *t)
{
    json_decref(t->tasks.texts);
    json_decref(t->tasks.numbers);
    t->tasks = (rf_task_list){0};
}

rf_status rf_transaction_plan(rf_transaction *t, const char *path, rf_dataset *existing,
                              rf_error *err)
{
    t->path = rf_path_of("%s", path);
    t->episodes = t->rows = 0;
    t->existing = existing;
    t->episodes_before = existing ? existing->info.episodes : 0;
    t->rows_before = existing ? existing->info.rows : 0;
    t->first_id = (int64_t)t->episodes_before;
    forget_tasks(t);
    if (existing)
        RF_TRY(check_existing(t, err));
    if (existing && t->settings->target->ops->rebuilds_metadata)
        RF_TRY(rf_task_list_add(&t->tasks, existing, err));
    RF_TRY(rf_fields_fit(t->fields, t->settings, t->existing, err));
    return rf_fields_choose_encodings(t->fields, t->settings, t->existing,
                                      t->intake ? t->intake->episodes : NULL, err);
}

rf_status rf_transaction_begin(rf_transaction *t, rf_error *err)
{
    RF_TRY(rf_stage_clear(t->stage, err));
    t->ops = t->settings->target->ops;
    return t->ops->begin(t, err);
}

rf_status rf_transaction_divert(rf_transaction *t, const rf_target_ops *ops, const char *path,
                                rf_error *err)
{
    t->path = rf_path_of("%s", path);
    t->episodes = t->rows = 0;
    t->replaces = false;
    for (size_t k = 0; k < t->fields->count; k++)
        t->fields->items[k].existing = NULL;
    t->ops = ops;
    return ops->begin(t, err);
}

void rf_transaction_free(rf_transaction *t)
{
    rf_transaction_end(t);
    forget_tasks(t);
}

void rf_transaction_end(rf_transaction *t)
{
    if (t->target)
        t->ops->destroy(t);
    if (t->ops && t->stage)
        (void)rf_stage_clear(t->stage, NULL); /* a full disk gets its space back at once */
    rf_dataset_release(t->existing);
    json_decref(t->metadata);
    t->existing = t->target = NULL;
    t->metadata = NULL;
    t->ops = NULL;
}

rf_status rf_transaction_carry(rf_transaction *t, size_t field, rf_error *err)
{
    const rf_field *f = &t->fields->items[field];
    if (!f->existing)
        return RF_OK;
    uint64_t rows = f->per_episode ? t->existing->info.episodes : t->existing->info.rows;
    if (f->existing->rows < rows)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "cannot append to '%s': it has %" PRIu64 " rows for %" PRIu64 " episodes",
                       f->name, f->existing->rows, rows);
    uint64_t window = rf_max(CARRIED_BYTES / rf_max(f->existing->row_bytes, 256), 1);
    for (uint64_t first = 0; first < rows; first += window) {
        const rf_array *array;
        uint64_t count = rf_min(window, rows - first);
        RF_TRY(rf_dataset_read_rows(t->existing, f->name, f->existing, first, count, &array, err));
        rf_status status =
            t->ops->put(t, &(rf_piece){.field = field, .values = rf_values_of(array, count)}, err);
        rf_array_release(array);
        RF_TRY(status);
    }
    return RF_OK;
}

rf_path rf_staged_path(const rf_transaction *t)
{
    return rf_path_of("%s/new", t->stage->work.chars);
}

rf_status rf_transaction_publish(const rf_transaction *t, const char *staged, rf_error *err)
{
    return rf_stage_publish(t->stage, staged, t->path.chars, t->replaces || t->existing, err);
}
