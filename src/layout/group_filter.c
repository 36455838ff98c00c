/* A file of many groups has most of its metadata in arrays that nobody has asked for. So one group
 * is read first, to learn what an episode holds, and of the others only what is needed. */
#include "layout/arrays.h"
#include "layout/naming.h"

/* The length of the start of a path that names an episode's group in the usual way, or 0. */
static size_t group_length(const char *path)
{
    size_t home = rf_path_is_under(path, "data") && path[4] ? strlen("data/") : 0;
    size_t length = strcspn(path + home, "/");
    return rf_is_episode_name(path + home, length) ? home + length : 0;
}

typedef struct sample {
    rf_path group;
    bool has_others;
} sample;

static bool is_outside_or_in_sample(const void *user, const char *path)
{
    sample *s = (sample *)user;
    size_t length = group_length(path);
    if (length && !*s->group.chars)
        s->group = rf_path_of("%.*s", (int)length, path);
    bool is_wanted = !length || rf_path_is_under(path, s->group.chars);
    s->has_others |= !is_wanted;
    return is_wanted;
}

static bool is_outside_or_needed(const void *user, const char *path)
{
    const rf_names *members = user;
    size_t length = group_length(path);
    if (!length || !path[length])
        return true;
    for (size_t i = 0; i < members->count; i++)
        if (rf_path_is_under(members->items[i], path + length + 1))
            return true;
    return false;
}

static size_t count_asked(const rf_opener *o)
{
    const json_t *listed = o->described->columns;
    return listed ? json_array_size(listed) + json_object_size(listed) + json_is_string(listed)
                  : rf_count_names(o->opts->columns);
}

/* Those that are asked for, the actions, which tell the length, and the scalars. It stays empty if
 * all must be read: to find the length, or to say what there is in place of a wrong name. */
static rf_status choose_members(const rf_opener *o, const rf_stored_arrays *arrays,
                                const char *group, rf_names *out)
{
    size_t found = 0;
    bool has_actions = false;
    for (size_t i = 0; i < arrays->count; i++) {
        rf_stored_array array = arrays->items[i];
        if (array.is_group || !rf_path_is_under(array.name, group) || !array.name[strlen(group)])
            continue;
        array.name += strlen(group) + 1;
        size_t asked = rf_opener_wants(o, array.name) +
                       (size_t)rf_opener_wants(o, rf_path_of("next_%s", array.name).chars);
        bool is_actions =
            !has_actions && rf_arrays_actions(&(rf_stored_arrays){.items = &array, .count = 1});
        bool is_scalar = array.column && array.rows == 1 && !array.column->ndim;
        has_actions |= is_actions;
        found += asked;
        if ((asked || is_actions || is_scalar) && !rf_names_add(out, rf_strdup(array.name)))
            return rf_no_memory(o->err);
    }
    if (!has_actions || found < count_asked(o))
        rf_names_free(out);
    return RF_OK;
}

rf_status rf_open_wanted_arrays(const rf_opener *o, rf_container wanted, rf_container **out)
{
    if (!wanted.format->takes_filter || !count_asked(o) || rf_opener_asked_layout(o) ||
        rf_description_has_rule(o->described))
        return rf_container_open(wanted, o->plan, out, o->err);
    sample s = {0};
    wanted.filter = (rf_path_filter){is_outside_or_in_sample, &s};
    RF_TRY(rf_container_open(wanted, o->plan, out, o->err));
    if (!s.has_others)
        return RF_OK;
    rf_stored_arrays arrays = {0};
    rf_names members = {0};
    rf_status status = wanted.format->list(*out, o->plan, NULL, &arrays, o->err);
    if (status == RF_OK)
        status = choose_members(o, &arrays, s.group.chars, &members);
    rf_stored_arrays_free(&arrays);
    rf_container_close(*out);
    *out = NULL;
    wanted.filter = (rf_path_filter){members.count ? is_outside_or_needed : NULL, &members};
    if (status == RF_OK)
        status = rf_container_open(wanted, o->plan, out, o->err);
    rf_names_free(&members);
    return status;
}
