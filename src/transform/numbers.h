/* The transforms that take each number alone. */
#ifndef RF_TRANSFORM_NUMBERS_H
#define RF_TRANSFORM_NUMBERS_H

#include "transform/recipe.h"

/* x becomes (x - origin) * factor + term, held from low to high. */
typedef struct rf_scaling {
    double origin, factor, term, low, high;
} rf_scaling;

/* Of a cast, a normalisation, a z-score or a min-max, on numbers of this type. */
rf_scaling rf_step_scaling(const rf_step *step, rf_dtype dtype, size_t element);

rf_dtype rf_step_dtype(const rf_step *step, rf_dtype dtype);

/* Its lists must have one value, or one of these counts. */
rf_status rf_step_check_values(const rf_step *step, uint64_t width, uint64_t elements,
                               rf_error *err);

/* For rows of so many elements, whose last axis has this width. Turns the type into the result's.
 */
rf_status rf_numbers_check(const rf_recipe *recipe, uint64_t width, uint64_t elements,
                           rf_dtype *dtype, rf_error *err);

/* On whole rows, end to end. */
void rf_numbers_apply(const rf_recipe *recipe, rf_dtype dtype, const void *in, size_t count,
                      void *out);

#endif
