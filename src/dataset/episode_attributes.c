/* The attributes that belong to an episode: those of its group, or of a file that is one episode.
 */
#include "column/concat.h"
#include "column/memory.h"
#include "dataset/dataset.h"
#include "dataset/names.h"

typedef struct object {
    const rf_dataset *file;
    const char *name; /* NULL if the episode has none */
} object;

static object object_in_file(const rf_dataset *file, uint64_t stored_episode)
{
    object found = {.file = file};
    if (!file->container || !file->container->format->list_attributes)
        return found;
    if (file->groups.count)
        found.name = file->groups.items[stored_episode];
    else if (file->is_one_episode)
        found.name = "/";
    return found;
}

static rf_status list_objects(const rf_dataset *dataset, object *out, rf_error *err);

/* Of datasets end to end, the episodes at these places. NULL places are all. */
static rf_status pick_objects(rf_dataset *const *parts, size_t part_count, const uint64_t *places,
                              uint64_t count, object *out, rf_error *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < part_count; i++)
        total += parts[i]->info.episodes;
    object *all = rf_calloc(total, sizeof *all);
    rf_status status = all ? RF_OK : rf_no_memory(err);
    for (uint64_t i = 0, first = 0; status == RF_OK && i < part_count;
         first += parts[i++]->info.episodes)
        status = list_objects(parts[i], all + first, err);
    for (uint64_t e = 0; status == RF_OK && e < count; e++)
        out[e] = all[places ? places[e] : e];
    rf_free(all);
    return status;
}

/* Of a merge, those of the first part count. */
static rf_status list_objects(const rf_dataset *d, object *out, rf_error *err)
{
    if (d->parts.count)
        return pick_objects(d->parts.items, d->is_concat ? d->parts.count : 1, d->picked,
                            d->info.episodes, out, err);
    if (d->files.count && d->files.count == d->storage.count)
        return pick_objects(d->files.items, d->files.count, d->numbers, d->info.episodes, out, err);
    for (uint64_t e = 0; e < d->info.episodes; e++)
        out[e] = object_in_file(d, rf_dataset_number_of(d, e));
    return RF_OK;
}

/* One name's values, by episode, as long as they can make a column. */
typedef struct series {
    char *name;
    RF_VEC(rf_column *) rows;
} series;

typedef struct gathering {
    RF_VEC(series) all;
    rf_own_plan own;
    rf_error *err;
} gathering;

static void release_array(const void *array)
{
    rf_array_release(array);
}

/* A single value, which may be a long text, stays in its file. */
static rf_status make_row(object from, const rf_stored_array *attribute, rf_column **out,
                          rf_error *err)
{
    if (!attribute->has_rows) {
        *out = rf_column_retain(attribute->column);
        return RF_OK;
    }
    rf_batch *batch;
    RF_TRY(rf_dataset_read_attributes(from.file, attribute, 1, &batch, err));
    const rf_array *array = rf_array_retain(rf_batch_at(batch, 0));
    rf_batch_release(batch);
    uint64_t shape[RF_MAX_RANK] = {1};
    memcpy(shape + 1, array->shape, array->ndim * sizeof *shape);
    rf_column like;
    rf_column_init(&like, NULL, array->dtype, shape, array->ndim + 1);
    return rf_memory_column_create(
        &like, (rf_memory_rows){array->data, array->offsets, array->nulls, array, release_array},
        out, err);
}

static bool can_be_a_row(const rf_stored_array *attribute)
{
    const rf_column *column = attribute->column;
    return attribute->rows && column->ndim + 2 <= RF_MAX_RANK &&
           (!column->is_variable || rf_dtype_is_text(column->dtype)) &&
           strcmp(attribute->name, RF_METADATA_NAME) != 0;
}

static rf_status add_value(gathering *g, uint64_t episode, object from,
                           const rf_stored_array *attribute)
{
    size_t i = 0;
    while (i < g->all.count && strcmp(g->all.items[i].name, attribute->name) != 0)
        i++;
    if (i == RF_MAX_COLUMNS)
        return rf_fail(g->err, RF_ERR_UNSUPPORTED, "%s: its episodes have too many attributes",
                       from.file->info.path);
    if (i == g->all.count && !(RF_VEC_APPEND(g->all, &(series){0}, 1) &&
                               (g->all.items[i].name = rf_strdup(attribute->name))))
        return rf_no_memory(g->err);
    series *s = &g->all.items[i];
    if (s->rows.count != episode || !can_be_a_row(attribute))
        return RF_OK;
    rf_column *row;
    RF_TRY(make_row(from, attribute, &row, g->err));
    bool fits = !episode || rf_column_same_rows(row, s->rows.items[0]);
    if (fits && RF_VEC_APPEND(s->rows, &row, 1))
        return RF_OK;
    rf_column_release(row);
    return fits ? rf_no_memory(g->err) : RF_OK;
}

