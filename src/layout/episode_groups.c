/* A group for each episode, as robomimic, LIBERO, Minari and ManiSkill write: data/demo_0/obs/...
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "column/remap.h"
#include "layout/arrays.h"

typedef struct group {
    char *name;
    rf_stored_arrays arrays; /* named from the group, in natural order */
} group;

typedef struct builder {
    const rf_opener *o;
    RF_VEC(group) groups;
    const char *name; /* of the column at hand */
    rf_image_info images;
    bool is_next; /* it is the rows from the second on */
} builder;

/* Not any numbered name: groups camera0 and camera1 are no episodes. */
static bool is_episode(const char *name)
{
    static const char *const stems[] = {"demo", "episode", "ep", "traj", "trajectory"};
    for (size_t i = 0; i < RF_COUNT_OF(stems); i++) {
        if (strncmp(name, stems[i], strlen(stems[i])) != 0)
            continue;
        const char *number = name + strlen(stems[i]);
        number += *number == '_';
        if (*number && !number[strspn(number, "0123456789")])
            return true;
    }
    return false;
}

/* The length of the start of its name that is an episode's group, or 0. */
static size_t group_of(const rf_stored_array *array, const char *pattern, const char *home)
{
    char name[RF_MAX_PATH];
    snprintf(name, sizeof name, "%s", array->name);
    bool may_be_group = array->is_group || (array->problem && !array->rows);
    for (size_t end = 1; *name && name[end - 1]; end++) {
        char next = name[end];
        if (next != '/' && (next || !may_be_group))
            continue;
        name[end] = '\0';
        if (pattern ? fnmatch(pattern + (*pattern == '/'), name, FNM_PATHNAME) == 0
                    : strncmp(name, home, strlen(home)) == 0 && is_episode(name + strlen(home)))
            return end;
        name[end] = next;
    }
    return 0;
}

static int by_name(const void *a, const void *b) /* of a group or a array */
{
    return rf_natural_compare(*(const char *const *)a, *(const char *const *)b);
}

/* Containers list a group's members together. */
static rf_status find_groups(builder *b, const rf_stored_arrays *arrays, const char *home)
{
    rf_error *err = b->o->err;
    for (size_t i = 0; i < arrays->count; i++) {
        rf_stored_array array = arrays->items[i];
        size_t length = group_of(&array, b->o->described->groups, home);
        if (!length)
            continue;
        group *last = b->groups.count ? &b->groups.items[b->groups.count - 1] : NULL;
        if (!last || strlen(last->name) != length || memcmp(last->name, array.name, length) != 0) {
            if (!(last = RF_VEC_PUSH(b->groups)))
                return rf_no_memory(err);
            *last = (group){.name = rf_strndup(array.name, length)};
        }
        if (!array.name[length] &&
            array.problem) /* going on without it would renumber the others */
            return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", array.name,
                           array.problem);
        array.name += length + 1;
        if (!last->name || (!array.is_group && !RF_VEC_APPEND(last->arrays, &array, 1)))
            return rf_no_memory(err);
    }
    return RF_OK;
}

static const rf_stored_array *member(const group *g, const char *name)
{
    return g->arrays.count
               ? bsearch(&name, g->arrays.items, g->arrays.count, sizeof(rf_stored_array), by_name)
               : NULL;
}

/* An episode is as long as its actions: observations may have a row more, and set-up data one. */
static rf_status measure(const builder *b, group *g, uint64_t *rows)
{
    if (g->arrays.count)
        qsort(g->arrays.items, g->arrays.count, sizeof(rf_stored_array), by_name);
    for (size_t i = 0; i < g->arrays.count; i++) {
        const rf_stored_array *array = &g->arrays.items[i];
        size_t length = strcspn(array->name, "/");
        *rows = array->rows;
        if (array->has_rows && length >= strlen("action") &&
            strncmp(array->name, "actions", length) == 0)
            return RF_OK;
    }
    *rows = g->arrays.count ? rf_arrays_majority_rows(&g->arrays) : 0;
    return *rows != UINT64_MAX
               ? RF_OK
               : rf_fail(b->o->err, RF_ERR_FORMAT,
                         "'%s' has no actions, and its arrays share no length", g->name);
}

/* Fills in `reason` if this episode's array cannot be the next part of the column. */
static rf_skip_kind check_part(const builder *b, const group *g, uint64_t rows,
                               const rf_column *first, rf_text *reason)
{
    const rf_stored_array *array = member(g, b->name);
    const char *slash = strrchr(g->name, '/'), *own = slash ? slash + 1 : g->name;
    if (array && array->problem) {
        rf_text_add(reason, "%s", array->problem);
        return RF_SKIP_UNSUPPORTED;
    }
    if (!array) {
        rf_text_add(reason, "%s does not have it", own);
    } else if (!array->has_rows || array->rows != rows) {
        rf_text_add(reason, "in %s it has %" PRIu64 " rows, not %" PRIu64, own,
                    array->has_rows ? array->rows : 0, rows);
        return array->rows <= 1 && !first ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT;
    } else if (first && !(b->images.format ? rf_column_may_hold_images(array->column)
                                           : rf_column_same_rows(first, array->column))) {
        rf_text_add(reason, "its type or shape changes in %s", own);
    }
    return RF_SKIP_MISFIT;
}

