#include "transform/numbers.h"

#include <inttypes.h>
#include <math.h>

#include "base/number.h"

#define AT_ONCE 512

static double cast_factor(const rf_step *step, rf_dtype from)
{
    if (!step->scales || (from == RF_UINT8) == (step->dtype == RF_UINT8))
        return 1;
    return from == RF_UINT8 ? 1.0 / 255 : 255;
}

/* An element that never varies is only moved, to the middle. */
rf_scaling rf_step_scaling(const rf_step *step, rf_dtype dtype, size_t element)
{
    rf_scaling s = {0, 1, 0, -INFINITY, INFINITY};
    dtype = step->takes_levels ? RF_UINT8 : dtype;
    if (step->kind == RF_STEP_CAST) {
        s.factor = cast_factor(step, dtype);
        return s;
    }
    double first = rf_figure_for(step->first, element),
           second = rf_figure_for(step->second, element);
    double middle = first, reach = second, new_middle = 0, new_reach = 1;
    if (step->kind == RF_STEP_MIN_MAX) {
        middle = (first + second) / 2;
        reach = (second - first) / 2;
        new_middle = (step->to[0] + step->to[1]) / 2;
        new_reach = (step->to[1] - step->to[0]) / 2;
    }
    double unit = step->kind == RF_STEP_NORMALIZE && dtype == RF_UINT8 ? 255 : 1;
    double factor = reach != 0 ? new_reach / reach : 1;
    if (step->clips) {
        s.low = step->is_inverse ? first : step->to[0];
        s.high = step->is_inverse ? second : step->to[1];
    }
    return step->is_inverse ? (rf_scaling){new_middle, 1 / factor, middle, s.low, s.high}
                            : (rf_scaling){middle * unit, factor / unit, new_middle, s.low, s.high};
}

rf_dtype rf_step_dtype(const rf_step *step, rf_dtype dtype)
{
    bool scales = step->kind == RF_STEP_Z_SCORE || step->kind == RF_STEP_MIN_MAX ||
                  step->kind == RF_STEP_NORMALIZE;
    if (step->kind == RF_STEP_CAST)
        return step->dtype;
    return scales && (step->takes_levels || !rf_dtype_is_float(dtype)) ? RF_FLOAT32 : dtype;
}

rf_status rf_step_check_values(const rf_step *step, uint64_t width, uint64_t elements,
                               rf_error *err)
{
    const size_t counts[] = {step->first.count, step->second.count};
    for (size_t i = 0; step->kind != RF_STEP_CHOICE && i < RF_COUNT_OF(counts); i++)
        if (counts[i] > 1 && counts[i] != width && counts[i] != elements)
            return rf_fail(err, RF_ERR_ARGUMENT, "%s has %zu values, where 1 or %" PRIu64 " fit",
                           step->name, counts[i], width);
    return RF_OK;
}

rf_status rf_numbers_check(const rf_recipe *recipe, uint64_t width, uint64_t elements,
                           rf_dtype *dtype, rf_error *err)
{
    for (size_t i = 0; i < recipe->steps.count; i++) {
        RF_TRY(rf_step_check_values(&recipe->steps.items[i], width, elements, err));
        *dtype = rf_step_dtype(&recipe->steps.items[i], *dtype);
    }
    return RF_OK;
}

static void apply_step(const rf_step *step, rf_dtype dtype, double *values, size_t first,
                       size_t count)
{
    if (step->kind == RF_STEP_REPLACE_NAN) {
        for (size_t i = 0; i < count; i++)
            values[i] = isnan(values[i]) ? step->value : values[i];
        return;
    }
    size_t period = rf_max(rf_max(step->first.count, step->second.count), 1);
    for (size_t start = 0; start < rf_min(period, count); start++) {
        rf_scaling s = rf_step_scaling(step, dtype, first + start);
        for (size_t i = start; i < count; i += period) {
            double value = (values[i] - s.origin) * s.factor + s.term;
            values[i] = value < s.low ? s.low : value > s.high ? s.high : value;
        }
    }
    for (size_t i = 0; step->kind == RF_STEP_CAST && i < count; i++) {
        uint64_t cast;
        rf_set_number(step->dtype, &cast, 0, values[i]);
        values[i] = rf_number_at(step->dtype, &cast, 0);
    }
}

void rf_numbers_apply(const rf_recipe *recipe, rf_dtype dtype, const void *in, size_t count,
                      void *out)
{
    for (size_t first = 0; first < count; first += AT_ONCE) {
        double values[AT_ONCE];
        size_t part = rf_min(count - first, AT_ONCE);
        rf_dtype own = dtype;
        for (size_t i = 0; i < part; i++)
            values[i] = rf_number_at(dtype, in, first + i);
        for (size_t s = 0; s < recipe->steps.count; s++) {
            apply_step(&recipe->steps.items[s], own, values, first, part);
            own = rf_step_dtype(&recipe->steps.items[s], own);
        }
        for (size_t i = 0; i < part; i++)
            rf_set_number(own, out, first + i, values[i]);
    }
}
