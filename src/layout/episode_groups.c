/* A group for each episode, as robomimic, LIBERO, Minari and ManiSkill write: data/demo_0/obs/...
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "layout/arrays.h"
#include "layout/naming.h"

/* The episodes' groups match the pattern, or else lie in `home` and have the usual names or, if
 * there is one, those of `series`. */
typedef struct rule {
    const char *pattern;
    rf_text home, series;
} rule;

typedef struct builder {
    const rf_opener *o;
    rule rule;
    rf_groups groups;
} builder;

static bool is_episode(const rule *r, const char *path)
{
    size_t home = strlen(r->home.chars);
    if (r->pattern)
        return fnmatch(r->pattern + (*r->pattern == '/'), path, FNM_PATHNAME) == 0;
    if (strncmp(path, r->home.chars, home) != 0 || strchr(path + home, '/'))
        return false;
    path += home;
    return *r->series.chars
               ? strcmp(rf_name_pattern(path, strlen(path)).chars, r->series.chars) == 0
               : rf_is_episode_name(path, strlen(path));
}

/* The length of the start of its name that is an episode's group, or 0. */
static size_t group_of(const rf_stored_array *array, const rule *r)
{
    char name[RF_MAX_PATH];
    size_t length = rf_min(strlen(array->name), sizeof name - 1);
    memcpy(name, array->name, length);
    name[length] = '\0';
    bool may_be_group = array->is_group || (array->problem && !array->rows);
    for (size_t end = 1; end <= length; end++) {
        char next = name[end];
        if (next != '/' && (next || !may_be_group))
            continue;
        name[end] = '\0';
        if (is_episode(r, name))
            return end;
        name[end] = next;
    }
    return 0;
}

/* Containers list a group's members together. */
static rf_status find_groups(builder *b, const rf_stored_arrays *arrays)
{
    rf_error *err = b->o->err;
    for (size_t i = 0; i < arrays->count; i++) {
        rf_stored_array array = arrays->items[i];
        size_t length = group_of(&array, &b->rule);
        if (!length)
            continue;
        rf_group *last = b->groups.count ? &b->groups.items[b->groups.count - 1] : NULL;
        if (!last || strlen(last->name) != length || memcmp(last->name, array.name, length) != 0) {
            size_t expected = last ? last->arrays.count : 0; /* there may be very many groups */
            if (!(last = RF_VEC_PUSH(b->groups)))
                return rf_no_memory(err);
            *last = (rf_group){
                .name = rf_strndup(array.name, length),
                .arrays = {.items = rf_calloc(expected, sizeof array), .capacity = expected}};
            if (!last->arrays.items)
                return rf_no_memory(err);
        }
        if (!array.name[length] && array.problem) /* without it, the others would be renumbered */
            return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", array.name,
                           array.problem);
        array.name += length + 1;
        if (!last->name || (!array.is_group && !RF_VEC_APPEND(last->arrays, &array, 1)))
            return rf_no_memory(err);
    }
    return RF_OK;
}

/* The outermost numbered group above an array, unless it is one of a robot's parts. */
static bool find_series(const char *name, rule *out)
{
    for (const char *own = name, *slash; (slash = strchr(own, '/')); own = slash + 1) {
        size_t length = (size_t)(slash - own);
        *out = (rule){.series = rf_name_pattern(own, length)};
        rf_text_add(&out->home, "%.*s", (int)(own - name), name);
        if (rf_names_device(own, length))
            return false;
        if (strchr(out->series.chars, '*'))
            return true;
    }
    return false;
}

/* Numbered groups of another name are episodes only if nothing beside them has rows that could be
 * the same steps. */
static bool are_whole_episodes(const builder *b, const rf_stored_arrays *arrays)
{
    const rf_stored_arrays *first = &b->groups.items->arrays;
    uint64_t rows = rf_arrays_step_rows(first);
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].has_rows && arrays->items[i].rows - rows + 1 <= 2 &&
            !group_of(&arrays->items[i], &b->rule))
            return false;
    return b->groups.count > 1 && rows != UINT64_MAX;
}

