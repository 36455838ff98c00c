/* Rows of numbers that hold poses, angles and plain values, and the way from stored rows to those
 * that are delivered. */
#ifndef RF_POSE_GEOMETRY_H
#define RF_POSE_GEOMETRY_H

#include <reelfeed/geometry.h>

#include "base/arena.h"
#include "pose/pose.h"

/* What lies where in a row. The nth plain element of one form goes with the nth of another. */
typedef struct rf_row_parts {
    rf_pose_format format;
    uint64_t width, arms, plain_count;
    uint64_t *arm_at, *plain_at;
} rf_row_parts;

typedef struct rf_geometry {
    rf_row_parts stored, delivered, origin; /* the last only if it is relative */
    bool *is_angle, *is_subtracted;         /* by plain element */
    bool is_relative, is_stepwise, in_world_frame;
    bool changes_poses; /* if not, they are copied to the bit */
    rf_arena memory;
} rf_geometry;

/* The rows that a geometry is for. */
typedef struct rf_geometry_sizes {
    uint64_t width, origin_width; /* the second is 0 unless they are relative */
    const uint64_t *relative_dims;
    size_t relative_dim_count;
    rf_between between;
} rf_geometry_sizes;

/* `opts` is the user's, and may be NULL. Free the result also if this fails. */
rf_status rf_geometry_init(rf_geometry *geometry, const rf_geometry_opts *opts,
                           rf_geometry_sizes sizes, rf_error *err);
void rf_geometry_free(rf_geometry *geometry);
/* Of its choices beyond a plain subtraction; 0 if there are none. Saved states depend on it. */
uint64_t rf_geometry_digest(const rf_geometry *geometry);

/* These give RF_ERR_CORRUPT for a pose that has no rotation. */

/* The form is its stored one, or its origin's. */
rf_status rf_geometry_blend(const rf_geometry *geometry, const rf_row_parts *form, const double *a,
                            const double *b, double fraction, double *out, rf_error *err);

/* Rows end to end. If they are relative, `origin` is what the first is relative to. */
typedef struct rf_row_run {
    const double *rows, *origin;
    size_t count;
    const rf_row_parts *origin_form; /* the stored one, if a run from step to step goes on */
} rf_row_run;

/* `blamed` gets the place of the row at fault. */
rf_status rf_geometry_apply(const rf_geometry *geometry, rf_row_run run, double *out,
                            size_t *blamed, rf_error *err);

#endif
