/* The columns that every LeRobot dataset has: its clock, its indexes and its tasks. */
#include <math.h>
#include <stdlib.h>

#include "layout/lerobot/write/write.h"

#define WINDOW 1024
/* LeRobot's own, for the time between a row and its frame. */
#define TOLERANCE_SECONDS 1e-4

enum {
    TIMESTAMP,
    FRAME_INDEX,
    EPISODE_INDEX,
    INDEX,
    TASK_INDEX,
    TASK,
    TASKS,
    MADE,
};

static const struct {
    const char *name;
    rf_dtype dtype;
} made[MADE] = {
    {"timestamp", RF_FLOAT32}, {"frame_index", RF_INT64}, {"episode_index", RF_INT64},
    {"index", RF_INT64},       {"task_index", RF_INT64},  {"task", RF_STRING},
    {"tasks", RF_STRING},
};

rf_status rf_lerobot_add_fields(rf_fields *fields, rf_error *err)
{
    for (rf_field *f = fields->items; f < fields->items + fields->count; f++)
        f->is_kept_otherwise =
            f->per_episode && f->given.dtype == RF_STRING && strcmp(f->name, "task") == 0;
    for (size_t i = 0; i < MADE; i++)
        RF_TRY(rf_fields_add_made(fields, made[i].name, made[i].dtype, i == TASKS, err));
    return RF_OK;
}

bool rf_lerobot_is_feature(const rf_field *f)
{
    return f->treatment != RF_DROP && !f->per_episode && strcmp(f->name, "task") != 0;
}

static rf_status put(rf_transaction *t, size_t which, uint64_t first, rf_values values,
                     rf_error *err)
{
    size_t k = 0;
    while (t->fields->items[k].treatment != RF_MADE ||
           strcmp(t->fields->items[k].name, made[which].name) != 0)
        k++;
    return t->ops->put(
        t, &(rf_piece){.field = k, .episode = t->episodes, .first = first, .values = values}, err);
}

static rf_status put_counting(rf_transaction *t, size_t which, uint64_t start, uint64_t step,
                              uint64_t rows, rf_error *err)
{
    for (uint64_t first = 0; first < rows; first += WINDOW) {
        uint64_t numbers[WINDOW], count = rf_min(rows - first, WINDOW);
        float seconds[WINDOW];
        for (uint64_t i = 0; i < count; i++) {
            numbers[i] = start + (first + i) * step;
            seconds[i] = (float)((double)numbers[i] / t->fps);
        }
        rf_values values = {count, which == TIMESTAMP ? (uint8_t *)seconds : (uint8_t *)numbers,
                            count * rf_dtype_size(made[which].dtype), NULL, NULL};
        RF_TRY(put(t, which, first, values, err));
    }
    return RF_OK;
}

/* Only a source that has had these columns from LeRobot is known to lose nothing by new ones. */
static rf_status find_replaced(const rf_transaction *t, const rf_episode_ref *from, size_t which,
                               bool *out, rf_error *err)
{
    const rf_dataset *source = from->dataset;
    const rf_column *own = rf_dataset_column_named(source, made[which].name, false);
    uint64_t rows = source->lengths[from->episode];
    const rf_array *times;
    *out = own && !(which != TIMESTAMP && json_object_get(source->metadata, "tasks")) &&
           strcmp(source->info.format, "log") != 0;
    if (!*out || which != TIMESTAMP || !rf_column_is_one_number(own))
        return RF_OK;
    RF_TRY(rf_dataset_read_rows(source, "timestamp", own, source->starts[from->episode], rows,
                                &times, err));
    *out = false;
    for (uint64_t i = 0; i < rows; i++)
        *out |=
            !(fabs(rf_array_number(times, i) - (float)((double)i / t->fps)) <= TOLERANCE_SECONDS);
    rf_array_release(times);
    return RF_OK;
}

static rf_status announce_replaced(rf_transaction *t, const rf_episode_ref *from, rf_error *err)
{
    for (size_t which = 0; which <= TASK_INDEX; which++) {
        bool is_replaced = false;
        if (!(t->told_of >> which & 1))
            RF_TRY(find_replaced(t, from, which, &is_replaced, err));
        if (!is_replaced)
            continue;
        RF_TRY(rf_announce(t->settings, err,
                           "'%s' gets new values, since LeRobot has a meaning for that name",
                           made[which].name));
        t->told_of |= 1u << which;
    }
    return RF_OK;
}

