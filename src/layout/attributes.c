/* Episode data, tasks and metadata that lie in a group's attributes. */
#include "column/texts.h"
#include "dataset/names.h"
#include "layout/opener.h"

static rf_status add_task(const rf_opener *o, json_t *texts)
{
    rf_dataset *dataset = o->dataset;
    rf_column *column;
    RF_TRY(rf_dataset_set_metadata(dataset, "tasks", texts, o->err));
    RF_TRY(rf_texts_column_create(
        texts, NULL, rf_max(rf_dataset_extent(dataset), dataset->info.episodes), &column, o->err));
    RF_TRY(rf_opener_add(o, "task", column));
    return rf_dataset_add_episode_column(dataset, "task", column, o->err);
}

/* LIBERO's instruction is in an attribute of JSON. */
static rf_status add_instruction(const rf_opener *o, const rf_stored_array *attribute)
{
    const rf_column *column = attribute->column;
    const rf_array *text;
    json_t *info = NULL;
    if (column->dtype != RF_STRING || !column->rows ||
        rf_dataset_column_named(o->dataset, "task", false))
        return RF_OK;
    RF_TRY(rf_dataset_read_rows(o->dataset, attribute->name, column, 0, 1, &text, o->err));
    (void)rf_json_parse(text->data, text->bytes, &info, NULL);
    json_t *instruction = json_object_get(info, "language_instruction");
    rf_status status =
        json_is_string(instruction) ? add_task(o, json_pack("[O]", instruction)) : RF_OK;
    json_decref(info);
    rf_array_release(text);
    return status;
}

static rf_status add_attribute(const rf_opener *o, const rf_stored_array *attribute,
                               bool is_of_root)
{
    const char *name = rf_episode_data_name(attribute->name);
    if (name && is_of_root && o->container->format->watch_attribute)
        RF_TRY(o->container->format->watch_attribute(o->container, attribute, o->err));
    if (name)
        return rf_dataset_add_episode_column(o->dataset, name, attribute->column, o->err);
    if (strcmp(attribute->name, RF_METADATA_NAME) == 0 && !o->dataset->stored)
        return rf_opener_read_stored(o, attribute->column);
    return strcmp(attribute->name, "problem_info") == 0 ? add_instruction(o, attribute) : RF_OK;
}

rf_status rf_opener_add_attributes(const rf_opener *o, const char *group)
{
    const rf_container_format *format = o->container->format;
    if (!format->list_attributes)
        return RF_OK;
    rf_attributes attributes = {0};
    rf_status status = format->list_attributes(o->container, o->plan, group, &attributes, o->err);
    for (size_t i = 0; status == RF_OK && i < attributes.values.count; i++)
        status = add_attribute(o, &attributes.values.items[i], strcmp(group, "/") == 0);
    rf_stored_arrays_free(&attributes.values);
    if (status == RF_ABSENT)
        return RF_OK;
    RF_TRY(status);
    return rf_dataset_number_episode_rows(o->dataset, o->err);
}
