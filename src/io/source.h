/* A file as it was when a dataset was opened: immutable, and holding no descriptor. */
#ifndef RF_IO_SOURCE_H
#define RF_IO_SOURCE_H

#include "base/thread.h"

/* Tells a file from one that has replaced it. File systems reuse inode numbers at once, so the
 * time of birth is part of it. */
typedef struct rf_file_identity {
    uint64_t device, inode, birth_ns;
} rf_file_identity;

typedef struct rf_source {
    rf_refs refs;
    uint64_t id;
    char *path;    /* absolute */
    uint64_t size; /* bytes added later are never read */
    rf_file_identity identity;
} rf_source;

rf_status rf_source_open(const char *path, rf_source **out, rf_error *err);
rf_source *rf_source_retain(rf_source *source);
void rf_source_release(rf_source *source);

/* Opens a descriptor, and checks that the file is still the same and no shorter. */
rf_status rf_source_open_fd(const rf_source *source, int *fd, rf_error *err);
rf_status rf_source_fail_shrunk(const rf_source *source, rf_error *err);

#endif
