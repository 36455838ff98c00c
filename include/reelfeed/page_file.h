/* A file that is read and written in batches of pages, on a local disk or on 3FS. It holds the
 * caller's bytes and nothing else. It may be used from many threads at once, and after a fork. */
#ifndef REELFEED_PAGE_FILE_H
#define REELFEED_PAGE_FILE_H

#include <reelfeed/core.h>

typedef struct rf_page_file rf_page_file;

enum rf_page_file_flags {
    /* Pages whose offset, size and address are multiples of 4096 go past the kernel's cache. */
    RF_PAGE_FILE_DIRECT = 1,
};

typedef struct rf_page_file_opts {
    uint64_t struct_size;
    uint64_t size;           /* a shorter file is extended, and a longer one is left whole */
    uint64_t bytes_per_page; /* the most in one entry */
    uint32_t entries;        /* the most in one batch */
    uint64_t flags;          /* rf_page_file_flags */
    double timeout;          /* seconds that the 3FS daemon may be silent; 0: the usual 20 */
} rf_page_file_opts;

#define RF_PAGE_FILE_OPTS(...)                                                                     \
    ((rf_page_file_opts){.struct_size = sizeof(rf_page_file_opts), __VA_ARGS__})

typedef struct rf_page {
    uint64_t offset, size;
    void *data;
    /* Set by a read or a write. */
    uint64_t done; /* bytes from the start; fewer than `size` if it failed or the file ended */
    int error;     /* the errno of a failure, or 0 */
} rf_page;

/* Creates the file and its folders if need be. The first three options have no default.
 * RF_ERR_IO, _DENIED or _NOT_FOUND if the system refuses. End `out` with rf_page_file_release. */
RF_API rf_status rf_page_file_open(const char *path, const rf_page_file_opts *opts,
                                   rf_page_file **out, rf_error *err);
RF_API rf_page_file *rf_page_file_retain(rf_page_file *file);
RF_API void rf_page_file_release(rf_page_file *file);

/* Batches under way end first, and later ones get RF_ERR_STATE. Closing again does nothing. */
RF_API void rf_page_file_close(rf_page_file *file);

RF_API uint64_t rf_page_file_size(const rf_page_file *file);

/* "3fs", "io_uring" or "plain". */
RF_API const char *rf_page_file_backend(const rf_page_file *file);

/* Refuses too many entries, and any that is larger than a page or leaves the file. */
RF_API rf_status rf_page_file_check(const rf_page_file *file, const rf_page *pages, size_t count,
                                    rf_error *err);

/* These check first. An entry that fails is no error of the call: the others proceed. A silent
 * 3FS daemon is one. Entries go in any order, so those of a write should not overlap. */
RF_API rf_status rf_page_file_read(rf_page_file *file, rf_page *pages, size_t count, rf_error *err);
RF_API rf_status rf_page_file_write(rf_page_file *file, rf_page *pages, size_t count,
                                    rf_error *err);

/* Returns once what was written is on the disk. */
RF_API rf_status rf_page_file_flush(rf_page_file *file, rf_error *err);

#endif
