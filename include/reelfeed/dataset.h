/* A dataset: an immutable snapshot of episodes and their columns. */
#ifndef REELFEED_DATASET_H
#define REELFEED_DATASET_H

#include <reelfeed/batch.h>

typedef struct rf_dataset rf_dataset;

typedef struct rf_dataset_opts {
    uint64_t struct_size;
    /* Ends with NULL. Opens only these columns. In the "arrays" layout this picks the
     * arrays that make up the one episode, and a scalar counts as one row. */
    const char *const *columns;
    /* The name of one, a description in YAML or JSON, or the path of a description; NULL: detect
     * it. */
    const char *layout;
    uint64_t version; /* of a Lance table; 0: the newest */
    /* Ends with NULL. These give images as their bytes, and lists as ragged. */
    const char *const *raw_columns;
    const rf_option *storage_options; /* for a URL; ends with a NULL name; see docs/remote.md */
    /* Keep only these episodes, and those of this split, in their stored order. A LeRobot dataset's
     * are given by their episode_index. */
    const uint64_t *episodes;
    size_t episode_count;
    const char *split;
    /* From rf_dataset_snapshot. What has been added since is left out, and any other change is an
     * error. */
    const char *snapshot;
    /* The path or the URL of a CSV, JSON Lines or Parquet file, whose columns become episode data.
     * A URL has the same storage options. */
    const char *episode_table;
    /* Called now and then while files are indexed, with those that are done and all of them.
     * Returning false ends it with RF_ERR_CANCELLED. */
    bool (*on_progress)(void *user, uint64_t done, uint64_t total);
    void *user;
} rf_dataset_opts;

#define RF_DATASET_OPTS(...)                                                                       \
    ((rf_dataset_opts){.struct_size = sizeof(rf_dataset_opts), __VA_ARGS__})

typedef enum rf_kind {
    RF_KIND_NUMERIC = 1,
    RF_KIND_IMAGE = 2, /* delivered channels first; rows of (H, W, 1 or 3) unless declared */
    RF_KIND_STRING = 3,
    RF_KIND_BYTES = 4,
    RF_KIND_RAGGED = 5, /* each row is a list of numbers, of any length */
} rf_kind;

/* "numeric", "image", "string", "bytes" or "ragged". */
RF_API const char *rf_kind_name(rf_kind kind);

/* The library allocates the next three structs, which live as long as their dataset, and may add
 * fields to them. */
typedef struct rf_column_info {
    const char *name;
    rf_kind kind;
    rf_dtype dtype;
    uint32_t ndim;
    const uint64_t *shape; /* of one row, as stored */
    const char *storage;   /* for people: "chunks of 100x224x224x3, blosc" */
    bool has_mixed_sizes;  /* of images; the shape is then that of the first episode's */
} rf_column_info;

/* Something in the file that is not a column. Asking for it fails with this reason. */
typedef struct rf_skipped_info {
    const char *name;
    const char *reason;
} rf_skipped_info;

typedef struct rf_dataset_info {
    const char *path; /* absolute; a URL is without its login and query, and has its commit */
    const char *format, *layout; /* docs/layouts.md names them */
    uint64_t version;            /* of a Lance table; else 0 */
    uint64_t rows;               /* of all episodes */
    uint64_t episodes;
    const uint64_t *lengths; /* rows of each episode */
    size_t columns;
    size_t episode_columns; /* with one row for each episode */
    size_t skipped;
    const char *warning; /* what was left out or is amiss, or NULL */
    double fps;          /* rows a second; 0 if it does not say */
    /* Each episode's number in the dataset that it was opened from, as `episodes` takes them; NULL
     * if those are 0, 1, 2... */
    const uint64_t *source_episodes;
    /* Other names for columns or their parts. They serve as columns wherever they are named, and
     * are never among "all columns". */
    size_t aliases;
} rf_dataset_info;

/* Opens a file or a folder, by its path or an s3://, http(s):// or hf:// URL, and detects its
 * format and layout. A path with wildcards stands for the files that match it.
 * It reads, and gives RF_ERR_FORMAT for what is no dataset, RF_ERR_KEY for an unknown column or
 * split, and RF_ERR_RANGE for an unknown episode. End `out` with rf_dataset_release. */
