#include "transform/steps/scaling.h"

#include <math.h>

#include "base/number.h"

rf_scaling rf_scaling_between(double middle, double reach, double new_middle, double new_reach)
{
    return (rf_scaling){.origin = middle,
                        .factor = reach != 0 ? new_reach / reach : 1,
                        .term = new_middle,
                        .low = -INFINITY,
                        .high = INFINITY};
}

rf_scaling rf_scaling_inverse(rf_scaling s)
{
    return (rf_scaling){.origin = s.term,
                        .factor = 1 / s.factor,
                        .term = s.origin,
                        .low = -INFINITY,
                        .high = INFINITY};
}

void rf_scale_numbers(const rf_step *step, rf_scaling_fn *scaling_of, size_t period, rf_dtype dtype,
                      double *values, size_t first, size_t count)
{
    for (size_t start = 0; start < rf_min(period, count); start++) {
        rf_scaling s = scaling_of(step, dtype, first + start);
        for (size_t i = start; i < count; i += period) {
            double value = (values[i] - s.origin) * s.factor + s.term;
            values[i] = value < s.low ? s.low : value > s.high ? s.high : value;
        }
    }
}

void rf_scale_image(const rf_step *step, rf_scaling_fn *scaling_of, rf_image_run *run)
{
    rf_pixel_op op = {.kind = RF_PIXEL_SCALE};
    for (size_t c = 0; c < 3; c++) {
        rf_scaling s = scaling_of(step, run->form.dtype, run->first_channel + c);
        op.factors[c] = (float)s.factor;
        op.terms[c] = (float)(s.term - s.origin * s.factor);
        op.bounds[c] = (rf_bounds){.low = (float)s.low, .high = (float)s.high};
    }
    rf_pass_add_op(&run->pass, op);
    run->pass.dtype = rf_step_dtype(step, run->form.dtype);
}

rf_dtype rf_scaled_dtype(const rf_step *step, rf_dtype dtype)
{
    return step->takes_levels || !rf_dtype_is_float(dtype) ? RF_FLOAT32 : dtype;
}
