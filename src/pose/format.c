/* The names of the ways to write a pose, and the way from each to a quaternion and back. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "pose/pose.h"

/* A second angle this near to its end leaves only the sum of the other two. SciPy's bound. */
#define GIMBAL_LOCK 1e-7

static const struct {
    const char *name;
    uint32_t width;
} rotations[] = {
    [RF_QUAT_XYZW] = {"quat_xyzw", 4},
    [RF_QUAT_WXYZ] = {"quat_wxyz", 4},
    [RF_ROTVEC] = {"rotvec", 3},
    [RF_EULER] = {"euler_", 3},
    [RF_MATRIX] = {"matrix", 9},
    [RF_ROT6D_ROWS] = {"rot6d_rows", 6},
    [RF_ROT6D_COLUMNS] = {"rot6d_columns", 6},
    [RF_HOMOGENEOUS] = {"homogeneous", 16},
};

static bool take_word(const char **text, const char *word)
{
    bool has_it = strncmp(*text, word, strlen(word)) == 0;
    *text += has_it ? strlen(word) : 0;
    return has_it;
}

static bool take_axes(const char **text, rf_pose_format *format)
{
    const char *axes = *text;
    format->is_intrinsic = strspn(axes, "XYZ") == 3;
    if ((!format->is_intrinsic && strspn(axes, "xyz") != 3) || axes[0] == axes[1] ||
        axes[1] == axes[2])
        return false;
    for (int i = 0; i < 3; i++)
        format->axes[i] = (uint8_t)(axes[i] - (format->is_intrinsic ? 'X' : 'x'));
    *text += 3;
    format->in_degrees = take_word(text, "_degrees");
    return true;
}

static bool parse(const char *text, rf_pose_format *format)
{
    bool is_position_first = take_word(&text, "xyz_");
    size_t kind = 0;
    while (kind < RF_COUNT_OF(rotations) && !take_word(&text, rotations[kind].name))
        kind++;
    if (kind == RF_COUNT_OF(rotations) || (kind == RF_EULER && !take_axes(&text, format)))
        return false;
    format->kind = (rf_rotation_kind)kind;
    format->width = rotations[kind].width;
    if (kind == RF_HOMOGENEOUS)
        return (format->has_position = !is_position_first && !*text);
    format->has_position = is_position_first || take_word(&text, "_xyz");
    format->rotation_at = is_position_first ? 3 : 0;
    format->position_at = is_position_first ? 0 : format->width;
    format->width += format->has_position ? 3 : 0;
    return !*text;
}

rf_status rf_pose_format_parse(const char *name, rf_pose_format *out, rf_error *err)
{
    *out = (rf_pose_format){0};
    if (parse(name, out))
        return RF_OK;
    return rf_fail(err, RF_ERR_ARGUMENT,
                   "'%s' is no format of a pose. Give quat_xyzw, quat_wxyz, rotvec, euler_xyz (any "
                   "axes, in capitals if they move along), matrix, rot6d_rows or rot6d_columns, "
                   "after \"xyz_\" if a position comes first; or homogeneous",
                   name);
}

static bool normalise(double *v, int count)
{
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += v[i] * v[i];
    double scale = 1 / sqrt(squares);
    for (int i = 0; i < count; i++)
        v[i] *= scale;
    return squares != 0;
}

static bool read_quaternion(const double *xyz, double w, rf_quaternion *out)
{
    double all[] = {xyz[0], xyz[1], xyz[2], w};
    bool has_length = normalise(all, 4);
    *out = (rf_quaternion){{all[0], all[1], all[2]}, all[3]};
    return has_length;
}

typedef struct matrix {
    double of[3][3];
} matrix;

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* From its largest component, so that nothing is divided by a small one. */
static bool read_matrix(matrix m, rf_quaternion *out)
{
    double normal[3], v[3], trace = m.of[0][0] + m.of[1][1] + m.of[2][2];
    rf_cross(m.of[0], m.of[1], normal);
    if (dot(normal, m.of[2]) <= 0)
        return false;
    int i = m.of[1][1] > m.of[0][0];
    i = m.of[2][2] > m.of[i][i] ? 2 : i;
    if (trace > m.of[i][i]) {
        for (i = 0; i < 3; i++)
            v[i] = m.of[(i + 2) % 3][(i + 1) % 3] - m.of[(i + 1) % 3][(i + 2) % 3];
        return read_quaternion(v, 1 + trace, out);
    }
    int j = (i + 1) % 3, k = (i + 2) % 3;
    v[i] = 1 - trace + 2 * m.of[i][i];
    v[j] = m.of[j][i] + m.of[i][j];
    v[k] = m.of[k][i] + m.of[i][k];
    return read_quaternion(v, m.of[k][j] - m.of[j][k], out);
}

static matrix matrix_of(rf_quaternion q)
{
    matrix m;
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        m.of[i][i] = 1 - 2 * (q.v[j] * q.v[j] + q.v[k] * q.v[k]);
        m.of[i][j] = 2 * (q.v[i] * q.v[j] - q.v[k] * q.w);
        m.of[j][i] = 2 * (q.v[i] * q.v[j] + q.v[k] * q.w);
    }
    return m;
}

static matrix transposed(matrix m)
{
    matrix out;
    for (int i = 0; i < 9; i++)
        out.of[i / 3][i % 3] = m.of[i % 3][i / 3];
    return out;
}

