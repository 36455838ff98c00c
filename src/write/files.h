/* The steps on the file system that writers are made of. */
#ifndef RF_WRITE_FILES_H
#define RF_WRITE_FILES_H

#include <fts.h>
#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct rf_path {
    char chars[PATH_MAX];
} rf_path;

/* Empty if it is too long, so that any use of it fails. */
rf_path rf_path_of(const char *format, ...) RF_PRINTF(1);
rf_path rf_parent_of(const char *path);
const char *rf_name_of(const char *path);
bool rf_exists(const char *path);
bool rf_has_entry(const char *folder, const char *name);

/* Of up to 8 bytes, so far from the file's start, or if `offset` is below 0, from its end. */
bool rf_has_magic(const char *path, const char *magic, off_t offset);

/* With its parents. It may be there. */
rf_status rf_make_folder(const char *path, rf_error *err);

/* Over all that is under a path, following no links. */
FTS *rf_open_walk(const char *path);

/* Links are not followed. It may be absent. */
rf_status rf_remove_tree(const char *path, rf_error *err);

/* Makes one file or folder durable, or all that is under a path. */
rf_status rf_sync(const char *path, rf_error *err);
rf_status rf_sync_tree(const char *path, rf_error *err);

/* Renames, and makes that durable. RF_ERR_EXISTS unless it may replace what is there. */
rf_status rf_move(const char *from, const char *to, bool may_replace, rf_error *err);

/* RF_ERR_EXISTS if a name in the one folder is taken in the other. */
rf_status rf_check_contents_fit(const char *from, const char *to, rf_error *err);

/* Moves all files of one folder into another, over any of the same name. */
rf_status rf_move_contents(const char *from, const char *to, rf_error *err);

/* Shares the blocks where the file system can. */
rf_status rf_copy_file(const char *from, const char *to, rf_error *err);

/* A new file, written from start to end. After a failure writes do nothing, until it is checked. */
typedef struct rf_out {
    char *path; /* NULL unless it is open */
    int fd, errnum;
    uint64_t size;
    size_t buffered;
    uint8_t *buffer;
} rf_out;

rf_status rf_out_open(rf_out *out, const char *path, rf_error *err);
void rf_out_write(rf_out *out, const void *data, size_t size);

/* Little-endian, of up to 8 bytes. */
void rf_out_number(rf_out *out, uint64_t value, size_t size);
void rf_out_align(rf_out *out, size_t multiple);

/* Writes over bytes that are already there. */
void rf_out_patch(rf_out *out, uint64_t offset, const void *data, size_t size);

/* Adds all of another file. */
void rf_out_file(rf_out *out, const char *path);
rf_status rf_out_check(const rf_out *out, rf_error *err);

/* Does nothing if it is not open. */
rf_status rf_out_close(rf_out *out, rf_error *err);

#endif
