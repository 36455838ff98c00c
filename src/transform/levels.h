/* Images of floats that go from 0 to 255, which are transformed as the same pixels in uint8 are. */
#ifndef RF_TRANSFORM_LEVELS_H
#define RF_TRANSFORM_LEVELS_H

#include "transform/recipe.h"

typedef enum rf_pixel_range {
    RF_RANGE_UNSETTLED,
    RF_RANGE_NONE,   /* they are no colours, or no floats */
    RF_RANGE_UNIT,   /* from 0 to 1 */
    RF_RANGE_LEVELS, /* from 0 to 255 */
} rf_pixel_range;

/* Of the last two. There is some slack, since resampling overshoots. NaN is allowed. */
bool rf_range_allows(rf_pixel_range range, double value);

/* True if all are allowed. Otherwise `outside` gets one that is not. */
bool rf_range_holds(rf_pixel_range range, rf_dtype dtype, const void *values, size_t count,
                    double *outside);

/* Whether a step depends on where white is. */
bool rf_recipe_uses_range(const rf_recipe *recipe);

/* Whether no step changes the scale or the type. */
bool rf_recipe_keeps_scale(const rf_recipe *recipe);

/* Adapts a recipe that uses the range to floats of this type that go from 0 to 255. */
rf_status rf_recipe_take_levels(rf_recipe *recipe, rf_dtype dtype, rf_error *err);

#endif
