/* Chooses the layout, and builds those in which each column is one array that holds all episodes.
 */
#include "dataset/leaves.h"

#include <inttypes.h>
#include <strings.h>

#include "config/choices.h"

#define MOST_FLAGS 8

const rf_leaf *rf_leaves_find(const rf_leaves *leaves, const char *name)
{
    for (size_t i = 0; name && i < leaves->count; i++)
        if (strcmp(leaves->items[i].name, name + (*name == '/')) == 0)
            return &leaves->items[i];
    return NULL;
}

static void append_arrays(const rf_leaves *leaves, rf_error *err)
{
    for (size_t i = 0; i < leaves->count; i++) {
        const rf_leaf *leaf = &leaves->items[i];
        rf_error_append(err, "%s %s", i ? "," : "", leaf->name);
        if (leaf->problem)
            rf_error_append(err, " (%s)", leaf->problem);
        else
            rf_error_append(err, " (%" PRIu64 ")", leaf->rows);
    }
}

rf_status rf_leaves_get(const rf_leaves *leaves, const char *name, const rf_leaf **out,
                        rf_error *err)
{
    if ((*out = rf_leaves_find(leaves, name)))
        return RF_OK;
    rf_choices choices = {name};
    for (size_t i = 0; i < leaves->count; i++)
        rf_choices_add(&choices, leaves->items[i].name);
    return rf_choices_refuse(&choices, RF_ERR_KEY, "array", err);
}

uint64_t rf_leaves_majority_rows(const rf_leaves *leaves)
{
    /* Boyer and Moore's vote: only a majority can survive being paired off against the rest. */
    uint64_t candidate = UINT64_MAX, lead = 0, votes = 0, voters = 0;
    for (size_t i = 0; i < leaves->count; i++) {
        if (!leaves->items[i].has_rows)
            continue;
        candidate = lead ? candidate : leaves->items[i].rows;
        lead = leaves->items[i].rows == candidate ? lead + 1 : lead - 1;
        voters++;
    }
    for (size_t i = 0; i < leaves->count; i++)
        votes += leaves->items[i].has_rows && leaves->items[i].rows == candidate;
    return votes > voters / 2 ? candidate : UINT64_MAX;
}

/* NULL unless it is there and has rows. */
static const rf_leaf *with_rows(const rf_leaves *leaves, const char *name)
{
    const rf_leaf *leaf = rf_leaves_find(leaves, name);
    return leaf && leaf->has_rows ? leaf : NULL;
}

/* Which arrays line up with the episodes. */
typedef struct fit {
    uint64_t rows;
    bool may_be_longer; /* a writer adds an episode's rows before it marks the episode */
    const rf_leaf *marks[2];
    rf_skip_kind misfit;
    const char *home; /* the columns are in this group, and are named from there */
    bool is_bgr;
} fit;

static rf_status add_leaf(const rf_opener *o, const rf_leaf *leaf, const fit *f)
{
    const char *name = leaf->name;
    if (leaf == f->marks[0] || leaf == f->marks[1])
        return rf_dataset_skip(o->dataset, name, RF_SKIP_INDEX, "it marks the episodes", o->err);
    if (f->home && strncmp(name, f->home, strlen(f->home)) != 0)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it is metadata", o->err);
    name += f->home ? strlen(f->home) : 0;
    if (leaf->problem)
        return rf_dataset_skip(o->dataset, name,
                               leaf->has_rows || !leaf->rows ? RF_SKIP_UNSUPPORTED
                                                             : RF_SKIP_EXPECTED,
                               leaf->problem, o->err);
    if (!leaf->has_rows)
        return rf_dataset_skip(o->dataset, name, RF_SKIP_EXPECTED, "it has no rows", o->err);
    if (leaf->rows == f->rows || (leaf->rows > f->rows && f->may_be_longer))
        return rf_opener_add_array(o, name, leaf->column, f->is_bgr);
    rf_text reason = {0};
    rf_text_add(&reason, "it has %" PRIu64 " rows, not %" PRIu64, leaf->rows, f->rows);
    return rf_dataset_skip(o->dataset, name, f->misfit, reason.chars, o->err);
}