RF_API rf_status rf_dataset_open(const char *path, const rf_dataset_opts *opts, rf_dataset **out,
                                 rf_error *err);
RF_API rf_dataset *rf_dataset_retain(rf_dataset *dataset);
RF_API void rf_dataset_release(rf_dataset *dataset);

RF_API const rf_dataset_info *rf_dataset_describe(const rf_dataset *dataset);
/* Measures its files, which takes a listing of its folders.
 * It reads. */
RF_API rf_status rf_dataset_stored_bytes(const rf_dataset *dataset, uint64_t *bytes, rf_error *err);

/* Rows of an episode that lie in a chunk which is not there, and so hold the fill value. `is_usual`
 * if the format leaves out such chunks, as Zarr does, or the layout expects them. */
typedef void rf_missing_fn(void *user, uint64_t episode, uint64_t first_row, uint64_t rows,
                           bool is_usual);
/* In order. Chunks whose absence is an error are not told: reading their rows fails.
 * It reads; RF_ERR_KEY if there is no such column. */
RF_API rf_status rf_dataset_find_missing(const rf_dataset *dataset, const char *column,
                                         rf_missing_fn *tell, void *user, rf_error *err);

/* These return NULL past the end. */
RF_API const rf_column_info *rf_dataset_column(const rf_dataset *dataset, size_t index);
RF_API const rf_column_info *rf_dataset_alias(const rf_dataset *dataset, size_t index);
RF_API const rf_column_info *rf_dataset_episode_column(const rf_dataset *dataset, size_t index);
RF_API const rf_skipped_info *rf_dataset_skipped(const rf_dataset *dataset, size_t index);

/* Reads all rows of an episode on the calling thread. `keys` ends with NULL; NULL reads all.
 * RF_ERR_RANGE if there is no such episode, and RF_ERR_KEY if no such column. End `out` with
 * rf_batch_release. */
RF_API rf_status rf_dataset_episode(rf_dataset *dataset, uint64_t episode, const char *const *keys,
                                    rf_batch **out, rf_error *err);

/* Reads an episode's row of the episode columns, in the same way. */
RF_API rf_status rf_dataset_episode_data(rf_dataset *dataset, uint64_t episode,
                                         const char *const *keys, rf_batch **out, rf_error *err);

/* Reads an episode column's rows of all episodes, as a batch of one array, in the same way. */
RF_API rf_status rf_dataset_episode_values(rf_dataset *dataset, const char *name, rf_batch **out,
                                           rf_error *err);

/* Stands for a column's rows in all episodes, without decoding them: another run gets the same
 * unless their files, or the decoders, have changed. It reads indexes. RF_ERR_UNSUPPORTED if the
 * rows are in memory or are worked out, or if a change could go unnoticed. */
RF_API rf_status rf_dataset_identify(rf_dataset *dataset, const char *column, uint64_t digest[2],
                                     rf_error *err);

/* Reads the attributes of an object in an HDF5 file, such as "/" or "data/demo_0". Those of a type
 * that a column could not have are left out, and so are those on which the parts of a concat
 * differ.
 * RF_ERR_KEY if there is no such object. End `out` with rf_batch_release. */
RF_API rf_status rf_dataset_attributes(rf_dataset *dataset, const char *object, rf_batch **out,
                                       rf_error *err);

/* As JSON, which the caller gives to free(): "tasks", a list of texts; "splits", a list of episodes
 * for each name; LeRobot's "info"; "stats", by column. RF_ERR_KEY if the dataset does not have it.
 */
RF_API rf_status rf_dataset_metadata(rf_dataset *dataset, const char *name, char **json,
                                     rf_error *err);

/* What an opened dataset has now, as JSON for free(), so that it can be opened again as it was,
 * with the same options, after its files have grown. It reads a few rows. */
RF_API rf_status rf_dataset_snapshot(rf_dataset *dataset, char **json, rf_error *err);

#endif
