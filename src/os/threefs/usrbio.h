/* 3FS's own way to its files, past FUSE. */
#ifndef RF_OS_THREEFS_USRBIO_H
#define RF_OS_THREEFS_USRBIO_H

#include "os/channel.h"

#define RF_USRBIO_DEPTH 256

typedef struct rf_mount {
    char path[256];
} rf_mount;

/* Loads the library now, if REELFEED_3FS_LIBRARY names one. */
rf_status rf_usrbio_set_up(rf_error *err);

/* False unless the file is on 3FS and the library can be had. Then plain calls serve. */
bool rf_usrbio_register(int fd, const char *path, rf_mount *mount);

/* Deregisters and closes it, unless requests for it were abandoned: the daemon may yet serve them.
 */
void rf_usrbio_close(int fd);
void rf_usrbio_abandon(int fd);

/* For registered files on that mount. NULL if it cannot be made. Its pages fail with ETIMEDOUT once
 * the daemon has been silent for `timeout_ns`, or with 0 for the usual time. */
rf_channel *rf_usrbio_channel_create(const rf_mount *mount, uint64_t staging_bytes, bool is_write,
                                     uint64_t timeout_ns);
rf_status rf_usrbio_fail_silent(const char *path, rf_error *err);

/* By REELFEED_3FS_TIMEOUT. */
extern _Atomic uint64_t rf_usrbio_timeout_ns;

#endif
