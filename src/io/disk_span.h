/* Reads of remote files from the disk cache, and their way into it. */
#ifndef RF_IO_DISK_SPAN_H
#define RF_IO_DISK_SPAN_H

#include "cache/disk.h"
#include "io/io.h"

/* A read, widened to whole pages. The first and the last, if the read has only a part of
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

/* For a span whose parts were fetched: completes the read, and stores the pages if they fit. */
void rf_disk_span_store(rf_disk_span *span);

#endif
