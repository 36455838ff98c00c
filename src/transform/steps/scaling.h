/* What the transforms share that move and stretch the values. */
#ifndef RF_TRANSFORM_STEPS_SCALING_H
#define RF_TRANSFORM_STEPS_SCALING_H

#include "transform/options.h"
#include "transform/pass.h"

/* x becomes (x - origin) * factor + term, held from low to high. */
typedef struct rf_scaling {
    double origin, factor, term, low, high;
} rf_scaling;

/* Takes `middle` to `new_middle`, and `reach` from there to `new_reach`. With no reach it only
 * moves. */
rf_scaling rf_scaling_between(double middle, double reach, double new_middle, double new_reach);
/* It has no bounds. */
rf_scaling rf_scaling_inverse(rf_scaling scaling);

/* Of one element, or one channel, of numbers of this type. */
typedef rf_scaling rf_scaling_fn(const rf_step *step, rf_dtype dtype, size_t element);

/* For an rf_transform's `apply`. The scalings repeat after `period` elements. */
void rf_scale_numbers(const rf_step *step, rf_scaling_fn *scaling_of, size_t period, rf_dtype dtype,
                      double *values, size_t first, size_t count);
/* For its `add`. */
void rf_scale_image(const rf_step *step, rf_scaling_fn *scaling_of, rf_image_run *run);
/* Its `dtype_after`: floats stay as they are, and all else becomes float32. */
rf_dtype rf_scaled_dtype(const rf_step *step, rf_dtype dtype);

#endif
