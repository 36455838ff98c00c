/* Saving and setting where a loader is, and the shares that it goes on with. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/loader.h"
#include "order/balance.h"
#include "os/files.h"
#include "os/path.h"
#include "os/system.h"

/* The contents are not read until a state is wanted, since most loaders never save one. */
static rf_status get_fingerprint(const rf_loader *loader, rf_fingerprint *out, rf_error *err)
{
    const rf_clips *owner = rf_clips_output_owner(loader->clips);
    *out = loader->fingerprint;
    for (size_t i = 0; i < rf_clips_source_count(owner); i++) {
        const rf_dataset *dataset = rf_clips_source(owner, i)->dataset;
        if (dataset->former_layout.count && !out->has_changed_unseen) {
            out->former_layout = &dataset->former_layout;
            out->has_changed_unseen = dataset->has_changed_unseen;
        }
    }
    return rf_clips_contents(loader->clips, &out->contents, err);
}

/* Takes over the text. */
static char *add_following(const rf_loader *loader, uint64_t steps, char *text)
{
    uint64_t left = loader->is_endless
                        ? 0
                        : loader->batches_left + loader->taken.step - loader->delivered - steps;
    json_t *tree = text ? json_loads(text, 0, NULL) : NULL;
    json_t *own = json_pack("{si ss? sI}", "version", 1, "snapshot", loader->snapshot,
                            "batches_left", (json_int_t)left);
    free(text);
    text = json_object_set_new(tree, "follow", own) == 0 ? json_dumps(tree, 0) : NULL;
    json_decref(tree);
    return text;
}

/* A pass that has moved ends anywhere in an epoch, and the next begins a new one. */
static rf_origin resume_pass(rf_loader *loader, const char *json, rf_origin origin)
{
    json_t *tree = json_loads(json, 0, NULL);
    uint64_t left = rf_json_count(json_object_get(json_object_get(tree, "follow"), "batches_left"));
    json_decref(tree);
    rf_epoch_order order = rf_order_of_epoch(&loader->order, origin);
    loader->batches_left = left == UINT64_MAX ? order.steps : left;
    return left || !origin.position ? origin : (rf_origin){.epoch = origin.epoch + 1};
}

