#include <math.h>

#include "transform/steps/scaling.h"

typedef struct normalize_step {
    rf_step step;
    rf_figures mean, std; /* of values from 0 to 1 */
} normalize_step;

static const rf_option_spec options[] = {
    {RF_OPTION(normalize_step, mean), .read = rf_option_figures, .is_required = true,
     .least = -INFINITY, .most = INFINITY},
    {RF_OPTION(normalize_step, std), .read = rf_option_figures, .is_required = true, .least = 0,
     .most = INFINITY},
    {0},
};

static rf_scaling scaling_of(const rf_step *step, rf_dtype dtype, size_t element)
{
    const normalize_step *own = (const normalize_step *)step;
    double white = step->takes_levels || dtype == RF_UINT8 ? 255 : 1;
    rf_scaling s = rf_scaling_between(rf_figure_for(own->mean, element),
                                      rf_figure_for(own->std, element), 0, 1);
    s.origin *= white;
    s.factor /= white;
    return s;
}

static rf_status check_lists(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err)
{
    const normalize_step *own = (const normalize_step *)step;
    RF_TRY(rf_figures_check(step, own->mean, width, elements, err));
    return rf_figures_check(step, own->std, width, elements, err);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    rf_scale_image(step, scaling_of, run);
}

const rf_transform rf_normalize_transform = {
    .name = "normalize",
    .options = options,
    RF_STEP_DEFAULTS(normalize_step, .step.scales_by_white = true),
    .changes_scale = true,
    .dtype_after = rf_scaled_dtype,
    .check_lists = check_lists,
    .add = add,
};
