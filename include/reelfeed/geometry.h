/* Poses and angles in rows of numbers: their formats, and how they become relative. */
#ifndef REELFEED_GEOMETRY_H
#define REELFEED_GEOMETRY_H

#include <reelfeed/core.h>

/* What a key has at a time that lies between two of its rows. */
typedef enum rf_between {
    RF_BETWEEN_DEFAULT = 0,
    RF_BETWEEN_LATEST = 1,
    RF_BETWEEN_NEAREST = 2, /* the earlier, if both are as near */
    RF_BETWEEN_LINEAR = 3,  /* the poses and the angles that are named take the short way round */
    RF_BETWEEN_SLERP = 4,   /* the same, and a row with no named pose is one quaternion */
    RF_BETWEEN_SUM = 5,     /* of the rows from the latest up to the next time's */
} rf_between;

/* docs/poses.md has the formats, such as "xyz_quat_xyzw". Elements are counted in a stored row. */
typedef struct rf_geometry_opts {
    uint64_t struct_size;
    const char *pose;   /* NULL if the rows have none */
    const char *to;     /* NULL: the same */
    const uint64_t *at; /* where each arm's begins; NULL: there is one, at 0 */
    size_t arms;
    const uint64_t *angles; /* plain elements, in radians, that wrap at pi */
    size_t angle_count;

    /* Of relative rows. Their origin has its poses as they do, unless it is said here. */
    const char *origin_pose;
    const uint64_t *origin_at;
    size_t origin_arms;
    bool is_stepwise;    /* each row but the first is relative to the one before it */
    bool in_world_frame; /* p - p0 and R R0^-1, in place of inverse(origin) @ pose */
} rf_geometry_opts;

#define RF_GEOMETRY_OPTS(...)                                                                      \
    ((rf_geometry_opts){.struct_size = sizeof(rf_geometry_opts), __VA_ARGS__})

/* Windows of rows outside a loader, such as a policy's observations and actions. */
typedef struct rf_windows {
    uint64_t struct_size;
    const double *values; /* of (count, rows, width) */
    uint64_t count, rows, width;
    const double *origins; /* of (count, origin_width); NULL unless they are relative */
    uint64_t origin_width;
    const uint64_t *relative_dims; /* as in rf_key_offsets */
    size_t relative_dim_count;
    bool is_delivered; /* and is to be turned back into what would be stored */
} rf_windows;

#define RF_WINDOWS(...) ((rf_windows){.struct_size = sizeof(rf_windows), __VA_ARGS__})

/* Does to stored rows what a loader does, or undoes it. Call it first with NULL for `out`, to learn
 * the result's width. RF_ERR_CORRUPT for a pose that has no rotation, such as one of zeros. */
RF_API rf_status rf_geometry_convert(const rf_geometry_opts *opts, const rf_windows *windows,
                                     uint64_t *out_width, double *out, rf_error *err);

#endif
