/* Datasets made of others, or of arrays in memory. Nothing is copied, and each keeps alive what it
 * was made from. End each `out` with rf_dataset_release. */
#ifndef REELFEED_VIEWS_H
#define REELFEED_VIEWS_H

#include <reelfeed/dataset.h>
#include <reelfeed/geometry.h>

typedef struct rf_arrays_opts {
    uint64_t struct_size;
    const uint64_t *lengths; /* of the episodes; NULL: all rows are one */
    size_t episodes;
    double fps;
    /* Called once, on any thread, when the arrays' data and offsets are no longer in use, also if
     * this fails. Until then they must not change. */
    void (*release)(void *user);
    void *user;
} rf_arrays_opts;

#define RF_ARRAYS_OPTS(...) ((rf_arrays_opts){.struct_size = sizeof(rf_arrays_opts), __VA_ARGS__})

/* The list ends with a NULL name.
 * The data is not copied: see `release`. */
RF_API rf_status rf_dataset_from_arrays(const rf_input *columns, const rf_arrays_opts *opts,
                                        rf_dataset **out, rf_error *err);

/* These episodes, in this order.
 * RF_ERR_RANGE if one is unknown. */
RF_API rf_status rf_dataset_select(rf_dataset *dataset, const uint64_t *episodes, size_t count,
                                   rf_dataset **out, rf_error *err);

/* One's episodes after another's. Columns that differ between them are left out, with a warning.
 * Their tasks become one list, which their task_index then refers to. */
RF_API rf_status rf_dataset_concat(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                                   rf_error *err);

/* The columns of datasets whose episodes are equally long. Of two with one name the first counts,
 * with a warning. */
RF_API rf_status rf_dataset_merge(rf_dataset *const *datasets, size_t count, rf_dataset **out,
                                  rf_error *err);

/* Adds a column of another dataset whose episodes are equally long, or replaces the one of that
 * name. With `is_numeric` its rows are no images, whatever their shape. With a `dtype` that is not
 * 0, its bits are taken for that type, which must be as wide. */
RF_API rf_status rf_dataset_with_column(rf_dataset *dataset, rf_dataset *other, const char *name,
                                        bool is_numeric, rf_dtype dtype, rf_dataset **out,
                                        rf_error *err);

typedef struct rf_key_between {
    const char *column;
    rf_between between;               /* the default is linear if there is a geometry */
    const rf_geometry_opts *geometry; /* its poses and angles; may be NULL */
} rf_key_between;

typedef struct rf_resample_opts {
    uint64_t struct_size;
    double fps;
    const rf_key_between *keys; /* ends with a NULL column */
    rf_between between; /* of the others: the latest, the nearest, or for floats a linear blend */
    /* By default an episode goes by a column "timestamp", "timestamps" or "time", or else by its
     * video's times, or else by the dataset's fps. */
    const char *clock; /* another column */
    double clock_unit; /* of the column, in seconds; 0: whatever its values show */
    double clock_fps;  /* in place of any of that */
} rf_resample_opts;

#define RF_RESAMPLE_OPTS(...)                                                                      \
    ((rf_resample_opts){.struct_size = sizeof(rf_resample_opts), __VA_ARGS__})

/* Rows at a steady rate, from each episode's first row to its last. Several datasets, with the same
 * episodes at rates of their own, are merged over the time in which all have rows.
 * It reads their timestamps; RF_ERR_CORRUPT if those go back. */
RF_API rf_status rf_dataset_resample(rf_dataset *const *datasets, size_t count,
                                     const rf_resample_opts *opts, rf_dataset **out, rf_error *err);

/* Each gives a column the second name. The list ends with a NULL name.
 * RF_ERR_KEY if a column is unknown. */
RF_API rf_status rf_dataset_rename(rf_dataset *dataset, const rf_option *names, rf_dataset **out,
                                   rf_error *err);

/* A part of a column's last axis. A single number counts as an axis of one. */
typedef struct rf_column_slice {
    const char *column;
    uint64_t start, stop; /* a stop past the end means the end */
} rf_column_slice;

/* Adds a column, or replaces one, that has these slices side by side.
 * RF_ERR_KEY if a column is unknown. */
RF_API rf_status rf_dataset_join(rf_dataset *dataset, const char *name,
                                 const rf_column_slice *slices, size_t count, rf_dataset **out,
                                 rf_error *err);

/* Shares `count` episodes or clips out among parts of these relative sizes, at random by the seed,
 * and writes each one's part. Each part above 0 gets at least one, if there are enough. The result
 * is the same in every version. */
RF_API rf_status rf_split(uint64_t count, const double *fractions, uint32_t parts, uint64_t seed,
                          uint32_t *out, rf_error *err);

#endif
