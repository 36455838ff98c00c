/* Several datasets' tasks as one list. The first list keeps its numbers. */
#include "base/number.h"
#include "column/lookup.h"
#include "dataset/dataset.h"

static const json_t *tasks_of(const rf_dataset *dataset)
{
    return json_object_get(dataset->metadata, "tasks");
}

/* NULL for a number that no task has, or a text that is not in the list. */
static const json_t *number_of(const rf_task_list *list, const json_t *text)
{
    return json_is_string(text) ? json_object_get(list->numbers, json_string_value(text)) : NULL;
}

rf_status rf_task_list_add(rf_task_list *list, const rf_dataset *part, rf_error *err)
{
    const json_t *own = tasks_of(part);
    bool is_first = own && !list->texts, ok = true;
    if (is_first) {
        *list = (rf_task_list){json_array(), json_object()};
        ok = list->texts && list->numbers;
    }
    for (size_t i = 0; ok && i < json_array_size(own); i++) {
        json_t *text = json_array_get(own, i);
        bool is_new = json_is_string(text) && !number_of(list, text);
        if (is_new)
            ok = json_object_set_new(list->numbers, json_string_value(text),
                                     json_integer((json_int_t)json_array_size(list->texts))) == 0;
        if (ok && (is_new || is_first))
            ok = json_array_append(list->texts, text) == 0;
    }
    return ok ? RF_OK : rf_no_memory(err);
}

static bool begins_with(const json_t *all, const json_t *own)
{
    for (size_t i = 0; i < json_array_size(own); i++)
        if (!json_equal(json_array_get(all, i), json_array_get(own, i)))
            return false;
    return true;
}

bool rf_dataset_keeps_tasks_of(const rf_dataset *dataset, const rf_dataset *part)
{
    return begins_with(tasks_of(dataset), tasks_of(part));
}

rf_status rf_task_list_renumber(const rf_task_list *list, const rf_dataset *part,
                                const rf_named_column *named, rf_column **out, rf_error *err)
{
    const json_t *own = tasks_of(part);
    if (!named->is_task_index || begins_with(list->texts, own)) {
        *out = rf_column_retain(named->column);
        return RF_OK;
    }
    double last = (double)json_array_size(list->texts) - 1;
    uint64_t stored;
    rf_set_number(named->column->dtype, &stored, 0, last);
    if (rf_number_at(named->column->dtype, &stored, 0) != last)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: '%s' is %s, which cannot number all %g tasks",
                       part->info.path, named->info.name, rf_dtype_name(named->column->dtype),
                       last + 1);
    size_t count = json_array_size(own);
    int64_t *table = rf_calloc(count, sizeof *table);
    if (!table)
        return rf_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const json_t *number = number_of(list, json_array_get(own, i));
        table[i] = number ? json_integer_value(number) : -1;
    }
    return rf_lookup_column_create(named->column, table, count, out, err);
}

rf_status rf_task_list_end(rf_task_list *list, rf_dataset *dataset, rf_status status, rf_error *err)
{
    if (status == RF_OK && list->texts)
        status = rf_dataset_set_metadata(dataset, "tasks", json_incref(list->texts), err);
    json_decref(list->texts);
    json_decref(list->numbers);
    return status;
}

rf_status rf_task_list_number(rf_task_list *list, rf_bytes text, int64_t *out, rf_error *err)
{
    const char *chars = text.size ? (const char *)text.data : "";
    const json_t *number = json_object_getn(list->numbers, chars, text.size);
    *out = number ? json_integer_value(number) : (int64_t)json_array_size(list->texts);
    if (number)
        return RF_OK;
    if (!rf_is_utf8(rf_cursor_over(chars, text.size)) || memchr(chars, 0, text.size))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "a task must be UTF-8, with no NUL in it");
    list->texts = list->texts ? list->texts : json_array();
    list->numbers = list->numbers ? list->numbers : json_object();
    bool ok = json_array_append_new(list->texts, json_stringn(chars, text.size)) == 0 &&
              json_object_setn_new(list->numbers, chars, text.size, json_integer(*out)) == 0;
    return ok ? RF_OK : rf_no_memory(err);
}

void rf_task_list_cut(rf_task_list *list, size_t count)
{
    for (size_t size; (size = json_array_size(list->texts)) > count;) {
        json_object_del(list->numbers, json_string_value(json_array_get(list->texts, size - 1)));
        json_array_remove(list->texts, size - 1);
    }
}
