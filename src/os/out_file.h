#ifndef RF_OS_OUT_FILE_H
#define RF_OS_OUT_FILE_H

#include "base/error.h"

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

/* Shares the blocks where the file system can. */
rf_status rf_copy_file(const char *from, const char *to, rf_error *err);

#endif
