/* The disk cache: pages of remote files in a page file, shared by the processes of a machine. */
#ifndef RF_IO_DISK_CACHE_H
#define RF_IO_DISK_CACHE_H

#include <reelfeed/page_file.h>

#include "base/checked.h"
#include "io/disk/table.h"
#include "io/io.h"

#define RF_DISK_PAGE RF_KIB(16)
#define RF_DISK_BATCH 256 /* pages */

typedef struct rf_disk_cache {
    rf_disk_table table;
    rf_page_file *pages;
    char *dataset;          /* its URL */
    uint64_t place;         /* a digest of what, beside a path, says which file is meant */
    _Atomic uint32_t owner; /* 0 until the dataset's version is known */
} rf_disk_cache;

/* open.c. With a size of 0, it keeps its own or gets a default. */
rf_status rf_disk_cache_open(const char *folder, uint64_t size, const char *dataset, uint64_t place,
                             rf_disk_cache **out, rf_error *err);
void rf_disk_cache_close(rf_disk_cache *cache);

/* span.c. A read, widened to whole pages. The first and the last, if the read has only a part of
 * them, go to buffers here, and those between straight to where they are wanted. */
typedef struct rf_disk_span {
    rf_disk_cache *cache;
    rf_read read;
    uint64_t keys[2]; /* of the file and its version */
    uint64_t offset, size;
    struct iovec parts[3];
    _Alignas(16) uint8_t edges[2][RF_DISK_PAGE];
} rf_disk_span;

/* For a file that has been looked at. False if the read cannot be cached. */
bool rf_disk_span_init(rf_disk_span *span, rf_disk_cache *cache, const rf_read *read);

/* Whether the table has all its pages. */
bool rf_disk_span_is_listed(const rf_disk_span *span);

/* Reads it if it is in memory, and without waiting. */
bool rf_disk_span_try(rf_disk_span *span);

/* Reads spans of one cache from the disk together, and says which came whole. */
void rf_disk_spans_read(rf_disk_span *const *spans, size_t count, bool *is_whole);

/* For a span whose parts were fetched: completes the read, and keeps the pages if there is room. */
void rf_disk_span_keep(rf_disk_span *span);

#endif