/* Images are made of each part, since Minari stores an episode's as it likes. */
static rf_status make_part(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const builder *b = user;
    uint64_t rows = b->o->dataset->lengths[e];
    if (!rows)
        return RF_OK;
    rf_column *whole = member(&b->groups.items[e], b->name)->column;
    RF_TRY(rf_opener_decode(whole, b->images, &whole, err));
    uint64_t first = whole->rows != rows && b->is_next;
    rf_status status = rf_remap_column_create(whole, &first, &rows, 1, out, err);
    rf_column_release(whole);
    return status;
}

static rf_status add_column(builder *b, const group *first_group, const char *name)
{
    const rf_opener *o = b->o;
    const uint64_t *lengths = o->dataset->lengths;
    const rf_stored_array *first = member(first_group, name);
    bool has_more =
        first && first->has_rows && first->rows == lengths[first_group - b->groups.items] + 1;
    b->name = name;
    b->images = (rf_image_info){.format = RF_IMAGE_NONE};
    if (first && first->column)
        RF_TRY(rf_opener_find_images(o, name, first->column, false, &b->images));
    for (const group *g = first_group; g < b->groups.items + b->groups.count; g++) {
        rf_text reason = {0};
        uint64_t rows = lengths[g - b->groups.items];
        rf_skip_kind kind = check_part(b, g, rows + has_more,
                                       first && g != first_group ? first->column : NULL, &reason);
        if (rows && *reason.chars)
            return rf_dataset_skip(o->dataset, name, kind, reason.chars, o->err);
    }
    char next[RF_MAX_PATH + 8];
    snprintf(next, sizeof next, "next_%s", name);
    for (int turn = 0; turn <= (has_more && !member(first_group, next)); turn++) {
        rf_column *column;
        b->is_next = turn;
        RF_TRY(rf_opener_join(o, make_part, b, &column));
        RF_TRY(rf_opener_add(o, turn ? next : name, column));
    }
    return RF_OK;
}

/* The first episode with rows names the columns. Names that only later ones have are skipped. */
static rf_status add_columns(builder *b)
{
    const rf_dataset *dataset = b->o->dataset;
    const group *first = NULL;
    for (size_t e = 0; e < b->groups.count; e++) {
        const group *g = &b->groups.items[e];
        first = first || !dataset->lengths[e] ? first : g;
        for (size_t i = 0; first && dataset->lengths[e] && i < g->arrays.count; i++) {
            const char *name = g->arrays.items[i].name;
            if (g == first || (!member(first, name) && !rf_dataset_has_skipped(dataset, name)))
                RF_TRY(add_column(b, first, name));
        }
    }
    return RF_OK;
}

/* robomimic's mask/NAME lists the groups of a split. */
static rf_status add_split(const builder *b, const rf_stored_array *mask)
{
    const rf_opener *o = b->o;
    const rf_array *names;
    RF_TRY(
        rf_dataset_read_rows(o->dataset, mask->name, mask->column, 0, mask->rows, &names, o->err));
    const char *first = b->groups.items->name, *slash = strrchr(first, '/');
    json_t *episodes = json_array();
    bool is_whole = true, ok = true;
    for (size_t i = 0; i < mask->rows; i++) {
        char name[RF_MAX_PATH];
        snprintf(name, sizeof name, "%.*s%.*s", slash ? (int)(slash - first) + 1 : 0, first,
                 (int)(names->offsets[i + 1] - names->offsets[i]),
                 (const char *)names->data + names->offsets[i]);
        const group *g =
            bsearch(&(char *){name}, b->groups.items, b->groups.count, sizeof *g, by_name);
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
    const char *home = "data/";
    RF_TRY(find_groups(b, arrays, home));
    if (!b->groups.count) {
        home = "";
        RF_TRY(find_groups(b, arrays, home));
    }
    if (!b->groups.count)
        return RF_DECLINED;
    qsort(b->groups.items, b->groups.count, sizeof(group), by_name);
    RF_TRY(rf_dataset_set_episodes(dataset, b->groups.count, b->o->err));
    for (size_t e = 0; e < b->groups.count; e++) {
        if (e && by_name(&b->groups.items[e - 1], &b->groups.items[e]) == 0)
            return rf_fail(b->o->err, RF_ERR_FORMAT, "the arrays of '%s' do not lie together",
                           b->groups.items[e].name);
        RF_TRY(measure(b, &b->groups.items[e], &dataset->lengths[e]));
    }
    rf_dataset_pack_episodes(dataset);
    for (const rf_stored_array *array = arrays->items; array < arrays->items + arrays->count;
         array++) {
        if (is_mask(b, array))
            RF_TRY(add_split(b, array));
        else if (!array->is_group && !group_of(array, b->o->described->groups, home))
            RF_TRY(rf_dataset_skip(dataset, array->name, RF_SKIP_EXPECTED,
                                   "it is in no episode's group", b->o->err));
    }
    RF_TRY(add_columns(b));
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
    for (size_t i = 0; i < b.groups.count; i++) {
        rf_free(b.groups.items[i].name);
        rf_free(b.groups.items[i].arrays.items);
    }
    rf_free(b.groups.items);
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
