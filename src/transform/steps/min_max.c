#include <math.h>

#include "transform/steps/scaling.h"

typedef struct min_max_step {
    rf_step step;
    rf_figures min, max;
    double to[2];
    bool clip, inverse;
} min_max_step;

static rf_status read_target(rf_option_input *in, void *field)
{
    const double *to = field;
    RF_TRY(rf_option_range(in, field));
    return to[0] < to[1] ? RF_OK : rf_option_expect(in, "two different numbers");
}

static const rf_option_spec options[] = {
    {RF_OPTION(min_max_step, min), .read = rf_option_figures, .is_required = true,
     .least = -INFINITY, .most = INFINITY},
    {RF_OPTION(min_max_step, max), .read = rf_option_figures, .is_required = true,
     .least = -INFINITY, .most = INFINITY},
    {RF_OPTION(min_max_step, to), .read = read_target, .least = -RF_LARGEST_OPTION,
     .most = RF_LARGEST_OPTION},
    {RF_OPTION(min_max_step, clip), .read = rf_option_flag},
    {RF_OPTION(min_max_step, inverse), .read = rf_option_flag},
    {0},
};

static rf_scaling scaling_of(const rf_step *step, rf_dtype dtype, size_t element)
{
    const min_max_step *own = (const min_max_step *)step;
    double min = rf_figure_for(own->min, element), max = rf_figure_for(own->max, element);
    rf_scaling s = rf_scaling_between((min + max) / 2, (max - min) / 2,
                                      (own->to[0] + own->to[1]) / 2, (own->to[1] - own->to[0]) / 2);
    if (own->inverse)
        s = rf_scaling_inverse(s);
    if (own->clip) {
        s.low = own->inverse ? min : own->to[0];
        s.high = own->inverse ? max : own->to[1];
    }
    return s;
}

static rf_status check_lists(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err)
{
    const min_max_step *own = (const min_max_step *)step;
    RF_TRY(rf_figures_check(step, own->min, width, elements, err));
    return rf_figures_check(step, own->max, width, elements, err);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    rf_scale_image(step, scaling_of, run);
}

static void apply(const rf_step *step, rf_dtype dtype, double *values, size_t first, size_t count)
{
    const min_max_step *own = (const min_max_step *)step;
    rf_scale_numbers(step, scaling_of, rf_max(own->min.count, own->max.count), dtype, values, first,
                     count);
}

const rf_transform rf_min_max_transform = {
    .name = "min_max",
    .options = options,
    RF_STEP_DEFAULTS(min_max_step, .to = {-1, 1}),
    .changes_scale = true,
    .dtype_after = rf_scaled_dtype,
    .check_lists = check_lists,
    .add = add,
    .apply = apply,
};
