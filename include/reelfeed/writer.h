/* Recording episodes, and converting datasets. A kill or a full disk at any moment leaves what was
 * there before whole, and nothing half written that opens. */
#ifndef REELFEED_WRITER_H
#define REELFEED_WRITER_H

#include <reelfeed/dataset.h>

/* One thread at a time may use a writer, and a dataset has one writer at a time. */
typedef struct rf_writer rf_writer;

/* What to do if the dataset is there. */
typedef enum rf_write_mode {
    RF_WRITE_ERROR = 0,
    RF_WRITE_APPEND = 1,
    RF_WRITE_OVERWRITE = 2, /* in the step that stores the first new episodes */
} rf_write_mode;

enum rf_writer_flags {
    /* Store all episodes at rf_writer_close, or none, instead of each as it is added. */
    RF_WRITER_ATOMIC = 1,
    RF_WRITER_NO_CHECKSUMS = 2, /* in HDF5 */
};

typedef struct rf_writer_opts {
    uint64_t struct_size;
    /* "hdf5", "lance", "lance_video", "video", "folder", "lerobot" (version 3.0) or "lerobot-v2"
     * (2.1). NULL: that of the dataset that is
     * appended to, or else by the path's suffix. */
    const char *format;
    /* hdf5: "none" or "blosc". lance and folder: "jpeg" or "png". Videos: "h264", "hevc", "av1" or
     * "vp9". LeRobot: those, or "png" or "jpeg". NULL: the first. An append keeps the dataset's
     * codec, quality, gop and rate. Frames that come encoded are copied where the format can hold
     * them, unless codec, quality or gop is set. */
    const char *codec;
    rf_write_mode mode;
    uint32_t quality;    /* 1 to 100; 0: 95 for JPEG, 65 for video */
    uint32_t gop;        /* frames to a key frame; 0: 4 */
    uint32_t fps;        /* rows a second; 0: the source's, or else none, with videos at 25 */
    uint32_t chunk_rows; /* frames to an HDF5 chunk; 0: 1 */
    uint32_t threads;    /* 0: all usable cores */
    uint64_t flags;      /* rf_writer_flags */
    /* Both are optional and run on the calling thread. Returning false ends the call with
     * RF_ERR_CANCELLED. on_loss is told what the format cannot keep, before anything is written. */
    bool (*on_loss)(void *user, const char *message);
    bool (*on_progress)(void *user, uint64_t rows_done, uint64_t rows);
    void *user;
    double exact_fps; /* in place of fps, for a rate such as 29.97 */
} rf_writer_opts;

#define RF_WRITER_OPTS(...) ((rf_writer_opts){.struct_size = sizeof(rf_writer_opts), __VA_ARGS__})

/* RF_ERR_EXISTS if the mode forbids what is there, or that holds files which are not the dataset's.
 * The callbacks must last as long as the writer. End `out` with rf_writer_close and
 * rf_writer_release. */
RF_API rf_status rf_writer_create(const char *path, const rf_writer_opts *opts, rf_writer **out,
                                  rf_error *err);

/* Adds an episode. Unless the writer is atomic, it is on disk when this returns, and reelfeed's
 * readers see it; others do after rf_writer_close. Each column's
 * first axis is its rows; `data`, which may be NULL, has values for the episode as a whole. Both
 * end with a NULL name. The first episode fixes the names, types and shapes.
 * The inputs are free again when it returns. RF_ERR_IO if the disk fails, and RF_ERR_UNSUPPORTED
 * for what the format cannot hold. */
RF_API rf_status rf_writer_add(rf_writer *writer, const rf_input *columns, const rf_input *data,
                               rf_error *err);

/* Finishes the dataset. With no episodes added, nothing is made or replaced. */
RF_API rf_status rf_writer_close(rf_writer *writer, rf_error *err);

RF_API rf_writer *rf_writer_retain(rf_writer *writer);

/* Without rf_writer_close, an atomic writer stores nothing. */
RF_API void rf_writer_release(rf_writer *writer);

typedef struct rf_convert_opts {
    uint64_t struct_size;
    const char *const *columns; /* ends with NULL; NULL: all. Episode columns are always taken. */
    const uint64_t *episodes;   /* counted through all the sources; NULL: all */
    uint64_t episode_count;
    const char *transforms; /* as a loader's, but none that is random. NULL: none */
} rf_convert_opts;

#define RF_CONVERT_OPTS(...)                                                                       \
    ((rf_convert_opts){.struct_size = sizeof(rf_convert_opts), __VA_ARGS__})

/* Writes the sources' episodes as one dataset, all or nothing, in bounded memory.
 * It reads, and fails as a writer does. */
RF_API rf_status rf_convert(rf_dataset *const *sources, size_t count, const rf_convert_opts *choice,
                            const char *path, const rf_writer_opts *opts, rf_error *err);

#endif
