#include "io/local/open_files.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

void rf_open_files_init(rf_open_files *files)
{
    /* The program needs descriptors too, and may have several loaders. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    *files = (rf_open_files){.capacity = rf_min(rf_max(limit.rlim_cur / 8, 1), RF_MAX_OPEN_FILES)};
    pthread_mutex_init(&files->lock, NULL);
    pthread_cond_init(&files->freed, NULL);
}

static void close_file(const rf_open_file *file)
{
    if (file->is_on_3fs)
        rf_usrbio_close(file->fd);
    else
        close(file->fd);
}

static void empty_slot(rf_open_files *files, size_t slot)
{
    RF_ASSERT_LOCKED(&files->lock);
    files->source_ids[slot] = 0;
    files->slots[slot].users = files->slots[slot].last_use = 0;
}

void rf_open_files_close_idle(rf_open_files *files)
{
    pthread_mutex_lock(&files->lock);
    for (size_t i = 0; i < files->capacity; i++) {
        if (files->source_ids[i] && !files->slots[i].users) {
            close_file(&files->slots[i]);
            empty_slot(files, i);
        }
    }
    pthread_mutex_unlock(&files->lock);
}

void rf_open_files_destroy(rf_open_files *files)
{
    rf_open_files_close_idle(files);
    pthread_cond_destroy(&files->freed);
    pthread_mutex_destroy(&files->lock);
}

/* The source's slot, else the best one to reuse, else `capacity`. */
static size_t choose_slot(const rf_open_files *files, uint64_t source_id)
{
    for (size_t i = 0; i < files->capacity; i++)
        if (files->source_ids[i] == source_id)
            return i;
    size_t best = files->capacity;
    for (size_t i = 0; i < files->capacity; i++)
        if (!files->slots[i].users &&
            (best == files->capacity || files->slots[i].last_use < files->slots[best].last_use))
            best = i;
    return best;
}

static rf_status open_file(rf_open_file *file, const rf_source *source, bool uses_3fs,
                           rf_error *err)
{
    RF_TRY(rf_source_open_fd(source, &file->fd, err));
    /* The plan knows what comes next; the kernel's guesses would only waste the disk. */
    rf_os_advise_random(file->fd);
    file->always_waits = false;
    file->is_on_3fs =
        uses_3fs && rf_usrbio_register(file->fd, rf_source_local_path(source), &file->mount);
    return RF_OK;
}

/* Lets go of the lock meanwhile: on a network's file system, opening takes a round trip. */
static rf_status fill_slot(rf_open_files *files, size_t slot, const rf_source *source,
                           rf_error *err)
{
    rf_open_file *file = &files->slots[slot];
    bool was_open = files->source_ids[slot];
    files->source_ids[slot] = source->id;
    file->is_opening = true;
    pthread_mutex_unlock(&files->lock);
    if (was_open)
        close_file(file);
    rf_status status = open_file(file, source, files->uses_3fs, err);
    pthread_mutex_lock(&files->lock);
    file->is_opening = false;
    if (status != RF_OK)
        empty_slot(files, slot);
    pthread_cond_broadcast(&files->freed);
    return status;
}

rf_status rf_open_files_get(rf_open_files *files, const rf_source *source, rf_open_file **out,
                            rf_error *err)
{
    pthread_mutex_lock(&files->lock);
    size_t slot;
    while ((slot = choose_slot(files, source->id)) == files->capacity ||
           files->slots[slot].is_opening)
        pthread_cond_wait(&files->freed, &files->lock);
    *out = &files->slots[slot];
    (*out)->users++;
    (*out)->last_use = ++files->clock;
    rf_status status =
        files->source_ids[slot] == source->id ? RF_OK : fill_slot(files, slot, source, err);
    pthread_mutex_unlock(&files->lock);
    return status;
}

void rf_open_files_put(rf_open_files *files, rf_open_file *file)
{
    pthread_mutex_lock(&files->lock);
    RF_ASSERT(file->users > 0);
    if (--file->users == 0)
        pthread_cond_broadcast(&files->freed);
    pthread_mutex_unlock(&files->lock);
}

rf_status rf_open_file_read(const rf_open_file *file, const rf_read *read, uint64_t done,
                            rf_error *err)
{
    while (done < read->size) {
        ssize_t got =
            pread(file->fd, read->dest + done, read->size - done, (off_t)(read->offset + done));
        if (got == 0)
            return rf_source_fail_shrunk(read->source, err);
        if (got < 0 && errno != EINTR)
            return rf_fail_errno(err, errno, read->source->path);
        done += got > 0 ? (uint64_t)got : 0;
    }
    return read->size ? rf_source_check(read->source, file->fd, err) : RF_OK;
}

void rf_open_files_end(rf_open_files *files, rf_request *request, uint64_t done)
{
    rf_error err;
    rf_status status = rf_open_file_read(request->state, &request->read, done, &err);
    rf_open_files_put(files, request->state);
    rf_request_end(request, status == RF_OK ? NULL : &err);
}
