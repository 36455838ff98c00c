/* A file as it was when it was first looked at. It holds no descriptor, but by rf_source_hold. */
#ifndef RF_IO_SOURCE_H
#define RF_IO_SOURCE_H

#include "io/watch.h"

#define RF_SIZE_UNKNOWN UINT64_MAX

typedef struct rf_store rf_store;

typedef struct rf_source {
    rf_refs refs;
    uint64_t id;
    /* Each is set by whichever thread looks first. */
    _Atomic uint64_t size;    /* it grows with the file only if `is_unfinished` */
    _Atomic uint64_t version; /* tells the file from one that has replaced it */
    /* It says that a writer has it open, who may move what it holds to its end. */
    atomic_bool is_unfinished;
    _Atomic uint64_t pages_id, changed_ns; /* the first is new each time the second is */
    _Atomic uint64_t inode_mark; /* of a local file: what its inode says that lasts across runs */
    rf_watch watch;
    int held_fd;     /* -1 unless it is held */
    rf_store *store; /* NULL for a path on this machine */
    char *copy;      /* of a store's file, on this machine, which is read instead */
    atomic_bool
        is_marked; /* the server gives an ETag or a time, so the version holds across runs */
    /* Of a remote file, under rf_remote_lock. */
    char *etag, *location; /* the second is where a redirect has led */
    uint64_t location_number;
    const void *_Atomic resolver; /* the one call that is asking for it */
    /* Of a member of an archive, or of a folder there: see io/archive.h. */
    struct rf_archive *archive;
    const struct rf_source *outer; /* the file that is read in its place */
    uint64_t offset_in_outer;
    uint64_t deflated_size; /* 0 unless it is deflated */
    uint32_t crc;           /* if it is */
    char path[];            /* absolute, or a URL */
} rf_source;

static inline bool rf_source_is_remote(const rf_source *source)
{
    source = source->outer ? source->outer : source;
    return source->store && !source->copy;
}

static inline const char *rf_source_local_path(const rf_source *source)
{
    return source->copy ? source->copy : source->path;
}

/* A file or a folder on the same storage as `near`, or with NULL on this machine. It is not looked
 * at until rf_index_probe. NULL if memory ran out. */
rf_source *rf_source_create(const rf_source *near, const char *path_format, ...) RF_PRINTF(2);
rf_source *rf_source_retain(rf_source *source);
void rf_source_release(rf_source *source);

/* Notes what a look at the file found, or checks it against the first look. */
rf_status rf_source_seen(const rf_source *source, uint64_t size, uint64_t version, rf_error *err);
/* Opens a descriptor of a local file, which counts as a look. */
rf_status rf_source_open_fd(const rf_source *source, int *fd, rf_error *err);
/* Keeps a local file open, so that it can be read after it has been replaced or removed. Only
 * before other threads have the source. */
rf_status rf_source_hold(rf_source *source, rf_error *err);
/* The same if it is a local file, and the process has descriptors to spare. */
void rf_source_try_to_hold(rf_source *source);
/* If an unfinished local file has changed, takes its new size, lets go of the pages that were
 * cached of it, and returns true. */
bool rf_source_look_again(const rf_source *source);
/* Whether these bytes lie inside it. */
bool rf_source_holds(const rf_source *source, uint64_t offset, uint64_t size);

rf_status rf_source_fail_shrunk(const rf_source *source, rf_error *err);

rf_status rf_source_fail_replaced(const rf_source *source, rf_error *err);

#endif