static bool is_texts(const rf_column *column)
{
    return column && column->dtype == RF_STRING && !column->ndim;
}

/* Where an episode's tasks are: a text or a number for each row, or one text for all. */
static rf_status read_tasks(const rf_episode_ref *from, rf_batch **out, rf_error *err)
{
    static const char *const names[] = {"task", "language_instruction", "instruction", "caption"};
    rf_dataset *source = from->dataset;
    const rf_named_column *numbers = rf_named_columns_find(&source->columns, "task_index");
    for (const char *const *name = names; name < names + RF_COUNT_OF(names); name++) {
        const char *keys[] = {*name, NULL};
        if (is_texts(rf_dataset_column_named(source, *name, false)))
            return rf_dataset_episode(source, from->episode, keys, out, err);
        if (numbers && numbers->is_task_index)
            return rf_dataset_episode(source, from->episode, (const char *[]){"task_index", NULL},
                                      out, err);
        if (is_texts(rf_dataset_column_named(source, *name, true)))
            return rf_dataset_episode_data(source, from->episode, keys, out, err);
    }
    return RF_OK;
}

static rf_bytes task_at(const rf_dataset *source, const rf_array *tasks, uint64_t row)
{
    if (!tasks)
        return (rf_bytes){0};
    if (tasks->dtype != RF_STRING) {
        const json_t *text = json_array_get(json_object_get(source->metadata, "tasks"),
                                            (size_t)rf_array_integer(tasks, row));
        return (rf_bytes){(const uint8_t *)json_string_value(text), json_string_length(text)};
    }
    const uint64_t *offsets = tasks->offsets + (tasks->ndim ? row : 0);
    return (rf_bytes){(const uint8_t *)tasks->data + offsets[0], offsets[1] - offsets[0]};
}

static rf_status put_text(rf_transaction *t, size_t which, uint64_t row, const char *text,
                          rf_error *err)
{
    uint64_t offsets[] = {0, strlen(text)};
    return put(t, which, row, (rf_values){1, (const uint8_t *)text, offsets[1], offsets, NULL},
               err);
}

/* `own` gets the episode's, each once. */
static rf_status put_tasks(rf_transaction *t, const rf_episode_ref *from, const rf_array *tasks,
                           int64_t *numbers, rf_task_list *own, rf_error *err)
{
    uint64_t rows = from->dataset->lengths[from->episode];
    for (uint64_t row = 0; row < rows; row++) {
        rf_bytes text = task_at(from->dataset, tasks, row);
        RF_TRY(rf_task_list_number(&t->tasks, text, &numbers[row], err));
        RF_TRY(rf_task_list_number(own, text, &(int64_t){0}, err));
    }
    RF_TRY(put(t, TASK_INDEX, 0,
               (rf_values){rows, (uint8_t *)numbers, rows * sizeof *numbers, NULL, NULL}, err));
    for (uint64_t row = 0; row < rows; row++)
        RF_TRY(put_text(t, TASK, row,
                        json_string_value(json_array_get(t->tasks.texts, (size_t)numbers[row])),
                        err));
    char *list = json_dumps(own->texts, 0);
    rf_status status = list ? put_text(t, TASKS, 0, list, err) : rf_no_memory(err);
    free(list);
    return status;
}

rf_status rf_lerobot_make_rows(rf_transaction *t, const rf_episode_ref *from, rf_error *err)
{
    uint64_t rows = from->dataset->lengths[from->episode];
    RF_TRY(announce_replaced(t, from, err));
    RF_TRY(put_counting(t, TIMESTAMP, 0, 1, rows, err));
    RF_TRY(put_counting(t, FRAME_INDEX, 0, 1, rows, err));
    RF_TRY(put_counting(t, EPISODE_INDEX, t->episodes_before + t->episodes, 0, rows, err));
    RF_TRY(put_counting(t, INDEX, t->rows_before + t->rows, 1, rows, err));

    rf_batch *tasks = NULL;
    RF_TRY(read_tasks(from, &tasks, err));
    int64_t *numbers = rf_calloc(rows, sizeof *numbers);
    rf_task_list own = {0};
    rf_status status =
        numbers ? put_tasks(t, from, tasks ? rf_batch_at(tasks, 0) : NULL, numbers, &own, err)
                : rf_no_memory(err);
    json_decref(own.texts);
    json_decref(own.numbers);
    rf_free(numbers);
    rf_batch_release(tasks);
    return status;
}
