#include "transform/levels.h"

#include "base/number.h"

/* On each side, as a share of the range. */
#define SLACK 0.125f

static float top_of(rf_pixel_range range)
{
    return range == RF_RANGE_LEVELS ? 255 : 1;
}

bool rf_range_allows(rf_pixel_range range, double value)
{
    return !(value < -SLACK * top_of(range) || value > (1 + SLACK) * top_of(range));
}

/* Written so that the compiler can use vectors: it looks at every pixel that is loaded. */
static bool holds_floats(rf_pixel_range range, const float *values, size_t count)
{
    float low = -SLACK * top_of(range), high = (1 + SLACK) * top_of(range);
    int is_outside = 0;
    for (size_t i = 0; i < count; i++)
        is_outside |= (values[i] < low) | (values[i] > high);
    return !is_outside;
}

bool rf_range_holds(rf_pixel_range range, rf_dtype dtype, const void *values, size_t count,
                    double *outside)
{
    if (dtype == RF_FLOAT32 && holds_floats(range, values, count))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!rf_range_allows(range, *outside = rf_number_at(dtype, values, i)))
            return false;
    return true;
}

static bool changes_scale(const rf_transform *transform)
{
    return transform->changes_scale;
}

static bool changes_colour(const rf_transform *transform)
{
    return transform->changes_colour;
}

static bool rounds_levels(const rf_transform *transform)
{
    return transform->rounds_levels || transform->changes_colour;
}

/* Or the count of steps. */
static size_t first_step(const rf_recipe *recipe, bool (*matches)(const rf_transform *transform))
{
    size_t i = 0;
    while (i < recipe->steps.count && !matches(recipe->steps.items[i]->transform))
        i++;
    return i;
}

bool rf_recipe_keeps_scale(const rf_recipe *recipe)
{
    return recipe->casts_back || first_step(recipe, changes_scale) == recipe->steps.count;
}

bool rf_recipe_uses_range(const rf_recipe *recipe)
{
    size_t scaling = first_step(recipe, changes_scale);
    if (first_step(recipe, changes_colour) < scaling)
        return true;
    return scaling < recipe->steps.count && recipe->steps.items[scaling]->scales_by_white;
}

static rf_status insert_cast(rf_recipe *recipe, size_t at, rf_dtype dtype, rf_error *err)
{
    return rf_recipe_insert(recipe, at, "cast", json_pack("{ss}", "dtype", rf_dtype_name(dtype)),
                            err);
}

/* They become uint8 only where that would be rounded too, so plain scaling loses no fractions. */
rf_status rf_recipe_take_levels(rf_recipe *recipe, rf_dtype dtype, rf_error *err)
{
    size_t scaling = first_step(recipe, changes_scale),
           rounding = first_step(recipe, rounds_levels);
    if (scaling < rounding) {
        recipe->steps.items[scaling]->takes_levels = true;
        return RF_OK;
    }
    recipe->casts_back = scaling == recipe->steps.count;
    RF_TRY(insert_cast(recipe, rounding, RF_UINT8, err));
    if (recipe->casts_back)
        RF_TRY(insert_cast(recipe, recipe->steps.count, dtype, err));
    return RF_OK;
}
