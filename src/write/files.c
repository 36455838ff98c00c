#include "write/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/wait.h"

/* With more files than this, one call for the whole file system is faster than one for each. */
#define MOST_SINGLE_SYNCS 256
#define BUFFER_BYTES RF_KIB(64)
/* The disk is set to work this often, so that little is left for the sync at the end. */
#define WRITE_BACK_BYTES RF_MIB(16)

rf_path rf_path_of(const char *format, ...)
{
    rf_path path;
    va_list args;
    va_start(args, format);
    if ((size_t)vsnprintf(path.chars, sizeof path.chars, format, args) >= sizeof path.chars)
        path.chars[0] = '\0';
    va_end(args);
    return path;
}

const char *rf_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

rf_path rf_parent_of(const char *path)
{
    int length = (int)(rf_name_of(path) - path);
    return rf_path_of("%.*s", length > 1 ? length - 1 : length, path);
}

bool rf_exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool rf_has_entry(const char *folder, const char *name)
{
    return rf_exists(rf_path_of("%s/%s", folder, name).chars);
}

bool rf_has_magic(const char *path, const char *magic, off_t offset)
{
    char found[8];
    size_t size = strlen(magic);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool has_it = fd >= 0 && lseek(fd, offset, offset < 0 ? SEEK_END : SEEK_SET) >= 0 &&
                  read(fd, found, size) == (ssize_t)size && memcmp(found, magic, size) == 0;
    if (fd >= 0)
        close(fd);
    return has_it;
}

rf_status rf_make_folder(const char *path, rf_error *err)
{
    if (rf_exists(path))
        return RF_OK;
    rf_path parent = rf_parent_of(path);
    if (strlen(parent.chars) > 1)
        RF_TRY(rf_make_folder(parent.chars, err));
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return rf_fail_errno(err, errno, path);
    return rf_sync(parent.chars, err);
}

FTS *rf_open_walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
}

rf_status rf_remove_tree(const char *path, rf_error *err)
{
    FTS *walk = rf_open_walk(path);
    if (!walk)
        return rf_fail_errno(err, errno, path);
    rf_status status = RF_OK;
    for (const FTSENT *entry; status == RF_OK && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D && remove(entry->fts_path) != 0 && errno != ENOENT)
            status = rf_fail_errno(err, errno, entry->fts_path);
    fts_close(walk);
    return status;
}

static rf_status sync_with(int (*call)(int), const char *path, rf_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL: this file system has nothing to do for a folder. */
    int errnum = fd < 0 || (call(fd) != 0 && errno != EINVAL) ? errno : 0;
    if (fd >= 0)
        close(fd);
    return errnum ? rf_fail_errno(err, errnum, path) : RF_OK;
}

rf_status rf_sync(const char *path, rf_error *err)
{
    return sync_with(fsync, path, err);
}

rf_status rf_sync_tree(const char *path, rf_error *err)
{
    FTS *walk = rf_open_walk(path);
    if (!walk)
        return rf_fail_errno(err, errno, path);
    rf_status status = RF_OK;
    size_t count = 0;
    for (const FTSENT *entry;
         status == RF_OK && count < MOST_SINGLE_SYNCS && (entry = fts_read(walk)); count++)
        if (entry->fts_info != FTS_D)
            status = rf_sync(entry->fts_path, err);
    fts_close(walk);
    return status == RF_OK && count == MOST_SINGLE_SYNCS ? sync_with(syncfs, path, err) : status;
}

static int rename_if_absent(const char *from, const char *to)
{
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (result == 0 || (errno != EINVAL && errno != ENOSYS))
        return result;
    if (link(from, to) == 0) /* NFS has no such flag */
        return unlink(from);
    if (!rf_exists(to))
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

rf_status rf_move(const char *from, const char *to, bool may_replace, rf_error *err)
{
    if ((may_replace ? rename : rename_if_absent)(from, to) == 0)
        return rf_sync(rf_parent_of(to).chars, err);
    if (errno == EEXIST || errno == ENOTEMPTY)
        return rf_fail(err, RF_ERR_EXISTS, "%s: another program has made it meanwhile", to);
    return rf_fail_errno(err, errno, to);
}

rf_status rf_check_contents_fit(const char *from, const char *to, rf_error *err)
{
    FTS *walk = rf_open_walk(from);
    if (!walk)
        return rf_fail_errno(err, errno, from);
    rf_status status = RF_OK;
    for (const FTSENT *entry; status == RF_OK && (entry = fts_read(walk));) {
        rf_path path = rf_path_of("%s/%s", to, entry->fts_name);
        if (entry->fts_level && rf_exists(path.chars))
            status = rf_fail(err, RF_ERR_EXISTS,
                             "%s is no part of the dataset, which needs its name: move it away",
                             path.chars);
    }
    fts_close(walk);
    return status;
}

rf_status rf_move_contents(const char *from, const char *to, rf_error *err)
{
    FTS *walk = rf_open_walk(from);
    if (!walk)
        return rf_fail_errno(err, errno, from);
    rf_status status = RF_OK;
    for (const FTSENT *entry; status == RF_OK && (entry = fts_read(walk));) {
        rf_path path = rf_path_of("%s/%s", to, entry->fts_name);
        if (entry->fts_errno)
            status = rf_fail_errno(err, entry->fts_errno, entry->fts_path);
        else if (entry->fts_level && rename(entry->fts_path, path.chars) != 0)
            status = rf_fail_errno(err, errno, path.chars);
    }
    fts_close(walk);
    return status == RF_OK ? rf_sync(to, err) : status;
}

/* Returns an errno, or 0. */
static int copy_rest(int from, int to, uint64_t *size)
{
    for (ssize_t sent; (sent = sendfile(to, from, NULL, RF_MIB(32)));) {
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
    else if (ioctl(out.fd, FICLONE, fd) != 0)
        out.errnum = copy_rest(fd, out.fd, &out.size);
    if (fd >= 0)
        close(fd);
    return rf_out_close(&out, err);
}

rf_status rf_out_open(rf_out *out, const char *path, rf_error *err)
{
    *out = (rf_out){rf_strdup(path), .buffer = rf_malloc(BUFFER_BYTES)};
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
        sync_file_range(out->fd, 0, (off_t)offset, SYNC_FILE_RANGE_WRITE);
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
