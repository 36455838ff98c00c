/* Reads through a ring: any thread submits them, and a thread of their own ends them. */
#ifndef RF_IO_LOCAL_ASYNC_READS_H
#define RF_IO_LOCAL_ASYNC_READS_H

#include "io/backend.h"
#include "io/local/open_files.h"

#define RF_ASYNC_DEPTH 256

typedef struct rf_async_reads rf_async_reads;

/* NULL where io_uring is missing or forbidden. */
rf_async_reads *rf_async_reads_create(rf_open_files *files);
void rf_async_reads_destroy(rf_async_reads *reads);
void rf_async_reads_submit(rf_async_reads *reads, rf_request *requests, size_t count);

#endif