/* By Gram and Schmidt, since a model's two vectors are not at right angles. */
static bool read_rot6d(const double *in, bool is_of_columns, rf_quaternion *out)
{
    matrix m;
    memcpy(&m, in, 6 * sizeof *in);
    if (!normalise(m.of[0], 3))
        return false;
    double along = dot(m.of[0], m.of[1]);
    for (int i = 0; i < 3; i++)
        m.of[1][i] -= along * m.of[0][i];
    if (!normalise(m.of[1], 3))
        return false;
    rf_cross(m.of[0], m.of[1], m.of[2]);
    return read_matrix(is_of_columns ? transposed(m) : m, out);
}

static rf_quaternion read_euler(const rf_pose_format *format, const double *in)
{
    rf_quaternion q = {.w = 1};
    for (int i = 0; i < 3; i++) {
        double half = in[i] * (format->in_degrees ? M_PI / 360 : 0.5);
        rf_quaternion turn = {.w = cos(half)};
        turn.v[format->axes[i]] = sin(half);
        q = format->is_intrinsic ? rf_quaternion_product(q, turn) : rf_quaternion_product(turn, q);
    }
    return q;
}

/* The direct method of Bernardes and Viollet (2022), which is for fixed axes. Moving ones give the
 * same angles in the other order. */
static void write_euler(const rf_pose_format *format, rf_quaternion q, double *out)
{
    int first = format->is_intrinsic ? 2 : 0, last = 2 - first;
    int i = format->axes[first], j = format->axes[1], k = 3 - i - j;
    bool is_proper = i == format->axes[last];
    double sign = j == (i + 1) % 3 ? 1 : -1, a = q.w, b = q.v[i], c = q.v[j], d = sign * q.v[k];
    if (!is_proper) {
        a -= q.v[j];
        b += sign * q.v[k];
        c += q.w;
        d -= q.v[i];
    }
    double middle = 2 * atan2(sqrt(c * c + d * d), sqrt(a * a + b * b));
    double half_sum = atan2(b, a), half_difference = atan2(d, c);
    out[first] = half_sum - half_difference;
    out[last] = half_sum + half_difference;
    if (middle <= GIMBAL_LOCK || middle >= M_PI - GIMBAL_LOCK) {
        out[0] = middle < 1             ? 2 * half_sum
                 : format->is_intrinsic ? 2 * half_difference
                                        : -2 * half_difference;
        out[2] = 0;
    }
    out[1] = is_proper ? middle : middle - M_PI / 2;
    out[last] *= is_proper ? 1 : sign;
    for (int n = 0; n < 3; n++) {
        out[n] += out[n] < -M_PI ? 2 * M_PI : out[n] > M_PI ? -2 * M_PI : 0;
        out[n] *= format->in_degrees ? 180 / M_PI : 1;
    }
}

bool rf_pose_read(const rf_pose_format *format, const double *in, rf_pose *out)
{
    matrix m;
    size_t line = format->kind == RF_HOMOGENEOUS ? 4 : 3;
    for (size_t i = 0; i < 3; i++)
        out->position[i] = !format->has_position ? 0
                           : line == 4           ? in[4 * i + 3]
                                                 : in[format->position_at + i];
    in += format->rotation_at;
    switch (format->kind) {
    case RF_QUAT_XYZW:
        return read_quaternion(in, in[3], &out->rotation);
    case RF_QUAT_WXYZ:
        return read_quaternion(in + 1, in[0], &out->rotation);
    case RF_ROTVEC:
        out->rotation = rf_quaternion_of_vector(in);
        return true;
    case RF_EULER:
        out->rotation = read_euler(format, in);
        return true;
    case RF_ROT6D_ROWS:
    case RF_ROT6D_COLUMNS:
        return read_rot6d(in, format->kind == RF_ROT6D_COLUMNS, &out->rotation);
    default:
        for (size_t i = 0; i < 3; i++)
            memcpy(m.of[i], in + i * line, sizeof m.of[i]);
        return read_matrix(m, &out->rotation);
    }
}

static void write_homogeneous(rf_pose pose, double *out)
{
    matrix m = matrix_of(pose.rotation);
    for (size_t i = 0; i < 3; i++) {
        memcpy(out + 4 * i, m.of[i], sizeof m.of[i]);
        out[4 * i + 3] = pose.position[i];
        out[12 + i] = 0;
    }
    out[15] = 1;
}

void rf_pose_write(const rf_pose_format *format, rf_pose pose, double *out)
{
    rf_quaternion q = pose.rotation;
    rf_rotation_kind kind = format->kind;
    if (kind == RF_HOMOGENEOUS) {
        write_homogeneous(pose, out);
        return;
    }
    if (format->has_position)
        memcpy(out + format->position_at, pose.position, sizeof pose.position);
    out += format->rotation_at;
    if (kind == RF_QUAT_XYZW || kind == RF_QUAT_WXYZ) {
        memcpy(out + (kind == RF_QUAT_WXYZ), q.v, sizeof q.v);
        out[kind == RF_QUAT_WXYZ ? 0 : 3] = q.w;
    } else if (kind == RF_ROTVEC) {
        rf_quaternion_to_vector(q, out);
    } else if (kind == RF_EULER) {
        write_euler(format, q, out);
    } else {
        matrix m = kind == RF_ROT6D_COLUMNS ? transposed(matrix_of(q)) : matrix_of(q);
        memcpy(out, &m, rotations[kind].width * sizeof *out);
    }
}
