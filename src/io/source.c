#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "io/path.h"

/* On failure no descriptor stays open. */
static rf_status open_regular(const char *path, int *fd, uint64_t *size, rf_file_identity *identity,
                              rf_error *err)
{
    /* O_NONBLOCK, or opening a FIFO would hang before it could be refused. */
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0)
        return rf_fail_errno(err, errno, path);
    struct statx info;
    rf_status status = RF_OK;
    if (statx(*fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &info) != 0 ||
        fcntl(*fd, F_SETFL, 0) != 0) {
        status = rf_fail_errno(err, errno, path);
    } else if (!S_ISREG(info.stx_mode)) {
        status = rf_fail(err, RF_ERR_FORMAT, "%s: not a regular file", path);
    } else {
        uint64_t birth = (uint64_t)info.stx_btime.tv_sec * 1000000000u + info.stx_btime.tv_nsec;
        *size = info.stx_size;
        *identity = (rf_file_identity){(uint64_t)info.stx_dev_major << 32 | info.stx_dev_minor,
                                       info.stx_ino, info.stx_mask & STATX_BTIME ? birth : 0};
    }
    if (status != RF_OK)
        close(*fd);
    return status;
}

rf_status rf_source_open(const char *path, rf_source **out, rf_error *err)
{
    rf_source *source = rf_calloc(1, sizeof *source);
    if (!source)
        return rf_no_memory(err);
    source->refs = 1;
    source->id = rf_unique_id();
    int fd;
    rf_status status = rf_path_resolve(path, &source->path, err);
    if (status == RF_OK)
        status = open_regular(source->path, &fd, &source->size, &source->identity, err);
    if (status != RF_OK) {
        rf_source_release(source);
        return status;
    }
    close(fd);
    *out = source;
    return RF_OK;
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
    rf_free(source->path);
    rf_free(source);
}

rf_status rf_source_fail_shrunk(const rf_source *source, rf_error *err)
{
    return rf_fail(err, RF_ERR_TRUNCATED,
                   "%s: the file was truncated while in use; it had %" PRIu64 " bytes when opened",
                   source->path, source->size);
}

rf_status rf_source_open_fd(const rf_source *source, int *fd, rf_error *err)
{
    uint64_t size = 0;
    rf_file_identity identity = {0};
    RF_TRY(open_regular(source->path, fd, &size, &identity, err));
    rf_status status = RF_OK;
    if (memcmp(&identity, &source->identity, sizeof identity) != 0)
        status = rf_fail(err, RF_ERR_IO, "%s: the file was replaced while in use", source->path);
    else if (size < source->size)
        status = rf_source_fail_shrunk(source, err);
    if (status != RF_OK)
        close(*fd);
    return status;
}
