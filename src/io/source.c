#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/hash.h"
#include "io/archive.h"
#include "io/http/store.h"
#include "os/system.h"

#define MOST_FILES_HELD_BY_CHOICE 256

static _Atomic uint64_t held_files;

rf_source *rf_source_create(const rf_source *near, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    int length = vsnprintf(NULL, 0, path_format, args);
    va_end(args);
    rf_source *source = length < 0 ? NULL : rf_calloc(1, sizeof *source + (size_t)length + 1);
    if (!source)
        return NULL;
    source->refs = 1;
    source->held_fd = -1;
    source->pages_id = source->id = rf_unique_id();
    source->size = RF_SIZE_UNKNOWN;
    va_start(args, path_format);
    vsnprintf(source->path, (size_t)length + 1, path_format, args);
    va_end(args);
    source->store = near ? near->store : NULL;
    if (source->store)
        rf_ref(&source->store->refs);
    rf_archive_adopt(near, source);
    if (source->archive || rf_mirror_find_copy(source))
        return source;
    rf_source_release(source);
    return NULL;
}

rf_source *rf_source_retain(rf_source *source)
{
    rf_ref(&source->refs);
    return source;
}

void rf_source_release(rf_source *source)
{
    if (!source || !rf_unref(&source->refs))
        return;
    if (source->held_fd >= 0) {
        close(source->held_fd);
        held_files--;
    }
    rf_archive_release(source->archive);
    rf_store_release(source->store);
    rf_free(source->watch.places.items);
    rf_free(source->copy);
    rf_free(source->etag);
    rf_free(source->location);
    rf_free(source);
}

rf_status rf_source_fail_replaced(const rf_source *source, rf_error *err)
{
    return rf_fail(err, RF_ERR_IO, "%s: the file was replaced while in use", source->path);
}

rf_status rf_source_fail_shrunk(const rf_source *source, rf_error *err)
{
    return rf_fail(err, RF_ERR_TRUNCATED,
                   "%s: the file was truncated while in use; it had %" PRIu64 " bytes when opened",
                   source->path, (uint64_t)source->size);
}

rf_status rf_source_seen(const rf_source *source, uint64_t size, uint64_t version, rf_error *err)
{
    rf_source *noted = (rf_source *)source;
    uint64_t first_version = 0, first_size = RF_SIZE_UNKNOWN;
    version |= 1;
    if (!atomic_compare_exchange_strong(&noted->version, &first_version, version) &&
        first_version != version)
        return rf_source_fail_replaced(source, err);
    if (!atomic_compare_exchange_strong(&noted->size, &first_size, size) && size < first_size &&
        !source->is_unfinished && !source->watch.reopen)
        return rf_source_fail_shrunk(source, err);
    return RF_OK;
}

bool rf_source_look_again(const rf_source *source)
{
    rf_source *noted = (rf_source *)source;
    struct stat info;
    if (!source->is_unfinished || rf_source_is_remote(source) ||
        stat(rf_source_local_path(source), &info) != 0)
        return false;
    uint64_t changed = rf_ns_of(info.st_mtim);
    rf_raise(&noted->size, (uint64_t)info.st_size);
    if (atomic_exchange(&noted->changed_ns, changed) == changed)
        return false;
    noted->pages_id = rf_unique_id();
    return true;
}

bool rf_source_holds(const rf_source *source, uint64_t offset, uint64_t size)
{
    if (rf_within(offset, size, source->size))
        return true;
    rf_source_look_again(source);
    return rf_within(offset, size, source->size);
}

static rf_status note_look(rf_source *source, const rf_file_info *info, rf_error *err)
{
    if (!info->is_regular)
        return rf_fail(err, RF_ERR_FORMAT, "%s: not a regular file", source->path);
    /* File systems reuse inode numbers at once, so the time of birth is part of it. */
    uint64_t inode = rf_hash_add(info->inode, info->born_ns);
    /* These come first, so that they are there for whoever finds a version. */
    atomic_compare_exchange_strong(&source->inode_mark, &(uint64_t){0},
                                   rf_hash_add(inode, info->changed_ns) | 1);
    atomic_compare_exchange_strong(&source->watch.stamp, &(uint64_t){0},
                                   rf_watch_stamp(info->size, info->modified_ns));
    return rf_source_seen(source, info->size, rf_hash_add(inode, info->device), err);
}

rf_status rf_source_open_fd(const rf_source *source, int *fd, rf_error *err)
{
    /* O_NONBLOCK, or opening a FIFO would hang before it could be refused. */
    *fd = source->held_fd >= 0
              ? fcntl(source->held_fd, F_DUPFD_CLOEXEC, 0)
              : open(rf_source_local_path(source), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0) {
        int errnum = errno;
        if (errnum == ENOENT)
            RF_TRY(rf_mirror_check_absent(source, err));
        return rf_fail_errno(err, errnum, source->path);
    }
    rf_file_info info;
    rf_status status;
    if (rf_os_file_info(*fd, &info) != 0 || fcntl(*fd, F_SETFL, 0) != 0)
        status = rf_fail_errno(err, errno, source->path);
    else
        status = note_look((rf_source *)source, &info, err);
    if (status != RF_OK)
        close(*fd);
    return status;
}

rf_status rf_source_hold(rf_source *source, rf_error *err)
{
    int fd;
    RF_TRY(rf_source_open_fd(source, &fd, err));
    source->held_fd = fd;
    held_files++;
    return RF_OK;
}

void rf_source_try_to_hold(rf_source *source)
{
    struct rlimit limit;
    if (!source->store && !source->archive && source->held_fd < 0 &&
        getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        held_files < rf_min(limit.rlim_cur / 8, MOST_FILES_HELD_BY_CHOICE))
        (void)rf_source_hold(source, NULL);
}
