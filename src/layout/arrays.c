#include "layout/arrays.h"

#include <inttypes.h>

#include "column/remap.h"
#include "config/choices.h"
#include "layout/naming.h"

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

const rf_stored_array *rf_arrays_actions(const rf_stored_arrays *arrays)
{
    for (size_t i = 0; i < arrays->count; i++) {
        const rf_stored_array *array = &arrays->items[i];
        size_t length = strcspn(array->name, "/");
        if (array->has_rows && length >= strlen("action") &&
            strncmp(array->name, "actions", length) == 0)
            return array;
    }
    return NULL;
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

/* Whether one of those with so many rows is named as what lies between two observations is. */
static bool has_transitions(const rf_stored_arrays *arrays, uint64_t rows)
{
    for (const rf_stored_array *array = arrays->items; array < arrays->items + arrays->count;
         array++)
        if (array->has_rows && array->rows == rows &&
            rf_names_transition(array->name, strlen(array->name)))
            return true;
    return false;
}

uint64_t rf_arrays_step_rows(const rf_stored_arrays *arrays)
{
    const rf_stored_array *actions = rf_arrays_actions(arrays);
    uint64_t most = rf_arrays_majority_rows(arrays), least = UINT64_MAX, longest = 0;
    if (actions && (most == UINT64_MAX || most == actions->rows + 1 || most == 1))
        return actions->rows;
    for (size_t i = 0; i < arrays->count; i++) {
        if (!arrays->items[i].has_rows || arrays->items[i].rows == 1) /* that is episode data */
            continue;
        least = rf_min(least, arrays->items[i].rows);
        longest = rf_max(longest, arrays->items[i].rows);
    }
    if (longest && longest == least + 1 && has_transitions(arrays, least))
        return least;
    return (most == UINT64_MAX || most == 1) && longest == least ? least : most;
}

typedef struct fitting {
    const rf_opener *o;
    const rf_stored_arrays *arrays;
    rf_array_fit fit;
    uint64_t rows;
} fitting;

/* Each episode's rows from its `skipped`th on, where `gap` more follow each. */
static rf_status add_rows(const fitting *f, const char *name, rf_column *whole, uint64_t gap,
                          uint64_t skipped)
{
    const rf_dataset *dataset = f->o->dataset;
    uint64_t *starts = rf_calloc(dataset->info.episodes, sizeof *starts);
    if (!starts)
        return rf_no_memory(f->o->err);
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        starts[e] = dataset->starts[e] + e * gap + skipped;
    rf_column *column;
    rf_status status = rf_remap_column_create(whole, starts, dataset->lengths,
                                              dataset->info.episodes, &column, f->o->err);
    rf_free(starts);
    return status == RF_OK ? rf_opener_add(f->o, name, column) : status;
}

/* Observations end with the one that the last action led to: that of each episode, or of them all.
 */
static bool has_last_observations(const fitting *f, const rf_stored_array *array)
{
    uint64_t more = array->rows - f->rows, episodes = f->o->dataset->info.episodes;
    if (f->fit.has_fixed_rows || array->rows <= f->rows || !episodes)
        return false;
    if (!f->fit.may_be_longer)
        return more == episodes || more == 1;
    rf_path path = rf_path_of("%saction", f->fit.home ? f->fit.home : "");
    const rf_stored_array *actions = rf_arrays_with_rows(f->arrays, path.chars);
    return more == episodes && actions && actions->rows == f->rows;
}

static rf_status add_column(const fitting *f, const rf_stored_array *array, const char *name)
{
    const rf_opener *o = f->o;
    rf_image_info info = {.format = RF_IMAGE_NONE};
    rf_column *column;
    RF_TRY(rf_opener_find_images(o, name, array->column, f->fit.is_bgr, &info));
    RF_TRY(rf_opener_decode(array->column, info, &column, o->err));
    if (!has_last_observations(f, array))
        return rf_opener_add(o, name, column);
    uint64_t gap = array->rows - f->rows == o->dataset->info.episodes;
    rf_path next = rf_path_of("%.*snext_%s", (int)(name - array->name), array->name, name);
    rf_status status = add_rows(f, name, column, gap, 0);
    if (status == RF_OK && *next.chars && !rf_arrays_find(f->arrays, next.chars))
        status = add_rows(f, next.chars + (name - array->name), column, gap, 1);
    rf_column_release(column);
    return status;
}

static rf_status add_array(const fitting *f, const rf_stored_array *array)
{
    const rf_opener *o = f->o;
    const rf_array_fit *fit = &f->fit;
    const char *name = array->name;
    if (array == fit->marks[0] || array == fit->marks[1])
        return rf_dataset_skip(o->dataset, name, RF_SKIP_INDEX, "it marks the episodes", o->err);
    if (fit->home && strncmp(name, fit->home, strlen(fit->home)) != 0)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it is metadata", o->err);
    name += fit->home ? strlen(fit->home) : 0;
    if (array->problem)
        return rf_dataset_skip(o->dataset, name,
                               array->has_rows || !array->rows ? RF_SKIP_UNSUPPORTED
                                                               : RF_SKIP_EXPECTED,
                               array->problem, o->err);
    if (array->has_rows && (array->rows == f->rows || has_last_observations(f, array) ||
                            (array->rows > f->rows && fit->may_be_longer)))
        return add_column(f, array, name);
    if (!fit->has_fixed_rows && array->rows == o->dataset->info.episodes &&
        (array->has_rows || o->dataset->is_one_episode))
        return rf_opener_add_episode_data(o, name, rf_column_retain(array->column));
    if (!array->has_rows)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it has no rows", o->err);
    rf_text reason = {0};
    rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64, array->rows, f->rows);
    return rf_dataset_skip(o->dataset, name,
                           fit->expects_others ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT, reason.chars,
                           o->err);
}

rf_status rf_arrays_add_fitting(const rf_opener *o, const rf_stored_arrays *arrays,
                                rf_array_fit fit)
{
    fitting f = {.o = o, .arrays = arrays, .fit = fit, .rows = rf_dataset_extent(o->dataset)};
    for (size_t i = 0; i < arrays->count; i++)
        if (!arrays->items[i].is_group)
            RF_TRY(add_array(&f, &arrays->items[i]));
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
