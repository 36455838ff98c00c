/* Reads of files on 3FS, through USRBIO. */
#ifndef RF_IO_LOCAL_THREEFS_H
#define RF_IO_LOCAL_THREEFS_H

#include "io/backend.h"
#include "io/local/open_files.h"
#include "io/threads.h"

typedef struct rf_threefs {
    rf_io_threads io_threads;
    rf_open_files *files;
    rf_channel *channels[RF_IO_THREADS];
    rf_mount mounts[RF_IO_THREADS]; /* of those */
} rf_threefs;

void rf_threefs_init(rf_threefs *threefs, rf_open_files *files);
void rf_threefs_destroy(rf_threefs *threefs);

/* Takes over the use of the file. */
void rf_threefs_submit(rf_threefs *threefs, rf_request *request, rf_open_file *file);

#endif
