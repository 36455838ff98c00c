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

static bool changes_scale(const rf_step *step)
{
    return step->kind == RF_STEP_CAST || step->kind == RF_STEP_Z_SCORE ||
           step->kind == RF_STEP_MIN_MAX || step->kind == RF_STEP_NORMALIZE;
}

static bool changes_colour(const rf_step *step)
{
    return step->kind >= RF_STEP_BRIGHTNESS;
}

/* Whether it gives uint8 other values than floats. */
static bool rounds_levels(const rf_step *step)
{
    return step->kind == RF_STEP_RESIZE || step->kind == RF_STEP_RESIZED_CROP ||
           step->kind == RF_STEP_AFFINE || step->kind == RF_STEP_CHOICE || changes_colour(step);
}

/* Or the count of steps. */
static size_t first_step(const rf_recipe *recipe, bool (*matches)(const rf_step *step))
{
    size_t i = 0;
    while (i < recipe->steps.count && !matches(&recipe->steps.items[i]))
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
    const rf_step *step = scaling < recipe->steps.count ? &recipe->steps.items[scaling] : NULL;
    return step && (step->kind == RF_STEP_NORMALIZE || step->scales);
}

static bool insert_cast(rf_recipe *recipe, size_t at, rf_dtype dtype)
{
    if (!RF_VEC_APPEND(recipe->steps, NULL, 1))
        return false;
    rf_step *step = &recipe->steps.items[at];
    memmove(step + 1, step, (recipe->steps.count - 1 - at) * sizeof *step);
    *step = (rf_step){.name = "cast", .kind = RF_STEP_CAST, .dtype = dtype};
    return true;
}

/* They become uint8 only where that would be rounded too, so plain scaling loses no fractions. */
rf_status rf_recipe_take_levels(rf_recipe *recipe, rf_dtype dtype, rf_error *err)
{
    size_t scaling = first_step(recipe, changes_scale),
           rounding = first_step(recipe, rounds_levels);
    if (scaling < rounding) {
        recipe->steps.items[scaling].takes_levels = true;
        return RF_OK;
    }
    recipe->casts_back = scaling == recipe->steps.count;
    if (!insert_cast(recipe, rounding, RF_UINT8) ||
        (recipe->casts_back && !insert_cast(recipe, recipe->steps.count, dtype)))
        return rf_no_memory(err);
    return RF_OK;
}
