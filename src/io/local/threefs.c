#include "io/local/threefs.h"

#include <errno.h>
#include <string.h>

#include "base/checked.h"

#define STAGING_BYTES RF_MIB(16)

static rf_request *request_at(const rf_link *link)
{
    return RF_OUTER(link, rf_request, link);
}

static const rf_open_file *file_at(const rf_link *link)
{
    return request_at(link)->state;
}

static rf_channel *channel_for(rf_threefs *threefs, size_t thread, const rf_mount *mount)
{
    if (!threefs->channels[thread] || threefs->channels[thread]->is_spent ||
        strcmp(threefs->mounts[thread].path, mount->path) != 0) {
        rf_channel_destroy(threefs->channels[thread]);
        threefs->channels[thread] = rf_usrbio_channel_create(mount, STAGING_BYTES, false, 0);
        threefs->mounts[thread] = *mount;
    }
    return threefs->channels[thread];
}

static void end_request(rf_threefs *threefs, rf_request *request, const rf_page *page)
{
    if (page->error != ETIMEDOUT) {
        rf_open_files_end(threefs->files, request, page->done);
        return;
    }
    rf_error err;
    (void)rf_usrbio_fail_silent(request->read.source->path, &err);
    rf_open_files_put(threefs->files, request->state);
    rf_request_end(request, &err);
}

/* Lists the others in `wanted`, and gives their count. */
static size_t end_cancelled(rf_threefs *threefs, rf_link *const *all, size_t count,
                            rf_link **wanted)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        rf_request *request = request_at(all[i]);
        if (request->cancelled && *request->cancelled) {
            rf_open_files_put(threefs->files, request->state);
            rf_request_end(request, &(rf_error){RF_ERR_CANCELLED, "stopped"});
        } else {
            wanted[left++] = all[i];
        }
    }
    return left;
}

static void serve(void *user, size_t thread, rf_link *const *all, size_t count)
{
    rf_threefs *threefs = user;
    rf_link *batch[RF_IO_THREAD_BATCH];
    count = end_cancelled(threefs, all, count, batch);
    rf_page pages[RF_IO_THREAD_BATCH];
    rf_transfer transfers[RF_IO_THREAD_BATCH];
    for (size_t first = 0, end = 0; first < count; first = end) {
        const rf_mount *mount = &file_at(batch[first])->mount;
        do {
            const rf_read *read = &request_at(batch[end])->read;
            pages[end] = (rf_page){.offset = read->offset, .size = read->size, .data = read->dest};
            transfers[end] = (rf_transfer){file_at(batch[end])->fd, &pages[end],
                                           request_at(batch[end])->cancelled};
        } while (++end < count && strcmp(file_at(batch[end])->mount.path, mount->path) == 0);
        rf_channel_run(channel_for(threefs, thread, mount), transfers + first, end - first, false);
        for (size_t i = first; i < end; i++)
            end_request(threefs, request_at(batch[i]), &pages[i]);
    }
}

void rf_threefs_init(rf_threefs *threefs, rf_open_files *files)
{
    *threefs = (rf_threefs){.files = files};
    rf_io_threads_init(&threefs->io_threads, serve, threefs);
}

void rf_threefs_destroy(rf_threefs *threefs)
{
    rf_io_threads_destroy(&threefs->io_threads);
    for (size_t i = 0; i < RF_IO_THREADS; i++)
        rf_channel_destroy(threefs->channels[i]);
}

void rf_threefs_submit(rf_threefs *threefs, rf_request *request, rf_open_file *file)
{
    request->state = file;
    if (rf_io_threads_add(&threefs->io_threads, &request->link, NULL) != RF_OK)
        rf_open_files_end(threefs->files, request, 0);
}
