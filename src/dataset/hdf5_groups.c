/* A group for each episode, as robomimic, LIBERO and Isaac Lab write: data/demo_0/obs/... */
#include <inttypes.h>

#include "column/concat.h"
#include "dataset/hdf5_layouts.h"

/* Not any numbered name: groups camera0 and camera1 are no episodes. */
static bool is_episode(const rf_h5_node *node)
{
    static const char *const stems[] = {"demo", "episode", "ep", "traj", "trajectory"};
    for (size_t i = 0; i < RF_COUNT_OF(stems); i++) {
        if (strncmp(node->name, stems[i], strlen(stems[i])) != 0)
            continue;
        const char *number = node->name + strlen(stems[i]);
        number += *number == '_';
        if (*number && !number[strspn(number, "0123456789")])
            return node->kind == RF_H5_GROUP || (node->kind == RF_H5_OTHER && node->problem);
    }
    return false;
}

static size_t count_episodes(const rf_h5_file *file, const rf_h5_node *group)
{
    size_t count = 0;
    for (size_t i = 0; group && i < group->child_count; i++)
        count += is_episode(&file->nodes.items[group->first_child + i]);
    return count;
}

static const rf_h5_node *home_of_episodes(const rf_h5_file *file)
{
    const rf_h5_node *root = file->nodes.items, *data = rf_h5_find(file, root, "data");
    return count_episodes(file, data) ? data : root;
}

bool rf_hdf5_has_episode_groups(const rf_h5_file *file)
{
    return count_episodes(file, home_of_episodes(file));
}

typedef struct builder {
    rf_dataset *dataset;
    const rf_h5_node **groups; /* of each episode */
    rf_column **parts;         /* of the column at hand */
    const rf_h5_node *first;   /* the first group with rows */
    rf_leaves leaves;
} builder;

static rf_status list_leaves(builder *b, const rf_h5_node *group, rf_error *err)
{
    b->leaves.count = 0;
    return rf_hdf5_list_leaves(b->dataset->h5, group, &b->leaves, err);
}

/* An episode is as long as its actions: observations may have a row more, and set-up data one. */
static rf_status measure_episode(builder *b, const rf_h5_node *group, uint64_t *rows, rf_error *err)
{
    if (group->problem) /* going on without it would renumber the others */
        return rf_fail(err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", group->path,
                       group->problem);
    const rf_h5_node *actions = rf_h5_find(b->dataset->h5, group, "actions");
    if (!actions)
        actions = rf_h5_find(b->dataset->h5, group, "action");
    if (rf_hdf5_has_rows(actions)) {
        *rows = actions->array.rows;
        return RF_OK;
    }
    RF_TRY(list_leaves(b, actions && actions->child_count ? actions : group, err));
    *rows = b->leaves.count ? rf_flat_majority_rows(&b->leaves) : 0;
    if (*rows == UINT64_MAX)
        return rf_fail(err, RF_ERR_FORMAT, "'%s' has no actions, and its arrays share no length",
                       group->path);
    return RF_OK;
}

/* Fills in `reason` if this episode's array cannot be the next part of the column. */
static rf_skip_kind check_part(const rf_h5_node *group, const rf_h5_node *node, uint64_t rows,
                               const rf_column *first, rf_text *reason)
{
    if (node && node->problem) {
        rf_text_add(reason, "%s", node->problem);
        return RF_SKIP_UNSUPPORTED;
    }
    if (!node || node->kind != RF_H5_ARRAY) {
        rf_text_add(reason, "%s does not have it", group->name);
    } else if (!rf_hdf5_has_rows(node) || node->array.rows != rows) {
        rf_text_add(reason, "in %s it has %" PRIu64 " rows, not %" PRIu64, group->name,
                    rf_hdf5_has_rows(node) ? node->array.rows : 0, rows);
        return node->array.rows <= 1 && !first ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT;
    } else if (first && !rf_column_same_rows(first, node->array.column)) {
        rf_text_add(reason, "its type or shape changes in %s", group->name);
    }
    return RF_SKIP_MISFIT;
}

static rf_status add_column(builder *b, const char *name, rf_error *err)
{
    rf_dataset *dataset = b->dataset;
    size_t count = 0;
    rf_text reason = {0};
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        if (!dataset->lengths[e])
            continue;
        const rf_h5_node *node = rf_h5_find(dataset->h5, b->groups[e], name);
        rf_skip_kind kind = check_part(b->groups[e], node, dataset->lengths[e],
                                       count ? b->parts[0] : NULL, &reason);
        if (!node || *reason.chars)
            return rf_dataset_skip(dataset, name, kind, reason.chars, err);
        b->parts[count++] = node->array.column;
    }
    rf_column *column;
    RF_TRY(rf_concat_column_create(b->parts, count, &column, err));
    rf_status status = rf_dataset_add_column(dataset, name, column, err);
    rf_column_release(column);
    return status;
}

static bool is_skipped(const rf_dataset *dataset, const char *name)
{
    for (size_t i = 0; i < dataset->skipped.count; i++)
        if (strcmp(dataset->skipped.items[i].info.name, name) == 0)
            return true;
    return false;
}

/* The first episode names the columns. Names that only later ones have are noted as skipped. */
static rf_status add_columns_of(builder *b, const rf_h5_node *group, rf_error *err)
{
    RF_TRY(list_leaves(b, group, err));
    for (size_t i = 0; i < b->leaves.count; i++) {
        const char *name = b->leaves.items[i].name + strlen(group->path) + 1;
        if (group == b->first ||
            (!rf_h5_find(b->dataset->h5, b->first, name) && !is_skipped(b->dataset, name)))
            RF_TRY(add_column(b, name, err));
    }
    return RF_OK;
}

static rf_status add_episodes(builder *b, const rf_h5_node *home, rf_error *err)
{
    rf_dataset *dataset = b->dataset;
    uint64_t episodes = 0, rows = 0;
    for (size_t i = 0; i < home->child_count; i++) {
        const rf_h5_node *group = &dataset->h5->nodes.items[home->first_child + i];
        if (!is_episode(group))
            continue;
        b->groups[episodes] = group;
        dataset->starts[episodes] = rows;
        RF_TRY(measure_episode(b, group, &dataset->lengths[episodes], err));
        rows = rf_add(rows, dataset->lengths[episodes++]);
        b->first = b->first || !rows ? b->first : group;
    }
    for (uint64_t e = 0; e < episodes; e++)
        if (dataset->lengths[e])
            RF_TRY(add_columns_of(b, b->groups[e], err));
    return RF_OK;
}

rf_status rf_hdf5_build_from_groups(rf_dataset *dataset, rf_error *err)
{
    const rf_h5_node *home = home_of_episodes(dataset->h5);
    size_t count = count_episodes(dataset->h5, home);
    RF_TRY(rf_dataset_set_episodes(dataset, count, err));
    builder b = {dataset, rf_calloc(count, sizeof(rf_h5_node *)),
                 .parts = rf_calloc(count, sizeof(rf_column *))};
    rf_status status = b.groups && b.parts ? add_episodes(&b, home, err) : rf_no_memory(err);
    rf_free(b.groups);
    rf_free(b.parts);
    rf_free(b.leaves.items);
    return status;
}