static rf_status gather(gathering *g, const object *objects, uint64_t episodes)
{
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < episodes; e++) {
        if (!objects[e].name)
            continue;
        const rf_container *container = objects[e].file->container;
        rf_attributes own = {0};
        status = container->format->list_attributes(container, &g->own.plan, objects[e].name, &own,
                                                    g->err);
        RF_ASSERT(status != RF_ABSENT);
        for (size_t i = 0; status == RF_OK && i < own.values.count; i++)
            status = add_value(g, e, objects[e], &own.values.items[i]);
        rf_stored_arrays_free(&own.values);
    }
    return status;
}

static rf_status add_series(const rf_dataset *dataset, series *s, rf_named_columns *out,
                            rf_names *unfit, rf_error *err)
{
    if (s->rows.count < dataset->info.episodes || rf_dataset_column_named(dataset, s->name, true)) {
        if (!RF_VEC_APPEND(*unfit, &s->name, 1))
            return rf_no_memory(err);
        s->name = NULL;
        return RF_OK;
    }
    rf_column *column;
    RF_TRY(rf_concat_column_create(s->rows.items, s->rows.count, &column, err));
    rf_status status = rf_named_columns_add_like(out, s->name, column,
                                                 &(rf_named_column){.is_attribute = true}, err);
    rf_column_release(column);
    return status;
}

rf_status rf_dataset_episode_attributes(const rf_dataset *dataset, rf_named_columns *out,
                                        rf_names *unfit, rf_error *err)
{
    gathering g = {.err = err};
    RF_TRY(rf_own_plan_begin(&g.own, err));
    object *objects = rf_calloc(dataset->info.episodes, sizeof *objects);
    rf_status status = objects ? list_objects(dataset, objects, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = gather(&g, objects, dataset->info.episodes);
    for (size_t i = 0; i < g.all.count; i++) {
        series *s = &g.all.items[i];
        if (status == RF_OK)
            status = add_series(dataset, s, out, unfit, err);
        while (s->rows.count)
            rf_column_release(s->rows.items[--s->rows.count]);
        rf_free(s->rows.items);
        rf_free(s->name);
    }
    rf_free(g.all.items);
    rf_free(objects);
    rf_own_plan_end(&g.own);
    return status;
}

static bool is_foreign(const void *file, const char *owner, const char *name)
{
    return !rf_episode_data_name(name) && strcmp(name, RF_METADATA_NAME) != 0;
}

static bool is_foreign_outside_episodes(const void *user, const char *owner, const char *name)
{
    const rf_dataset *file = user;
    bool is_episode = *owner ? rf_names_have(&file->groups, owner) : file->is_one_episode;
    return !is_episode && is_foreign(file, owner, name);
}

static rf_status look_for_others(const rf_dataset *d, bool takes_episodes, rf_plan *plan,
                                 bool *found, rf_error *err)
{
    *found |= d->has_foreign_metadata;
    for (size_t i = 0; !*found && i < d->parts.count; i++)
        RF_TRY(look_for_others(d->parts.items[i], takes_episodes && (d->is_concat || !i), plan,
                               found, err));
    for (size_t i = 0; !*found && i < d->files.count; i++)
        RF_TRY(look_for_others(d->files.items[i],
                               takes_episodes && d->files.count == d->storage.count, plan, found,
                               err));
    if (*found || !d->container)
        return RF_OK;
    rf_attribute_filter *filter = takes_episodes ? is_foreign_outside_episodes : is_foreign;
    return d->container->format->has_attribute(d->container, plan, filter, d, found, err);
}

rf_status rf_dataset_has_other_attributes(const rf_dataset *dataset, bool *out, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    *out = false;
    rf_status status = look_for_others(dataset, true, &own.plan, out, err);
    rf_own_plan_end(&own);
    return status;
}
