#include "io/cluster.h"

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

static rf_channel *channel_for(rf_cluster *cluster, size_t member, const rf_mount *mount)
{
    if (!cluster->channels[member] || cluster->channels[member]->is_spent ||
        strcmp(cluster->mounts[member].path, mount->path) != 0) {
        rf_channel_destroy(cluster->channels[member]);
        cluster->channels[member] = rf_usrbio_channel_create(mount, STAGING_BYTES, false, 0);
        cluster->mounts[member] = *mount;
    }
    return cluster->channels[member];
}

static void end_request(rf_cluster *cluster, rf_request *request, const rf_page *page)
{
    if (page->error != ETIMEDOUT) {
        rf_open_files_end(cluster->files, request, page->done);
        return;
    }
    rf_error err;
    (void)rf_usrbio_fail_silent(request->read.source->path, &err);
    rf_open_files_put(cluster->files, request->state);
    rf_request_end(request, &err);
}

/* Ends the others. */
static size_t keep_wanted(rf_cluster *cluster, rf_link *const *all, size_t count, rf_link **wanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rf_request *request = request_at(all[i]);
        if (request->cancelled && *request->cancelled) {
            rf_open_files_put(cluster->files, request->state);
            rf_request_end(request, &(rf_error){RF_ERR_CANCELLED, "stopped"});
        } else {
            wanted[kept++] = all[i];
        }
    }
    return kept;
}

static void serve(void *user, size_t member, rf_link *const *all, size_t count)
{
    rf_cluster *cluster = user;
    rf_link *batch[RF_CREW_BATCH];
    count = keep_wanted(cluster, all, count, batch);
    rf_page pages[RF_CREW_BATCH];
    rf_transfer transfers[RF_CREW_BATCH];
    for (size_t first = 0, end = 0; first < count; first = end) {
        const rf_mount *mount = &file_at(batch[first])->mount;
        do {
            const rf_read *read = &request_at(batch[end])->read;
            pages[end] = (rf_page){read->offset, read->size, read->dest};
            transfers[end] = (rf_transfer){file_at(batch[end])->fd, &pages[end],
                                           request_at(batch[end])->cancelled};
        } while (++end < count && strcmp(file_at(batch[end])->mount.path, mount->path) == 0);
        rf_channel_run(channel_for(cluster, member, mount), transfers + first, end - first, false);
        for (size_t i = first; i < end; i++)
            end_request(cluster, request_at(batch[i]), &pages[i]);
    }
}

void rf_cluster_init(rf_cluster *cluster, rf_open_files *files)
{
    *cluster = (rf_cluster){.files = files};
    rf_crew_init(&cluster->crew, serve, cluster);
}

void rf_cluster_destroy(rf_cluster *cluster)
{
    rf_crew_destroy(&cluster->crew);
    for (size_t i = 0; i < RF_CREW_THREADS; i++)
        rf_channel_destroy(cluster->channels[i]);
}

void rf_cluster_submit(rf_cluster *cluster, rf_request *request, rf_open_file *file)
{
    request->state = file;
    if (rf_crew_add(&cluster->crew, &request->link, NULL) != RF_OK)
        rf_open_files_end(cluster->files, request, 0);
}
