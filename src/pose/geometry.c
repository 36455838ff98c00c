#include "pose/geometry.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/opts.h"

static void *take_zeros(rf_geometry *g, uint64_t count, size_t size)
{
    void *memory = rf_arena_take_aligned(&g->memory, (count + 1) * size);
    return memory ? memset(memory, 0, (count + 1) * size) : NULL;
}

static rf_status check_arms(const rf_row_parts *form, const uint64_t *at, rf_error *err)
{
    uint64_t width = form->format.width;
    if (form->arms && !at && form->width >= 2 * width)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "rows of %" PRIu64 " numbers could hold several poses of %" PRIu64
                       ": say with `at` where each begins",
                       form->width, width);
    for (uint64_t arm = 0, end = 0; arm < form->arms; arm++) {
        uint64_t start = at ? at[arm] : 0;
        if (start < end)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the poses must be in order, and must not overlap");
        if ((end = rf_add(start, width)) > form->width)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "a pose of %" PRIu64 " numbers at %" PRIu64
                           " does not fit in rows of %" PRIu64,
                           width, start, form->width);
    }
    return RF_OK;
}

/* Once its format, its width and its arms are set. */
static rf_status lay_out(rf_geometry *g, rf_row_parts *form, const uint64_t *at, rf_error *err)
{
    RF_TRY(check_arms(form, at, err));
    form->arm_at = take_zeros(g, form->arms, sizeof(uint64_t));
    form->plain_at = take_zeros(g, form->width, sizeof(uint64_t));
    if (!form->arm_at || !form->plain_at)
        return rf_no_memory(err);
    for (uint64_t element = 0, arm = 0; element < form->width;) {
        if (arm < form->arms && element == (at ? at[arm] : 0)) {
            form->arm_at[arm++] = element;
            element += form->format.width;
        } else {
            form->plain_at[form->plain_count++] = element++;
        }
    }
    return RF_OK;
}

static rf_status read_form(rf_geometry *g, const char *pose, const uint64_t *at, size_t arms,
                           rf_row_parts *form, rf_error *err)
{
    if (form->width > RF_MAX_ROW_BYTES / sizeof(double) || (pose && at && !arms))
        return rf_fail(err, RF_ERR_ARGUMENT, "the rows are too wide, or `at` is empty");
    form->arms = !pose ? 0 : at ? arms : 1;
    if (pose)
        RF_TRY(rf_pose_format_parse(pose, &form->format, err));
    return lay_out(g, form, at, err);
}

static rf_status lay_out_delivered(rf_geometry *g, const char *to, rf_error *err)
{
    const rf_row_parts *stored = &g->stored;
    rf_row_parts *form = &g->delivered;
    *form = (rf_row_parts){.format = stored->format, .arms = stored->arms};
    if (to)
        RF_TRY(rf_pose_format_parse(to, &form->format, err));
    if (form->format.has_position != stored->format.has_position)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "only one of the two formats has a position, which \"xyz_\" adds");
    form->width = stored->plain_count + form->arms * form->format.width;
    uint64_t *at = take_zeros(g, form->arms, sizeof *at);
    if (!at)
        return rf_no_memory(err);
    for (uint64_t arm = 0; arm < form->arms; arm++)
        at[arm] = stored->arm_at[arm] - arm * stored->format.width + arm * form->format.width;
    return lay_out(g, form, at, err);
}

/* The dims are elements of a stored row, and `marks` are by plain element. */
static rf_status mark(const rf_geometry *g, const char *noun, const uint64_t *dims, size_t count,
                      bool *marks, rf_error *err)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t plain = 0;
        while (plain < g->stored.plain_count && g->stored.plain_at[plain] != dims[i])
            plain++;
        if (plain == g->stored.plain_count)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the %s have %" PRIu64 ", which is in a pose or past rows of %" PRIu64,
                           noun, dims[i], g->stored.width);
        marks[plain] = true;
    }
    return RF_OK;
}

static rf_status add_origin(rf_geometry *g, const rf_geometry_opts *opts, rf_geometry_sizes sizes,
                            rf_error *err)
{
    const rf_row_parts *stored = &g->stored;
    rf_row_parts *origin = &g->origin;
    origin->width = sizes.origin_width;
    rf_status status =
        opts->origin_pose
            ? read_form(g, opts->origin_pose, opts->origin_at, opts->origin_arms, origin, err)
            : read_form(g, opts->pose, opts->at, opts->arms, origin, err);
    if (status != RF_OK) {
        rf_error_prefix(err, "what it is relative to");
        return status;
    }
    if (origin->arms != stored->arms || origin->format.has_position != stored->format.has_position)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "what it is relative to must have as many poses, and positions if it has");
    bool takes_all = !sizes.relative_dims && !stored->arms;
    bool fits = !takes_all || origin->width == stored->width;
    memset(g->is_subtracted, takes_all, stored->plain_count);
    RF_TRY(mark(g, "relative_dims", sizes.relative_dims, sizes.relative_dim_count, g->is_subtracted,
                err));
    for (uint64_t plain = origin->plain_count; plain < stored->plain_count; plain++)
        fits &= !g->is_subtracted[plain];
    return fits ? RF_OK
                : rf_fail(err, RF_ERR_ARGUMENT,
                          "a relative window needs vectors of floats that both have its "
                          "relative_dims, or with none that are equally wide");
}

