#include "write/targets.h"

#include <stdlib.h>
#include <strings.h>

#include "base/table.h"
#include "config/choices.h"
#include "layout/log/log.h"

/* Lance comes last, since it takes any folder for one of tables when that is to be replaced. */
#define TARGETS(ROW)                                                                               \
    ROW(rf_hdf5_target)                                                                            \
    ROW(rf_lerobot_target)                                                                         \
    ROW(rf_lerobot_v2_target)                                                                      \
    ROW(rf_video_target)                                                                           \
    ROW(rf_folder_target)                                                                          \
    ROW(rf_lance_target)                                                                           \
    ROW(rf_lance_video_target)

RF_TABLE(rf_target, targets, TARGETS);

/* NULL if they are those of the row before. */
static const rf_target_ops *own_ops(size_t row)
{
    return row && targets[row - 1]->ops == targets[row]->ops ? NULL : targets[row]->ops;
}

static const rf_target *target_named(const char *name)
{
    for (size_t i = 0; name && i < RF_COUNT_OF(targets); i++)
        if (strcasecmp(targets[i]->name, name) == 0)
            return targets[i];
    return NULL;
}

static const rf_target *target_by_suffix(const char *path)
{
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++)
        for (size_t k = 0; k < RF_COUNT_OF(targets[i]->suffixes); k++)
            if (targets[i]->suffixes[k] && rf_path_has_suffix(path, targets[i]->suffixes[k]))
                return targets[i];
    return NULL;
}

rf_status rf_choose_target(const char *asked, const char *found, const char *path,
                           const rf_target **out, rf_error *err)
{
    const rf_target *existing = target_named(found);
    rf_choices choices = {.given = asked ? asked : ""};
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++)
        rf_choices_add(&choices, targets[i]->name);
    *out = asked || found ? target_named(asked ? asked : found) : target_by_suffix(path);
    if (asked && !*out)
        return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "format", err);
    if (found && (!existing || (*out)->ops != existing->ops))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: it is %s, and %s cannot be appended to it", path,
                       found, *out ? (*out)->name : "episodes");
    if (!*out)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: name its format: %s", path, choices.list.message);
    return RF_OK;
}

static rf_status check_replaceable(const char *path, rf_error *err)
{
    if (!rf_exists(path))
        return RF_OK;
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++) {
        rf_status status = own_ops(i) ? own_ops(i)->check_replaceable(path, err) : RF_DECLINED;
        if (status != RF_DECLINED)
            return status;
    }
    return rf_fail(err, RF_ERR_EXISTS, "%s: it is no dataset, and will not be replaced", path);
}

rf_status rf_guard_target(const char *path, bool may_replace, rf_error *err)
{
    if (!may_replace && rf_is_taken(path))
        return rf_refuse_existing(path, err);
    RF_TRY(check_replaceable(path, err));
    rf_path log = rf_log_beside(path);
    if (rf_is_taken(log.chars))
        RF_TRY(may_replace ? rf_log_check_all_owned(log.chars, err)
                           : rf_refuse_existing(log.chars, err));
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++)
        if (own_ops(i) && own_ops(i)->check_beside)
            RF_TRY(own_ops(i)->check_beside(path, may_replace, err));
    return RF_OK;
}

/* By identity, so that no link or second mount hides it. */
static bool is_within(const char *inner, const char *outer)
{
    struct stat wanted, found;
    rf_path path;
    if (stat(outer, &wanted) != 0)
        return false;
    if (!realpath(inner, path.chars))
        path = rf_path_of("%s", inner);
    for (; *path.chars == '/' && path.chars[1]; path = rf_path_parent(path.chars))
        if (stat(path.chars, &found) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino)
            return true;
    return false;
}

static bool overlaps(const char *path, const char *stored)
{
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++) {
        if (!own_ops(i) || !own_ops(i)->beside)
            continue;
        rf_path beside;
        for (size_t k = 0; beside = own_ops(i)->beside(path, k), *beside.chars; k++)
            if (is_within(stored, beside.chars))
                return true;
    }
    return is_within(path, stored) || is_within(stored, path);
}

rf_status rf_guard_source(const char *path, const rf_dataset *source, rf_error *err)
{
    for (size_t i = 0; i < rf_max(source->storage.count, 1); i++) {
        const char *stored =
            source->storage.count ? source->storage.items[i]->path : source->info.path;
        if (overlaps(path, stored))
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%s: the target is also a source, or overlaps one: %s", path, stored);
    }
    return RF_OK;
}

rf_status rf_targets_recover(const rf_stage *stage, rf_error *err)
{
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++)
        if (own_ops(i) && own_ops(i)->recover)
            RF_TRY(own_ops(i)->recover(stage, err));
    return RF_OK;
}

rf_status rf_targets_clear_replaced(const rf_stage *stage, rf_error *err)
{
    for (size_t i = 0; i < RF_COUNT_OF(targets); i++)
        if (own_ops(i) && own_ops(i)->clear_replaced)
            RF_TRY(own_ops(i)->clear_replaced(stage, err));
    return rf_stage_discard(stage, rf_log_beside(stage->target.chars).chars, err);
}
