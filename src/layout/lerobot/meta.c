/* The files in meta/. */
#include "layout/lerobot/lerobot.h"

#define MOST_TASKS ((uint64_t)1 << 24)

typedef struct lines {
    rf_line_fn *take;
    void *user;
} lines;

static bool is_blank(rf_cursor line)
{
    while (line.left)
        if (rf_take_u8(&line) > ' ')
            return false;
    return true;
}

static rf_status parse_lines(void *user, rf_cursor text, rf_error *err)
{
    const lines *l = user;
    for (size_t number = 1; text.left; number++) {
        const uint8_t *end = memchr(text.at, '\n', text.left);
        rf_cursor line = rf_take_cursor(&text, end ? (size_t)(end - text.at) + 1 : text.left);
        json_t *value = NULL;
        if (is_blank(line))
            continue;
        rf_status status = rf_json_parse(line.at, line.left, &value, err);
        if (status == RF_OK)
            status = l->take(l->user, value, err);
        json_decref(value);
        if (status != RF_OK)
            rf_error_prefix(err, "line %zu", number);
        RF_TRY(status);
    }
    return RF_OK;
}

rf_status rf_lerobot_read_lines(const rf_opener *o, const char *name, rf_line_fn *take, void *user)
{
    return rf_opener_read_file(o, name, parse_lines, &(lines){take, user});
}

rf_status rf_lerobot_open_table(const rf_opener *o, const char *name, rf_parquet_table **out)
{
    const rf_source *root = o->dataset->source;
    rf_source *source = rf_source_create(root, "%s/%s", root->path, name);
    rf_status status =
        source ? rf_parquet_open(o->plan, source, out, o->err) : rf_no_memory(o->err);
    rf_source_release(source);
    return status == RF_ERR_NOT_FOUND ? RF_ABSENT : status;
}

rf_status rf_lerobot_read_column(const rf_opener *o, rf_parquet_table *table, const char *name,
                                 bool is_text, const rf_array **out)
{
    rf_column *column;
    *out = NULL;
    rf_status status =
        rf_parquet_column_create(o->plan, table, name, RF_PARQUET_ARRAYS, 0, &column, o->err);
    if (status != RF_OK)
        return status == RF_ERR_KEY ? RF_OK : status;
    if (column->rows > RF_MAX_EPISODES ||
        (is_text ? column->dtype != RF_STRING || column->ndim : !rf_column_is_one_number(column)))
        status = rf_fail(o->err, RF_ERR_CORRUPT, "%s: '%s' is not what LeRobot writes",
                         table->sources.items[0]->path, name);
    else
        status = rf_dataset_read_rows(o->dataset, name, column, 0, column->rows, out, o->err);
    rf_column_release(column);
    return status;
}

/* Takes over the text. */
static rf_status set_task(json_t *tasks, double number, json_t *text, rf_error *err)
{
    if (!json_is_string(text) || !(number >= 0 && number < (double)MOST_TASKS)) {
        json_decref(text);
        return rf_fail(err, RF_ERR_CORRUPT, "a task has no text, or no task_index");
    }
    while ((double)json_array_size(tasks) <= number && json_array_append(tasks, json_null()) == 0) {
    }
    return json_array_set_new(tasks, (size_t)number, text) == 0 ? RF_OK : rf_no_memory(err);
}

static rf_status take_task(void *tasks, json_t *line, rf_error *err)
{
    return set_task(tasks, (double)rf_json_count(json_object_get(line, "task_index")),
                    json_incref(json_object_get(line, "task")), err);
}

static rf_status read_task_table(const rf_opener *o, rf_parquet_table *table, json_t *tasks)
{
    const rf_array *numbers = NULL, *texts = NULL;
    rf_status status = rf_lerobot_read_column(o, table, "task_index", false, &numbers);
    if (status == RF_OK)
        status = rf_lerobot_read_column(o, table, "task", true, &texts);
    if (status == RF_OK && !texts) /* pandas' name for an index that has none */
        status = rf_lerobot_read_column(o, table, "__index_level_0__", true, &texts);
    if (status == RF_OK && !texts)
        status = rf_fail(o->err, RF_ERR_CORRUPT, "meta/tasks.parquet has no column of texts");
    for (size_t i = 0; status == RF_OK && i < texts->shape[0]; i++)
        status = set_task(tasks, numbers ? rf_array_number(numbers, i) : (double)i,
                          json_stringn((const char *)texts->data + texts->offsets[i],
                                       texts->offsets[i + 1] - texts->offsets[i]),
                          o->err);
    rf_array_release(numbers);
    rf_array_release(texts);
    return status;
}

rf_status rf_lerobot_read_tasks(const rf_opener *o, json_t **out)
{
    rf_parquet_table *table = NULL;
    json_t *tasks = json_array();
    rf_status status = rf_lerobot_open_table(o, "meta/tasks.parquet", &table);
    if (status == RF_OK)
        status = read_task_table(o, table, tasks);
    else if (status == RF_ABSENT)
        status = rf_lerobot_read_lines(o, "meta/tasks.jsonl", take_task, tasks);
    rf_parquet_release(table);
    if (status == RF_OK)
        *out = tasks;
    else
        json_decref(tasks);
    return status;
}
