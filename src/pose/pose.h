/* Rigid motions in three dimensions. The conventions are SciPy's. */
#ifndef RF_POSE_POSE_H
#define RF_POSE_POSE_H

#include "base/error.h"

/* Of length 1. */
typedef struct rf_quaternion {
    double v[3], w;
} rf_quaternion;

typedef struct rf_pose {
    double position[3];
    rf_quaternion rotation;
} rf_pose;

static inline rf_quaternion rf_quaternion_product(rf_quaternion a, rf_quaternion b)
{
    return (rf_quaternion){{a.w * b.v[0] + b.w * a.v[0] + a.v[1] * b.v[2] - a.v[2] * b.v[1],
                            a.w * b.v[1] + b.w * a.v[1] + a.v[2] * b.v[0] - a.v[0] * b.v[2],
                            a.w * b.v[2] + b.w * a.v[2] + a.v[0] * b.v[1] - a.v[1] * b.v[0]},
                           a.w * b.w - a.v[0] * b.v[0] - a.v[1] * b.v[1] - a.v[2] * b.v[2]};
}

static inline void rf_cross(const double a[3], const double b[3], double out[3])
{
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* pose.c */
rf_quaternion rf_quaternion_of_vector(const double vector[3]);
/* Its length is at most pi. */
void rf_quaternion_to_vector(rf_quaternion q, double vector[3]);
/* Into [-pi, pi). */
double rf_wrap_angle(double radians);

/* The position goes along a line, and the rotation the short way round. */
rf_pose rf_pose_between(rf_pose a, rf_pose b, double fraction);
/* inverse(origin) @ pose, or in the world's frame the differences of position and of rotation. */
rf_pose rf_pose_relative(rf_pose origin, rf_pose pose, bool in_world_frame);
rf_pose rf_pose_absolute(rf_pose origin, rf_pose relative, bool in_world_frame);

/* format.c: how a pose is written as numbers. */
typedef enum rf_rotation_kind {
    RF_QUAT_XYZW,
    RF_QUAT_WXYZ,
    RF_ROTVEC,
    RF_EULER,
    RF_MATRIX,
    RF_ROT6D_ROWS,
    RF_ROT6D_COLUMNS,
    RF_HOMOGENEOUS, /* with the position, as a matrix of 4 by 4 */
} rf_rotation_kind;

typedef struct rf_pose_format {
    rf_rotation_kind kind;
    uint32_t width, rotation_at, position_at;
    bool has_position;
    /* Of Euler angles. */
    uint8_t axes[3];
    bool is_intrinsic, in_degrees;
} rf_pose_format;

rf_status rf_pose_format_parse(const char *name, rf_pose_format *out, rf_error *err);
/* False if the numbers give no rotation. NaNs stay NaNs. */
bool rf_pose_read(const rf_pose_format *format, const double *in, rf_pose *out);
void rf_pose_write(const rf_pose_format *format, rf_pose pose, double *out);

#endif