/* As it will be `steps` batches on. NULL if memory ran out. */
static char *state_of(const rf_loader *loader, uint64_t steps)
{
    rf_fingerprint fingerprint;
    if (get_fingerprint(loader, &fingerprint, NULL) != RF_OK)
        return NULL;
    const rf_position *at = &loader->taken;
    rf_state state = {at->order.epoch,
                      rf_order_position_after(&at->order, loader->delivered + steps),
                      at->order.lanes, loader->shares, loader->next_shares};
    if (!steps && loader->has_next_epoch && !loader->has_moved_since &&
        !(loader->is_placed && loader->next_epoch == state.epoch))
        state = (rf_state){loader->next_epoch, 0, loader->order.grouping.lanes, loader->next_shares,
                           loader->next_shares};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char *text = rf_state_write(&loader->order, fingerprint, state,
                                (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
    return loader->follows ? add_following(loader, steps, text) : text;
}

rf_status rf_loader_get_state(rf_loader *loader, char **json, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    *json = state_of(loader, 0);
    pthread_mutex_unlock(&loader->lock);
    return *json ? RF_OK : rf_no_memory(err);
}

rf_status rf_loader_set_state(rf_loader *loader, const char *json, rf_error *err)
{
    rf_fingerprint fingerprint;
    RF_TRY(get_fingerprint(loader, &fingerprint, err));
    size_t ranks = loader->shares ? loader->order.partition.world_size : 0;
    uint32_t *shares = rf_calloc(ranks, 2 * sizeof *shares);
    if (!shares)
        return rf_no_memory(err);
    rf_state state = {.shares = ranks ? shares : NULL, .next_shares = shares + ranks};
    rf_status status =
        rf_state_read(&loader->order, fingerprint, json, loader->most_share, &state, err);
    if (status == RF_OK)
        status = rf_loader_lock(loader, err);
    if (status == RF_OK) {
        if (ranks)
            memcpy(loader->shares, shares, 2 * ranks * sizeof *shares);
        /* An epoch that has not begun can have this loader's lanes. */
        rf_origin origin = {.epoch = state.epoch,
                            .position = state.position,
                            .lanes = state.position ? state.lanes : 0};
        if (loader->follows && !loader->is_endless)
            origin = resume_pass(loader, json, origin);
        rf_loader_place(loader, origin);
        pthread_mutex_unlock(&loader->lock);
    }
    rf_free(shares);
    return status;
}

rf_status rf_loader_seek(rf_loader *loader, uint64_t samples, rf_error *err)
{
    const rf_order *order = &loader->order;
    rf_origin origin;
    if (!rf_order_seek(order, samples, &origin) ||
        (loader->shares && origin.position % rf_order_global_batch(order)))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "%" PRIu64 " samples are no place that all ranks come to together", samples);
    RF_TRY(rf_loader_lock(loader, err));
    rf_loader_place(loader, origin);
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

rf_status rf_loader_reset(rf_loader *loader, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    rf_loader_place(loader, (rf_origin){.epoch = loader->taken.order.epoch,
                                        .position = 0,
                                        .lanes = loader->taken.order.lanes});
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}

static rf_status replace_file(const char *path, const char *beside, const char *text, rf_error *err)
{
    int fd = open(beside, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return rf_fail_errno(err, errno, path);
    errno = ENOSPC; /* what a short write means */
    int errnum =
        write(fd, text, strlen(text)) == (ssize_t)strlen(text) && rf_os_sync(fd) == 0 ? 0 : errno;
    if (close(fd) != 0 && !errnum)
        errnum = errno;
    if (!errnum && rename(beside, path) == 0)
        return RF_OK;
    errnum = errnum ? errnum : errno;
    unlink(beside);
    return rf_fail_errno(err, errnum, path);
}

/* Makes a file beside it now, so that a run does not find out at its first checkpoint. */
rf_status rf_loader_set_checkpoint_path(rf_loader *loader, const char *path, rf_error *err)
{
    RF_TRY(rf_path_resolve(path, &loader->checkpoint_path, err));
    char *probe = rf_format("%s.XXXXXXXXXX", loader->checkpoint_path);
    if (!probe)
        return rf_no_memory(err);
    struct stat found;
    int fd = rf_os_make_temporary(probe), errnum = fd < 0 ? errno : 0;
    if (fd >= 0) {
        close(fd);
        unlink(probe);
    }
    rf_free(probe);
    if (stat(loader->checkpoint_path, &found) == 0 && S_ISDIR(found.st_mode))
        errnum = EISDIR;
    if (!errnum)
        return RF_OK;
    rf_status status = rf_fail_errno(err, errnum, loader->checkpoint_path);
    rf_error_prefix(err, "checkpoint_path cannot be written");
    return status;
}

rf_status rf_loader_checkpoint(rf_loader *loader, uint64_t samples, rf_error *err)
{
    if (!loader->checkpoint_path)
        return RF_OK;
    if (loader->unsaved + samples >= loader->checkpoint_interval) {
        char *text = state_of(loader, 1),
             *beside =
                 rf_format("%s.%u.partial", loader->checkpoint_path, loader->order.partition.rank);
        rf_status status = text && beside ? replace_file(loader->checkpoint_path, beside, text, err)
                                          : rf_no_memory(err);
        free(text);
        rf_free(beside);
        RF_TRY(status);
        loader->stats.checkpoints++;
    }
    loader->unsaved = (loader->unsaved + samples) % loader->checkpoint_interval;
    return RF_OK;
}

rf_status rf_loader_load_checkpoint(rf_loader *loader, rf_error *err)
{
    if (!loader->checkpoint_path)
        return rf_fail(err, RF_ERR_ARGUMENT, "the loader has no checkpoint_path");
    char *text = NULL;
    rf_status status = rf_read_small_file(loader->checkpoint_path, &text, err);
    if (status == RF_OK)
        status = rf_loader_set_state(loader, text, err);
    rf_free(text);
    if (status != RF_OK)
        rf_error_name_file(err, loader->checkpoint_path);
    return status == RF_ERR_NOT_FOUND ? RF_END : status;
}

rf_status rf_loader_rebalance(rf_loader *loader, const double *rates, rf_health *health,
                              uint32_t *batch_sizes, rf_error *err)
{
    uint32_t ranks = loader->order.partition.world_size;
    if (health)
        RF_TRY(rf_judge_health(rates, ranks, health, err));
    RF_TRY(rf_loader_lock(loader, err));
    if (loader->shares) {
        rf_balance(rates, ranks, loader->threshold, loader->most_share, loader->next_shares);
        /* What was made ahead for the next epoch may have the old shares. */
        if (loader->submitted.order.epoch != loader->taken.order.epoch)
            rf_loader_flush(loader);
        rf_look_ahead_restart(loader);
    }
    for (uint32_t rank = 0; batch_sizes && rank < ranks; rank++)
        batch_sizes[rank] = loader->shares ? loader->next_shares[rank] : loader->order.batch_size;
    pthread_mutex_unlock(&loader->lock);
    return RF_OK;
}