rf_status rf_geometry_init(rf_geometry *g, const rf_geometry_opts *user_opts,
                           rf_geometry_sizes sizes, rf_error *err)
{
    rf_geometry_opts opts;
    *g = (rf_geometry){.stored.width = sizes.width, .is_relative = sizes.origin_width};
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (sizes.between == RF_BETWEEN_SLERP && !opts.pose) {
        if (sizes.width != 4 || g->is_relative)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "slerp needs a pose, which says where and in what format the rotation "
                           "is, unless a row is one quaternion");
        opts.pose = "quat_xyzw"; /* the other order gives the same numbers */
    }
    if (sizes.between == RF_BETWEEN_SUM && (opts.pose || opts.angle_count))
        return rf_fail(err, RF_ERR_ARGUMENT, "poses and angles cannot be summed");
    if (!opts.pose && (opts.to || opts.in_world_frame))
        return rf_fail(err, RF_ERR_ARGUMENT, "it has no pose to convert, or to give a frame");
    g->is_stepwise = opts.is_stepwise;
    g->in_world_frame = opts.in_world_frame;
    g->changes_poses = g->is_relative || (opts.to && strcmp(opts.to, opts.pose) != 0);
    RF_TRY(read_form(g, opts.pose, opts.at, opts.arms, &g->stored, err));
    RF_TRY(lay_out_delivered(g, opts.to, err));
    g->is_angle = take_zeros(g, rf_max(sizes.width, sizes.origin_width), sizeof(bool));
    g->is_subtracted = take_zeros(g, sizes.width, sizeof(bool));
    if (!g->is_angle || !g->is_subtracted)
        return rf_no_memory(err);
    RF_TRY(mark(g, "angles", opts.angles, opts.angle_count, g->is_angle, err));
    return g->is_relative ? add_origin(g, &opts, sizes, err) : RF_OK;
}

void rf_geometry_free(rf_geometry *geometry)
{
    rf_arena_free(&geometry->memory);
}

static uint64_t digest_form(uint64_t digest, const rf_row_parts *form)
{
    const rf_pose_format *f = &form->format;
    const uint64_t choices[] = {f->kind,    f->width,   f->rotation_at,  f->axes[0],
                                f->axes[1], f->axes[2], f->is_intrinsic, f->in_degrees};
    for (size_t i = 0; form->arms && i < RF_COUNT_OF(choices); i++)
        digest = rf_hash_add(digest, choices[i]);
    for (uint64_t arm = 0; arm < form->arms; arm++)
        digest = rf_hash_add(digest, form->arm_at[arm]);
    return digest;
}

uint64_t rf_geometry_digest(const rf_geometry *g)
{
    uint64_t digest = 2 * (uint64_t)g->is_stepwise + g->in_world_frame;
    for (uint64_t plain = 0; plain < g->stored.plain_count; plain++)
        digest = g->is_angle[plain] ? rf_hash_add(digest, plain) : digest;
    return digest_form(digest_form(digest_form(digest, &g->stored), &g->delivered), &g->origin);
}

static rf_status read_pose(const rf_row_parts *form, const double *row, uint64_t arm, rf_pose *out,
                           rf_error *err)
{
    if (rf_pose_read(&form->format, row + form->arm_at[arm], out))
        return RF_OK;
    return rf_fail(err, RF_ERR_CORRUPT,
                   "the pose at element %" PRIu64
                   " of a row that it needs has no rotation: it is zeros, or a reflection",
                   form->arm_at[arm]);
}

rf_status rf_geometry_blend(const rf_geometry *g, const rf_row_parts *form, const double *a,
                            const double *b, double fraction, double *out, rf_error *err)
{
    for (uint64_t plain = 0; plain < form->plain_count; plain++) {
        uint64_t at = form->plain_at[plain];
        out[at] = g->is_angle[plain]
                      ? rf_wrap_angle(a[at] + fraction * rf_wrap_angle(b[at] - a[at]))
                      : a[at] + fraction * (b[at] - a[at]);
    }
    for (uint64_t arm = 0; arm < form->arms; arm++) {
        rf_pose from, to;
        RF_TRY(read_pose(form, a, arm, &from, err));
        RF_TRY(read_pose(form, b, arm, &to, err));
        rf_pose_write(&form->format, rf_pose_between(from, to, fraction), out + form->arm_at[arm]);
    }
    return RF_OK;
}

/* One way or the other between the stored form and the delivered one. */
typedef struct direction {
    const rf_row_parts *from, *to;
    bool is_back;
} direction;