static rf_status find_other_groups(builder *b, const rf_stored_arrays *arrays)
{
    size_t i = 0;
    while (i < arrays->count &&
           !(arrays->items[i].has_rows && find_series(arrays->items[i].name, &b->rule)))
        i++;
    if (i == arrays->count || b->o->container->format->is_table || b->o->role == RF_FILE_IS_EPISODE)
        return RF_OK;
    rf_status status = find_groups(b, arrays);
    if (status == RF_OK && b->groups.count && are_whole_episodes(b, arrays))
        rf_dataset_note_former(b->o->dataset, false, "\"name\": \"arrays\"");
    else
        rf_groups_free(&b->groups);
    return status;
}

static int by_name(const void *name, const void *group)
{
    return rf_natural_compare(name, ((const rf_group *)group)->name);
}

/* robomimic's mask/NAME lists the groups of a split. */
static rf_status add_split(const builder *b, const rf_stored_array *mask)
{
    const rf_opener *o = b->o;
    const rf_array *names;
    RF_TRY(
        rf_dataset_read_rows(o->dataset, mask->name, mask->column, 0, mask->rows, &names, o->err));
    const char *first = b->groups.items->name;
    json_t *episodes = json_array();
    bool is_whole = true, ok = true;
    for (size_t i = 0; i < mask->rows; i++) {
        char name[RF_MAX_PATH];
        snprintf(name, sizeof name, "%.*s%.*s", (int)(rf_path_name(first) - first), first,
                 (int)(names->offsets[i + 1] - names->offsets[i]),
                 (const char *)names->data + names->offsets[i]);
        const rf_group *g = bsearch(name, b->groups.items, b->groups.count, sizeof *g, by_name);
        is_whole &= g != NULL;
        ok &= !g || json_array_append_new(episodes, json_integer(g - b->groups.items)) == 0;
    }
    rf_array_release(names);
    if (!is_whole)
        rf_dataset_note(o->dataset, "%s names episodes that are not there", mask->name);
    RF_TRY(rf_dataset_add_split(o->dataset, mask->name + strlen("mask/"), episodes, o->err));
    return ok ? RF_OK : rf_no_memory(o->err);
}

static bool is_mask(const builder *b, const rf_stored_array *array)
{
    return strncmp(array->name, "mask/", 5) == 0 && array->has_rows && array->column &&
           array->column->dtype == RF_STRING && !array->column->ndim &&
           array->rows <= 2 * b->groups.count;
}

static rf_status build(builder *b, const rf_stored_arrays *arrays)
{
    rf_dataset *dataset = b->o->dataset;
    b->rule = (rule){.pattern = b->o->described->groups, .home = {"data/"}};
    RF_TRY(find_groups(b, arrays));
    if (!b->groups.count && !b->rule.pattern) {
        b->rule = (rule){0};
        RF_TRY(find_groups(b, arrays));
    }
    if (!b->groups.count && !b->rule.pattern)
        RF_TRY(find_other_groups(b, arrays));
    if (!b->groups.count)
        return RF_DECLINED;
    RF_TRY(rf_groups_add(b->o, &b->groups));
    for (const rf_stored_array *array = arrays->items; array < arrays->items + arrays->count;
         array++) {
        if (is_mask(b, array))
            RF_TRY(add_split(b, array));
        else if (!array->is_group && !group_of(array, &b->rule))
            RF_TRY(rf_dataset_skip(dataset, array->name, RF_SKIP_EXPECTED,
                                   "it is in no episode's group", b->o->err));
    }
    if (!RF_VEC_APPEND(dataset->groups, NULL, b->groups.count))
        return rf_no_memory(b->o->err);
    for (size_t e = 0; e < b->groups.count; e++) {
        dataset->groups.items[e] = b->groups.items[e].name;
        b->groups.items[e].name = NULL;
    }
    return RF_OK;
}

rf_status rf_episodes_from_groups(const rf_opener *o, const rf_stored_arrays *arrays)
{
    builder b = {.o = o};
    rf_status status = build(&b, arrays);
    rf_groups_free(&b.groups);
    return status;
}

static rf_status finish(const rf_opener *o)
{
    return rf_opener_add_attributes(o, "data");
}

const rf_layout rf_episode_groups_layout = {
    .name = "episode-groups",
    .from_arrays = rf_episodes_from_groups,
    .needs = "groups named like data/demo_0",
    .finish = finish,
};
