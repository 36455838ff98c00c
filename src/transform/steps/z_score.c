#include <math.h>

#include "transform/steps/scaling.h"

typedef struct z_score_step {
    rf_step step;
    rf_figures mean, std;
    bool inverse;
} z_score_step;

static const rf_option_spec options[] = {
    {RF_OPTION(z_score_step, mean), .read = rf_option_figures, .is_required = true,
     .least = -INFINITY, .most = INFINITY},
    {RF_OPTION(z_score_step, std), .read = rf_option_figures, .is_required = true, .least = 0,
     .most = INFINITY},
    {RF_OPTION(z_score_step, inverse), .read = rf_option_flag},
    {0},
};

static rf_scaling scaling_of(const rf_step *step, rf_dtype dtype, size_t element)
{
    const z_score_step *own = (const z_score_step *)step;
    rf_scaling s = rf_scaling_between(rf_figure_for(own->mean, element),
                                      rf_figure_for(own->std, element), 0, 1);
    return own->inverse ? rf_scaling_inverse(s) : s;
}

static rf_status check_lists(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err)
{
    const z_score_step *own = (const z_score_step *)step;
    RF_TRY(rf_figures_check(step, own->mean, width, elements, err));
    return rf_figures_check(step, own->std, width, elements, err);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    rf_scale_image(step, scaling_of, run);
}

static void apply(const rf_step *step, rf_dtype dtype, double *values, size_t first, size_t count)
{
    const z_score_step *own = (const z_score_step *)step;
    rf_scale_numbers(step, scaling_of, rf_max(own->mean.count, own->std.count), dtype, values,
                     first, count);
}

const rf_transform rf_z_score_transform = {
    .name = "z_score",
    .options = options,
    RF_STEP_DEFAULTS(z_score_step, .step = {0}),
    .changes_scale = true,
    .dtype_after = rf_scaled_dtype,
    .check_lists = check_lists,
    .add = add,
    .apply = apply,
};
