/* A capped set of descriptors, shared by threads. The least recently used is closed first. */
#ifndef RF_IO_LOCAL_OPEN_FILES_H
#define RF_IO_LOCAL_OPEN_FILES_H

#include "io/backend.h"
#include "os/threefs/usrbio.h"

#define RF_MAX_OPEN_FILES 128

typedef struct rf_open_file {
    int fd;
    atomic_bool always_waits; /* its file system cannot say whether a read would wait */
    bool is_on_3fs, is_opening;
    rf_mount mount;
    uint64_t users, last_use;
} rf_open_file;

typedef struct rf_open_files {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    size_t capacity;
    bool uses_3fs;
    uint64_t clock;
    uint64_t source_ids[RF_MAX_OPEN_FILES]; /* 0 where the slot is empty */
    rf_open_file slots[RF_MAX_OPEN_FILES];
} rf_open_files;

void rf_open_files_init(rf_open_files *files);
void rf_open_files_destroy(rf_open_files *files);
void rf_open_files_close_idle(rf_open_files *files);

/* Waits while every slot is in use, so the caller must hold no other file that only it can put. */
rf_status rf_open_files_get(rf_open_files *files, const rf_source *source, rf_open_file **out,
                            rf_error *err);
void rf_open_files_put(rf_open_files *files, rf_open_file *file);

/* Completes a read of which `done` bytes have come, waiting as long as it takes. */
rf_status rf_open_file_read(const rf_open_file *file, const rf_read *read, uint64_t done,
                            rf_error *err);

/* The same for a request whose state is its file. It puts the file, and ends the request. A plain
 * read settles whatever came short or failed: it completes the request or names the cause. */
void rf_open_files_end(rf_open_files *files, rf_request *request, uint64_t done);

#endif