static void convert_plain(const rf_geometry *g, direction d, rf_row_run run, double *out)
{
    for (uint64_t plain = 0; plain < d.from->plain_count; plain++) {
        const double *in = run.rows + d.from->plain_at[plain];
        double *own = out + d.to->plain_at[plain];
        bool is_subtracted = run.origin && g->is_subtracted[plain];
        double origin = is_subtracted ? run.origin[run.origin_form->plain_at[plain]] : 0;
        for (size_t i = 0; i < run.count; i++, in += d.from->width, own += d.to->width) {
            *own = *in;
            if (!is_subtracted)
                continue;
            *own += d.is_back ? origin : -origin;
            *own = g->is_angle[plain] ? rf_wrap_angle(*own) : *own;
            origin = !g->is_stepwise ? origin : d.is_back ? *own : *in;
        }
    }
}

static rf_status convert_arm(const rf_geometry *g, direction d, rf_row_run run, uint64_t arm,
                             double *out, size_t *blamed, rf_error *err)
{
    rf_pose origin = {0};
    *blamed = 0;
    if (g->is_relative)
        RF_TRY(read_pose(run.origin_form, run.origin, arm, &origin, err));
    for (size_t i = 0; i < run.count; *blamed = ++i) {
        const double *row = run.rows + i * d.from->width;
        double *own = out + i * d.to->width + d.to->arm_at[arm];
        if (!g->changes_poses) {
            memcpy(own, row + d.from->arm_at[arm], d.from->format.width * sizeof *own);
            continue;
        }
        rf_pose in;
        RF_TRY(read_pose(d.from, row, arm, &in, err));
        rf_pose result = !g->is_relative ? in
                         : d.is_back     ? rf_pose_absolute(origin, in, g->in_world_frame)
                                         : rf_pose_relative(origin, in, g->in_world_frame);
        rf_pose_write(&d.to->format, result, own);
        if (g->is_stepwise)
            origin = d.is_back ? result : in;
    }
    return RF_OK;
}

static rf_status convert(const rf_geometry *g, direction d, rf_row_run run, double *out,
                         size_t *blamed, rf_error *err)
{
    convert_plain(g, d, run, out);
    for (uint64_t arm = 0; arm < d.from->arms; arm++)
        RF_TRY(convert_arm(g, d, run, arm, out, blamed, err));
    return RF_OK;
}

rf_status rf_geometry_apply(const rf_geometry *g, rf_row_run run, double *out, size_t *blamed,
                            rf_error *err)
{
    return convert(g, (direction){&g->stored, &g->delivered, false}, run, out, blamed, err);
}

static rf_status find_stored_width(const rf_geometry_opts *opts, const rf_windows *windows,
                                   uint64_t *out, rf_error *err)
{
    rf_pose_format stored, delivered;
    *out = windows->width;
    if (!windows->is_delivered || !opts->pose || !opts->to)
        return RF_OK;
    RF_TRY(rf_pose_format_parse(opts->pose, &stored, err));
    RF_TRY(rf_pose_format_parse(opts->to, &delivered, err));
    uint64_t arms = opts->at ? opts->arms : 1;
    if (rf_mul(arms, delivered.width) > windows->width)
        return rf_fail(err, RF_ERR_ARGUMENT, "rows of %" PRIu64 " are too narrow for '%s'",
                       windows->width, opts->to);
    *out = rf_add(windows->width - arms * delivered.width, rf_mul(arms, stored.width));
    return RF_OK;
}

static rf_status convert_windows(const rf_geometry *g, const rf_windows *w, uint64_t *out_width,
                                 double *out, rf_error *err)
{
    direction d = w->is_delivered ? (direction){&g->delivered, &g->stored, true}
                                  : (direction){&g->stored, &g->delivered, false};
    *out_width = d.to->width;
    for (uint64_t i = 0; out && i < w->count; i++) {
        rf_row_run run = {.rows = w->values + i * w->rows * w->width,
                          .origin = w->origins ? w->origins + i * w->origin_width : NULL,
                          .count = w->rows,
                          .origin_form = &g->origin};
        RF_TRY(convert(g, d, run, out + i * w->rows * *out_width, &(size_t){0}, err));
    }
    return RF_OK;
}

rf_status rf_geometry_convert(const rf_geometry_opts *user_opts, const rf_windows *user_windows,
                              uint64_t *out_width, double *out, rf_error *err)
{
    rf_geometry_opts opts;
    rf_windows w;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    RF_TRY(rf_opts_read(&w, sizeof w, user_windows, err));
    rf_geometry_sizes sizes = {.origin_width = w.origins ? w.origin_width : 0,
                               .relative_dims = w.relative_dims,
                               .relative_dim_count = w.relative_dim_count};
    RF_TRY(find_stored_width(&opts, &w, &sizes.width, err));
    rf_geometry geometry;
    rf_status status = rf_geometry_init(&geometry, user_opts, sizes, err);
    if (status == RF_OK)
        status = convert_windows(&geometry, &w, out_width, out, err);
    rf_geometry_free(&geometry);
    return status;
}