/* Each layout sets the episodes and fills in the fit, or gives RF_ABSENT if the arrays are not its. */

static rf_status by_own_rule(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    const rf_layout *own = o->own;
    const rf_leaf *found[MOST_FLAGS];
    size_t count = 0;
    for (const char *name; own->flags && (name = own->flags[count]); count++)
        RF_TRY(count < MOST_FLAGS
                   ? rf_leaves_get(leaves, name, &found[count], o->err)
                   : rf_fail(o->err, RF_ERR_ARGUMENT, "there are over %d flags", MOST_FLAGS));
    if (count)
        return rf_episodes_from_flags(o, found, count, &f->rows);
    if (own->ids) {
        RF_TRY(rf_leaves_get(leaves, own->ids, found, o->err));
        return rf_episodes_from_ids(o, *found, &f->rows);
    }
    RF_TRY(rf_leaves_get(leaves, own->ends ? own->ends : own->lengths, &f->marks[0], o->err));
    RF_TRY(own->starts ? rf_leaves_get(leaves, own->starts, &f->marks[1], o->err) : RF_OK);
    f->may_be_longer = own->starts; /* or else it may have a row more for each episode */
    return own->ends ? rf_episodes_from_ends(o, f->marks[0], &f->rows)
                     : rf_episodes_from_lengths(o, leaves, f->marks[0], f->marks[1], &f->rows);
}

static rf_status by_lengths(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    *f = (fit){0, true, {with_rows(leaves, "ep_len"), with_rows(leaves, "ep_offset")}, f->misfit};
    return f->marks[0] && f->marks[1]
               ? rf_episodes_from_lengths(o, leaves, f->marks[0], f->marks[1], &f->rows)
               : RF_ABSENT;
}

static rf_status by_ends(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    *f = (fit){0, true, {with_rows(leaves, "meta/episode_ends")}, f->misfit, "data/"};
    return f->marks[0] ? rf_episodes_from_ends(o, f->marks[0], &f->rows) : RF_ABSENT;
}

/* Its recorder hands RGB to OpenCV, which takes it for BGR. */
static rf_status by_aloha(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    const rf_leaf *action = with_rows(leaves, "action");
    if (!action || !with_rows(leaves, "observations/qpos"))
        return RF_ABSENT;
    *f = (fit){
        action->rows, false, {rf_leaves_find(leaves, "compress_len")}, f->misfit, .is_bgr = true};
    return rf_dataset_set_one_episode(o->dataset, f->rows, o->err);
}

static rf_status by_flags(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    const rf_leaf *flags[] = {with_rows(leaves, "terminals"), with_rows(leaves, "timeouts")};
    f->misfit = RF_SKIP_EXPECTED; /* D4RL keeps the policy's weights in the same file */
    return flags[0] || flags[1] ? rf_episodes_from_flags(o, flags + !flags[0],
                                                         flags[0] && flags[1] ? 2 : 1, &f->rows)
                                : RF_ABSENT;
}

static rf_status add_chosen(const rf_opener *o, const rf_leaves *leaves)
{
    rf_dataset *dataset = o->dataset;
    const char *const *names = o->opts->columns;
    for (size_t i = 0; names[i]; i++) {
        const rf_leaf *leaf;
        RF_TRY(rf_leaves_get(leaves, names[i], &leaf, o->err));
        if (leaf->problem)
            return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", names[i],
                           leaf->problem);
        if (i == 0)
            RF_TRY(rf_dataset_set_one_episode(dataset, leaf->rows, o->err));
        if (leaf->rows != dataset->lengths[0])
            return rf_fail(o->err, RF_ERR_ARGUMENT,
                           "'%s' has %" PRIu64 " rows, but '%s' has %" PRIu64, names[i], leaf->rows,
                           names[0], dataset->lengths[0]);
        if (!rf_has_name(names, i, names[i]))
            RF_TRY(rf_opener_add_array(o, names[i], leaf->column, false));
    }
    return RF_OK;
}

