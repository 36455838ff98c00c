/* Runs a recipe that takes each number alone. */
#ifndef RF_TRANSFORM_NUMBERS_H
#define RF_TRANSFORM_NUMBERS_H

#include "transform/recipe.h"

/* For rows of so many elements, whose last axis has this width. Turns the type into the result's.
 */
rf_status rf_numbers_check(const rf_recipe *recipe, uint64_t width, uint64_t elements,
                           rf_dtype *dtype, rf_error *err);

/* On whole rows, end to end. */
void rf_numbers_apply(const rf_recipe *recipe, rf_dtype dtype, const void *in, size_t count,
                      void *out);

#endif
