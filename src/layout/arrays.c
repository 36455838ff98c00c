#include "layout/arrays.h"

#include <inttypes.h>

#include "config/choices.h"

#define MOST_LAGGING_EPISODES 16

const rf_stored_array *rf_arrays_find(const rf_stored_arrays *arrays, const char *name)
{
    for (size_t i = 0; name && i < arrays->count; i++)
        if (!arrays->items[i].is_group && strcmp(arrays->items[i].name, name + (*name == '/')) == 0)
            return &arrays->items[i];
    return NULL;
}

const rf_stored_array *rf_arrays_with_rows(const rf_stored_arrays *arrays, const char *name)
{
    const rf_stored_array *array = rf_arrays_find(arrays, name);
    return array && array->has_rows ? array : NULL;
}

rf_status rf_arrays_get(const rf_stored_arrays *arrays, const char *name,
                        const rf_stored_array **out, rf_error *err)
{
    if ((*out = rf_arrays_find(arrays, name)))
        return RF_OK;
    rf_choices choices = {.given = name};
    for (size_t i = 0; i < arrays->count; i++)
        if (!arrays->items[i].is_group)
            rf_choices_add(&choices, arrays->items[i].name);
    return rf_choices_refuse(&choices, RF_ERR_KEY, "array", err);
}

uint64_t rf_arrays_majority_rows(const rf_stored_arrays *arrays)
{
    /* Boyer and Moore's vote: only a majority can survive being paired off against the rest. */
    uint64_t candidate = UINT64_MAX, lead = 0, votes = 0, voters = 0;
    for (size_t i = 0; i < arrays->count; i++) {
        if (!arrays->items[i].has_rows)
            continue;
        candidate = lead ? candidate : arrays->items[i].rows;
        lead = arrays->items[i].rows == candidate ? lead + 1 : lead - 1;
        voters++;
    }
    for (size_t i = 0; i < arrays->count; i++)
        votes += arrays->items[i].has_rows && arrays->items[i].rows == candidate;
    return votes > voters / 2 ? candidate : UINT64_MAX;
}

static rf_status add_array(const rf_opener *o, const rf_stored_array *array, const rf_array_fit *f,
                           uint64_t rows)
{
    const char *name = array->name;
    if (array == f->marks[0] || array == f->marks[1])
        return rf_dataset_skip(o->dataset, name, RF_SKIP_INDEX, "it marks the episodes", o->err);
    if (f->home && strncmp(name, f->home, strlen(f->home)) != 0)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it is metadata", o->err);
    name += f->home ? strlen(f->home) : 0;
    if (array->problem)
        return rf_dataset_skip(o->dataset, name,
                               array->has_rows || !array->rows ? RF_SKIP_UNSUPPORTED
                                                               : RF_SKIP_EXPECTED,
                               array->problem, o->err);
    if (!array->has_rows)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it has no rows", o->err);
    if (array->rows == rows || (array->rows > rows && f->may_be_longer))
        return rf_opener_add_array(o, name, array->column, f->is_bgr);
    rf_text reason = {0};
    rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64, array->rows, rows);
    return rf_dataset_skip(o->dataset, name, f->expects_others ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT,
                           reason.chars, o->err);
}

rf_status rf_arrays_add_fitting(const rf_opener *o, const rf_stored_arrays *arrays,
                                rf_array_fit fit)
{
    uint64_t rows = rf_dataset_extent(o->dataset);
    for (size_t i = 0; i < arrays->count; i++)
        if (!arrays->items[i].is_group)
            RF_TRY(add_array(o, &arrays->items[i], &fit, rows));
    return RF_OK;
}

/* A writer lengthens each of the two arrays before it fills them in, so the last entry of either
 * may still be 0. The writer may also have added an episode since a column's length was read. */
void rf_arrays_drop_unfinished(rf_dataset *dataset, const rf_stored_arrays *arrays)
{
    uint64_t count = dataset->info.episodes;
    const uint64_t *starts = dataset->starts, *lengths = dataset->lengths;
    while (count &&
           (!lengths[count - 1] || (count > 1 && !starts[count - 1] && lengths[count - 2])))
        count--;
    for (size_t i = 0; i < arrays->count; i++) {
        const rf_stored_array *array = &arrays->items[i];
        if (!array->has_rows || array->rows <= dataset->info.episodes + 1)
            continue; /* it may have a row for each episode */
        for (uint64_t e = count, first = rf_sub(count, MOST_LAGGING_EPISODES); e-- > first;)
            count = starts[e] == array->rows ? e : count;
    }
    dataset->info.episodes = count;
    rf_source_look_again(dataset->source); /* indexes that were read before may lack these rows */
}
