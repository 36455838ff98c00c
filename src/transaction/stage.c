#include "transaction/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sync.h"
#include "os/path.h"

/* Resolves the links in as much of the path as is there. */
static rf_status resolve_links(const char *path, rf_path *out, rf_error *err)
{
    if (realpath(path, out->chars))
        return RF_OK;
    if (errno != ENOENT || !*path)
        return rf_fail_errno(err, errno, path);
    rf_path parent;
    RF_TRY(resolve_links(rf_path_parent(path).chars, &parent, err));
    *out = rf_path_of("%s/%s", parent.chars[1] ? parent.chars : "", rf_path_name(path));
    return RF_OK;
}

rf_status rf_stage_resolve(const char *path, rf_path *out, rf_error *err)
{
    if (rf_path_is_url(path))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "only local paths can be written, not URLs");
    char *absolute;
    RF_TRY(rf_path_resolve(path, &absolute, err));
    rf_status status = resolve_links(absolute, out, err);
    rf_free(absolute);
    RF_TRY(status);
    const char *name = rf_path_name(out->chars);
    if (!*name || strcmp(name, ".") == 0 ||
        !rf_path_stays_inside(out->chars + 1, strlen(out->chars + 1)))
        return rf_fail(err, RF_ERR_ARGUMENT, "%s: no dataset can have this path", path);
    return RF_OK;
}

static rf_path lock_path(const rf_stage *stage)
{
    return rf_path_of("%s/lock", stage->folder.chars);
}

static rf_status take_lock(rf_stage *stage, rf_error *err)
{
    rf_path path = lock_path(stage);
    if (rf_os_lock(path.chars, O_CREAT | O_NOFOLLOW, 0666, false, &stage->lock) == 0) {
        /* A writer that has just left takes its file along. */
        struct stat held, named;
        stage->is_open = fstat(stage->lock.fd, &held) == 0 && stat(path.chars, &named) == 0 &&
                         held.st_ino == named.st_ino;
        if (stage->is_open)
            return RF_OK;
        rf_os_unlock(&stage->lock);
    } else if (errno != EWOULDBLOCK) {
        return rf_fail_errno(err, errno, path.chars);
    }
    return rf_fail(err, RF_ERR_STATE, "%s: another writer has it open", stage->target.chars);
}

/* Where the old dataset waits, on a file system that cannot swap two folders. */
static rf_path aside_path(const rf_stage *stage)
{
    return rf_path_of("%s/replaced", stage->folder.chars);
}

rf_status rf_stage_clear(const rf_stage *stage, rf_error *err)
{
    rf_path aside = aside_path(stage);
    if (rf_exists(aside.chars) && !rf_exists(stage->target.chars))
        RF_TRY(rf_move(aside.chars, stage->target.chars, false, err));
    RF_TRY(rf_stage_discard(stage, aside.chars, err));
    RF_TRY(rf_remove_tree(stage->work.chars, err));
    return mkdir(stage->work.chars, 0777) == 0 ? RF_OK
                                               : rf_fail_errno(err, errno, stage->work.chars);
}

rf_status rf_stage_open(rf_stage *stage, const char *target, rf_error *err)
{
    stage->target = rf_path_of("%s", target);
    stage->folder =
        rf_path_of("%s/.%s.writing", rf_path_parent(target).chars, rf_path_name(target));
    stage->work = rf_path_of("%s/work", stage->folder.chars);
    if (!*stage->folder.chars || !*stage->work.chars)
        return rf_fail_errno(err, ENAMETOOLONG, target);
    RF_TRY(rf_make_folder(stage->folder.chars, err));
    RF_TRY(take_lock(stage, err));
    return rf_stage_clear(stage, err);
}

void rf_stage_close(rf_stage *stage)
{
    if (!stage->is_open)
        return;
    (void)rf_stage_clear(stage, NULL);
    rmdir(stage->work.chars);
    unlink(lock_path(stage).chars);
    rf_os_unlock(&stage->lock);
    rmdir(stage->folder.chars);
    stage->is_open = false;
}

rf_status rf_stage_discard(const rf_stage *stage, const char *path, rf_error *err)
{
    if (!rf_exists(path))
        return RF_OK;
    RF_TRY(rf_make_folder(stage->work.chars, err));
    rf_path bin = rf_path_of("%s/discarded-%" PRIu64, stage->work.chars, rf_now_ns());
    RF_TRY(rf_move(path, bin.chars, true, err));
    return rf_sync(rf_path_parent(path).chars, err);
}

rf_status rf_stage_publish(const rf_stage *stage, const char *from, const char *to,
                           bool may_replace, rf_error *err)
{
    RF_TRY(rf_sync_tree(from, err));
    if (rf_is_folder(to))
        rmdir(to); /* an empty one is in nobody's way */
    if (!may_replace || !rf_exists(to) || (!rf_is_folder(from) && !rf_is_folder(to)))
        return rf_move(from, to, may_replace, err);
    if (rf_os_exchange(from, to) == 0)
        return rf_sync(rf_path_parent(to).chars, err);
    if (errno != ENOSYS)
        return rf_fail_errno(err, errno, to);
    RF_TRY(rf_move(to, aside_path(stage).chars, false, err));
    return rf_move(from, to, false, err);
}
