#include "pose/pose.h"

#include <math.h>

/* Below this angle, the first terms of a series are exact and a quotient is not. */
#define SMALL_ANGLE 1e-6

static double length_of(const double v[3])
{
    return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
}

static rf_quaternion inverse_of(rf_quaternion q)
{
    return (rf_quaternion){{-q.v[0], -q.v[1], -q.v[2]}, q.w};
}

/* Of the two that stand for a rotation, the one that is nearer to none. */
static rf_quaternion shorter_of(rf_quaternion q)
{
    return q.w < 0 ? (rf_quaternion){{-q.v[0], -q.v[1], -q.v[2]}, -q.w} : q;
}

static inline void rotate(rf_quaternion q, double v[3])
{
    double once[3], twice[3];
    rf_cross(q.v, v, once);
    rf_cross(q.v, once, twice);
    for (int i = 0; i < 3; i++)
        v[i] += 2 * (q.w * once[i] + twice[i]);
}

rf_quaternion rf_quaternion_of_vector(const double vector[3])
{
    double angle = length_of(vector);
    double scale = angle < SMALL_ANGLE ? 0.5 - angle * angle / 48 : sin(angle / 2) / angle;
    return (rf_quaternion){{scale * vector[0], scale * vector[1], scale * vector[2]},
                           cos(angle / 2)};
}

void rf_quaternion_to_vector(rf_quaternion q, double vector[3])
{
    q = shorter_of(q);
    double sine = length_of(q.v), angle = 2 * (sine < q.w ? asin(sine) : acos(q.w));
    double scale = angle < SMALL_ANGLE ? 2 + angle * angle / 12 : angle / sine;
    for (int i = 0; i < 3; i++)
        vector[i] = scale * q.v[i];
}

double rf_wrap_angle(double radians)
{
    return radians - 2 * M_PI * floor((radians + M_PI) / (2 * M_PI));
}

rf_pose rf_pose_between(rf_pose a, rf_pose b, double fraction)
{
    double turn[3];
    rf_quaternion_to_vector(rf_quaternion_product(inverse_of(a.rotation), b.rotation), turn);
    for (int i = 0; i < 3; i++) {
        a.position[i] += fraction * (b.position[i] - a.position[i]);
        turn[i] *= fraction;
    }
    a.rotation = rf_quaternion_product(a.rotation, rf_quaternion_of_vector(turn));
    return a;
}

rf_pose rf_pose_relative(rf_pose origin, rf_pose pose, bool in_world_frame)
{
    rf_quaternion back = inverse_of(origin.rotation);
    for (int i = 0; i < 3; i++)
        pose.position[i] -= origin.position[i];
    if (!in_world_frame)
        rotate(back, pose.position);
    /* A recorder may flip a quaternion's sign at any row, and a model must not see that. */
    pose.rotation = shorter_of(in_world_frame ? rf_quaternion_product(pose.rotation, back)
                                              : rf_quaternion_product(back, pose.rotation));
    return pose;
}

rf_pose rf_pose_absolute(rf_pose origin, rf_pose relative, bool in_world_frame)
{
    rf_pose pose = relative;
    if (!in_world_frame)
        rotate(origin.rotation, pose.position);
    for (int i = 0; i < 3; i++)
        pose.position[i] += origin.position[i];
    pose.rotation = in_world_frame ? rf_quaternion_product(relative.rotation, origin.rotation)
                                   : rf_quaternion_product(origin.rotation, relative.rotation);
    return pose;
}
