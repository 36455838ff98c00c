/* Replay buffers: folders that keep the newest episodes, while any number of threads and processes
 * add to them and read them. rf_dataset_open gives the episodes that one has at that moment, and
 * rf_loader_move takes a loader on to a later snapshot. */
#ifndef REELFEED_BUFFER_H
#define REELFEED_BUFFER_H

#include <reelfeed/dataset.h>

typedef struct rf_buffer_writer rf_buffer_writer;

enum rf_buffer_flags {
    /* The folder is on a file system in memory, such as /dev/shm, and no other program changes it.
     * Readers then map its files, which is faster, but raises SIGBUS if one is cut short. */
    RF_BUFFER_IN_MEMORY = 1,
};

/* Of a buffer that is there, zero means what it has. */
typedef struct rf_buffer_writer_opts {
    uint64_t struct_size;
    uint64_t capacity; /* in rows. The oldest episodes go, whole, to keep within it */
    const char *codec; /* of images: "none", "jpeg" or "png". NULL: none, or with a quality JPEG */
    uint32_t quality;  /* of JPEG, 1 to 100; 0: 95 */
    uint32_t threads;  /* that encode; 0: all usable cores */
    double fps;
    uint64_t flags; /* rf_buffer_flags */
} rf_buffer_writer_opts;

#define RF_BUFFER_WRITER_OPTS(...)                                                                 \
    ((rf_buffer_writer_opts){.struct_size = sizeof(rf_buffer_writer_opts), __VA_ARGS__})

/* Makes the buffer, or goes on with it. RF_ERR_EXISTS if anything else is there. End `out` with
 * rf_buffer_writer_free, which leaves the buffer as it is. */
RF_API rf_status rf_buffer_writer_create(const char *path, const rf_buffer_writer_opts *opts,
                                         rf_buffer_writer **out, rf_error *err);

/* As rf_writer_add, from any thread, and after a fork. The buffer's first episode fixes the names,
 * types and shapes. */
RF_API rf_status rf_buffer_writer_add(const rf_buffer_writer *writer, const rf_input *columns,
                                      const rf_input *data, rf_error *err);

RF_API uint64_t rf_buffer_writer_capacity(const rf_buffer_writer *writer);
RF_API void rf_buffer_writer_free(rf_buffer_writer *writer);

#endif
