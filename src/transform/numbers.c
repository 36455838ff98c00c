#include "transform/numbers.h"

#include "base/number.h"

#define AT_ONCE 512

rf_status rf_numbers_check(const rf_recipe *recipe, uint64_t width, uint64_t elements,
                           rf_dtype *dtype, rf_error *err)
{
    for (size_t i = 0; i < recipe->steps.count; i++) {
        const rf_step *step = recipe->steps.items[i];
        if (step->transform->check_lists)
            RF_TRY(step->transform->check_lists(step, width, elements, err));
        *dtype = rf_step_dtype(step, *dtype);
    }
    return RF_OK;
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
            const rf_step *step = recipe->steps.items[s];
            step->transform->apply(step, own, values, first, part);
            own = rf_step_dtype(step, own);
        }
        for (size_t i = 0; i < part; i++)
            rf_set_number(own, out, first + i, values[i]);
    }
}