static rf_status by_majority(const rf_opener *o, const rf_leaves *leaves, fit *f)
{
    if (o->opts->columns && !o->own->columns)
        return add_chosen(o, leaves);
    f->rows = rf_leaves_majority_rows(leaves);
    if (!leaves->count)
        return rf_fail(o->err, RF_ERR_FORMAT, "the file holds no arrays");
    if (f->rows != UINT64_MAX)
        return rf_dataset_set_one_episode(o->dataset, f->rows, o->err);
    rf_error_set(o->err, RF_ERR_FORMAT,
                 "it has no known layout of episodes, and its arrays share no length; "
                 "choose some with the 'columns' option. The arrays and their rows are:");
    append_arrays(leaves, o->err);
    return RF_ERR_FORMAT;
}

typedef rf_status layout_fn(const rf_opener *o, const rf_leaves *leaves, fit *f);

static rf_status build(const rf_opener *o, const rf_leaves *leaves, const char *name,
                       layout_fn *fill)
{
    fit f = {.misfit = RF_SKIP_MISFIT};
    rf_leaves arrays = {0};
    rf_status status = RF_OK;
    o->dataset->info.layout = name;
    if (!fill)
        return rf_groups_build(o, leaves);
    for (size_t i = 0; status == RF_OK && i < leaves->count; i++)
        if (!leaves->items[i].is_group && !RF_VEC_APPEND(arrays, &leaves->items[i], 1))
            status = rf_no_memory(o->err);
    if (status == RF_OK)
        status = fill(o, &arrays, &f);
    bool are_chosen = o->dataset->columns.count;
    for (size_t i = 0; status == RF_OK && !are_chosen && i < arrays.count; i++)
        status = add_leaf(o, &arrays.items[i], &f);
    rf_free(arrays.items);
    return status;
}

rf_status rf_leaves_build(const rf_opener *o, const rf_leaves *leaves)
{
    static const struct {
        const char *name, *needs;
        layout_fn *fill;
    } layouts[] = {{"stable-worldmodel", "arrays ep_len and ep_offset", by_lengths},
                   {"replay-buffer", "an array meta/episode_ends", by_ends},
                   {"episode-groups", "groups named like data/demo_0"},
                   {"terminal-flags", "an array terminals or timeouts", by_flags},
                   {"aloha", "arrays action and observations/qpos", by_aloha},
                   {"arrays", "", by_majority}};
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->items[i].column)
            rf_chunked_set_missing(leaves->items[i].column, leaves->items[i].name,
                                   o->own->missing_chunks);
    if (rf_layout_has_rule(o->own)) {
        rf_status status = build(o, leaves, "own", o->own->groups ? NULL : by_own_rule);
        return status == RF_ABSENT
                   ? rf_fail(o->err, RF_ERR_FORMAT, "no group matches '%s'", o->own->groups)
                   : status;
    }
    const char *asked = o->opts->layout;
    for (size_t i = 0; i < RF_COUNT_OF(layouts); i++) {
        if (asked && strcasecmp(asked, layouts[i].name) != 0)
            continue;
        rf_status status = build(o, leaves, layouts[i].name, layouts[i].fill);
        if (status != RF_ABSENT)
            return status;
        if (asked)
            return rf_fail(o->err, RF_ERR_FORMAT, "the %s layout needs %s", asked,
                           layouts[i].needs);
    }
    rf_choices choices = {asked};
    for (size_t i = 0; i < RF_COUNT_OF(layouts); i++)
        rf_choices_add(&choices, layouts[i].name);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "layout", o->err);
}

rf_status rf_leaves_build_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_leaves leaves = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; i < arrays->count && status == RF_OK; i++) {
        const rf_stored_array *array = &arrays->items[i];
        rf_leaf leaf = {array->name, array->problem, array->column,
                        array->column && !array->is_scalar,
                        array->column ? array->column->rows : 0};
        if (!RF_VEC_APPEND(leaves, &leaf, 1))
            status = rf_no_memory(o->err);
    }
    if (status == RF_OK)
        status = rf_leaves_build(o, &leaves);
    rf_free(leaves.items);
    return status;
}
