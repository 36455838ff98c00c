#include "os/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/wait.h"
#include "os/system.h"

#define BUFFER_BYTES RF_KIB(64)
/* The disk is set to work this often, so that little is left for the sync at the end. */
#define WRITE_BACK_BYTES RF_MIB(16)

/* Returns an errno, or 0. */
static int copy_rest(int from, int to, uint64_t *size)
{
    for (ssize_t sent; (sent = rf_os_copy(from, to, RF_MIB(32)));) {
        if (sent == (ssize_t)RF_MIB(32) && rf_check_in(NULL, NULL) != RF_OK)
            return ECANCELED;
        if (sent < 0 && errno != EINTR)
            return errno;
        *size += sent > 0 ? (uint64_t)sent : 0;
    }
    return 0;
}

rf_status rf_copy_file(const char *from, const char *to, rf_error *err)
{
    rf_out out;
    RF_TRY(rf_out_open(&out, to, err));
    int fd = open(from, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || fchmod(out.fd, info.st_mode & 0777) != 0)
        out.errnum = errno;
    else if (!rf_os_clone(fd, out.fd))
        out.errnum = copy_rest(fd, out.fd, &out.size);
    if (fd >= 0)
        close(fd);
    return rf_out_close(&out, err);
}

rf_status rf_out_open(rf_out *out, const char *path, rf_error *err)
{
    *out = (rf_out){.path = rf_strdup(path), .buffer = rf_malloc(BUFFER_BYTES)};
    out->fd =
        out->path && out->buffer ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (out->fd >= 0)
        return RF_OK;
    rf_status status =
        out->path && out->buffer ? rf_fail_errno(err, errno, path) : rf_no_memory(err);
    rf_free(out->path);
    rf_free(out->buffer);
    *out = (rf_out){0};
    return status;
}

static void write_at(rf_out *out, uint64_t offset, const uint8_t *data, size_t size)
{
    if (offset / WRITE_BACK_BYTES != (offset + size) / WRITE_BACK_BYTES)
        rf_os_start_write_back(out->fd, offset);
    for (size_t done = 0; done < size && !out->errnum;) {
        ssize_t put = pwrite(out->fd, data + done, size - done, (off_t)(offset + done));
        if (put > 0)
            done += (size_t)put;
        else if (!put || errno != EINTR)
            out->errnum = put ? errno : ENOSPC;
    }
}

static void flush(rf_out *out)
{
    write_at(out, out->size - out->buffered, out->buffer, out->buffered);
    out->buffered = 0;
}

void rf_out_write(rf_out *out, const void *data, size_t size)
{
    if (size > BUFFER_BYTES - out->buffered)
        flush(out);
    if (size > BUFFER_BYTES) {
        write_at(out, out->size, data, size);
    } else if (size) {
        memcpy(out->buffer + out->buffered, data, size);
        out->buffered += size;
    }
    out->size += size;
}

void rf_out_number(rf_out *out, uint64_t value, size_t size)
{
    rf_out_write(out, &value, size);
}

void rf_out_align(rf_out *out, size_t multiple)
{
    while (out->size % multiple)
        rf_out_number(out, 0, 1);
}

void rf_out_patch(rf_out *out, uint64_t offset, const void *data, size_t size)
{
    flush(out);
    write_at(out, offset, data, size);
}

void rf_out_file(rf_out *out, const char *path)
{
    flush(out);
    if (out->errnum)
        return;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    out->errnum = fd < 0 || lseek(out->fd, (off_t)out->size, SEEK_SET) < 0
                      ? errno
                      : copy_rest(fd, out->fd, &out->size);
    if (fd >= 0)
        close(fd);
}

rf_status rf_out_check(const rf_out *out, rf_error *err)
{
    if (out->errnum == ECANCELED)
        return rf_fail(err, RF_ERR_CANCELLED, "stopped");
    return out->errnum ? rf_fail_errno(err, out->errnum, out->path) : RF_OK;
}

rf_status rf_out_close(rf_out *out, rf_error *err)
{
    if (!out->path)
        return RF_OK;
    flush(out);
    if (close(out->fd) != 0 && !out->errnum)
        out->errnum = errno;
    rf_status status = rf_out_check(out, err);
    rf_free(out->path);
    rf_free(out->buffer);
    *out = (rf_out){0};
    return status;
}
