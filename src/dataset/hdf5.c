/* An HDF5 file: its arrays for the layouts, and what its attributes add. */
#include "base/hash.h"
#include "column/texts.h"
#include "dataset/leaves.h"
#include "dataset/names.h"

/* Depth first, with the links that lead nowhere. */
static rf_status list_leaves(const rf_h5_file *file, const rf_h5_node *group, rf_leaves *leaves,
                             rf_error *err)
{
    for (size_t i = 0; i < group->child_count; i++) {
        const rf_h5_node *child = &file->nodes.items[group->first_child + i];
        rf_leaf leaf = {
            child->path,         child->problem,
            child->array.column, child->kind == RF_H5_ARRAY && child->array.extent == RF_H5_SIMPLE,
            child->array.rows,   child->kind == RF_H5_GROUP && !child->problem};
        if ((child->kind != RF_H5_OTHER || child->problem) && !RF_VEC_APPEND(*leaves, &leaf, 1))
            return rf_no_memory(err);
        RF_TRY(list_leaves(file, child, leaves, err));
    }
    return RF_OK;
}

static rf_reopen_fn list_all_places;

static rf_status add_place(const rf_h5_file *file, const char *name, const rf_h5_array *array,
                           rf_error *err)
{
    return rf_source_add_place(file->h5.source, list_all_places, rf_hash_text(array->place, name),
                               array->rows, err);
}

/* Others hold a reference to the arrays that the dataset is made of. */
static rf_status add_places(const rf_h5_file *file, bool only_used, rf_error *err)
{
    for (size_t n = 0; n < file->nodes.count; n++) {
        const rf_h5_node *node = &file->nodes.items[n];
        if (node->array.column && (!only_used || node->array.column->refs > 1))
            RF_TRY(add_place(file, node->path, &node->array, err));
    }
    return RF_OK;
}

static rf_status list_all_places(rf_index_reader *index, rf_source *fresh, rf_error *err)
{
    rf_h5_file *file;
    rf_h5_attributes attributes = {0};
    RF_TRY(rf_h5_open(index, fresh, &file, err));
    rf_status status = add_places(file, false, err);
    if (status == RF_OK)
        status = rf_h5_list_attributes(index, file, file->nodes.items, &attributes, err);
    for (size_t i = 0; status == RF_OK && i < attributes.count; i++)
        status = add_place(file, attributes.items[i].name, &attributes.items[i].array, err);
    rf_h5_attributes_free(&attributes);
    rf_h5_close(file);
    return status;
}

static rf_status add_episode_data(const rf_opener *o, const rf_h5_attribute *attribute,
                                  bool is_root)
{
    RF_TRY(is_root ? add_place(o->dataset->h5, attribute->name, &attribute->array, o->err) : RF_OK);
    return rf_dataset_add_episode_column(o->dataset, rf_episode_data_name(attribute->name),
                                         attribute->array.column, o->err);
}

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
static rf_status add_instruction(const rf_opener *o, const rf_h5_attribute *attribute)
{
    const rf_column *column = attribute->array.column;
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

static rf_status add_attributes(const rf_opener *o, const char *object)
{
    rf_dataset *dataset = o->dataset;
    const rf_h5_node *node = rf_h5_find(dataset->h5, dataset->h5->nodes.items, object);
    if (!node || node->kind != RF_H5_GROUP)
        return RF_OK;
    rf_h5_attributes attributes;
    rf_status status =
        rf_h5_list_attributes(o->plan->index, dataset->h5, node, &attributes, o->err);
    for (size_t i = 0; status == RF_OK && i < attributes.count; i++) {
        const rf_h5_attribute *attribute = &attributes.items[i];
        if (rf_episode_data_name(attribute->name))
            status = add_episode_data(o, attribute, node == dataset->h5->nodes.items);
        else if (strcmp(attribute->name, RF_METADATA_NAME) == 0 && !dataset->stored)
            status = rf_opener_read_stored(o, attribute->array.column);
        else if (strcmp(attribute->name, "problem_info") == 0)
            status = add_instruction(o, attribute);
    }
    rf_h5_attributes_free(&attributes);
    return status == RF_OK ? rf_dataset_number_episode_rows(dataset, o->err) : status;
}

static rf_status warn_of_pending(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    if (dataset->source->store)
        return RF_OK;
    rf_source *first =
        rf_source_create(dataset->source, "%s" RF_PENDING_SUFFIX "/0.h5", dataset->source->path);
    rf_status status = first ? rf_opener_probe(o, first) : rf_no_memory(o->err);
    if (status == RF_OK)
        rf_dataset_note(dataset,
                        "left out the episodes in %s" RF_PENDING_SUFFIX
                        ", which join it when their writer closes or another appends",
                        dataset->source->path);
    rf_source_release(first);
    return status == RF_ERR_NOMEM ? status : RF_OK;
}

static rf_status build(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    dataset->info.format = "hdf5";
    RF_TRY(rf_h5_open(o->plan->index, dataset->source, &dataset->h5, o->err));
    rf_leaves leaves = {0};
    rf_status status = list_leaves(dataset->h5, dataset->h5->nodes.items, &leaves, o->err);
    if (status == RF_OK)
        status = rf_leaves_build(o, &leaves);
    rf_free(leaves.items);
    RF_TRY(status);
    RF_TRY(add_places(dataset->h5, true, o->err));
    if (strcmp(dataset->info.layout, "episode-groups") == 0)
        return add_attributes(o, "data");
    if (strcmp(dataset->info.layout, "stable-worldmodel") != 0)
        return RF_OK;
    RF_TRY(add_attributes(o, "/"));
    return warn_of_pending(o);
}

rf_status rf_hdf5_dataset_open(const rf_opener *o)
{
    /* A writer may be at work. What changes meanwhile is judged at the first read afterwards. */
    rf_watch *watch = &o->dataset->source->watch;
    watch->is_off = true;
    rf_status status = build(o);
    watch->is_off = false;
    return status;
}
