#include <math.h>

#include "base/number.h"
#include "transform/options.h"
#include "transform/pass.h"

typedef struct replace_nan_step {
    rf_step step;
    double value;
} replace_nan_step;

static const rf_option_spec options[] = {
    {RF_OPTION(replace_nan_step, value), .read = rf_option_number, .least = -INFINITY,
     .most = INFINITY},
    {0},
};

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    double value = rf_number_as(run->form.dtype, ((const replace_nan_step *)step)->value);
    rf_pass_add_op(&run->pass, rf_pixel_op_of(RF_PIXEL_REPLACE_NAN, 0, value, (rf_bounds){0}));
}

static void apply(const rf_step *step, rf_dtype dtype, double *values, size_t first, size_t count)
{
    const replace_nan_step *own = (const replace_nan_step *)step;
    for (size_t i = 0; i < count; i++)
        values[i] = isnan(values[i]) ? own->value : values[i];
}

const rf_transform rf_replace_nan_transform = {
    .name = "replace_nan",
    .options = options,
    RF_STEP_DEFAULTS(replace_nan_step, .step = {0}),
    .add = add,
    .apply = apply,
};
