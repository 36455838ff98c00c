/* Local files. A plain read is fastest for what the page cache holds, and leaves the bytes in the
 * reading core's cache. rf_os_read_cached tells that apart from cold data, which goes to io_uring
 * so that the disk sees a deep queue while the workers go on. Files are never mapped: a mapped file
 * that shrinks raises a signal. */

#include "base/alloc.h"
#include "base/checked.h"
#include "io/local/async_reads.h"
#include "io/local/threefs.h"
#include "os/system.h"

typedef struct local_io {
    rf_io io;
    rf_open_files files;
    rf_threefs threefs;
    bool use_ring;
    pthread_mutex_t ring_lock;
    bool ring_tried;
    rf_async_reads *ring; /* made for the first cold read */
} local_io;

static rf_status read_if_cached(rf_open_file *file, const rf_read *read, rf_error *err)
{
    if (!read->size)
        return RF_OK;
    if (file->is_on_3fs)
        return RF_AGAIN;
    if (rf_read_if_cached(file->fd, &file->always_waits, read->dest, read->size, read->offset))
        return read->is_checked_later ? RF_OK : rf_source_check(read->source, file->fd, err);
    return file->always_waits ? rf_open_file_read(file, read, 0, err) : RF_AGAIN;
}

static rf_status local_try_read(rf_io *io, const rf_read *read, rf_error *err)
{
    local_io *local = (local_io *)io;
    rf_open_file *file;
    RF_TRY(rf_open_files_get(&local->files, read->source, &file, err));
    rf_status status = read_if_cached(file, read, err);
    rf_open_files_put(&local->files, file);
    return status;
}

static rf_status local_check(rf_io *io, const rf_source *source, rf_error *err)
{
    local_io *local = (local_io *)io;
    rf_open_file *file;
    RF_TRY(rf_open_files_get(&local->files, source, &file, err));
    rf_status status = rf_source_check(source, file->fd, err);
    rf_open_files_put(&local->files, file);
    return status;
}

/* Without a ring, the disk gets its queue from advice: ask for all, then wait for each. */
static void submit_plain(local_io *local, rf_request *requests, size_t count)
{
    rf_open_file *file;
    for (size_t i = 0; i < count; i++) {
        const rf_read *read = &requests[i].read;
        if (rf_open_files_get(&local->files, read->source, &file, NULL) != RF_OK)
            break;
        rf_os_advise_needed(file->fd, read->offset, read->size);
        rf_open_files_put(&local->files, file);
    }
    for (size_t i = 0; i < count; i++) {
        rf_error err;
        rf_status status = rf_open_files_get(&local->files, requests[i].read.source, &file, &err);
        if (status == RF_OK) {
            status = rf_open_file_read(file, &requests[i].read, 0, &err);
            rf_open_files_put(&local->files, file);
        }
        rf_request_end(&requests[i], status == RF_OK ? NULL : &err);
    }
}

static void submit_to_disk(local_io *local, rf_request *requests, size_t count)
{
    pthread_mutex_lock(&local->ring_lock);
    if (local->use_ring && !local->ring_tried)
        local->ring = rf_async_reads_create(&local->files);
    local->ring_tried = true;
    pthread_mutex_unlock(&local->ring_lock);
    if (local->ring)
        rf_async_reads_submit(local->ring, requests, count);
    else
        submit_plain(local, requests, count);
}

/* NULL unless the request's file is on 3FS. */
static rf_open_file *get_if_on_3fs(local_io *local, const rf_request *request)
{
    rf_open_file *file;
    if (rf_open_files_get(&local->files, request->read.source, &file, NULL) != RF_OK)
        return NULL;
    if (file->is_on_3fs)
        return file;
    rf_open_files_put(&local->files, file);
    return NULL;
}

static void local_submit(rf_io *io, rf_request *requests, size_t count)
{
    local_io *local = (local_io *)io;
    for (size_t next = 0; next < count; next++) {
        rf_open_file *file = get_if_on_3fs(local, &requests[next]);
        if (!file) { /* a batch is nearly always of one storage, and the kernel can read any */
            submit_to_disk(local, requests + next, count - next);
            return;
        }
        rf_threefs_submit(&local->threefs, &requests[next], file);
    }
}

static void local_close_idle(rf_io *io)
{
    rf_open_files_close_idle(&((local_io *)io)->files);
}

static void local_destroy(rf_io *io)
{
    local_io *local = (local_io *)io;
    rf_async_reads_destroy(local->ring);
    rf_threefs_destroy(&local->threefs);
    rf_open_files_destroy(&local->files);
    pthread_mutex_destroy(&local->ring_lock);
    rf_free(local);
}

rf_status rf_local_io_create(bool use_ring, rf_io **out, rf_error *err)
{
    static const rf_io_ops ops = {
        .try_read = local_try_read,
        .submit = local_submit,
        .close_idle = local_close_idle,
        .destroy = local_destroy,
        .check = local_check,
    };
    local_io *local = rf_calloc(1, sizeof *local);
    if (!local)
        return rf_no_memory(err);
    local->io = (rf_io){.ops = &ops,
                        .local = {.page_bytes = RF_KIB(4), .merge_gap = RF_KIB(4)},
                        .depth = RF_ASYNC_DEPTH / 2};
    local->use_ring = use_ring;
    rf_open_files_init(&local->files);
    local->files.uses_3fs = use_ring;
    rf_threefs_init(&local->threefs, &local->files);
    pthread_mutex_init(&local->ring_lock, NULL);
    *out = &local->io;
    return RF_OK;
}
