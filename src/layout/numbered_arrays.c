/* An array for each episode and column, with the episode's number in its name: actions_0, obs/3,
 * episode_2_obs. */
#include <inttypes.h>
#include <stdlib.h>

#include "column/derived.h"
#include "layout/arrays.h"
#include "layout/naming.h"

typedef struct numbered {
    uint64_t number;
    bool is_named;         /* a word says that the number is an episode's */
    rf_stored_array array; /* which owns its name, that of the column */
} numbered;

typedef RF_VEC(numbered) numbered_list;

/* Where an episode's name, or else the last number, begins and ends. False if it has neither. */
static bool find_number(const char *name, size_t *first, size_t *end, bool *is_named)
{
    size_t length = strlen(name);
    *end = 0;
    for (size_t at = 0; at < length; at++) {
        size_t named = !at || strchr(RF_SEPARATORS, name[at - 1])
                           ? rf_episode_name_length(name + at, length - at)
                           : 0;
        size_t own = named ? named : strspn(name + at, RF_DIGITS);
        if (!own)
            continue;
        *first = at;
        *end = at + own;
        if ((*is_named = named))
            break;
        at += own - 1;
    }
    return *end;
}

/* RF_DECLINED if it has no number. */
static rf_status add_numbered(numbered_list *list, const rf_stored_array *array, rf_error *err)
{
    const char *name = array->name;
    size_t first, end;
    numbered own = {.array = *array};
    if (!find_number(name, &first, &end, &own.is_named))
        return RF_DECLINED;
    own.number = strtoull(name + first + strcspn(name + first, RF_DIGITS), NULL, 10);
    if (!first)
        end += strspn(name + end, RF_SEPARATORS);
    while (first && strchr(RF_SEPARATORS, name[first - 1]))
        first--;
    own.array.name =
        first || name[end] ? rf_format("%.*s%s", (int)first, name, name + end) : rf_strdup("array");
    if (own.array.name && RF_VEC_APPEND(*list, &own, 1))
        return RF_OK;
    rf_free(own.array.name);
    return rf_no_memory(err);
}

static int by_number(const void *first, const void *second)
{
    const numbered *a = first, *b = second;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : rf_natural_compare(a->array.name, b->array.name);
}

/* Cameras, robots and positional arrays are numbered too. So each number must have the same arrays,
 * and they must be called episodes, differ in length, or have actions and something else. */
static bool are_episodes(const numbered_list *list)
{
    const numbered *all = list->items;
    size_t each = 1;
    while (each < list->count && all[each].number == all[0].number)
        each++;
    if (each == list->count || list->count % each)
        return false;
    bool is_named = true, varies = false, has_actions = false, is_device = false;
    for (size_t i = 0; i < list->count; i++) {
        const rf_stored_array *own = &all[i].array, *first = &all[i % each].array;
        if (strcmp(own->name, first->name) != 0 || all[i].number != all[i - i % each].number ||
            (i >= each && all[i].number == all[i - each].number))
            return false;
        if (each == 1 &&
            !(own->column && first->column && rf_columns_can_follow(own->column, first->column)))
            return false;
        is_named &= all[i].is_named;
        varies |= own->rows != first->rows;
        has_actions |=
            strncmp(own->name, "act", 3) == 0 && (each > 1 || (own->column && own->column->ndim));
        is_device |= rf_names_camera(own->name, strlen(own->name));
    }
    return is_named || has_actions || (varies && !(each == 1 && is_device));
}

static rf_status add_episodes(const rf_opener *o, const numbered_list *list)
{
    rf_groups groups = {0};
    rf_group *group = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        const numbered *own = &list->items[i];
        if (!group || own->number != own[-1].number) {
            int64_t id = (int64_t)own->number;
            if ((group = RF_VEC_PUSH(groups)))
                *group = (rf_group){.name = rf_format("episode %" PRIu64, own->number)};
            ok = group && group->name && RF_VEC_APPEND(o->dataset->ids, &id, 1);
        }
        ok = ok && RF_VEC_APPEND(group->arrays, &own->array, 1);
    }
    rf_status status = ok ? rf_groups_add(o, &groups) : rf_no_memory(o->err);
    rf_groups_free(&groups);
    return status;
}

static rf_status build(const rf_opener *o, const rf_stored_arrays *arrays, numbered_list *list)
{
    const rf_stored_array *array, *end = arrays->items + arrays->count;
    uint64_t longest_other = 0;
    for (array = arrays->items; array != end; array++) {
        rf_status status = array->is_group ? RF_OK : add_numbered(list, array, o->err);
        if (status == RF_DECLINED)
            longest_other = rf_max(longest_other, array->has_rows ? array->rows : 0);
        else
            RF_TRY(status);
    }
    if (!list->count)
        return RF_DECLINED;
    qsort(list->items, list->count, sizeof *list->items, by_number);
    if (!are_episodes(list) ||
        (!list->items->is_named && longest_other + 1 >= list->items->array.rows && longest_other))
        return RF_DECLINED;
    rf_dataset_note_former(o->dataset, false, "\"name\": \"arrays\"");
    RF_TRY(add_episodes(o, list));
    for (array = arrays->items; array != end; array++)
        if (!array->is_group &&
            !find_number(array->name, &(size_t){0}, &(size_t){0}, &(bool){false}))
            RF_TRY(rf_dataset_skip(o->dataset, array->name,
                                   array->has_rows ? RF_SKIP_MISFIT : RF_SKIP_EXPECTED,
                                   "it has no episode's number", o->err));
    return RF_OK;
}

/* In a table, action_0 and action_1 are the elements of one vector. */
static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    if (!arrays->count || o->container->format->is_table ||
        (o->role == RF_FILE_IS_EPISODE && !rf_opener_asked_layout(o)))
        return RF_DECLINED;
    numbered_list list = {0};
    rf_status status = build(o, arrays, &list);
    for (size_t i = 0; i < list.count; i++)
        rf_free(list.items[i].array.name);
    rf_free(list.items);
    return status;
}

const rf_layout rf_numbered_arrays_layout = {
    .name = "numbered-arrays",
    .from_arrays = from_arrays,
    .needs = "arrays named like actions_0",
};
