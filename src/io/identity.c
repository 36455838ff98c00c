#include "io/identity.h"

#include <errno.h>
#include <sys/stat.h>

#include "io/http/store.h"

#define SAMPLES 3
#define SAMPLE_BYTES 256

static rf_status identify_remote(const rf_source *source, rf_digest *digest)
{
    const rf_resolver_ops *resolver = source->store->ops->resolver;
    rf_remote_lock();
    bool is_vouched_for = resolver && resolver->vouches_for(source);
    if (is_vouched_for)
        rf_digest_text(digest, source->etag);
    else
        rf_digest_number(digest, source->version);
    rf_remote_unlock();
    rf_digest_number(digest, source->store->origin);
    return is_vouched_for || (source->version && source->is_marked) ? RF_OK : RF_ABSENT;
}

/* The device is left out, since its number changes with a restart or a container. An image of a
 * file system may give all its files one time, so a few of the bytes count too. */
static rf_status identify_local(rf_index_reader *index, const rf_source *source, rf_digest *digest,
                                rf_error *err)
{
    if (source->is_unfinished)
        return RF_ABSENT;
    rf_digest_number(digest, source->inode_mark);
    rf_digest_number(digest, source->watch.stamp);
    uint64_t size = source->size, sample = rf_min(size, SAMPLE_BYTES);
    bool missed = false;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        rf_cursor bytes = {0};
        uint64_t offset = (size - sample) / (SAMPLES - 1) * i;
        RF_TRY(rf_note_miss(rf_index_get(index, source, offset, sample, &bytes, err), &missed));
        rf_digest_bytes(digest, bytes.at, bytes.left);
    }
    return missed ? RF_AGAIN : RF_OK;
}

rf_status rf_source_identify(rf_index_reader *index, const rf_source *source, rf_digest *digest,
                             rf_error *err)
{
    RF_TRY(rf_index_look(index, source, err));
    rf_digest_text(digest, source->path);
    rf_digest_number(digest, source->size);
    if (source->outer) {
        rf_digest_number(digest, source->offset_in_outer);
        return rf_source_identify(index, source->outer, digest, err);
    }
    if (rf_source_is_remote(source))
        return identify_remote(source, digest);
    return identify_local(index, source, digest, err);
}

rf_status rf_source_stamp(rf_index_reader *index, const rf_source *source, rf_digest *digest,
                          rf_error *err)
{
    struct stat info;
    if (source->outer || rf_source_is_remote(source))
        return rf_source_identify(index, source, digest, err);
    if (stat(rf_source_local_path(source), &info) != 0)
        return rf_fail_errno(err, errno, source->path);
    const uint64_t facts[] = {(uint64_t)info.st_size, info.st_ino, rf_ns_of(info.st_mtim),
                              rf_ns_of(info.st_ctim)};
    rf_digest_text(digest, source->path);
    rf_digest_bytes(digest, facts, sizeof facts);
    return RF_OK;
}
