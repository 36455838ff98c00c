/* Each row's task: by its task_index, or else its episode's only one. */
#include "column/texts.h"
#include "layout/lerobot/lerobot.h"

typedef struct episode_tasks {
    const rf_dataset *dataset;
    const rf_array *lists; /* as JSON */
} episode_tasks;

/* RF_DECLINED unless the episode has one task. */
static rf_status make_task(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const episode_tasks *all = user;
    const uint64_t *offsets = all->lists->offsets + all->dataset->episode_rows[e];
    json_t *list = json_loadb((const char *)all->lists->data + offsets[0], offsets[1] - offsets[0],
                              JSON_DECODE_ANY, NULL);
    list = json_is_string(list) ? json_pack("[o]", list) : list;
    rf_status status = json_array_size(list) == 1 && json_is_string(json_array_get(list, 0))
                           ? rf_texts_column_create(list, NULL, all->dataset->lengths[e], out, err)
                           : RF_DECLINED;
    json_decref(list);
    return status;
}

static rf_status tasks_by_episode(const rf_opener *o, rf_column **out)
{
    const rf_column *lists = rf_dataset_column_named(o->dataset, "tasks", true);
    episode_tasks all = {.dataset = o->dataset};
    if (!lists || lists->dtype != RF_STRING || lists->ndim)
        return RF_DECLINED;
    RF_TRY(rf_dataset_read_rows(o->dataset, "tasks", lists, 0, lists->rows, &all.lists, o->err));
    rf_status status = rf_opener_join(o, make_task, &all, out);
    rf_array_release(all.lists);
    return status;
}

rf_status rf_lerobot_add_tasks(const rf_lerobot *l)
{
    const rf_opener *o = &l->o;
    rf_named_column *numbers = rf_named_columns_find(&o->dataset->columns, "task_index");
    json_t *tasks;
    rf_column *column;
    rf_status status = rf_lerobot_read_tasks(o, &tasks);
    if (status != RF_ABSENT)
        RF_TRY(status == RF_OK ? rf_dataset_set_metadata(o->dataset, "tasks", tasks, o->err)
                               : status);
    bool is_numbered = status == RF_OK && numbers && rf_column_is_one_number(numbers->column);
    if (is_numbered)
        numbers->is_task_index = true;
    /* GR00T's datasets have more columns that number the same texts. */
    for (size_t i = 0; is_numbered && i < o->dataset->columns.count; i++) {
        rf_named_column *named = &o->dataset->columns.items[i];
        named->is_task_index |= strncmp(named->info.name, "annotation.", 11) == 0 &&
                                named->column->dtype == RF_INT64 && !named->column->ndim;
    }
    if (rf_dataset_column_named(o->dataset, "task", false) ||
        rf_dataset_has_skipped(o->dataset, "task"))
        return RF_OK;
    status = is_numbered ? rf_texts_column_create(tasks, numbers->column, numbers->column->rows,
                                                  &column, o->err)
                         : tasks_by_episode(o, &column);
    if (status == RF_DECLINED)
        return rf_dataset_skip(
            o->dataset, "task", RF_SKIP_MISFIT,
            "there is no table of tasks, or no task_index, and not every episode has just one",
            o->err);
    if (status == RF_OK && !is_numbered)
        rf_opener_note_former_list(o);
    return status == RF_OK ? rf_opener_add(o, "task", column) : status;
}
