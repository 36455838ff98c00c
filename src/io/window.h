/* Reads a file from front to back, for a scan. It waits for its reads, and caches nothing. */
#ifndef RF_IO_WINDOW_H
#define RF_IO_WINDOW_H

#include "io/index_reader.h"

/* Set the first two, of a source that has been probed. */
typedef struct rf_window_reader {
    rf_index_reader *reader;
    const rf_source *source;
    rf_byte_vec bytes;
    uint64_t offset; /* of those */
    bool has_fd;
    int fd;
} rf_window_reader;

void rf_window_end(rf_window_reader *window);

/* Offsets only ascend, and the bytes last until the next call. RF_ABSENT past the file's end. */
rf_status rf_window_get(rf_window_reader *window, uint64_t offset, uint64_t size, rf_cursor *out,
                        rf_error *err);

/* Where in the file some of those bytes lie. */
static inline uint64_t rf_window_offset_of(const rf_window_reader *window, const uint8_t *bytes)
{
    return window->offset + (uint64_t)(bytes - window->bytes.items);
}

#endif
